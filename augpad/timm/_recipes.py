"""`create_transform`."""

import math
from collections.abc import Sequence
from typing import Any

from ..steps._arguments import as_floats, number
from ..steps._choices import RandomApply, RandomChoice
from ..steps._colours import ColorJitter, RandomGrayscale
from ..steps._compose import Compose
from ..steps._filters import GaussianBlur
from ..steps._flips import RandomHorizontalFlip, RandomVerticalFlip
from ..steps._pads import CenterCrop, Pad, PadTo, RandomCrop
from ..steps._resizes import RandomResizedCrop, Resize
from ..steps._values import Normalize, ToTensor
from ..support._arguments import as_ints
from ._erasing import Erasing
from ._policy import Policy
from ._resizing import ResizeKeepRatio

_LIKE = "torchvision"  # whose functions timm calls


def create_transform(
    input_size: int | Sequence[int] = 224,
    is_training: bool = False,
    no_aug: bool = False,
    train_crop_mode: str | None = None,
    scale: Sequence[float] | None = None,
    ratio: Sequence[float] | None = None,
    hflip: float = 0.5,
    vflip: float = 0.0,
    color_jitter: float | Sequence[float] | None = 0.4,
    color_jitter_prob: float | None = None,
    grayscale_prob: float | None = 0.0,
    gaussian_blur_prob: float | None = 0.0,
    auto_augment: str | None = None,
    interpolation: str = "bilinear",
    mean: Sequence[float] = (0.485, 0.456, 0.406),
    std: Sequence[float] = (0.229, 0.224, 0.225),
    re_prob: float = 0.0,
    re_mode: str = "const",
    re_count: int = 1,
    re_num_splits: int = 0,
    crop_pct: float | None = None,
    crop_mode: str | None = None,
    crop_border_pixels: int | None = None,
    tf_preprocessing: bool = False,
    use_prefetcher: bool = False,
    normalize: bool = True,
    separate: bool = False,
    naflex: bool = False,
    patch_size: int | Sequence[int] = 16,
    max_seq_len: int = 576,
    patchify: bool = False,
    patchify_channels_last: bool = True,
    patchify_flatten: bool = True,
) -> Any:
    """Return timm's transform for training or for evaluation, as one of augpad's `Compose`s.

    It takes PIL images, arrays and image files, one at a time or in a `Loader`.

    Args:
        input_size: One side, `(height, width)` or `(channels, height, width)`.
        is_training: Whether to augment.
        no_aug: For training, only resize and crop the middle.
        train_crop_mode: `"rrc"`, the default, for a `RandomResizedCrop`. `"rkrc"` and `"rkrr"`
            resize in proportion, and then crop the middle or at random.
        scale: The range of the crop's share of the area.
        ratio: The range of its width over its height.
        hflip: The probability of a horizontal flip.
        vflip: The probability of a vertical flip.
        color_jitter: The three or four arguments of `ColorJitter`, or one number for the first
            three. A policy turns it off, unless it is `"3a"`.
        color_jitter_prob: The probability of that, by default 1.
        grayscale_prob: The probability of a grey image.
        gaussian_blur_prob: The probability of a blur.
        auto_augment: A string for `Policy`, such as `"rand-m9-mstd0.5-inc1"`.
        interpolation: A filter's name. In training, `"random"` draws bilinear or bicubic.
        mean: For `Normalize`. It is also the colour of borders.
        std: For `Normalize`.
        re_prob: The probability of erasing.
        re_mode: The `mode` of `Erasing`.
        re_count: Its `max_count`.
        re_num_splits: It has no effect on a transform of single images, in timm or here.
        crop_pct: For evaluation, the crop's share of the resized side, by default 0.875.
        crop_mode: For evaluation, `"center"`, the default, keeps the proportions and covers the
            size. `"squash"` drops the proportions, and `"border"` pads.
        crop_border_pixels: For evaluation, how much to trim from each edge first.
        tf_preprocessing: Not supported.
        use_prefetcher: Give uint8 tensors, and leave normalising and erasing to timm's loader.
        normalize: If False, likewise.
        separate: For training, return three transforms: the crops and flips, the changes of
            colour, and the rest.
        naflex: Not supported.
        patch_size: Only for `naflex` and `patchify`.
        max_seq_len: Only for `naflex`.
        patchify: Not supported.
        patchify_channels_last: Only for `patchify`.
        patchify_flatten: Only for `patchify`.

    >>> import numpy as np, augpad
    >>> evaluate = augpad.timm.create_transform(224, interpolation="bicubic", crop_pct=0.95)
    >>> evaluate(np.zeros((375, 500, 3), np.uint8)).shape
    torch.Size([3, 224, 224])
    """
    if naflex or patchify or (tf_preprocessing and use_prefetcher):
        raise ValueError(
            "augpad has no naflex, patchify or tf_preprocessing. Use timm's transform."
        )
    augments = is_training and not no_aug
    if separate and not augments:
        raise ValueError("separate=True splits an augmentation, so it needs is_training=True.")
    size = (as_ints(input_size, "input_size") * 2)[-2:]
    fill = tuple([min(255, max(0, round(255 * share))) for share in as_floats(mean, "mean")])
    last: list[Any] = [ToTensor(like=_LIKE), Normalize(mean, std)]
    if use_prefetcher or not normalize:
        import torch

        last = [ToTensor(dtype=torch.uint8)]
    elif augments and re_prob > 0:
        last.append(Erasing(re_prob, (re_mode or "const").lower(), re_count or 1))
    if not is_training:
        fitting = _evaluation(size, interpolation, crop_pct or 0.875, crop_mode or "center", fill)
        trimming = [Pad(-crop_border_pixels)] if crop_border_pixels else []
        return Compose([*trimming, *fitting, *last])
    if no_aug:
        own = "bilinear" if interpolation == "random" else interpolation
        wanted = size if isinstance(input_size, Sequence) else size[0]
        return Compose([Resize(wanted, own, like=_LIKE), CenterCrop(size), *last])

    first = _training_crop(size, interpolation, train_crop_mode or "rrc", scale, ratio)
    first += [RandomHorizontalFlip(hflip)] * (hflip > 0) + [RandomVerticalFlip(vflip)] * (vflip > 0)
    middle: list[Any] = [Policy(auto_augment, interpolation, fill)] if auto_augment else []
    if color_jitter is not None and (not auto_augment or "3a" in auto_augment):
        jitter = ColorJitter(
            *(color_jitter if isinstance(color_jitter, Sequence) else [color_jitter] * 3)
        )
        middle.append(
            jitter if color_jitter_prob is None else RandomApply([jitter], color_jitter_prob)
        )
    if grayscale_prob:
        middle.append(RandomGrayscale(grayscale_prob))
    if gaussian_blur_prob:
        middle.append(GaussianBlur(23, p=gaussian_blur_prob))
    return (
        tuple(map(Compose, (first, middle, last))) if separate else Compose(first + middle + last)
    )


def _training_crop(size: Any, interpolation: str, mode: str, scale: Any, ratio: Any) -> list[Any]:
    filters = ("bilinear", "bicubic") if interpolation == "random" else (interpolation,)
    then: list[Any] = []
    if mode == "rrc":
        ranges = scale or (0.08, 1.0), ratio or (3 / 4, 4 / 3)
        each: list[Any] = [RandomResizedCrop(size, *ranges, own, like=_LIKE) for own in filters]
    elif mode in ("rkrc", "rkrr"):
        ranges = scale or (0.8, 1.0), ratio or (0.9, 1 / 0.9)
        each = [ResizeKeepRatio(size, own, False, *ranges, like=_LIKE) for own in filters]
        then = [CenterCrop(size, padding_mode="reflect")]
        if mode == "rkrr":
            then = [PadTo(size, anchor="random", padding_mode="reflect"), RandomCrop(size)]
    else:
        raise ValueError(f'train_crop_mode={mode!r} must be "rrc", "rkrc" or "rkrr".')
    return [RandomChoice(each) if len(each) > 1 else each[0], *then]


def _evaluation(size: Any, interpolation: str, share: float, mode: str, fill: Any) -> list[Any]:
    share = number(1e-3, 1e3).check(share, "crop_pct")
    height, width = resized = tuple([math.floor(side / share) for side in size])
    if mode == "border":
        fitting = ResizeKeepRatio(resized, interpolation, fits=True, like=_LIKE)
        return [fitting, CenterCrop(size, fill=fill)]
    if mode not in ("center", "squash"):
        raise ValueError(f'crop_mode={mode!r} must be "center", "squash" or "border".')
    if mode == "center" and height != width:
        return [ResizeKeepRatio(resized, interpolation, like=_LIKE), CenterCrop(size)]
    wanted = resized if mode == "squash" else height
    return [Resize(wanted, interpolation, like=_LIKE), CenterCrop(size)]
