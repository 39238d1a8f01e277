"""The ops that change an image's kind, dtype and range. They join the open gather's conversion."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays._types import dtype_name, host_dtype
from ..batch._layout import TENSOR_ORDER
from ._effect import Effect, Normalising
from ._lowering import Passes
from ._op import StillOp


@dataclass(frozen=True, eq=False)
class MakeTensor(StillOp):
    dtype: str
    memory_format: str | None
    mask_dtype: str | None
    only_bytes: bool = False  # other images keep their dtype and values

    def effect(self) -> Effect:
        if self.only_bytes:
            return Effect(spares_masks=True, to_float="bytes")
        return Effect(spares_masks=True, to_float="scaled" if "float" in self.dtype else None)

    def lower(self, passes: Passes) -> None:
        passes.close_if_pasted()
        torch = sys.modules["torch"]
        letters = passes.letters + "C" * (passes.is_image and "C" not in passes.letters)
        letters = "".join(sorted(letters, key=TENSOR_ORDER.index))
        if letters != passes.final_letters or self.memory_format == "contiguous_format":
            passes.order = None
        passes.permute(letters)
        passes.final_letters = letters
        if passes.is_image and str(self.memory_format).startswith("channels_last"):
            channel = letters.index("C")
            passes.order = (*[axis for axis in range(len(letters)) if axis != channel], channel)
        if not passes.makes_tensor:
            passes.become(torch.Tensor)
        passes.use_native_byte_order()
        if passes.is_mask and self.mask_dtype not in (None, dtype_name(passes.dtype)):
            _number_dtype(passes, "ToTensor(mask_dtype=...)")
            passes.cast(getattr(torch, str(self.mask_dtype)))
        if not passes.is_image or self.dtype == dtype_name(passes.dtype):
            return
        if self.only_bytes and dtype_name(passes.dtype) != "uint8" and passes.first_mode != "1":
            return
        have, want = _number_dtype(passes, "ToTensor"), getattr(torch, self.dtype)
        if want.is_floating_point:
            passes.convert(want, _default_scale(have))
        elif np.can_cast(have, self.dtype):
            passes.convert(want)
        else:
            raise ValueError(
                f"ToTensor(dtype={want}) keeps integers as they are, but cannot hold every "
                f"{dtype_name(passes.dtype)}. Use a float dtype, or convert the input first."
            )


@dataclass(frozen=True, eq=False)
class ShiftAndScale(StillOp):
    mean: tuple[float, ...]
    std: tuple[float, ...]
    scale: float | None

    def effect(self) -> Effect:
        return Effect(spares_masks=True, normalising=Normalising(self.mean, self.std, self.scale))

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        passes.close_if_pasted()
        have = _number_dtype(passes, "Normalize")
        passes.check_channels(len(self.mean), f"mean={self.mean}")
        passes.check_channels(len(self.std), f"std={self.std}")
        scale = passes.scale * (_default_scale(have) if self.scale is None else self.scale)
        passes.shift = passes.shift + np.divide(self.mean, scale)
        passes.scale = np.divide(scale, self.std)
        passes.use_native_byte_order()
        passes.convert(passes.dtype if have.kind == "f" else np.dtype(np.float32))
        if passes.pil_mode:
            passes.become(np.ndarray)


def _number_dtype(passes: Passes, step: str) -> np.dtype[Any]:
    dtype = host_dtype(passes.dtype)
    if dtype.kind not in "biuf":
        raise TypeError(f"{step} takes real numbers, but got dtype {dtype_name(passes.dtype)}.")
    return dtype


def _default_scale(dtype: np.dtype[Any]) -> float:
    return 1 / np.iinfo(dtype).max if dtype.kind == "u" else 1.0
