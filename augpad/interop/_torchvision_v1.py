"""The adapter for `torchvision.transforms`, whose steps take one image and nothing else."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..arrays._arrays import is_tensor
from ..arrays._pil import is_pil
from ..arrays._types import Array
from ..ops._effect import Effect, Normalising
from ._adapter import Adapter
from ._items import Item, copied, to_kind_of
from ._recognition import AnyStep, library_class
from ._sample import Sample

# Both versions of torchvision go by these names. One that is in no set draws and moves pixels.
TO_TENSOR = {"ToTensor", "PILToTensor", "ToImage"}
CONVERTERS = {*TO_TENSOR, "ToPILImage"}
FIXED_VALUES = {"ConvertImageDtype", "Grayscale", "LinearTransformation", "Normalize", "RGB"}
RANDOM_VALUES = {
    *("ColorJitter", "GaussianBlur", "GaussianNoise", "JPEG", "RandomAdjustSharpness"),
    *("RandomAutocontrast", "RandomChannelPermutation", "RandomEqualize", "RandomErasing"),
    *("RandomGrayscale", "RandomInvert", "RandomPhotometricDistort", "RandomPosterize"),
    "RandomSolarize",
}
VIEWS = {"FiveCrop", "TenCrop"}
FIXED_GEOMETRY = {"CenterCrop", "Pad", "Resize", *VIEWS}
BY_WHOLE_PIXELS = {
    *("CenterCrop", "Pad", "RandomCrop", "RandomHorizontalFlip", "RandomIoUCrop"),
    *("RandomVerticalFlip", "RandomZoomOut", *VIEWS),
}
_FOR_ANY_SIZES = {"RandomHorizontalFlip", "RandomRotation", "RandomVerticalFlip", "Resize"}
_DRAW_SIZES = {
    "RandomIoUCrop",
    "RandomResize",
    "RandomShortestSize",
    "RandomZoomOut",
    "ScaleJitter",
}
_FOR_ANY_RANGE = {"GaussianBlur", "RandomChannelPermutation", "RandomErasing", "RandomGrayscale"}
_NEED_UNIT = {
    *(RANDOM_VALUES - _FOR_ANY_RANGE),
    *("AugMix", "AutoAugment", "RandAugment", "ToPILImage", "TrivialAugmentWide"),
}
_DRAWING = ("make_params", "_get_params")
_TAKE_ONE_IMAGE = {"ToTensor", "ToPILImage"}
# With other strides the first would draw other noise, the second fail and the third keep them.
_NEED_DENSE_MEMORY = {"GaussianNoise", "LinearTransformation", "ToImage"}


class TorchvisionV1(Adapter):
    assumes_chw = True

    def __init__(self, step: AnyStep) -> None:
        super().__init__(step)
        base = library_class(step, "torchvision.") or type(step)
        name = self._name = base.__name__
        self.is_subclass = base is not type(step)
        self.draws = name not in CONVERTERS | FIXED_VALUES | FIXED_GEOMETRY
        if name == "Transform":  # the base of v2's steps
            self.draws = any(
                getattr(type(step), n, None) != getattr(base, n, None) for n in _DRAWING
            )
        if self.draws or self.is_subclass:
            self.generators = (torch.default_generator,)
        self.takes_batch = name not in _TAKE_ONE_IMAGE and not self.is_subclass
        self.may_draw_size = (
            name in _DRAW_SIZES or self.is_subclass or vars(step).get("expand", False)
        )
        self.makes_tensors = name in TO_TENSOR
        self.makes_views = name in VIEWS
        self.needs_host = name in ("JPEG", "ToPILImage")
        self._converts = name in CONVERTERS
        self.moves = name not in CONVERTERS | FIXED_VALUES | RANDOM_VALUES
        self.keeps_values = name in BY_WHOLE_PIXELS
        self.needs_one_size = name not in _FOR_ANY_SIZES
        # A crop reads only a part of the image, and a resize is fastest with channels last.
        self.likes_dense_memory = "Crop" not in name and "Resize" not in name
        self._works_in_place = vars(step).get("inplace", False)
        is_particular = name in CONVERTERS | VIEWS | _NEED_DENSE_MEMORY
        self.takes_plain_tensor = not (is_particular or self._works_in_place or self.is_subclass)

    def effects(self) -> Sequence[Effect]:
        step, name, settings = self.step, self._name, vars(self.step)
        fill = settings.get("value" if name == "RandomErasing" else "fill")
        fill = fill if settings.get("padding_mode", "constant") == "constant" else None
        is_nearest = "NEAREST" in str(settings.get("interpolation")).upper()
        effect = Effect(
            step,
            moves=self.moves and not self.mixes_samples,
            blends=self.moves and "interpolation" in settings and not is_nearest,
            spares_masks=self._spares_masks(fill),
            needs_unit=name in _NEED_UNIT
            and settings.get("clip", True)
            and settings.get("mode") != "F",
            mask_fill=fill if self.moves and self.spares_tensors else None,  # as v2's reaches masks
            fill=fill,
            threshold=settings.get("threshold"),
            is_opaque=name in ("LinearTransformation", "ToPILImage") or self.is_subclass,
        )
        if name == "Normalize":
            mean, std = (
                tuple(torch.as_tensor(settings[n]).double().ravel().tolist())
                for n in ("mean", "std")
            )
            return [effect._replace(normalising=Normalising(mean, std) if all(std) else None)]
        if name in ("ConvertImageDtype", "ToDtype"):
            return [_with_dtype(effect, settings["dtype"], settings.get("scale", True))]
        return [effect._replace(to_float="bytes") if name == "ToTensor" else effect]

    def _spares_masks(self, fill: Any) -> bool:
        """v1's steps would treat a mask as they do an image, and so give it the image's fill."""
        is_for_values = not self.moves or self._name in _NEED_UNIT or self._name == "Transform"
        return is_for_values or is_filled(fill)

    def check(self, items: Sequence[Item]) -> None:
        for item in items if self.moves else ():
            if item.role != "image" and not self._moves_as_image(item):
                raise self._refuse(item, f"Use torchvision.transforms.v2.{self._name}.")

    def _moves_as_image(self, item: Item) -> bool:
        """A flip or a crop cannot spoil an undeclared map that was taken for a mask."""
        if not self.moves or item.role not in ("mask", "depth") or item.is_declared:
            return False
        (effect,) = self.effects()
        return not (effect.spares_masks or effect.blends)

    def __call__(self, sample: Sample) -> Sample:
        images = sample.items
        if len(images) > 1 or images[0].role != "image":
            images = [item for item in images if item.role == "image" or self._moves_as_image(item)]
        state = torch.get_rng_state() if len(images) > 1 and self.generators else None
        for item in images:
            if state is not None:  # one draw serves every image
                torch.set_rng_state(state)
            self._keep(item, self.step(self._prepared(item)))
        return sample

    def _prepared(self, item: Item) -> Array:
        """The image as the step takes it."""
        if type(item.value) is not np.ndarray and is_pil(item.value):
            return item.value
        if self._name == "ToTensor" and not is_tensor(item.original):
            return copied(item.as_array())  # a float array would share its memory with the result
        tensor = item.as_tensor(self.likes_dense_memory)
        if self._name in _NEED_DENSE_MEMORY and not tensor.is_contiguous():
            return to_kind_of(tensor, tensor.contiguous())
        return tensor.clone() if self._works_in_place else tensor

    def _keep(self, item: Item, result: Array) -> None:
        if not self._converts:
            item.keep(result)
        elif is_pil(result):
            item.convert(result, "HW" if len(result.getbands()) == 1 else "HWC")
        else:
            item.convert(result, item.layout if is_tensor(item.value) else "CHW")


def is_filled(fill: Any) -> bool:
    return any(np.any(each or 0) for each in (fill.values() if isinstance(fill, dict) else [fill]))


def _with_dtype(effect: Effect, dtype: Any, scales: bool) -> Effect:
    if isinstance(dtype, dict):
        dtype = next((v for k, v in dtype.items() if "Image" in str(k)), dtype.get("others"))
    if dtype is None:
        return effect
    if dtype.is_floating_point:
        return effect._replace(to_float="scaled" if scales else "cast")
    return effect._replace(needs_unit=scales, is_opaque=True)
