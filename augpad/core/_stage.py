"""`Stage`: a part of a pipeline that takes a whole call and gives one back."""

import enum
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..ops._effect import OPAQUE, Effect
from ._layout import Frame, Layout
from ._leaves import Call, Part, Parts, Roles
from ._streams import Source

if TYPE_CHECKING:
    from ._pipeline import Pipeline


class Entry(NamedTuple):
    """One step of a flattened `Compose`, with the settings that serve it."""

    step: Any
    layout: str | None
    inputs: Roles | None
    source: Source
    # For a step that is not fused, what makes its stage, of the entry and its place.
    make_stage: "Callable[[Entry, int], Stage] | None" = None


# Makes the stage that runs a step on each view, or gives None if the step needs the whole call.
ForEachView: TypeAlias = Callable[[Entry, int], "Stage | None"]


class BoxChange(enum.Flag):
    """What a step may do to boxes, besides moving them by whole pixels."""

    NONE = 0
    CUTS = 1  # off a part of a box
    SCALES = 2
    DROPS = 4  # rows, or adds some
    UNKNOWN = 8  # it is the user's own code, so only the boxes before and after can tell


class Stage:
    # What a stage says of itself, to a `Loader` and to the stages that hold it.
    per_sample = False  # it treats each sample on its own, and takes a batch as lists
    runs_ahead = False  # it may run on a prefetching thread
    needs_labels = False
    reads_windows = False  # of a lazy array it reads only what it needs
    makes_tensors = False
    is_random = True  # it may draw from the seed
    drops_rows = False
    reads_mask = False  # a choice depends on a mask's values
    box_changes = BoxChange.UNKNOWN
    # If it must know what the earlier stages have done, what makes one stage of them and itself.
    watcher: "Callable[[Pipeline], Stage] | None" = None

    for_each_view: ForEachView | None = None  # if it makes views

    # What it is told.
    views_before: ForEachView | None = None  # that of the last earlier stage which makes views
    later_entries: Sequence[Entry] = ()
    repeats = 1  # how often a `Loader` repeats each sample in a row
    may_overwrite = False  # its images are new memory, from the segment before it

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        """`key` is as the caller gave it. The layout may be returned as it came."""
        raise NotImplementedError

    def effects(self, frame: Frame) -> Sequence[Effect]:
        """What it would do to one sample, for the checks of a branch that no draw has chosen."""
        return [OPAQUE]

    def check_call(self, call: Call, layout: Layout) -> None:
        """Raise if it would refuse these inputs for their roles, without running."""

    def check_in_loader(self, of_items: bool) -> None:
        """Raise if a `Loader`, of arrays or of items, could call it in several ways."""

    def fields_in(self, parts: Parts) -> Collection[Part]:
        """The parts of a call that have no role, but of which it may drop rows."""
        return ()

    def take(self, entry: Entry, place: int) -> bool:
        """Whether it will run the next step itself, such as once for each view."""
        return False
