"""The transforms that change values. They leave masks' values, boxes and points alone."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..core._layout import as_tensor_layout
from ..core._script import Script
from ..core._streams import Seed
from ..ops._convert import MakeTensor, Standardize
from ..ops._paste import PasteBox
from ..support._arrays import dtype_name
from ._arguments import Inputs, Size, as_fill, as_floats, as_probability, as_size
from ._transform import SameKind, Transform

if TYPE_CHECKING:
    import torch


class Cutout(SameKind):
    """With probability `p`, fill a window that starts `size // 2` before a uniformly drawn pixel.

    The window is clipped to the image. `fill` is in the units that the image has at this step.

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
    """Make a tensor with axes N, T, C, spatial, and add C if it is missing.

    The dtype is float32 by default. For a float dtype, unsigned integers are scaled to [0, 1] by
    their maximum, and the rest is only cast. An integer dtype, such as `torch.uint8`, keeps the
    values. Masks and flow keep their values, dtype and rank.

    Args:
        dtype: That of the images.
        mask_dtype: What masks are cast to, as by `Tensor.to`, such as `torch.int64` for a loss.
        memory_format: Such as `torch.channels_last`, for the images.
        layout: One letter per axis, such as "NHWC".
        inputs: The roles of the inputs, by position or by name.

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
    """`(x * scale - mean) / std` per channel, with the layout kept.

    `scale` defaults to `ToTensor`'s: one over the maximum for unsigned integers, and else 1.
    Integers give float32, floats keep their dtype, and PIL images give arrays.

    >>> import numpy as np, augpad
    >>> augpad.Normalize(0.5, 0.25)(np.array([[0, 255]], np.uint8))
    array([[-2.,  2.]], dtype=float32)
    """

    mean: tuple[float, ...]
    std: tuple[float, ...]
    scale: float | None

    def __init__(
        self,
        mean: float | Iterable[float],
        std: float | Iterable[float],
        *,
        scale: float | None = None,
        layout: str | None = None,
        inputs: Inputs = None,
    ) -> None:
        means, stds = as_floats(mean, "mean"), as_floats(std, "std")
        scales = () if scale is None else as_floats(scale, "scale")
        if 0 in stds or 0 in scales or len(scales) > 1:
            raise ValueError(
                f"Got std={std} and scale={scale}: neither may be 0, and scale is one number."
            )
        if len({len(means), len(stds)} - {1}) > 1:
            raise ValueError(
                f"mean has {len(means)} values and std {len(stds)}. They must pair up."
            )
        self._set_up(layout, inputs, mean=means, std=stds, scale=scales[0] if scales else None)

    def _describe(self, script: Script) -> None:
        script.add_for_all(Standardize(self.mean, self.std, self.scale))
