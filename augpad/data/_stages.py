"""A transform's stages, as a `Loader` runs them."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..core._layout import Layout
from ..core._leaves import TV_ROLES, Parts, Roles, kind_of, refilled
from ..core._pipeline import Pipeline, Stage
from ..core._segment import Segment
from ..support._arrays import Host
from ..transforms._transform import Compose
from ._order import Integers


class Batch(NamedTuple):
    """A batch or a part of one, on its way through the stages."""

    entries: tuple[Any, ...]
    moved: tuple[int, ...]  # which of them the transform gets
    layout: Layout


class Stages:
    """Splits a transform into the stages that may run `ahead`, on any thread, and the `later`."""

    def __init__(
        self, transform: Callable[..., object] | None, seed: int = 0, repeats: int = 1
    ) -> None:
        self.transform = transform
        pipeline = Pipeline([]) if transform is None else Compose([transform], seed=seed)._pipeline
        stages, entries = pipeline.stages, pipeline.entries
        self.inputs: Roles | None = next((entry.inputs for entry in entries if entry.inputs), None)
        self.layout = entries[0].layout if entries else None
        self.first_segment = stages[0] if stages and isinstance(stages[0], Segment) else None
        self.makes_tensors = any(getattr(stage, "makes_tensors", False) for stage in stages)
        self.is_random = any(map(_is_random, stages))
        for stage in stages:
            if hasattr(stage, "repeats"):
                stage.repeats = repeats

        ahead = len(list(itertools.takewhile(_runs_ahead, stages)))
        self.ahead = pipeline.part(0, ahead) if ahead else None
        # One by one, as some want the samples stacked, and some the labels.
        self.later = [pipeline.part(n, n + 1) for n in range(ahead, len(stages))]

    @property
    def roles(self) -> tuple[str | None, ...]:
        """Those of a tuple's first entries."""
        return self.inputs if isinstance(self.inputs, tuple) else ("image",)

    def moved_in(self, item: Sequence[object]) -> tuple[int, ...]:
        """Those entries that have a role: by their place, or by their own keys or type."""
        if isinstance(self.inputs, tuple):
            return tuple(range(len(self.inputs)))
        return 0, *[n for n in range(1, len(item)) if self._names_its_role(item[n])]

    def _names_its_role(self, entry: object) -> bool:
        if isinstance(entry, (int, float, str)):
            return False
        if kind_of(entry) in ("Image", "Video", *TV_ROLES):
            return True
        leaves = Parts((entry,), self.inputs).leaves
        return any(leaf.name is not None or leaf.kind in TV_ROLES for leaf in leaves)


def run(
    part: Pipeline | None,
    batch: Batch,
    key: tuple[int, Integers],
    indices: Integers | None = None,
    out: Host | None = None,
) -> Batch:
    """Run some stages on the entries that they move. The last two are as in `Pipeline.run`."""
    if part is None:
        return batch
    entries, moved = list(batch.entries), batch.moved
    if _needs_labels(part.stages[0]) and len(entries) > 1 and 1 not in moved:
        moved = 0, 1, *moved[1:]
    call, layout = part.run(tuple([entries[n] for n in moved]), key, batch.layout, indices, out)
    if len(call) != len(moved):  # a callable has added or dropped some, so they go first
        kept = [entry for n, entry in enumerate(entries) if n not in moved]
        return Batch((*call, *kept), tuple(range(len(call))), layout)
    for n, result in zip(moved, call, strict=True):
        entries[n] = result
    return Batch(refilled(batch.entries, entries), batch.moved, layout)


def works_per_sample(stage: Stage) -> bool:
    return getattr(stage, "per_sample", isinstance(stage, Segment))


def _needs_labels(stage: Stage) -> bool:
    return getattr(stage, "needs_labels", False)


def _runs_ahead(stage: Stage) -> bool:
    return getattr(stage, "runs_ahead", isinstance(stage, Segment))


def _is_random(stage: Stage) -> bool:
    return bool(stage.sources) if isinstance(stage, Segment) else getattr(stage, "is_random", True)
