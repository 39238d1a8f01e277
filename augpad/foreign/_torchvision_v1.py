"""The adapter for `torchvision.transforms`, whose steps take one image and nothing else."""

from collections.abc import Sequence

import numpy as np
import torch

from ..support._arrays import Array, is_tensor
from ..support._pil import is_pil
from ._adapter import Adapter
from ._items import Item, copied, to_kind_of
from ._samples import Sample
from ._stages import Step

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
_TAKE_ONE_IMAGE = {"ToTensor", "ToPILImage"}
# With other strides the first would draw other noise, the second fail and the third keep them.
_NEED_DENSE_MEMORY = {"GaussianNoise", "LinearTransformation", "ToImage"}


class TorchvisionV1(Adapter):
    assumes_chw = True

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        name = self._name = type(step).__name__
        if name not in CONVERTERS | FIXED_VALUES | FIXED_GEOMETRY:
            self.generators = (torch.default_generator,)
        self.takes_batch = name not in _TAKE_ONE_IMAGE
        self.makes_tensors = name in TO_TENSOR
        self.makes_views = name in VIEWS
        self._converts = name in CONVERTERS
        self.moves = name not in CONVERTERS | FIXED_VALUES | RANDOM_VALUES
        self.keeps_values = name in BY_WHOLE_PIXELS
        self.needs_one_size = name not in _FOR_ANY_SIZES
        # A crop reads only a part of the image, and a resize is fastest with channels last.
        self.likes_dense_memory = "Crop" not in name and "Resize" not in name
        self._works_in_place = vars(step).get("inplace", False)
        is_particular = name in CONVERTERS | VIEWS | _NEED_DENSE_MEMORY
        self.takes_plain_tensor = not (is_particular or self._works_in_place)

    def check(self, items: Sequence[Item]) -> None:
        for item in items if self.moves else ():
            if item.role != "image":
                raise self._refuse(item, f"Use torchvision.transforms.v2.{self._name}.")

    def __call__(self, sample: Sample) -> Sample:
        images = sample.items
        if len(images) > 1 or images[0].role != "image":
            images = [item for item in images if item.role == "image"]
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
