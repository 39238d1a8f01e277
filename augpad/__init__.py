"""Exact, fast image augmentation for arrays, tensors and images."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import compat
from ._preview import preview
from .data._dataset import AugmentedDataset
from .data._folder import ImageFolder
from .data._loader import Loader
from .engine._functions import crop, flip, pad_backward, pad_stack, padded_shape
from .engine._pad import pad
from .support._native import backend_info
from .support._threads import get_num_threads, set_num_threads
from .support._warnings import AugpadWarning
from .transforms._choices import RandomApply, RandomChoice
from .transforms._colours import (
    ColorJitter,
    Grayscale,
    RandomAutocontrast,
    RandomEqualize,
    RandomGrayscale,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
)
from .transforms._erasing import RandomErasing
from .transforms._filters import GaussianBlur, RandomAdjustSharpness
from .transforms._flips import RandomFlip, RandomHorizontalFlip, RandomVerticalFlip
from .transforms._lambda import Lambda
from .transforms._mixing import CutMix, MixUp
from .transforms._native_call import call_natively as _call_natively
from .transforms._pads import CenterCrop, Pad, PadCrop, PadTo, RandomCrop
from .transforms._policies import AutoAugment, RandAugment, TrivialAugmentWide
from .transforms._resizes import RandomResize, RandomResizedCrop, Resize, ScaleJitter
from .transforms._transform import Compose, Transform
from .transforms._turns import RandomRotate90, RandomTranspose
from .transforms._values import Cutout, Normalize, ToTensor
from .transforms._views import Views
from .transforms._warps import RandomAffine, RandomRotation

__all__ = [
    "AugmentedDataset",
    "AugpadWarning",
    "AutoAugment",
    "CenterCrop",
    "ColorJitter",
    "Compose",
    "CutMix",
    "Cutout",
    "GaussianBlur",
    "Grayscale",
    "ImageFolder",
    "Lambda",
    "Loader",
    "MixUp",
    "Normalize",
    "Pad",
    "PadCrop",
    "PadTo",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomApply",
    "RandomAutocontrast",
    "RandomChoice",
    "RandomCrop",
    "RandomEqualize",
    "RandomErasing",
    "RandomFlip",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomPosterize",
    "RandomResize",
    "RandomResizedCrop",
    "RandomRotate90",
    "RandomRotation",
    "RandomSolarize",
    "RandomTranspose",
    "RandomVerticalFlip",
    "Resize",
    "ScaleJitter",
    "ToTensor",
    "Transform",
    "TrivialAugmentWide",
    "Views",
    "backend_info",
    "compat",
    "crop",
    "flip",
    "get_num_threads",
    "pad",
    "pad_backward",
    "pad_stack",
    "padded_shape",
    "preview",
    "set_num_threads",
]

_call_natively()

if _TYPE_CHECKING:
    from . import nn as nn
else:

    def __getattr__(name: str) -> object:
        if name != "nn":  # which imports torch, and so waits until it is asked for
            raise AttributeError(f"module 'augpad' has no attribute {name!r}")
        import importlib

        return importlib.import_module("augpad.nn")
