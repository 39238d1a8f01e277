"""The adapter for `torchvision.transforms.v2`, whose steps tell their inputs apart by type."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch.utils._pytree import tree_leaves
from torchvision import tv_tensors

from ..arrays._arrays import is_tensor
from ..arrays._pil import is_pil
from ..arrays._types import Array
from ..batch._fields import BOX_ROLES, OUTLINE_ROLES
from ..ops._op import MIRRORING_MODES
from ._flow import ADVICE, call_with_flow
from ._items import Item, as_numpy, is_tv_tensor, to_tensor
from ._recognition import AnyStep
from ._sample import Sample
from ._tables import Table
from ._torchvision_v1 import CONVERTERS, FIXED_VALUES, RANDOM_VALUES, TorchvisionV1, is_filled

_MIXERS = {"CutMix", "MixUp"}
_SANITISERS = {"SanitizeBoundingBoxes", "SanitizeKeyPoints"}
_BOX_CONVERTERS = {"ConvertBoundingBoxFormat", "SetClampingMode"}
_COORDINATES = {"ClampBoundingBoxes", "ClampKeyPoints", *_BOX_CONVERTERS, *_SANITISERS}
_TYPES = {"ConvertImageDtype", "Identity", "ToDtype", "ToPureTensor"}
_READ_ONE_SAMPLE = {"RandomIoUCrop", *_BOX_CONVERTERS, *_SANITISERS}
_AFFINE = {
    *("CenterCrop", "Pad", "RandomAffine", "RandomCrop", "RandomHorizontalFlip", "RandomIoUCrop"),
    *("RandomResize", "RandomResizedCrop", "RandomRotation", "RandomShortestSize"),
    *("RandomVerticalFlip", "RandomZoomOut", "Resize", "ScaleJitter"),
}


class TorchvisionV2(TorchvisionV1):
    spares_tensors = True

    def __init__(self, step: AnyStep) -> None:
        super().__init__(step)
        name = self._name
        if name in _COORDINATES | _TYPES | {"UniformTemporalSubsample"}:
            self.draws = self.moves = False
            self.generators = self.generators if self.is_subclass else ()
        self.takes_batch &= name not in _READ_ONE_SAMPLE
        self.keeps_values |= name in _COORDINATES
        self.mixes_samples = name in _MIXERS
        self.reads_extras = name in _MIXERS | _SANITISERS
        self._is_for_images = (
            name in CONVERTERS | FIXED_VALUES | RANDOM_VALUES and name not in _TYPES
        )
        # A subclass's own `forward` may expect its inputs in the order that its user gives them.
        self._reads_structure = not type(step).forward.__module__.startswith("torchvision.")  # type: ignore[attr-defined]
        self._reads_coordinates = self.moves or name in _COORDINATES
        # Such a dict has an entry for each class, and would not know a plain tensor for an image.
        self._goes_by_class = any(isinstance(vars(step).get(n), dict) for n in ("fill", "dtype"))
        self.takes_plain_tensor &= not (self.reads_extras or self._goes_by_class)

    def _spares_masks(self, fill: object) -> bool:
        """A fill that is no dict serves masks too."""
        if self._name in _COORDINATES | {"Identity", "ToPureTensor"}:
            return False
        return self.mixes_samples or super()._spares_masks(fill if isinstance(fill, dict) else None)

    def check(self, items: Sequence[Item]) -> None:
        for item in items:
            if (self.moves or self.reads_extras) and not is_tv_tensor(item.value):
                self._check_outline(item)
            if item.role == "depth" and is_filled(vars(self.step).get("fill")):
                raise self._refuse(item, "It would fill its border. Use augpad's step, or fill=0.")
            if self.makes_views and item.role != "image":
                raise self._refuse(item, f"Use augpad.{self._name}, which moves targets too.")
            is_mirroring = vars(self.step).get("padding_mode") in MIRRORING_MODES
            if item.role == "flow" and self.moves and (self._name not in _AFFINE or is_mirroring):
                raise self._refuse(item, ADVICE)
            if (
                self._name == "UniformTemporalSubsample"
                and item.role != "image"
                and "T" in item.layout
            ):
                raise self._refuse(item, "Draw the frames yourself, and index both with them.")

    def extras(self, inputs: object) -> dict[str, object]:
        getter = vars(self.step)["_labels_getter"]
        is_default = getattr(getter, "__name__", "") == "_find_labels_default_heuristic"
        if is_default and isinstance(inputs, (tuple, list)) and not isinstance(inputs[1], Mapping):
            found = inputs[1]  # which the library would take only as a tensor
        else:
            found = getter(inputs)
        are_several = isinstance(found, (tuple, list)) and not _holds(inputs, found)
        labels = found if are_several else [found]
        return {f"{id(self)} {n}": value for n, value in enumerate(labels) if value is not None}

    def __call__(self, sample: Sample) -> Sample:
        items = sample.items
        if self._name == "ToPureTensor":
            for item in items:
                if isinstance(item.original, tv_tensors.TVTensor):
                    item.convert(self.step(item.restore()), item.original_layout)
        elif self._converts:
            self._convert(items)
        elif self.moves and any(item.role == "flow" for item in items):
            call_with_flow(self._call_on_all, sample, "image")
        elif (
            len(items) == 1
            and items[0].role == "image"
            and not (self.reads_extras or self._goes_by_class)
        ):
            items[0].keep(self.step(self._prepared(items[0])))
        else:
            self._call_on_all(sample)
        return sample

    def _convert(self, items: Sequence[Item]) -> None:
        for item in items:
            if item.role == "image":
                if not (self._name == "ToTensor" and is_tensor(item.original)):
                    self._keep(item, self.step(self._prepared(item)))
            elif self.makes_tensors and item.has_pixels and not is_tensor(item.original):
                mask = item.as_tensor()
                if is_pil(item.original) and mask.ndim == 2:  # as the library reads a picture
                    mask, item.layout = mask[None], "CHW" if item.role == "mask" else ".HW"
                is_mask = self._name == "ToImage" and item.role in ("mask", "masks")
                item.convert(tv_tensors.Mask(mask) if is_mask else mask, item.layout)

    def _call_on_all(self, sample: Sample) -> None:
        first = sample.items[0]
        items = [item for item in sample.items if self._is_given(item)]
        images = [i for i in items if i.role == "image"]
        # The library transforms a plain tensor only if it is the one image.
        stays_plain = len(images) == 1 and (
            is_tensor(images[0].original) or not self._goes_by_class
        )
        tables: dict[Item, Table] = {}
        values = []
        for item in items:
            if item in images:
                value = self._prepared(item)
                if not (stays_plain or is_pil(value) or isinstance(value, tv_tensors.TVTensor)):
                    value = value.as_subclass(
                        tv_tensors.Video if "T" in item.layout else tv_tensors.Image
                    )
            elif item.has_pixels:
                value = item.as_tensor().as_subclass(tv_tensors.Mask)
            elif isinstance(item.value, tv_tensors.TVTensor):
                value = item.value
            else:
                tables[item] = Table(item, first.size())
                value = _as_tv_tensor(item, tables[item], first.size())
            values.append(value)
        if not values:
            return
        results = (
            self._call_with_labels(sample, items, values)
            if self.reads_extras or self._reads_structure
            else self.step(values)
        )
        for item, result in zip(items, results, strict=True):
            if item in tables:
                self._keep_coordinates(item, tables[item], result)
            elif (
                isinstance(result, tv_tensors.TVTensor)
                and item.has_pixels
                and type(result) is not type(item.original)
            ):
                item.value = result.as_subclass(torch.Tensor)
            else:
                item.keep(result)

    def _is_given(self, item: Item) -> bool:
        if item.role == "depth":
            return self.moves
        if item.role in ("image", "flow") or self._is_for_images:
            return item.role == "image"
        is_typed = item.has_pixels or isinstance(item.value, tv_tensors.TVTensor)
        return is_typed or (self._reads_coordinates and item.role not in OUTLINE_ROLES)

    def _call_with_labels(
        self, sample: Sample, items: list[Item], values: list[Array]
    ) -> list[Array]:
        """Call in the caller's own structure, as that is where `labels_getter` looks."""
        labels = {
            name: self._as_labels(value)
            for name, value in sample.extras.items()
            if name.startswith(f"{id(self)} ")
        }
        inputs = sample.assemble(dict(zip(items, values, strict=True)), labels)
        are_several = self._reads_structure and sample.source and len(sample.source.call) > 1
        outputs = (
            self.step(*inputs) if are_several and isinstance(inputs, tuple) else self.step(inputs)
        )
        pairs = zip(tree_leaves(inputs), tree_leaves(outputs), strict=True)
        results = {id(given): result for given, result in pairs}
        for name, given in labels.items():
            original, result = sample.extras[name], results[id(given)]
            if is_tensor(original) or (self.mixes_samples and is_tensor(items[0].original)):
                sample.extras[name] = result
            elif self.mixes_samples:
                sample.extras[name] = result.numpy()
            elif isinstance(original, np.ndarray):
                sample.extras[name] = original[result.numpy()]
            else:
                sample.extras[name] = [original[row] for row in result.tolist()]
        return [results[id(value)] for value in values]

    def _as_labels(self, value: Array) -> torch.Tensor:
        if not (self.mixes_samples or is_tensor(value)):
            return torch.arange(len(value))  # the rows' numbers, as labels may be names
        labels = value if is_tensor(value) else to_tensor(as_numpy(value))
        are_classes = self.mixes_samples and labels.ndim == 1 and not labels.is_floating_point()
        return labels.long() if are_classes else labels

    def _keep_coordinates(self, item: Item, table: Table, result: Array) -> None:
        converts = self._name in _BOX_CONVERTERS and item.role in BOX_ROLES
        loses_rows = len(result) != len(table.numbers)
        if (converts or loses_rows) and (table.has_extra_columns or not table.may_lose_rows):
            raise ValueError(
                f"{self._name} cannot keep the extra columns or axes of these {item.role}. Give it "
                "a table of coordinates alone, with the labels beside it."
            )
        if converts:  # only the library's class can tell later steps what the boxes now are
            item.convert(result, item.layout)
            return
        numbers = as_numpy(result.as_subclass(torch.Tensor)).astype(np.float64)
        kept = np.arange(len(numbers)) if loses_rows else None
        item.value = table.rebuilt(numbers, result.canvas_size, self.keeps_values, kept)


def _as_tv_tensor(item: Item, table: Table, size: tuple[int, ...]) -> torch.Tensor:
    numbers = torch.from_numpy(table.numbers)
    if item.role in BOX_ROLES:
        return tv_tensors.BoundingBoxes(numbers, format="XYXY", canvas_size=size)
    if not hasattr(tv_tensors, "KeyPoints"):
        raise RuntimeError(
            "torchvision's steps need torchvision 0.23 or later to move keypoints or flow. Upgrade "
            "it, or use augpad's steps."
        )
    return tv_tensors.KeyPoints(numbers, canvas_size=size)


def _holds(inputs: object, wanted: object) -> bool:
    if isinstance(inputs, (tuple, list, Mapping)) and inputs is not wanted:
        values = inputs.values() if isinstance(inputs, Mapping) else inputs
        return any(_holds(value, wanted) for value in values)
    return inputs is wanted
