"""Says where a twin would not give torchvision's result, or where torchvision raises an error.

What it refuses goes to torchvision. It looks at each kind of call once, so later calls pay nothing.
"""

import sys
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..arrays._arrays import backend_of
from ..arrays._types import dtype_name
from ..batch._fields import BOX_ROLES, PIXEL_ROLES, Field
from ..ops._effect import Effect
from ..ops._lowering import Passes
from ..ops._op import Remark
from ..ops._window import ClipBoxes
from ..run._script import Script
from ._torchvision import their_module
from ._twins import CASTS, CROPS, FLIPS, MOVING, POLICIES, RESIZES, TO_TENSOR, WARPS

_USUAL_DTYPES = ("uint8", "float32", "float64")
_KEEP_PALETTES = (*FLIPS, *CROPS, *RESIZES, "RandomResizedCrop", *TO_TENSOR)
_ON_TENSORS = ("GaussianNoise", "Normalize", *CASTS)
_FOR_ONE_IMAGE = {
    *("RandomChannelPermutation", "RandomErasing", "RandomGrayscale", "RandomPhotometricDistort"),
    *POLICIES,
}
_FOR_NO_TARGETS = {"ConvertImageDtype", *POLICIES}  # the first would convert them too
_ON_BYTES_IN_V1 = ("RandomEqualize", "RandomPosterize", *POLICIES)
_WARPING = (*WARPS, *POLICIES, "FixedAffine", "Perspective")  # the last two serve `functional`


def suits_twins(fields: Sequence[Field], steps: Sequence["Vetted"]) -> bool:
    """Checks the call's inputs as they come. `Vetted` then checks each image at each step."""
    names, images = [step._name for step in steps], [x for x in fields if x.role == "image"]
    # Of several plain tensors, the step after a conversion would take only the first.
    makes_plain = not {"ToTensor", "PILToTensor"}.isdisjoint(names[:-1])
    if len(images) > 1 and (makes_plain or not _FOR_ONE_IMAGE.isdisjoint(names)):
        return False
    if len(images) < len(fields) and not _FOR_NO_TARGETS.isdisjoint(names):
        return False
    if set(MOVING).isdisjoint(names):
        return bool(images) and all(_is_usual(image, steps) for image in images)
    return any(field.role in PIXEL_ROLES for field in fields) and all(
        _is_usual(field, steps) if field.role in PIXEL_ROLES else _moves_alike(field, steps)
        for field in fields
    )


def has_users_tv_tensor(inputs: Any) -> bool:
    """Its class may have kernels registered for it, which only torchvision's code calls."""
    if (tv_tensors := their_module("tv_tensors")) is None:
        return False
    return any(
        isinstance(leaf, tv_tensors.TVTensor)
        and not type(leaf).__module__.startswith("torchvision.")
        for leaf in sys.modules["torch"].utils._pytree.tree_flatten(inputs)[0]
    )


def _is_usual(field: Field, steps: Sequence["Vetted"]) -> bool:
    """Whether it is what the kernels are quick on, and what torchvision has no special case for."""
    if field.kind == "pil":
        keeps_palette = all(step._name in _KEEP_PALETTES for step in steps)
        return field.value.mode in ("RGB", "L", *["P"] * keeps_palette)
    if field.kind == "array":
        return True
    if backend_of(field.value).is_accelerated(field.value) or field.value.requires_grad:
        return False
    if field.role != "image":
        return True
    most = 5 if all(step._is_v2 for step in steps) else 4
    return 3 <= len(field.shape) <= most and dtype_name(field.dtype) in _USUAL_DTYPES


def _moves_alike(field: Field, steps: Iterable["Vetted"]) -> bool:
    """torchvision rounds integer boxes at each step, and has its own rules for other shapes."""
    if field.kind not in ("BoundingBoxes", "KeyPoints"):
        return True  # beside arrays, where augpad's rules hold
    is_plain = field.role in BOX_ROLES and dtype_name(field.dtype) in _USUAL_DTYPES[1:]
    return is_plain and not any(
        getattr(step, "expand", False) or getattr(step, "padding_mode", "constant") != "constant"
        for step in steps
    )


class Vetted:
    """A twin that refuses the images on which it would differ from torchvision's step."""

    def __init__(self, step: Any, is_first: bool) -> None:
        """`step` is the twin. Its maker has set `_is_v2` on it, for the version of torchvision."""
        self._step, self._is_first = step, is_first

    def __getattr__(self, name: str) -> Any:
        return getattr(self._step, name)

    def __repr__(self) -> str:
        return repr(self._step)

    def _split(self) -> tuple[Hashable, tuple[Any, ...]]:
        settings, numbers = self._step._split()
        return (settings, self._step._is_v2, self._is_first), numbers

    def _with_numbers(self, numbers: tuple[Any, ...]) -> "Vetted":
        step = self._step._with_numbers(numbers)
        step._is_v2 = self._step._is_v2
        return Vetted(step, self._is_first)

    def _describe(self, script: Script) -> None:
        step, first = self._step, len(script.ops)
        script.add(_Vetting(step, self._is_first))
        step._describe(script)
        if step._name in (*FLIPS, *RESIZES):  # after which torchvision clips no box
            script.ops[first:] = [x for x in script.ops[first:] if not isinstance(x, ClipBoxes)]


@dataclass(frozen=True, eq=False)
class _Vetting(Remark):
    step: Any
    is_first: bool  # it gets the caller's own memory

    def effect(self) -> Effect:
        is_share = self.step._name == "RandomSolarize" and 0 < self.step.threshold < 1
        return Effect(threshold=0.5 if is_share else None)

    def lower(self, passes: Passes) -> None:
        if not self._suits(passes):
            raise ValueError(f"{self.step._name} would differ from torchvision's.")

    def _suits(self, passes: Passes) -> bool:
        name = self.step._name
        if not (passes.makes_tensor or passes.pil_mode):  # torchvision only converts arrays
            return name not in TO_TENSOR or passes.letters != "CHW"
        if any(factor != 1 for factor in passes.factors.values()):
            return False
        if not passes.is_image:  # in a window, torchvision's masks never take the exact pixel
            return (name, self._filter) != ("RandomResizedCrop", "nearest-exact")
        return self._suits_tensor(passes) if passes.makes_tensor else self._suits_pil()

    @property
    def _filter(self) -> str | None:
        return getattr(self.step, "interpolation", None)

    def _suits_pil(self) -> bool:
        step, name = self.step, self.step._name
        if name in _ON_TENSORS or (name == "RandomErasing" and not step._is_v2):
            return False
        if name == "Grayscale":  # Pillow rounds, so a grey pixel stays as it is
            return False
        if name == "ElasticTransform" and self._filter == "bicubic":
            return False
        turns_off_centre = getattr(step, "expand", False) and step.center
        return getattr(step, "value", 0) != "random" and not turns_off_centre

    def _suits_tensor(self, passes: Passes) -> bool:
        step, name, dtype = self.step, self.step._name, dtype_name(passes.dtype)
        if name in TO_TENSOR or dtype not in _USUAL_DTYPES:
            return False
        if not step._is_v2 and name in CROPS and isinstance(getattr(step, "fill", 0), tuple):
            return False
        if name == "Gamma" and passes.channels not in (1, 3):
            return False
        if "Grayscale" in name and (passes.channels == 1 or passes.cls.__name__ == "Video"):
            return False  # which torchvision may leave as they are
        if getattr(step, "inplace", False) and self.is_first:
            return False
        if dtype == "uint8":
            if name == "Normalize" or getattr(step, "value", 0) == "random":
                return False
            if name == "GaussianNoise" and not step.clip:  # which wraps round
                return False
        elif name == "JPEG" or (name in _ON_BYTES_IN_V1 and not step._is_v2):
            return False
        if name in _WARPING:
            return self._filter != "bicubic"
        if self._filter == "lanczos":
            return step._is_v2 and step.antialias
        return self._filter != "box" and (self._filter != "bicubic" or step.antialias)
