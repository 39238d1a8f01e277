"""torchvision's constants. They are strings, which the steps also take as such."""

import enum


class InterpolationMode(enum.StrEnum):
    """The values of `interpolation`, as torchvision spells them.

    >>> from augpad.transforms import InterpolationMode, Resize
    >>> Resize(256, InterpolationMode.BICUBIC).interpolation.value
    'bicubic'
    """

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"  # which only torchvision's own steps take
    LANCZOS = "lanczos"


class AutoAugmentPolicy(enum.StrEnum):
    """The values of `AutoAugment`'s `policy`, as torchvision spells them.

    >>> from augpad.transforms import AutoAugment, AutoAugmentPolicy
    >>> AutoAugment(AutoAugmentPolicy.CIFAR10).policy.value
    'cifar10'
    """

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"
