"""The two halves of `MakeTensor`, for the recipes that are written with torchvision v2's steps."""

import sys
from dataclasses import dataclass

import numpy as np

from ..arrays._arrays import torch_backend
from ..arrays._types import dtype_name, host_dtype
from ._convert import MakeTensor
from ._effect import Effect
from ._lowering import Passes
from ._op import StillOp


@dataclass(frozen=True, eq=False)
class MakeTensorOfSameDtype(StillOp):
    image_class: type | None  # to wrap a plain image in; traced tensors are never wrapped

    def effect(self) -> Effect:
        return Effect(spares_masks=True)

    def lower(self, passes: Passes) -> None:
        MakeTensor(dtype_name(passes.dtype), None, None).lower(passes)
        is_plain = passes.is_image and not torch_backend().is_pixel_class(passes.cls)
        if self.image_class and is_plain and not torch_backend().is_traced():
            passes.cls = self.image_class


@dataclass(frozen=True, eq=False)
class Cast(StillOp):
    """Gives an image tensor a float dtype. Its axes stay as they are."""

    step: str
    dtype: str
    scales: bool  # integers, by their dtype's maximum

    def effect(self) -> Effect:
        to_float = "scaled" if self.scales else "cast"
        return Effect(spares_masks=True, to_float=to_float if "float" in self.dtype else None)  # type: ignore[arg-type]

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        if not passes.makes_tensor:
            raise TypeError(
                f"{self.step} takes tensors, but got an array or a PIL image. Put ToImage() before "
                "it, or use ToTensor() in place of both."
            )
        if self.dtype == dtype_name(passes.dtype):
            return
        have, want = host_dtype(passes.dtype), getattr(sys.modules["torch"], self.dtype)
        if have.kind not in "biuf" or not want.is_floating_point:
            raise TypeError(
                f"augpad's {self.step} converts real numbers to floats, but was asked to convert "
                f"{dtype_name(passes.dtype)} to {self.dtype}. For that, put torchvision's "
                f"{self.step} in the Compose."
            )
        passes.close_if_pasted()
        scales = self.scales and have.kind in "iu"
        passes.convert(want, 1 / np.iinfo(have).max if scales else 1.0)
