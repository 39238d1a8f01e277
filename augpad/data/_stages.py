"""A transform's stages, as a `Loader` runs them."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..arrays._arrays import is_array
from ..arrays._types import Host
from ..batch._batch import Batch
from ..batch._fields import Roles
from ..batch._layout import Layout
from ..batch._parts import refilled
from ..run._compositing import CompositeStage
from ..run._mixing import MixStage
from ..run._pipeline import Pipeline
from ..run._segment import Segment
from ..run._stage import Stage
from ..steps._compose import Compose
from ._columns import sample_of, to_columns, with_new_columns
from ._deferring import split_for_gpu
from ._keys import Integers, indices_of


class Entries(NamedTuple):
    """A batch or a part of one, on its way through the stages."""

    entries: tuple[Any, ...]
    moved: tuple[int, ...]  # which of them the transform gets
    layout: Layout
    tables: tuple[int, ...] = ()  # which of the others may hold boxes, points or masks


class Stages:
    """Splits a transform into the stages that may run `ahead`, on any thread, and the `later`.

    With `defers`, the later ones from number `deferred` on are those that a GPU can run.
    """

    def __init__(
        self, transform: Callable[..., object] | None, seed: int, repeats: int, defers: bool
    ) -> None:
        self.transform, self._seed = transform, seed
        pipeline = Pipeline([]) if transform is None else Compose([transform], seed=seed)._pipeline
        stages, entries = pipeline.stages, pipeline.entries
        self.inputs: Roles | None = next((entry.inputs for entry in entries if entry.inputs), None)
        self._pipeline, self.repeats = pipeline, repeats
        self.layout = entries[0].layout if entries else None
        self.sample_layout = Layout(self.layout and self.layout.removeprefix("N"), is_item=True)
        self.first_segment = stages[0] if stages and isinstance(stages[0], Segment) else None
        self.makes_tensors, self.is_random = pipeline.makes_tensors, pipeline.is_random
        self.changes_rows, self.mixes = pipeline.changes_rows, pipeline.mixes
        foreign = [stage for stage in stages if not _is_native(stage)]
        # A function that comes after such a step may count on getting tensors of the device.
        self.are_native, self.needs_host = not foreign, bool(foreign) and foreign[-1].needs_host

        # N is known here, and without it a layout serves a single sample too.
        pipeline.entries = [
            entry._replace(layout=entry.layout and entry.layout.removeprefix("N"))
            for entry in entries
        ]
        ahead = len(list(itertools.takewhile(lambda stage: stage.runs_ahead, stages)))
        cut = split_for_gpu(pipeline) if defers else None
        ahead = min(ahead, cut or ahead)
        self.ahead = pipeline.part(0, ahead) if ahead else None
        # One by one, as some want the samples stacked, and some the labels. But a sample goes
        # through native neighbours together, while it is in the cache.
        later = range(ahead, len(stages))
        starts = [
            n for n in later if n == cut or not (stages[n].runs_ahead and stages[n - 1].runs_ahead)
        ]
        self.deferred = None if cut is None else starts.index(cut)
        self.later = [pipeline.part(*ends) for ends in itertools.pairwise([*starts, len(stages)])]

    def __reduce__(self) -> tuple[Any, ...]:
        return Stages, (self.transform, self._seed, self.repeats, self.deferred is not None)

    @property
    def roles(self) -> tuple[str | None, ...]:
        """Those of a tuple's first entries."""
        return self.inputs if isinstance(self.inputs, tuple) else ("image",)

    def check_callables(self, of_items: bool) -> None:
        self._pipeline.check_in_loader(of_items)

    def may_change_rows(self, moved: int) -> bool:
        """For a transform that gets so many entries. Mixing joins rows beside objects."""
        has_objects = not {None, "image", "mask"}.issuperset(self.roles)
        return self.changes_rows or bool(self.mixes and (has_objects or moved > len(self.roles)))

    def check_passed_by(self, entry: str, moved: int) -> None:
        """For an entry that has rows and no role, which may be the labels of boxes."""
        if self.may_change_rows(moved) and isinstance(self.inputs, tuple):
            raise ValueError(
                f"{entry} may have a row for each box, but inputs={self.inputs} leaves it out, so "
                "it would not follow when boxes are dropped or joined. Add None to inputs for it."
            )

    def run(
        self,
        part: Pipeline | None,
        batch: Entries,
        key: tuple[int, Integers],
        indices: Integers | None = None,
        out: Host | None = None,
    ) -> Entries:
        """Run some stages on the entries that they move. The last two are as in `Pipeline.run`."""
        if part is None:
            return batch
        entries, moved = list(batch.entries), batch.moved
        if part.mixes and len(entries) > 1 and 1 not in moved:
            moved = 0, 1, *moved[1:]
        call = tuple([entries[n] for n in moved])
        if batch.layout.listed and part.per_sample and _is_ambiguous(call):
            results, layout = _run_each(part, call, key, batch.layout)
        else:
            done = part.run(Batch(call, batch.layout, self.repeats), key, indices, out)
            results, layout = done.call, done.layout
        if len(results) != len(moved):  # a callable has added or dropped some, so they go first
            kept = [entry for n, entry in enumerate(entries) if n not in moved]
            return Entries((*results, *kept), tuple(range(len(results))), layout, batch.tables)
        for n, result in zip(moved, results, strict=True):
            if is_array(result):
                entries[n] = result
            else:
                entries[n] = with_new_columns(entries[n], result, layout.listed)
        return Entries(refilled(batch.entries, entries), batch.moved, layout, batch.tables)


def _is_native(stage: Stage) -> bool:
    """Whether its work is all in augpad's kernels, so that a process would not speed it up."""
    if stage.runs_ahead or isinstance(stage, CompositeStage):
        return True
    return bool(stage.inner or isinstance(stage, MixStage)) and all(map(_is_native, stage.inner))


def _is_ambiguous(columns: Any) -> bool:
    """Whether a list of samples could be misread: of clips as a batch, of boxes as one table."""
    if isinstance(columns, (tuple, Mapping)):
        return any(map(_is_ambiguous, columns if isinstance(columns, tuple) else columns.values()))
    return isinstance(columns, list) and any(
        isinstance(sample, (list, tuple)) or getattr(sample, "ndim", 0) == 1 for sample in columns
    )


def _run_each(
    part: Pipeline, call: tuple[Any, ...], key: tuple[int, Integers], layout: Layout
) -> tuple[Any, Layout]:
    (epoch, keys), single = key, layout._replace(listed=False)
    results = [
        part.run(Batch(sample_of(call, place), single), (epoch, own))
        for place, own in enumerate(keys.tolist())
    ]
    columns = to_columns([result.call for result in results], indices_of(keys).tolist())
    return columns, results[0].layout._replace(listed=True)
