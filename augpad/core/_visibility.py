"""Follows how much of each box is left, through all the stages up to a step that asks.

Segments say exactly what each clip kept. Any other stage is measured by the boxes before and after,
which works only if it does not both scale and cut them. The other stages are refused.
A user's own code must leave the boxes as they are.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..support._arrays import Array, Host, dynamo_is_tracing, is_tensor, untraced
from ._boxes import area_ratio, box_leaves, corners_of, inside, is_clipped, without_rounding
from ._layout import Layout, frame_of
from ._leaves import Call, Leaf, reference
from ._members import Holder
from ._pipeline import OBSERVER, Pipeline
from ._roles import take_apart
from ._samples import groups_of, own_sample
from ._segment import Log, Segment
from ._stage import BoxChange, Entry, Stage

_SCALES_AND_CUTS = BoxChange.SCALES | BoxChange.CUTS
_OTHER_WAYS = "Or leave min_visibility at 0, and drop boxes by min_size and min_area."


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
        self._is_checked = False
        first = pipeline.stages[0]
        self.reads_windows = isinstance(first, Segment) or first.reads_windows

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        if dynamo_is_tracing():
            return untraced(self.run, call, key, layout)
        (pipeline,) = self._pipelines
        if OBSERVER.get():
            return pipeline.run(call, key, layout)
        if not self._is_checked:  # here and not in `__init__`, as a stored transform must open
            _check(pipeline, [])
            self._is_checked = True
        token = OBSERVER.set(Ledger())
        try:
            return pipeline.run(call, key, layout)
        finally:
            OBSERVER.reset(token)


def _check(pipeline: Pipeline, earlier: list[tuple[Stage, Entry]]) -> list[tuple[Stage, Entry]]:
    """Refuse each `min_visibility` that cannot be known. Return the stages that have then run."""
    for stage, entry in zip(pipeline.stages, pipeline.entries, strict=True):
        if isinstance(stage, Holder):  # each branch or view starts from the same boxes
            inner = [_check(own, earlier)[len(earlier) :] for own in stage._pipelines]
            earlier = earlier + [pair for own in inner for pair in own]
            continue
        if stage.watcher:
            _check_known(entry.step, earlier)
        earlier = [*earlier, (stage, entry)]
    return earlier


def _check_known(asking: object, earlier: list[tuple[Stage, Entry]]) -> None:
    if not earlier:
        raise ValueError(
            f"{asking!r} has no step before it in an augpad.Compose, so it cannot know how much "
            "of each box was cut off. If other steps crop or warp the boxes first, put them and "
            f"this step in one augpad.Compose. {_OTHER_WAYS}"
        )
    may_be_cut = False
    for stage, entry in earlier:
        changes = BoxChange.CUTS if _is_exact(stage) else stage.box_changes
        may_be_cut |= BoxChange.CUTS in changes
        if _SCALES_AND_CUTS in changes:
            reason = (
                "may both scale boxes and cut them. If it is a warp or a resized crop, use "
                "augpad's, such as RandomAffine or RandomResizedCrop. If it is a container, list "
                "its steps in augpad's Compose, RandomApply or RandomChoice."
            )
        elif BoxChange.DROPS in changes and may_be_cut:
            reason = (
                "may drop boxes, and does not say which. Leave the dropping to this step: remove "
                "the other library's SanitizeBoundingBoxes or bbox_params."
            )
        else:
            continue
        name = getattr(entry.step, "__name__", type(entry.step).__name__)
        raise ValueError(
            f"{asking!r} cannot know how much of each box is left after {name} of "
            f"{getattr(entry.step, '__module__', None)}, which {reason} {_OTHER_WAYS}"
        )


def _is_exact(stage: Stage) -> bool:
    """Whether it is a segment or augpad's sanitising, which tell the ledger what they keep."""
    return isinstance(stage, Segment) or stage.drops_rows


def combined(leaf: Leaf, before: Host, kept: Host) -> Host:
    """The visibility after a step that has kept this share of each box that it got."""
    # A box that is never clipped comes whole to each step, with the parts that were lost before.
    return before * kept if is_clipped(leaf) else np.minimum(before, kept)


class Ledger:
    """The visibility of boxes, by the identity of the array or list that holds them."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Array, Sequence[Host]]] = {}  # which keeps each one alive
        self._changed_by: object = None  # the user's step after which shares are NaN

    def note(self, boxes: Array, shares: Sequence[Host]) -> None:
        """`shares` has one entry, or one for each sample of stacked boxes."""
        self._entries[id(boxes)] = boxes, shares

    def shares(self, boxes: Array, sample: int, count: int) -> Host:
        entry = self._entries.get(id(boxes))
        return entry[1][sample] if entry else np.ones(count)

    def check_known(self, shares: Host) -> None:
        if self._changed_by is not None and np.isnan(shares).any():
            raise ValueError(
                f"{self._changed_by!r} has changed the boxes, so min_visibility cannot know how "
                "much of each is left. Use augpad's steps to move boxes, or put this step after "
                f"the sanitising or in the data set. {_OTHER_WAYS}"
            )

    def split(self, boxes: Array, sample: int, own: Array) -> None:
        if id(boxes) in self._entries:
            self.note(own, [self.shares(boxes, sample, len(own))])

    def stack(self, samples: Sequence[Array], boxes: Array) -> None:
        self.note(boxes, [self.shares(own, 0, len(own)) for own in samples])

    def run(
        self, stage: Stage, entry: Entry, call: Call, key: Any, layout: Layout
    ) -> tuple[Call, Layout]:
        if stage.drops_rows or isinstance(stage, Holder):  # it or its members write to the ledger
            return stage.run(call, key, layout)
        before = _tables(call, entry, layout)
        if not before:
            return stage.run(call, key, layout)
        if not isinstance(stage, Segment):
            call, layout = stage.run(call, key, layout)
            after = _tables(call, entry, layout)
            if BoxChange.UNKNOWN in stage.box_changes and not _are_equal(before, after):
                self._changed_by = entry.step
                for leaf, tables in after.items():
                    self.note(leaf.value, [np.full(len(x.corners), np.nan) for x in tables])
            else:
                self._measure(stage, before, after)
            return call, layout
        log: Log = []
        call, layout = stage.run(call, key, layout, log=log)
        moved = box_leaves(take_apart(call, entry.inputs, layout).leaves)
        for (leaf, tables), result in zip(before.items(), moved, strict=True):
            shares = []
            for n, table in enumerate(tables):
                program, inputs, choices = log[table.group]
                choices = choices.numpy(force=True) if is_tensor(choices) else np.asarray(choices)
                own = choices[:, table.column : table.column + 1]
                kept = program.shares_kept(table.corners, inputs, own)
                shares.append(combined(leaf, self.shares(leaf.value, n, len(kept)), kept))
            self.note(result.value, shares)
        return call, layout

    def _measure(
        self, stage: Stage, before: dict[Leaf, list[Table]], after: dict[Leaf, list[Table]]
    ) -> None:
        earlier = [
            (table, self.shares(leaf.value, n, len(table.corners)))
            for leaf, tables in before.items()
            for n, table in enumerate(tables)
        ]
        counts = [len(table.corners) for tables in after.values() for table in tables]
        if counts != [len(shares) for _, shares in earlier]:
            return  # `_check` allows this only where nothing has been cut, or no later step asks
        pending = iter(earlier)
        for leaf, tables in after.items():
            pairs = zip(tables, pending, strict=False)
            kept = [(old, _share_kept(stage, was, now)) for now, (was, old) in pairs]
            self.note(leaf.value, [combined(leaf, *pair) for pair in kept])


def _are_equal(before: dict[Leaf, list[Table]], after: dict[Leaf, list[Table]]) -> bool:
    was, now = ([table for own in tables.values() for table in own] for tables in (before, after))
    return len(was) == len(now) and all(
        np.array_equal(a.corners, b.corners, equal_nan=True) for a, b in zip(was, now, strict=True)
    )


def _share_kept(stage: Stage, was: Table, now: Table) -> Host:
    if BoxChange.SCALES not in stage.box_changes:
        return np.minimum(area_ratio(now.corners, was.corners), 1)
    # A resize loses nothing, but may clip what already lay outside the image.
    old, new = [area_ratio(inside(each.corners, each.size), each.corners) for each in (was, now)]
    return np.divide(old, new, np.ones_like(old), where=old < new)


def _tables(call: Call, entry: Entry, layout: Layout) -> dict[Leaf, list[Table]]:
    """The call's boxes, in the order of its leaves."""
    try:
        leaves = take_apart(call, entry.inputs, layout).leaves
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
                corners = without_rounding(leaf, corners_of(leaf, boxes, size), size)
                found[leaf].append(Table(corners, size, number, own or n))
    return found
