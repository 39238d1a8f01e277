"""Translates the arguments of torchvision's steps into those of augpad's, their *twins*."""

import numbers
import sys
from typing import Any

from . import _conversions
from ._torchvision import installed, their_module

CONTAINERS = ("Compose", "RandomApply", "RandomChoice")
TO_TENSOR = ("ToTensor", "PILToTensor", "ToImage")
CASTS = ("ConvertImageDtype", "ToDtype")
MIXERS = ("CutMix", "MixUp")
FLIPS = ("RandomHorizontalFlip", "RandomVerticalFlip")
CROPS = ("CenterCrop", "Pad", "RandomCrop", "RandomIoUCrop", "RandomZoomOut")
RESIZES = ("RandomResize", "RandomShortestSize", "Resize", "ScaleJitter")
WARPS = ("ElasticTransform", "RandomAffine", "RandomPerspective", "RandomRotation")
POLICIES = ("AugMix", "AutoAugment", "RandAugment", "TrivialAugmentWide")
MOVING = (*FLIPS, *CROPS, *RESIZES, "RandomResizedCrop", *WARPS, *POLICIES)
VALUES = (
    *("ColorJitter", "GaussianBlur", "GaussianNoise", "Grayscale", "JPEG", "Normalize"),
    *("RandomAdjustSharpness", "RandomAutocontrast", "RandomChannelPermutation", "RandomEqualize"),
    *("RandomErasing", "RandomGrayscale", "RandomInvert", "RandomPhotometricDistort"),
    *("RandomPosterize", "RandomSolarize"),
)
FUSED = (*CONTAINERS, *TO_TENSOR, *CASTS, *MOVING, *VALUES)
# torchvision does these as quickly. Their twins serve arrays, keys and a `Loader`.
NO_FASTER = ("FiveCrop", "Lambda", "SanitizeBoundingBoxes", "TenCrop")
WITH_TWINS = (*FUSED, *MIXERS, *NO_FASTER)

# Where torchvision keeps an argument under another name than it has here.
ATTRIBUTES = {"function": "lambd", "sampler_options": "options"}


def twin_class(name: str) -> Any:
    return vars(_conversions).get(name) or getattr(sys.modules["augpad"], name)


def arguments_in(step: Any, name: str, is_v2: bool) -> dict[str, Any]:
    """Those that would build one of torchvision's steps again, as it now is."""
    attributes = {**vars(step), **step._modules}
    keys = {own: ATTRIBUTES.get(own, own) for own in twin_class(name)._declared.parameters}
    arguments = {own: attributes[key] for own, key in keys.items() if key in attributes}
    if name == "RandomCrop" and is_v2 and step.padding:
        left, right, top, bottom = step.padding
        arguments["padding"] = left, top, right, bottom
    if name == "RandomErasing" and step.value is None:
        arguments["value"] = "random"
    if name in MIXERS:
        is_default = getattr(step._labels_getter, "__name__", "").endswith("default_heuristic")
        arguments["labels_getter"] = "default" if is_default else step._labels_getter
    return arguments


def twin_of(name: str, arguments: dict[str, Any], is_v2: bool) -> Any:
    """It raises if augpad's step cannot take these arguments."""
    cls, arguments, torch = twin_class(name), dict(arguments), installed("torch")
    if "like" in cls._declared.parameters:
        arguments.setdefault("like", "torchvision.v2" if is_v2 else "torchvision")
    if name == "ScaleJitter" and not isinstance(size := arguments["target_size"], numbers.Real):
        arguments["target_size"] = tuple(size)[::-1]
    is_plain_to_tensor = name == "ToTensor" and arguments.keys() == {"like"}
    has_other_default = torch and torch.get_default_dtype() != torch.float32
    if is_plain_to_tensor and has_other_default and their_module("transforms"):
        raise ValueError(
            "torchvision's ToTensor gives torch's default dtype, and augpad's float32."
        )
    if name == "CenterCrop" and isinstance(arguments["size"], float):
        arguments["size"] = int(arguments["size"])
    has_border = arguments.get("padding_mode", "constant") == "constant"
    if has_border and "mask_fill" in cls._declared.parameters and their_module("tv_tensors"):
        mask, fill = their_module("tv_tensors").Mask, arguments.get("fill")
        fill = fill.get(mask, fill.get("others")) if isinstance(fill, dict) else fill
        if fill is not None and not (isinstance(fill, numbers.Real) and fill == 0):
            others = arguments["fill"].get("others") if isinstance(arguments["fill"], dict) else 0
            arguments.setdefault("mask_fill", {mask: fill, "others": others})
    return cls(**arguments)
