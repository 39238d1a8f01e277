"""Recipes for detection, for data sets such as `CocoFolder` and `YoloFolder`."""

import torch

from augpad import (
    CenterCrop,
    ColorJitter,
    Compose,
    CopyPaste,
    MixUp,
    Mosaic,
    PadTo,
    RandomAffine,
    RandomApply,
    RandomCrop,
    RandomHorizontalFlip,
    RandomIoUCrop,
    RandomPhotometricDistort,
    RandomShortestSize,
    RandomZoomOut,
    Rasterize,
    Resize,
    SanitizeBoundingBoxes,
    ScaleJitter,
    ToTensor,
)

MEAN_COLOUR, GREY = (123, 117, 104), 114

# What each of torchvision's presets does before its flip.
PRESETS = {
    "hflip": [],
    "lsj": [
        ScaleJitter((1024, 1024)),
        PadTo(1024, anchor="start", fill=MEAN_COLOUR),
        RandomCrop(1024),
    ],
    "multiscale": [RandomShortestSize(range(480, 801, 32), max_size=1333)],
    "ssd": [RandomPhotometricDistort(), RandomZoomOut(fill=MEAN_COLOUR), RandomIoUCrop()],
    "ssdlite": [RandomIoUCrop()],
}


def preset(name: str, swap_keypoints: list[tuple[int, int]] | None = None) -> Compose:
    """Images of floats from 0 to 1, as torchvision's detectors take them."""
    flip = RandomHorizontalFlip(swap_keypoints=swap_keypoints)
    return Compose([*PRESETS[name], flip, ToTensor(), SanitizeBoundingBoxes()])


def yolo(
    size: int = 640,
    *,
    mosaic: bool = True,
    mix_up: float = 0.0,
    copy_paste: float = 0.0,
    mask_stride: int | None = None,
    swap_keypoints: list[tuple[int, int]] | None = None,
) -> Compose:
    """Square uint8 images. `copy_paste` and `mask_stride` are for data with polygons."""
    steps = [
        Resize(None, max_size=size),
        Mosaic(2 * size) if mosaic else PadTo(size, fill=GREY),
        # The shift is a tenth of the model's size, and a mosaic is twice as large as that.
        RandomAffine(0, (0.05, 0.05) if mosaic else (0.1, 0.1), (0.5, 1.5), None, "bilinear", GREY),
        CenterCrop(size),
    ]
    if mix_up:
        steps.append(RandomApply([MixUp(alpha=32)], mix_up))
    if copy_paste:
        steps.append(CopyPaste(copy_paste))
    steps += [
        ColorJitter(brightness=0.4, saturation=0.7, hue=0.015),
        RandomHorizontalFlip(swap_keypoints=swap_keypoints),
        ToTensor(dtype=torch.uint8),
        SanitizeBoundingBoxes(2, min_visibility=0.1, refit=mask_stride is not None),
    ]
    return Compose([*steps, Rasterize(mask_stride)] if mask_stride else steps)
