"""`Stage`: a part of a pipeline that takes a whole call and gives one back."""

import enum
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, NamedTuple

from ..support._warnings import Warn
from ._layout import Layout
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
    # For a step that is not fused, what makes its stage, of the entry, its place and `warn`.
    make_stage: "Callable[[Entry, int, Warn], Stage] | None" = None


class BoxChange(enum.Flag):
    """What a step may do to boxes, besides moving them by whole pixels."""

    NONE = 0
    CUTS = 1  # off a part of a box
    SCALES = 2
    DROPS = 4  # rows, or adds some
    ANY = CUTS | SCALES | DROPS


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
    box_changes = BoxChange.ANY
    # If it must know what the earlier stages have done, what makes one stage of them and itself.
    watcher: "Callable[[Pipeline], Stage] | None" = None

    # What it is told.
    repeats = 1  # how often a `Loader` repeats each sample in a row
    may_overwrite = False  # its images are new memory, from the segment before it
    follows_normalize = False

    def follow_normalize(self) -> None:
        """Note that an earlier stage has normalised the images."""
        self.follows_normalize = True

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        """`key` is as the caller gave it. The layout may be returned as it came."""
        raise NotImplementedError

    def fields_in(self, parts: Parts) -> Collection[Part]:
        """The parts of a call that have no role, but of which it may drop rows."""
        return ()

    def take(self, entry: Entry, place: int) -> bool:
        """Whether it will run the next step itself, such as once for each view."""
        return False
