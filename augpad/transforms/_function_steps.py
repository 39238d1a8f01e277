"""For each of torchvision's functions that augpad does faster, the steps that do its work.

Each takes the function's arguments after the image. If one raises, torchvision's is called.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..steps import _colours as colours
from ..steps._degrading import JPEG
from ..steps._filters import GaussianBlur, RandomAdjustSharpness
from ..steps._resizes import Resize
from ..steps._warps import RandomRotation
from ._fixed_steps import Crop, FixedAffine, Gamma, Perspective
from ._twins import twin_of


class Faster(NamedTuple):
    steps: Callable[..., Any]  # one or a list; with a parameter `like`, it is told the version
    on: tuple[str, ...]  # where it gains: "pil", "blended pil", and the dtypes of tensors


def _resize(
    size: Any,
    interpolation: Any = "bilinear",
    max_size: Any = None,
    antialias: Any = True,
    *,
    like: str,
) -> Any:
    step = Resize(size, interpolation, max_size, antialias, like=like)
    if step.interpolation.startswith("nearest"):
        raise ValueError("torchvision is quicker.")
    return step


def _resized_crop(
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any = "bilinear",
    antialias: Any = True,
    *,
    like: str,
) -> Any:
    crop = Crop((top, left, height, width))
    return [crop, _resize(size, interpolation, None, antialias, like=like)]


def _rotate(
    angle: float,
    interpolation: Any = "nearest",
    expand: bool = False,
    center: Any = None,
    fill: Any = None,
    *,
    like: str,
) -> Any:
    return RandomRotation((angle, angle), interpolation, expand, center, fill, like=like)


def _affine(
    angle: float,
    translate: Any,
    scale: float,
    shear: Any,
    interpolation: Any = "nearest",
    fill: Any = None,
    center: Any = None,
    *,
    like: str,
) -> Any:
    shear = shear if isinstance(shear, Sequence) else (shear, 0.0)
    return FixedAffine(angle, translate, scale, shear, center, interpolation, fill, like=like)


def _perspective(
    startpoints: Any,
    endpoints: Any,
    interpolation: Any = "bilinear",
    fill: Any = None,
    coefficients: Any = None,
    *,
    like: str,
) -> Any:
    if coefficients is None:
        rows = [
            row
            for (x, y), (u, v) in zip(endpoints, startpoints, strict=True)
            for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
        ]
        coefficients = np.linalg.solve(np.array(rows, float), np.ravel(startpoints)).tolist()
    elif startpoints is not None or endpoints is not None:
        raise ValueError("Give the points or the coefficients.")
    return Perspective(coefficients, interpolation, fill, like=like)


def _gaussian_blur(kernel_size: Any, sigma: Any = None) -> Any:
    if np.shape(kernel_size) not in ((), (2,)) or np.size(sigma) > 2:
        raise ValueError("torchvision refuses these.")
    sigmas = np.multiply(kernel_size, 0.15) + 0.35 if sigma is None else sigma
    (own,) = set(np.ravel(sigmas).tolist())  # augpad's step has one for both axes
    return GaussianBlur(kernel_size, own)


def _jitter(**factors: Any) -> Any:
    ranges: dict[str, Any] = {name: (factor, factor) for name, factor in factors.items()}
    return colours.ColorJitter(**ranges)


_TENSORS = ("uint8", "float32", "float64")
_ALL = ("pil", *_TENSORS)

FASTER = {
    "adjust_brightness": Faster(
        lambda brightness_factor: _jitter(brightness=brightness_factor), ("uint8",)
    ),
    "adjust_contrast": Faster(
        lambda contrast_factor: _jitter(contrast=contrast_factor), ("pil", "uint8")
    ),
    "adjust_gamma": Faster(lambda gamma, gain=1: Gamma(gamma, gain), ("uint8",)),
    "adjust_hue": Faster(lambda hue_factor: _jitter(hue=hue_factor), _ALL),
    "adjust_saturation": Faster(
        lambda saturation_factor: _jitter(saturation=saturation_factor), ("pil", "uint8")
    ),
    "adjust_sharpness": Faster(
        lambda sharpness_factor: RandomAdjustSharpness(sharpness_factor, 1), _ALL
    ),
    "affine": Faster(_affine, ("blended pil", *_TENSORS)),
    "autocontrast": Faster(lambda: colours.RandomAutocontrast(1), ("pil", "uint8")),
    "equalize": Faster(lambda: colours.RandomEqualize(1), ("uint8",)),
    "gaussian_blur": Faster(_gaussian_blur, _ALL),
    "jpeg": Faster(lambda quality: JPEG((quality, quality)), _ALL),
    "perspective": Faster(_perspective, _ALL),
    "resize": Faster(_resize, _ALL),
    "resized_crop": Faster(_resized_crop, _ALL),
    "rotate": Faster(_rotate, ("blended pil", *_TENSORS)),
    "solarize": Faster(lambda threshold: colours.RandomSolarize(threshold, 1), _TENSORS),
    "to_tensor": Faster(lambda *, like: twin_of("ToTensor", {}, like != "torchvision"), ("pil",)),
}
