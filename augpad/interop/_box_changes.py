"""What a step that runs Python may do to boxes, judged by its class and never by a draw."""

import functools
import operator
from collections.abc import Iterable
from typing import Any

from ..run._stage import BoxChange, is_own, twin_or_self
from ._adapter import Adapter
from ._containers import ContainerAdapter
from ._own import InnerStep
from ._recognition import held_by, library_class

# torchvision, albumentations and augpad agree on these names. Any other step that moves pixels
# may both scale and cut.
_LIBRARIES = ("torchvision.", "albumentations.", "augpad.")
_BASES = ("", "BasicTransform", "DualTransform", "Lambda", "Transform")  # of users' own steps
_KEEP = {
    *("D4", "HorizontalFlip", "NoOp", "PadIfNeeded", "PadTo", "PixelDropout", "RandomFlip"),
    *("RandomHorizontalFlip", "RandomRotate90", "RandomTranspose", "RandomVerticalFlip"),
    *("RandomZoomOut", "SquareSymmetry", "TimeReverse", "Transpose", "VerticalFlip"),
    *("Cutout", "ToTensor3D", "ToTensorV2"),
}
_SCALE = {
    *("LongestMaxSize", "RandomResize", "RandomScale", "RandomShortestSize", "Resize"),
    *("ScaleJitter", "SmallestMaxSize"),
}
_CUT = {
    *("AtLeastOneBBoxRandomCrop", "BBoxSafeRandomCrop", "CenterCrop", "Crop", "ForegroundCrop"),
    *("CropNonEmptyMaskIfExists", "PadCrop", "RandomCrop", "RandomCropFromBorders"),
    *("RandomCropNearBBox", "RandomIoUCrop"),
    # albumentations shrinks the boxes that these cover.
    *("CoarseDropout", "ConstrainedCoarseDropout", "Erasing", "FrequencyMasking", "GridDropout"),
    *("MaskDropout", "TimeMasking", "XYMasking"),
}


def box_changes(adapter: Adapter) -> BoxChange:
    if isinstance(adapter, ContainerAdapter):
        return _union(map(box_changes, adapter.transforms))
    step = adapter.step
    if isinstance(adapter, InnerStep):
        return _of_own_step(step)
    # The second is a Compose of albumentations with bbox_params.
    drops = _name(step) == "SanitizeBoundingBoxes" or "bboxes" in getattr(step, "processors", ())
    changes = _of_step(step) if adapter.moves else BoxChange.NONE
    return changes | BoxChange.DROPS if drops else changes


def _of_own_step(step: Any) -> BoxChange:
    """For an augpad step, which stands in one of torchvision's containers."""
    from ._torchvision_v1 import CONVERTERS, FIXED_VALUES, RANDOM_VALUES

    step = twin_or_self(step)
    if not is_own(step):
        return _of_step(step)
    if members := held_by(step):
        return _union(map(_of_own_step, members))
    changes_values = _name(step) in CONVERTERS | FIXED_VALUES | RANDOM_VALUES
    return BoxChange.NONE if changes_values or not step._may_move else _of_step(step)


def _of_step(step: Any) -> BoxChange:
    name = _name(step)
    if members := held_by(step):
        return _union(map(_of_step, members))
    if name in _KEEP or any(base.__name__ == "ImageOnlyTransform" for base in type(step).__mro__):
        return BoxChange.NONE
    if name in _BASES:
        return BoxChange.UNKNOWN
    if name == "Pad":
        widths = step.padding.values() if isinstance(step.padding, dict) else step.padding
        return BoxChange.CUTS if _has_negative(widths) else BoxChange.NONE
    if name in _SCALE:
        return BoxChange.SCALES
    only_cuts = name in _CUT or (name == "CropAndPad" and not step.keep_size)
    return BoxChange.CUTS if only_cuts else BoxChange.CUTS | BoxChange.SCALES


def _name(step: object) -> str:
    """The name of its class, or of the nearest base that is a library's."""
    base = library_class(step, *_LIBRARIES)
    return base.__name__ if base else ""


def _has_negative(widths: Any) -> bool:
    return any(map(_has_negative, widths)) if isinstance(widths, Iterable) else widths < 0


def _union(changes: Iterable[BoxChange]) -> BoxChange:
    return functools.reduce(operator.or_, changes, BoxChange.NONE)
