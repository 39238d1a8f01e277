"""The transforms that change values. They leave masks' values, boxes and points alone."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core._layout import as_tensor_layout
from ..core._script import Script
from ..core._streams import Seed
from ..ops._convert import MakeTensor, Standardize
from ..ops._paste import PasteBox
from ..support._arrays import dtype_name
from ._arguments import Inputs, Size, as_fill, as_flag, as_floats, as_probability, as_size
from ._transform import SameKind, Transform

if TYPE_CHECKING:
    import torch


class Cutout(SameKind):
    """With probability `p`, cover a window of a fixed size around a uniformly drawn pixel.

    The window starts `size // 2` before that pixel, and is clipped to the image. Masks, boxes and
    points stay as they are.

    Args:
        size: The window's side, or one length per spatial axis.
        fill: A number or one per channel, in the units that the image has at this step.
        p: The probability, for each sample.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> int(augpad.Cutout(1, fill=7)(np.zeros((8, 8), np.uint8)).sum())
    7
    """

    size: Any
    fill: Any
    p: float
    _is_random = True

    def __init__(
        self,
        size: Size,
        *,
        fill: Any = 0,
        p: float = 1.0,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        size, fill, p = as_size(size, least=0), as_fill(fill), as_probability(p)
        self._set_up(layout, inputs, size=size, fill=fill, p=p, seed=seed)

    def _describe(self, script: Script) -> None:
        sides = {
            axis: (script.draw(axis, script.sizes[axis]) - size // 2, size)
            for axis, size in script.per_axis(self.size, "size").items()
        }
        script.add(PasteBox(sides, self.fill, script.when * script.chance("", self.p)))


class ToTensor(Transform):
    """Make a tensor with its channels first, and by default float32 values from 0 to 1.

    The axes come in the order N, T, C, D, H, W, and an image without C gains it. Masks and flow
    become tensors too, but keep their values, dtype and rank.

    Args:
        dtype: The images' dtype, by default `torch.float32`. For a float dtype, unsigned integers
            are divided by their dtype's maximum, and other values are only cast. An integer dtype,
            such as `torch.uint8`, keeps the values.
        mask_dtype: The dtype that masks are cast to, such as `torch.int64` for a loss.
        memory_format: The images' memory format, such as `torch.channels_last`.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.

    >>> import numpy as np, augpad
    >>> augpad.ToTensor()(np.full((1, 2), 255, np.uint8))
    tensor([[[1., 1.]]])
    """

    dtype: "torch.dtype | None"
    mask_dtype: "torch.dtype | None"
    memory_format: "torch.memory_format | None"
    _makes_tensors = True

    def __init__(
        self,
        *,
        dtype: "torch.dtype | None" = None,
        mask_dtype: "torch.dtype | None" = None,
        memory_format: "torch.memory_format | None" = None,
        layout: str | None = None,
        inputs: Inputs = None,
    ) -> None:
        try:
            import torch
        except ModuleNotFoundError as error:
            raise ImportError(
                "ToTensor needs torch. Install it, or use Normalize alone to get float32 arrays."
            ) from error
        dtypes = {"dtype": dtype, "mask_dtype": mask_dtype}
        for name, given in dtypes.items():
            if given is not None and (not isinstance(given, torch.dtype) or given.is_complex):
                raise TypeError(f"{name} must be a real torch.dtype, but got {given!r}.")
        if memory_format is not None and not isinstance(memory_format, torch.memory_format):
            raise TypeError(f"memory_format must be a torch.memory_format, not {memory_format!r}.")
        self._set_up(layout, inputs, **dtypes, memory_format=memory_format)

    def _describe(self, script: Script) -> None:
        memory_format = None if self.memory_format is None else dtype_name(self.memory_format)
        for_masks = None if self.mask_dtype is None else dtype_name(self.mask_dtype)
        script.add_for_all(
            MakeTensor(dtype_name(self.dtype or "float32"), memory_format, for_masks)
        )
        layout, channels = as_tensor_layout(script.frame.layout), script.frame.channels or 1
        script.frame = script.frame._replace(layout=layout, kind="tensor", channels=channels)


class Normalize(Transform):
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
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.

    >>> import numpy as np, augpad
    >>> augpad.Normalize(0.5, 0.25)(np.array([[0, 255]], np.uint8))
    array([[-2.,  2.]], dtype=float32)
    """

    mean: tuple[float, ...]
    std: tuple[float, ...]
    scale: float | None
    inplace: bool

    def __init__(
        self,
        mean: float | Iterable[float],
        std: float | Iterable[float],
        *,
        scale: float | None = None,
        inplace: bool = False,
        layout: str | None = None,
        inputs: Inputs = None,
    ) -> None:
        means, stds = as_floats(mean, "mean"), as_floats(std, "std")
        if isinstance(scale, (bool, np.bool_)):
            raise ValueError(
                f"Normalize's scale is a factor, but got scale={scale}. To scale unsigned integers "
                "to [0, 1], leave it out. To keep their units, pass scale=1."
            )
        scales = () if scale is None else as_floats(scale, "scale")
        if 0 in stds:
            raise ValueError(f"std must not be 0, but got std={std}.")
        if 0 in scales or len(scales) > 1:
            raise ValueError(f"scale must be one number other than 0, but got scale={scale}.")
        if len({len(means), len(stds)} - {1}) > 1:
            raise ValueError(
                f"mean has {len(means)} values, but std has {len(stds)}. Give each of them one "
                "value, or one per channel."
            )
        self._set_up(
            layout,
            inputs,
            mean=means,
            std=stds,
            scale=scales[0] if scales else None,
            inplace=as_flag(inplace, "inplace"),
        )

    def _describe(self, script: Script) -> None:
        script.add_for_all(Standardize(self.mean, self.std, self.scale))
