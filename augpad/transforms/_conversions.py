"""torchvision's conversion steps, so that its recipes run unchanged and still in one pass.

Only `augpad.transforms` offers them: in new code, `ToTensor` does the work of all four.
"""

from typing import Annotated, Any

from ..arrays._types import dtype_name
from ..batch._layout import as_tensor_layout
from ..ops._retype import Cast, MakeTensorOfSameDtype
from ..run._script import Script
from ..steps._arguments import Flag
from ..steps._declaration import Argument
from ..steps._step import Step


def _as_dtype(dtype: object, name: str) -> object:
    import torch

    if not isinstance(dtype, torch.dtype):
        raise TypeError(
            f"{name} must be one torch.dtype, but got {dtype!r}. To give masks a dtype too, use "
            "ToTensor(mask_dtype=...), or put torchvision's ToDtype in the Compose."
        )
    return dtype


class _KeepingDtype(Step, is_base=True):
    _makes_tensors = True

    def _check(self) -> None:
        import torch  # noqa: F401 (the op finds it in sys.modules)

    def _describe(self, script: Script) -> None:
        script.add_for_all(MakeTensorOfSameDtype(self._image_class()))
        layout, channels = as_tensor_layout(script.frame.layout), script.frame.channels or 1
        script.frame = script.frame._replace(layout=layout, kind="tensor", channels=channels)

    def _image_class(self) -> type | None:
        return None


class PILToTensor(_KeepingDtype):
    """Make a tensor with its channels first, as `ToTensor` does, but keep the dtype and values.

    >>> import numpy as np
    >>> from augpad.transforms import PILToTensor
    >>> PILToTensor()(np.full((1, 2), 255, np.uint8))
    tensor([[[255, 255]]], dtype=torch.uint8)
    """


class ToImage(_KeepingDtype):
    """`PILToTensor`, but images become `tv_tensors.Image`s, which torchvision's steps look for.

    >>> from PIL import Image
    >>> from augpad.transforms import ToImage
    >>> image = ToImage()(Image.new("RGB", (40, 30)))
    >>> type(image).__name__, image.shape
    ('Image', torch.Size([3, 30, 40]))
    """

    def _image_class(self) -> type:
        from torchvision import tv_tensors

        return tv_tensors.Image


class ToDtype(Step):
    """Give image tensors a float dtype. Masks, boxes and points keep theirs.

    Args:
        dtype: A float dtype of torch, or the dtype that the images have already.
        scale: Whether to divide integers by their dtype's maximum, so that uint8 becomes [0, 1].

    >>> import torch
    >>> from augpad.transforms import ToDtype
    >>> ToDtype(torch.float32, scale=True)(torch.tensor([[0, 255]], dtype=torch.uint8))
    tensor([[0., 1.]])
    """

    dtype: Annotated[Any, Argument(_as_dtype)]
    scale: Flag = False

    def _describe(self, script: Script) -> None:
        script.add_for_all(Cast(self._name, dtype_name(self.dtype), self.scale))


class ConvertImageDtype(Step):
    """`ToDtype(dtype, scale=True)`, under the name that torchvision v1 has for it.

    Args:
        dtype: A float dtype of torch, or the dtype that the images have already. By default it is
            `torch.float32`.

    >>> import torch
    >>> from augpad.transforms import ConvertImageDtype
    >>> ConvertImageDtype(torch.float32)(torch.tensor([[0, 255]], dtype=torch.uint8))
    tensor([[0., 1.]])
    """

    dtype: Annotated[Any, Argument(_as_dtype)] | None = None

    def _describe(self, script: Script) -> None:
        script.add_for_all(Cast(self._name, dtype_name(self.dtype or "float32"), scales=True))
