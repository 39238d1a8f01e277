"""Which of a sample's entries a `Loader` hands to its transform."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any

from ..arrays._images import LazyImage
from ..batch._batch import Batch
from ..batch._coordinate_checks import is_table
from ..batch._fields import TV_ROLES, Roles, kind_of, reference
from ..batch._layout import Frame, Layout, frame_of
from ..batch._roles import size_ratio
from ._stacking import shape_of


class EntryKind(enum.Enum):
    """What becomes of an entry for which `inputs` has no role."""

    PASSES = enum.auto()
    MOVES = enum.auto()  # the transform gets it, and the rules for roles say what it is
    IS_TABLE = enum.auto()  # it passes, which is an error if a step moves pixels


def kind_of_entry(
    samples: Sequence[Any], images: Sequence[Any], inputs: Roles | None, layout: Layout
) -> EntryKind:
    """For one entry of some samples, beside their first entries. `layout` is one sample's."""
    kind = EntryKind.PASSES
    for sample, image in zip(samples, images, strict=True):
        if _names_roles(sample):
            return EntryKind.MOVES
        if len(shape := shape_of(sample)) > 1:
            frame = _frame_of(image, inputs, layout)
            has_image_size = frame is not None and (size_ratio(shape, frame) or 0) >= 1
            if has_image_size or kind_of(sample) == "pil" or isinstance(sample, LazyImage):
                return EntryKind.MOVES
        if is_table(sample, is_batch=False):
            kind = EntryKind.IS_TABLE
    return kind


def _names_roles(entry: object) -> bool:
    if isinstance(entry, (list, tuple)):  # such as a dict for each object, as COCO has
        return bool(entry) and _names_roles(entry[0])
    return isinstance(entry, Mapping) or kind_of(entry) in ("Image", "Video", *TV_ROLES)


def _frame_of(entry: object, inputs: Roles | None, layout: Layout) -> Frame | None:
    try:
        names = inputs if isinstance(inputs, Mapping) else None
        image = reference(Batch((entry,), layout).read(names).fields)
        return frame_of(image, layout) if image else None
    except (TypeError, ValueError):  # the transform says what is wrong, or a function mends it
        return None
