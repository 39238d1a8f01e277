"""The ops that change an image's kind, dtype and range. They join the open gather's conversion."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support._arrays import dtype_name, host_dtype
from ._lowering import TENSOR_ORDER, Passes
from ._op import Op


@dataclass(frozen=True, eq=False)
class MakeTensor(Op):
    dtype: str
    memory_format: str | None
    mask_dtype: str | None

    @property
    def changes_values(self) -> bool:  # type: ignore[override]
        return "float" in self.dtype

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
        is_palette = passes.pil_mode in ("P", "PA")
        if not passes.is_tensor:
            passes.become(torch.Tensor)
        passes.use_native_byte_order()
        if passes.is_mask and self.mask_dtype not in (None, dtype_name(passes.dtype)):
            _number_dtype(passes, "ToTensor(mask_dtype=...)")
            passes.cast(getattr(torch, str(self.mask_dtype)))
        if not passes.is_image or self.dtype == dtype_name(passes.dtype):
            return
        have, want = _number_dtype(passes, "ToTensor"), getattr(torch, self.dtype)
        if want.is_floating_point:
            if is_palette:
                passes.warn("palette", _PALETTE)
            passes.was_scaled = have.kind == "u"
            passes.convert(want, _default_scale(have))
        elif np.can_cast(have, self.dtype):
            passes.convert(want)
        else:
            raise ValueError(
                f"ToTensor(dtype={want}) keeps integers as they are, but cannot hold every "
                f"{dtype_name(passes.dtype)}. Use a float dtype, or convert the input first."
            )


_PALETTE = (
    "ToTensor got a palette image, and scales its indices as if they were grey levels. For its "
    'colours, call image.convert("RGB") first. If it is a mask, pass it as mask= or name it in '
    "inputs=. To scale the indices without this warning, pass np.asarray(image)."
)


@dataclass(frozen=True, eq=False)
class Standardize(Op):
    mean: tuple[float, ...]
    std: tuple[float, ...]
    scale: float | None
    changes_values = True

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        passes.close_if_pasted()
        have = _number_dtype(passes, "Normalize")
        passes.check_channels(len(self.mean), f"mean={self.mean}")
        passes.check_channels(len(self.std), f"std={self.std}")
        if self.scale is None and max(self.mean) > 1 and (have.kind == "u" or passes.was_scaled):
            raise ValueError(
                f"Normalize got mean={self.mean}, but unsigned integers are scaled to [0, 1]. For "
                "a mean in their own units, pass scale=1 and put Normalize before any ToTensor."
            )
        if self.scale is not None and passes.was_scaled and max(self.mean) > max(self.scale, 1):
            passes.warn(
                "scaled twice",
                f"Normalize got mean={self.mean} and scale={self.scale}, but ToTensor has scaled "
                "the image to [0, 1] already. For a mean in the image's own units, put Normalize "
                "before ToTensor. To keep this result, call Normalize outside this Compose.",
            )
        scale = passes.scale * (_default_scale(have) if self.scale is None else self.scale)
        passes.shift, passes.scale = (
            passes.shift + np.divide(self.mean, scale),
            np.divide(scale, self.std),
        )
        passes.was_scaled, passes.is_normalised = False, True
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
