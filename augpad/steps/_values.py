"""The transforms that change values. They leave masks' values, boxes and points alone."""

import functools
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from ..arrays._types import dtype_name
from ..batch._layout import as_tensor_layout
from ..ops._convert import MakeTensor, ShiftAndScale
from ..ops._paste import PasteBox
from ..run._script import Script
from ._arguments import BorderFill, Flag, Lengths, Probability, as_floats, as_size
from ._declaration import Argument
from ._step import ChangesValues, MayImitate, RandomValueStep


class Cutout(RandomValueStep):
    """With probability `p`, cover a window of a fixed size around a uniformly drawn pixel.

    The window starts `size // 2` before that pixel, and is clipped to the image. Masks, boxes and
    points stay as they are.

    Args:
        size: The window's side, or one length per spatial axis.
        fill: A number or one per channel, in the units that the image has at this step.

    >>> import numpy as np, augpad
    >>> int(augpad.Cutout(1, fill=7)(np.zeros((8, 8), np.uint8)).sum())
    7
    """

    size: Annotated[Lengths, Argument(functools.partial(as_size, least=0), is_input=True)]
    _: KW_ONLY
    fill: BorderFill = 0
    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        sides = {
            axis: (script.draw(axis, script.sizes[axis]) - size // 2, size)
            for axis, size in script.per_axis(self.size, "size").items()
        }
        script.add(PasteBox(sides, self.fill, script.when * script.chance("", self.p)))


def _torch() -> Any:
    try:
        import torch
    except ModuleNotFoundError as error:
        raise ImportError(
            "ToTensor needs torch. Install it, or use Normalize alone to get float32 arrays."
        ) from error
    return torch


def _as_real_dtype(dtype: Any, name: str) -> Any:
    if not isinstance(dtype, _torch().dtype) or dtype.is_complex:
        raise TypeError(f"{name} must be a real torch.dtype, but got {dtype!r}.")
    return dtype


def _as_memory_format(memory_format: Any, name: str) -> Any:
    if not isinstance(memory_format, _torch().memory_format):
        raise TypeError(f"{name} must be a torch.memory_format, not {memory_format!r}.")
    return memory_format


class ToTensor(MayImitate):
    """Make a tensor with its channels first, and by default float32 values from 0 to 1.

    The axes come in the order N, T, C, D, H, W, and an image without C gains it. Masks and flow
    become tensors too, but keep their values, dtype and rank.

    Args:
        dtype: The images' dtype, by default `torch.float32`. For a float dtype, unsigned integers
            are divided by their dtype's maximum, and other values are only cast. An integer dtype,
            such as `torch.uint8`, keeps the values.
        mask_dtype: The dtype that masks are cast to, such as `torch.int64` for a loss.
        memory_format: The images' memory format, such as `torch.channels_last`.
        like: `"torchvision"` or `"torchvision.v2"` converts only uint8, unless `dtype` is given.

    >>> import numpy as np, augpad
    >>> augpad.ToTensor()(np.full((1, 2), 255, np.uint8))
    tensor([[[1., 1.]]])
    """

    _: KW_ONLY
    dtype: Annotated[Any, Argument(_as_real_dtype)] | None = None
    mask_dtype: Annotated[Any, Argument(_as_real_dtype)] | None = None
    memory_format: Annotated[Any, Argument(_as_memory_format)] | None = None

    _makes_tensors = True

    def _check(self) -> None:
        _torch()

    def _describe(self, script: Script) -> None:
        memory_format = None if self.memory_format is None else dtype_name(self.memory_format)
        for_masks = None if self.mask_dtype is None else dtype_name(self.mask_dtype)
        only_bytes = self.like is not None and self.dtype is None
        script.add_for_all(
            MakeTensor(dtype_name(self.dtype or "float32"), memory_format, for_masks, only_bytes)
        )
        layout, channels = as_tensor_layout(script.frame.layout), script.frame.channels or 1
        script.frame = script.frame._replace(layout=layout, kind="tensor", channels=channels)


def _as_factor(scale: Any, name: str) -> float:
    if isinstance(scale, (bool, np.bool_)):
        raise ValueError(
            f"Normalize's scale is a factor, but got scale={scale}. To scale unsigned integers "
            "to [0, 1], leave it out. To keep their units, pass scale=1."
        )
    factor, *others = as_floats(scale, name)
    if factor == 0 or others:
        raise ValueError(f"scale must be one number other than 0, but got scale={scale}.")
    return factor


class Normalize(ChangesValues):
    """Compute `(x * scale - mean) / std` for each channel. The layout stays as it is.

    Integers give float32, floats keep their dtype, and PIL images give arrays. Masks, boxes and
    points stay as they are.

    Args:
        mean: One number, or one per channel.
        std: One number, or one per channel.
        scale: By default it scales as `ToTensor` does: unsigned integers to [0, 1], and other
            dtypes not at all. For a mean in the image's own units, such as 125, pass 1. For floats
            from 0 to 255 and a mean below 1, pass `1 / 255`.
        inplace: Accepted so that torchvision's calls work. The input is never changed.

    >>> import numpy as np, augpad
    >>> augpad.Normalize(0.5, 0.25)(np.array([[0, 255]], np.uint8))
    array([[-2.,  2.]], dtype=float32)
    """

    mean: Annotated[Any, Argument(as_floats)]
    std: Annotated[Any, Argument(as_floats)]
    _: KW_ONLY
    scale: Annotated[float, Argument(_as_factor)] | None = None
    inplace: Flag = False

    def _check(self) -> None:
        if 0 in self.std:
            raise ValueError(f"std must not be 0, but got std={self.std}.")
        if len({len(self.mean), len(self.std)} - {1}) > 1:
            raise ValueError(
                f"mean has {len(self.mean)} values, but std has {len(self.std)}. Give each of "
                "them one value, or one per channel."
            )

    def _describe(self, script: Script) -> None:
        script.add_for_all(ShiftAndScale(self.mean, self.std, self.scale))
