"""Exact, fast image augmentation for arrays, tensors and images."""

import importlib as _importlib
import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING

# Now, as NumPy's import fails if two threads enter it through different submodules.
import numpy as _numpy  # noqa: F401

__version__ = "0.2.0"

# A module is imported when one of its names is first asked for, so a program pays for what it uses.
_NAMES_IN = {
    "_preview": ["preview"],
    "data._dataset": ["AugmentedDataset"],
    "data._folder": ["ImageFolder"],
    "data._loader": ["Loader"],
    "engine._functions": ["crop", "flip", "pad_backward", "pad_stack", "padded_shape"],
    "engine._pad": ["pad"],
    "support._native": ["backend_info"],
    "support._threads": ["get_num_threads", "set_num_threads"],
    "support._warnings": ["AugpadWarning"],
    "tiling._predict": ["predict_tiled"],
    "transforms._choices": ["RandomApply", "RandomChoice"],
    "transforms._colours": [
        "ColorJitter",
        "Grayscale",
        "RandomAutocontrast",
        "RandomEqualize",
        "RandomGrayscale",
        "RandomInvert",
        "RandomPosterize",
        "RandomSolarize",
    ],
    "transforms._documents": ["from_dict"],
    "transforms._erasing": ["RandomErasing"],
    "transforms._filters": ["GaussianBlur", "RandomAdjustSharpness"],
    "transforms._flips": ["RandomFlip", "RandomHorizontalFlip", "RandomVerticalFlip"],
    "transforms._foreground": ["ForegroundCrop"],
    "transforms._lambda": ["Lambda"],
    "transforms._mixing": ["CutMix", "MixUp"],
    "transforms._pads": ["CenterCrop", "Pad", "PadCrop", "PadTo", "RandomCrop"],
    "transforms._policies": ["AutoAugment", "RandAugment", "TrivialAugmentWide"],
    "transforms._resizes": ["RandomResize", "RandomResizedCrop", "Resize", "ScaleJitter"],
    "transforms._sanitizing": ["SanitizeBoundingBoxes"],
    "transforms._transform": ["Compose", "Transform"],
    "transforms._turns": ["RandomRotate90", "RandomTranspose"],
    "transforms._values": ["Cutout", "Normalize", "ToTensor"],
    "transforms._views": ["FiveCrop", "TenCrop", "Views"],
    "transforms._warps": ["RandomAffine", "RandomRotation"],
}
_HOME_OF: dict[str, str] = {name: module for module, names in _NAMES_IN.items() for name in names}
_SUBMODULES = ("compat", "nn", "transforms")

if _TYPE_CHECKING:
    from . import compat as compat, nn as nn, transforms as transforms
    from ._preview import preview as preview
    from .data._dataset import AugmentedDataset as AugmentedDataset
    from .data._folder import ImageFolder as ImageFolder
    from .data._loader import Loader as Loader
    from .engine._functions import (
        crop as crop,
        flip as flip,
        pad_backward as pad_backward,
        pad_stack as pad_stack,
        padded_shape as padded_shape,
    )
    from .engine._pad import pad as pad
    from .support._native import backend_info as backend_info
    from .support._threads import (
        get_num_threads as get_num_threads,
        set_num_threads as set_num_threads,
    )
    from .support._warnings import AugpadWarning as AugpadWarning
    from .tiling._predict import predict_tiled as predict_tiled
    from .transforms._choices import RandomApply as RandomApply, RandomChoice as RandomChoice
    from .transforms._colours import (
        ColorJitter as ColorJitter,
        Grayscale as Grayscale,
        RandomAutocontrast as RandomAutocontrast,
        RandomEqualize as RandomEqualize,
        RandomGrayscale as RandomGrayscale,
        RandomInvert as RandomInvert,
        RandomPosterize as RandomPosterize,
        RandomSolarize as RandomSolarize,
    )
    from .transforms._documents import from_dict as from_dict
    from .transforms._erasing import RandomErasing as RandomErasing
    from .transforms._filters import (
        GaussianBlur as GaussianBlur,
        RandomAdjustSharpness as RandomAdjustSharpness,
    )
    from .transforms._flips import (
        RandomFlip as RandomFlip,
        RandomHorizontalFlip as RandomHorizontalFlip,
        RandomVerticalFlip as RandomVerticalFlip,
    )
    from .transforms._foreground import ForegroundCrop as ForegroundCrop
    from .transforms._lambda import Lambda as Lambda
    from .transforms._mixing import CutMix as CutMix, MixUp as MixUp
    from .transforms._pads import (
        CenterCrop as CenterCrop,
        Pad as Pad,
        PadCrop as PadCrop,
        PadTo as PadTo,
        RandomCrop as RandomCrop,
    )
    from .transforms._policies import (
        AutoAugment as AutoAugment,
        RandAugment as RandAugment,
        TrivialAugmentWide as TrivialAugmentWide,
    )
    from .transforms._resizes import (
        RandomResize as RandomResize,
        RandomResizedCrop as RandomResizedCrop,
        Resize as Resize,
        ScaleJitter as ScaleJitter,
    )
    from .transforms._sanitizing import SanitizeBoundingBoxes as SanitizeBoundingBoxes
    from .transforms._transform import Compose as Compose, Transform as Transform
    from .transforms._turns import (
        RandomRotate90 as RandomRotate90,
        RandomTranspose as RandomTranspose,
    )
    from .transforms._values import Cutout as Cutout, Normalize as Normalize, ToTensor as ToTensor
    from .transforms._views import FiveCrop as FiveCrop, TenCrop as TenCrop, Views as Views
    from .transforms._warps import RandomAffine as RandomAffine, RandomRotation as RandomRotation
else:
    __all__ = sorted([*_HOME_OF, "compat"])

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _importlib.import_module(f"augpad.{name}")
        if name not in _HOME_OF:
            from .transforms._missing import no_such_name

            raise no_such_name(__name__, name, _sys._getframe(1))
        globals()[name] = getattr(_importlib.import_module(f"augpad.{_HOME_OF[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
