"""torchvision's conversion steps, so that its recipes run unchanged and still in one pass.

Only `augpad.transforms` offers them: in new code, `ToTensor` does the work of all four.
"""

from typing import TYPE_CHECKING

from ..core._layout import as_tensor_layout
from ..core._script import Script
from ..ops._retype import Cast, MakeTensorOfSameDtype
from ..support._arrays import dtype_name
from ._arguments import Inputs, as_flag
from ._transform import Transform

if TYPE_CHECKING:
    import torch


class PILToTensor(Transform):
    """Make a tensor with its channels first, as `ToTensor` does, but keep the dtype and values.

    Args:
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.

    >>> import numpy as np
    >>> from augpad.transforms import PILToTensor
    >>> PILToTensor()(np.full((1, 2), 255, np.uint8))
    tensor([[[255, 255]]], dtype=torch.uint8)
    """

    _makes_tensors = True

    def __init__(self, *, layout: str | None = None, inputs: Inputs = None) -> None:
        import torch  # noqa: F401 (the op finds it in sys.modules)

        self._set_up(layout, inputs)

    def _describe(self, script: Script) -> None:
        script.add_for_all(MakeTensorOfSameDtype(self._image_class()))
        layout, channels = as_tensor_layout(script.frame.layout), script.frame.channels or 1
        script.frame = script.frame._replace(layout=layout, kind="tensor", channels=channels)

    def _image_class(self) -> type | None:
        return None


class ToImage(PILToTensor):
    """`PILToTensor`, but images become `tv_tensors.Image`s, which torchvision's steps look for.

    Args:
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.

    >>> from PIL import Image
    >>> from augpad.transforms import ToImage
    >>> image = ToImage()(Image.new("RGB", (40, 30)))
    >>> type(image).__name__, image.shape
    ('Image', torch.Size([3, 30, 40]))
    """

    def _image_class(self) -> type:
        from torchvision import tv_tensors

        return tv_tensors.Image


class ToDtype(Transform):
    """Give image tensors a float dtype. Masks, boxes and points keep theirs.

    Args:
        dtype: A float dtype of torch, or the dtype that the images have already.
        scale: Whether to divide integers by their dtype's maximum, so that uint8 becomes [0, 1].
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.

    >>> import torch
    >>> from augpad.transforms import ToDtype
    >>> ToDtype(torch.float32, scale=True)(torch.tensor([[0, 255]], dtype=torch.uint8))
    tensor([[0., 1.]])
    """

    dtype: "torch.dtype"
    scale: bool

    def __init__(
        self,
        dtype: "torch.dtype",
        scale: bool = False,
        *,
        layout: str | None = None,
        inputs: Inputs = None,
    ) -> None:
        self._set_up(layout, inputs, dtype=_as_dtype(dtype), scale=as_flag(scale, "scale"))

    def _describe(self, script: Script) -> None:
        script.add_for_all(Cast(self._name, dtype_name(self.dtype), self.scale))


class ConvertImageDtype(Transform):
    """`ToDtype(dtype, scale=True)`, under the name that torchvision v1 has for it.

    Args:
        dtype: A float dtype of torch, or the dtype that the images have already. By default it is
            `torch.float32`.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.

    >>> import torch
    >>> from augpad.transforms import ConvertImageDtype
    >>> ConvertImageDtype(torch.float32)(torch.tensor([[0, 255]], dtype=torch.uint8))
    tensor([[0., 1.]])
    """

    dtype: "torch.dtype | None"

    def __init__(
        self,
        dtype: "torch.dtype | None" = None,
        *,
        layout: str | None = None,
        inputs: Inputs = None,
    ) -> None:
        self._set_up(layout, inputs, dtype=None if dtype is None else _as_dtype(dtype))

    def _describe(self, script: Script) -> None:
        script.add_for_all(Cast(self._name, dtype_name(self.dtype or "float32"), scales=True))


def _as_dtype(dtype: object) -> "torch.dtype":
    import torch

    if not isinstance(dtype, torch.dtype):
        raise TypeError(
            f"dtype must be one torch.dtype, but got {dtype!r}. To give masks a dtype too, use "
            "ToTensor(mask_dtype=...), or put torchvision's ToDtype in the Compose."
        )
    return dtype
