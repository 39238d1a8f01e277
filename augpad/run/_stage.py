"""`Stage`: a part of a pipeline that takes a whole call and gives one back."""

import enum
import importlib
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..batch._batch import Batch
from ..batch._fields import Roles
from ..batch._layout import Frame, as_tensor_layout
from ..batch._parts import Part, Parts
from ..expr._streams import Seeding
from ..ops._effect import OPAQUE, Effect
from ..support._imports import imported


class Entry(NamedTuple):
    """One step of a flattened `Compose`, with the settings that serve it."""

    step: Any
    layout: str | None
    inputs: Roles | None
    source: Seeding
    # For a step that is not fused, what makes its stage, of the entry and its place.
    make_stage: "Callable[[Entry, int], Stage] | None" = None

    row_names: tuple[str, ...] = ()  # that any step of the transform has in its `fields`

    # What the pipeline tells such a step of its neighbours.
    later: "Sequence[Entry]" = ()
    for_each_view: "ForEachView | None" = None  # that of the last earlier stage which makes views
    may_overwrite: bool = False  # its images are new memory, from the segment before it


# Makes the stage that runs a step on each view, or gives None if the step needs the whole call.
ForEachView: TypeAlias = Callable[[Entry, int], "Stage | None"]


class BoxChange(enum.Flag):
    """What a step may do to boxes, besides moving them by whole pixels."""

    NONE = 0
    CUTS = 1  # off a part of a box
    SCALES = 2
    DROPS = 4  # rows, or adds some
    UNKNOWN = 8  # it is the user's own code, so only the boxes before and after can tell
    NOTED = 16  # it notes in the batch's `Visibility` what it keeps of each


class Stage:
    """The flags below are read by a `Loader`, and by the stages that hold this one."""

    per_sample = False  # it treats each sample on its own, and takes a batch as lists
    runs_ahead = False  # it may run on a prefetching thread
    mixes = 0  # how many samples it makes into one, if several; it then needs their labels
    reads_windows = False  # of a lazy array it reads only what it needs
    makes_tensors = False
    is_random = True  # it may draw from the seed
    changes_rows = False  # it drops objects, or adds those of other samples
    reads_inputs = False  # a choice depends on the values of a mask, of boxes or the like
    needs_visibility = False
    needs_host = False  # it cannot work on a GPU
    box_changes = BoxChange.UNKNOWN
    for_each_view: ForEachView | None = None  # if it makes views
    inner: Sequence["Stage"] = ()

    def run(self, batch: Batch, key: Any, /) -> Batch:
        """`key` is as the caller gave it."""
        raise NotImplementedError

    def adopt(self, entry: Entry, place: int) -> bool:
        """Whether it will run the next step itself, such as once for each view."""
        return False

    def effects(self, frame: Frame) -> Sequence[Effect]:
        """What it would do to one sample, for the checks of a branch that no draw has chosen."""
        return [OPAQUE]

    def check_batch(self, batch: Batch) -> None:
        """Raise if it would refuse these inputs for their roles, without running."""

    def check_in_loader(self, of_items: bool) -> None:
        """Raise if a `Loader`, of arrays or of items, could call it in several ways."""
        for stage in self.inner:
            stage.check_in_loader(of_items)

    def check_visibility(self, earlier: "Sequence[Done]", step: object) -> "Sequence[Done]":
        """Refuse a `min_visibility` that cannot be known. Return all that has then run."""
        return [*earlier, (step, self.box_changes)]

    def extras_in(self, parts: Parts) -> Collection[Part]:
        """The parts of a call that have no role, but whose rows it may change."""
        return {part for stage in self.inner for part in stage.extras_in(parts)}

    def _hold(self, stages: Sequence["Stage"]) -> None:
        """Make these the inner stages, and derive this stage's flags from theirs."""
        self.inner, self.box_changes, self.for_each_view = stages, BoxChange.NOTED, None
        self.per_sample = self.runs_ahead = True
        self.makes_tensors = self.is_random = self.changes_rows = self.needs_host = False
        self.reads_inputs, self.needs_visibility, self.mixes = False, False, 0
        for stage in stages:
            self.per_sample &= stage.per_sample
            self.runs_ahead &= stage.runs_ahead
            self.makes_tensors |= stage.makes_tensors
            self.is_random |= stage.is_random
            self.changes_rows |= stage.changes_rows
            self.needs_host |= stage.needs_host
            self.reads_inputs |= stage.reads_inputs
            self.needs_visibility |= stage.needs_visibility
            self.mixes = max(self.mixes, stage.mixes)
            self.for_each_view = stage.for_each_view or self.for_each_view


Done: TypeAlias = tuple[object, BoxChange]  # a step that has run, and what it may have done


class OuterStage(Stage):
    """A stage with pipelines inside, each of which starts from the same inputs."""

    def effects(self, frame: Frame) -> Sequence[Effect]:
        return [Effect(branches=[stage.effects(frame) for stage in self.inner] or [[]])]

    def check_visibility(self, earlier: Sequence[Done], step: object) -> Sequence[Done]:
        each = [stage.check_visibility(earlier, step)[len(earlier) :] for stage in self.inner]
        return [*earlier, *itertools.chain(*each)]


def is_own(step: object) -> bool:
    """Whether it is a `Transform` with no `__call__` of its own, which a pipeline need not call."""
    return getattr(type(step), "_has_plain_call", False)


def twin_or_self(step: Any) -> Any:
    """For a step of `augpad.transforms`, the one that does its work."""
    return step._twin() if is_own(step) and hasattr(step, "_twin") else step


def entries_of(
    steps: Iterable[Any], layout: str | None, inputs: Roles | None, source: Seeding
) -> Iterator[Entry]:
    """The steps in order, flattened, with these settings where they have none."""
    for step in steps:
        if is_own(step):
            entries = step._entries(layout, inputs, source)
        else:
            entries = [Entry(step, layout, inputs, source, foreign_stage)]
        for entry in entries:
            yield entry
            if entry.make_stage:
                layout = None  # from here on it is followed call by call
            elif layout and entry.step is not None and entry.step._makes_tensors:
                layout = as_tensor_layout(layout)


def interop() -> Any:
    """The one way to `augpad.interop`, which builds on this folder. It is imported on first use."""
    return imported("augpad.interop._hook") or importlib.import_module("augpad.interop._hook")


def foreign_stage(entry: Entry, place: int) -> Stage:
    return interop().stage_for(entry, place)
