"""What is known of each of albumentations' steps. A subclass goes by its base's name."""

from collections.abc import Iterator
from typing import Any

import albumentations
import cv2
import numpy as np

from ..batch._layout import ValueRange
from ..ops._effect import UNIT, Effect, Normalising
from ._recognition import library_class

Node = Any  # a transform or a container of the library, which ships no types

BY_WHOLE_PIXELS = {
    *("AtLeastOneBBoxRandomCrop", "BBoxSafeRandomCrop", "CenterCrop", "CenterCrop3D", "Crop"),
    *("CropNonEmptyMaskIfExists", "D4", "HorizontalFlip", "NoOp", "Pad", "Pad3D", "PadIfNeeded"),
    *("PadIfNeeded3D", "RandomCrop", "RandomCrop3D", "RandomCropFromBorders", "RandomRotate90"),
    *("SquareSymmetry", "TimeReverse", "Transpose", "VerticalFlip"),
}
FOR_ANY_SIZES = {
    *("D4", "HorizontalFlip", "NoOp", "RandomRotate90", "RandomScale", "Resize", "SquareSymmetry"),
    *("TimeReverse", "Transpose", "VerticalFlip"),
}
AFFINE = {
    *(name for name in BY_WHOLE_PIXELS | FOR_ANY_SIZES if not name.endswith("3D")),
    *("Affine", "CropAndPad", "LongestMaxSize", "RandomCropNearBBox", "RandomResizedCrop"),
    *("RandomSizedBBoxSafeCrop", "RandomSizedCrop", "Rotate", "SafeRotate", "ShiftScaleRotate"),
    "SmallestMaxSize",
}
# With p=1, these draw nothing. The last three are the bases of users' own steps.
_FIXED = {
    *("CenterCrop", "CenterCrop3D", "Crop", "FromFloat", "HorizontalFlip", "InvertImg", "Lambda"),
    *("AutoContrast", "Equalize", "LongestMaxSize", "NoOp", "Normalize", "Pad", "Pad3D"),
    *("PadIfNeeded", "PadIfNeeded3D", "Resize", "SmallestMaxSize", "ToFloat", "ToGray", "ToRGB"),
    *("ToSepia", "ToTensor3D", "ToTensorV2", "Transpose", "VerticalFlip"),
    *("Compose", "ReplayCompose", "Sequential"),
    *("BasicTransform", "DualTransform", "ImageOnlyTransform"),
}
# The library's other steps on an image's values clip floats to [0, 1].
_FOR_ANY_RANGE = {
    *("Blur", "ChannelDropout", "ChannelShuffle", "GlassBlur", "ImageOnlyTransform", "Normalize"),
    *("ToFloat", "ToGray", "ToRGB"),
}
_STANDARDISED = ValueRange((-3.0,), (3.0,))  # by an image's own mean and deviation, roughly


def nodes(step: Node) -> Iterator[Node]:
    yield step
    for member in step.transforms if isinstance(step, albumentations.BaseCompose) else ():
        yield from nodes(member)


def name_of(node: Node) -> str:
    return (library_class(node, "albumentations.") or type(node)).__name__


def draws(node: Node) -> bool:
    own = [cls for cls in type(node).__mro__ if not cls.__module__.startswith("albumentations.")]
    has_params = any(name.startswith("get_params") for cls in own for name in vars(cls))
    return 0 < node.p < 1 or name_of(node) not in _FIXED or has_params


def may_draw_size(node: Node) -> bool:
    return isinstance(node, albumentations.DualTransform) and draws(node)


def effects_of(node: Node) -> list[Effect]:
    name, settings = name_of(node), vars(node)
    if isinstance(node, albumentations.BaseCompose):
        each = [effects_of(member) for member in node.transforms]
        takes_one = name in ("OneOf", "OneOrOther") and each
        return [Effect(branches=each)] if takes_one else [x for own in each for x in own]
    is_users = name == "Lambda" or type(node).__name__ != name
    fill = settings.get("fill") if settings.get("border_mode", 0) == cv2.BORDER_CONSTANT else None
    effect = Effect(node, spares_masks=True, fill=fill, is_opaque=is_users or name == "FromFloat")
    if isinstance(node, albumentations.DualTransform):
        is_alike = name in AFFINE | BY_WHOLE_PIXELS and (
            fill is None or np.array_equal(fill, settings.get("fill_mask", np.nan))
        )
        blends = (
            name not in BY_WHOLE_PIXELS and settings.get("interpolation", 0) != cv2.INTER_NEAREST
        )
        moves = name != "Lambda" and "Dropout" not in name
        effect = effect._replace(moves=moves, blends=blends, spares_masks=not is_alike)
        return [effect._replace(mask_fill=settings.get("fill_mask"))]
    if name == "Normalize" and node.normalization == "standard":
        mean, std = (tuple(np.ravel(each).astype(float).tolist()) for each in (node.mean, node.std))
        return [effect._replace(normalising=Normalising(mean, std, 1 / node.max_pixel_value))]
    if name == "Normalize":
        return [effect._replace(gives=UNIT if "min_max" in node.normalization else _STANDARDISED)]
    if name == "ToFloat":
        is_usual = node.max_value is None
        return [effect._replace(to_float="scaled", is_opaque=effect.is_opaque or not is_usual)]
    is_for_values = isinstance(node, albumentations.ImageOnlyTransform)
    return [effect._replace(needs_unit=is_for_values and name not in _FOR_ANY_RANGE)]
