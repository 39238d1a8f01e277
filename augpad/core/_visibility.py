"""Follows how much of each box is left, through all the stages up to a step that asks.

Segments say exactly what each clip kept. Any other stage is judged by the boxes before and after.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..support._arrays import Array, Host, dynamo_is_tracing, is_tensor, untraced
from ..support._warnings import Warn
from ._boxes import box_leaves, corners_of
from ._layout import Layout, frame_of
from ._leaves import Call, Leaf, Parts, reference
from ._members import Holder
from ._pipeline import OBSERVER, Pipeline
from ._samples import groups_of, own_sample
from ._segment import Log, Segment
from ._stage import Entry, Stage


class Table(NamedTuple):
    """The boxes of one leaf for one sample."""

    corners: Host
    size: tuple[int, ...]  # the image's height and width
    group: int
    column: int  # of the group's choices


class Watching(Holder):
    """Runs stages under a `Ledger`: their own, or that of the pipeline that they are a part of."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._hold([pipeline])
        first = pipeline.stages[0]
        self.reads_windows = isinstance(first, Segment) or first.reads_windows

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        if dynamo_is_tracing():
            return untraced(self.run, call, key, layout)
        (pipeline,) = self._pipelines
        if len(pipeline.stages) == 1 and not (
            OBSERVER.get() or isinstance(pipeline.stages[0], Holder)
        ):
            pipeline.warn(
                "nothing to count",
                "min_visibility counts what the earlier steps of augpad's Compose have cut off, "
                "but there are none, so it drops nothing. Put the crops and this step in one "
                "augpad.Compose, or leave min_visibility at 0.",
            )
        token = OBSERVER.set(OBSERVER.get() or Ledger(pipeline.warn))
        try:
            return pipeline.run(call, key, layout)
        finally:
            OBSERVER.reset(token)


class Ledger:
    """The visibility of boxes, by the identity of the array or list that holds them."""

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._entries: dict[int, tuple[Array, Sequence[Host]]] = {}  # which keeps each one alive

    def note(self, boxes: Array, shares: Sequence[Host]) -> None:
        """`shares` has one entry, or one for each sample of stacked boxes."""
        self._entries[id(boxes)] = boxes, shares

    def shares(self, boxes: Array, sample: int, count: int) -> Host:
        entry = self._entries.get(id(boxes))
        return entry[1][sample] if entry else np.ones(count)

    def split(self, boxes: Array, sample: int, own: Array) -> None:
        if id(boxes) in self._entries:
            self.note(own, [self.shares(boxes, sample, len(own))])

    def stack(self, samples: Sequence[Array], boxes: Array) -> None:
        self.note(boxes, [self.shares(own, 0, len(own)) for own in samples])

    def run(
        self, stage: Stage, entry: Entry, call: Call, key: Any, layout: Layout
    ) -> tuple[Call, Layout]:
        if stage.drops_rows and not isinstance(stage, Holder):  # it keeps the ledger itself
            return stage.run(call, key, layout)
        before = _tables(call, entry, layout)
        if not before:
            return stage.run(call, key, layout)
        if not isinstance(stage, Segment):
            call, layout = stage.run(call, key, layout)
            self._estimate(stage, entry, before, call, layout)
            return call, layout
        log: Log = []
        call, layout = stage.run(call, key, layout, log=log)
        moved = box_leaves(Parts(call, entry.inputs).leaves)
        for (leaf, tables), result in zip(before.items(), moved, strict=True):
            shares = []
            for n, table in enumerate(tables):
                program, inputs, choices = log[table.group]
                choices = choices.numpy(force=True) if is_tensor(choices) else np.asarray(choices)
                own = choices[:, table.column : table.column + 1]
                kept = program.shares_kept(table.corners, inputs, own)
                shares.append(self.shares(leaf.value, n, len(kept)) * kept)
            self.note(result.value, shares)
        return call, layout

    def _estimate(
        self,
        stage: Stage,
        entry: Entry,
        before: dict[Leaf, list[Table]],
        call: Call,
        layout: Layout,
    ) -> None:
        after = _tables(call, entry, layout)
        if isinstance(stage, Holder) and all(id(leaf.value) in self._entries for leaf in after):
            return  # the stages inside it have been followed
        earlier = [
            (table, self.shares(leaf.value, n, len(table.corners)))
            for leaf, tables in before.items()
            for n, table in enumerate(tables)
        ]
        counts = [len(table.corners) for tables in after.values() for table in tables]
        if counts != [len(shares) for _, shares in earlier]:
            if any((shares < 1).any() for _, shares in earlier) or not stage.keeps_scale:
                self._doubt(entry, "has added or dropped boxes")
            return
        pending = iter(earlier)
        for leaf, tables in after.items():
            pairs = zip(tables, pending, strict=False)
            shares = [old * self._kept(stage, entry, was, now) for now, (was, old) in pairs]
            if not (isinstance(stage, Holder) and id(leaf.value) in self._entries):
                self.note(leaf.value, shares)

    def _kept(self, stage: Stage, entry: Entry, was: Table, now: Table) -> Host:
        old, new = (table.corners[:, 2:] - table.corners[:, :2] for table in (was, now))
        old_area, new_area = old.prod(axis=1), new.prod(axis=1)
        kept = np.divide(new_area, old_area, np.ones_like(new_area), where=old_area > 0)
        if stage.keeps_scale:
            return np.minimum(kept, 1)
        is_as_large = np.isclose(kept, 1) | np.isclose(kept * np.prod(was.size), np.prod(now.size))
        is_inside = ((now.corners[:, :2] > 0) & (now.corners[:, 2:] < now.size[::-1])).all(axis=1)
        if not (is_as_large | is_inside | (new_area == 0)).all():
            self._doubt(entry, "may have both scaled and clipped a box")
        return np.ones_like(kept)

    def _doubt(self, entry: Entry, deed: str) -> None:
        self._warn(
            "visibility",
            f"{type(getattr(entry.step, 'step', entry.step)).__name__} {deed}, so min_visibility "
            "cannot count what it has cut off. Use augpad's steps to move boxes, or leave "
            "min_visibility at 0. If the count may miss this step, filter this warning.",
        )


def _tables(call: Call, entry: Entry, layout: Layout) -> dict[Leaf, list[Table]]:
    """The call's boxes, in the order of its leaves."""
    try:
        leaves = Parts(call, entry.inputs).leaves
    except TypeError:  # a callable may take anything, such as a file's name
        return {}
    found: dict[Leaf, list[Table]] = {leaf: [] for leaf in box_leaves(leaves)}
    if not found or reference(leaves) is None:
        return {}
    for number, group in enumerate(groups_of(call, leaves, layout, ())):
        frame = frame_of(group.image, group.layout)
        size = tuple([int(frame.sizes.get(axis, 0)) for axis in "HW"])
        samples = None if frame.samples is None else int(frame.samples)
        for leaf in box_leaves(group.leaves):
            own = own_sample(leaf, group.image, samples)
            is_stacked = samples is not None and own is None and np.ndim(leaf.value) > 2
            for n, boxes in enumerate(leaf.value if is_stacked else [leaf.value]):
                found[leaf].append(Table(corners_of(leaf, boxes, size), size, number, own or n))
    return found
