"""The adapter for albumentations, whose steps take keywords and have generators of their own."""

import copy
import functools
import random
from collections.abc import Callable, Mapping, Sequence

import albumentations
import cv2
import numpy as np
from albumentations.core.bbox_utils import BboxProcessor
from albumentations.core.keypoints_utils import KeypointsProcessor

from ..arrays._arrays import is_tensor
from ..arrays._pil import is_pil
from ..arrays._threads import loader_worker
from ..arrays._types import Array, Host
from ..batch._fields import BOX_ROLES
from ..ops._effect import Effect
from ._adapter import Adapter, Shortcut
from ._albumentations_facts import (
    AFFINE,
    BY_WHOLE_PIXELS,
    FOR_ANY_SIZES,
    Node,
    draws,
    effects_of,
    may_draw_size,
    name_of,
    nodes,
)
from ._albumentations_roles import roles_of
from ._albumentations_tables import Numbered, tables_of, visible
from ._flow import ADVICE, call_with_flow
from ._items import Item, as_numpy, ordered, to_kind_of
from ._recognition import AnyStep, changes_parameters, library_class
from ._sample import Sample

_IS_FORK = not albumentations.__version__.startswith("2.0.")  # AlbumentationsX
_MIRRORING_BORDERS = (cv2.BORDER_REFLECT, cv2.BORDER_REFLECT_101)
_TO_TENSOR = ("ToTensorV2", "ToTensor3D")
# The keyword for a plain image or mask, for a stack of them, and for a volume.
_TARGETS = {"image": ("image", "images", "volume"), "mask": ("mask", "masks", "mask3d")}
_MASK_DTYPES = {"b": np.uint8, "i": np.int32, "u": np.int32}


def is_known(step: Node) -> bool:
    """Whether it is made of the library's steps or subclasses, whose inputs are known."""
    return all(
        isinstance(node, (albumentations.BaseCompose, albumentations.BasicTransform))
        and not changes_parameters(node, library_class(node, "albumentations.") or type(node))
        # Such a Compose converts coordinates itself, but only when a draw selects it.
        and not (node is not step and _is_outermost(node) and node.processors)
        for node in nodes(step)
    )


def _is_outermost(node: Node) -> bool:
    return isinstance(node, albumentations.Compose) and node.main_compose


class _OwnGenerators:
    """The pairs of generators that a step and all its members hold."""

    def __init__(self, step: Node) -> None:
        self._step, self._nodes = step, list(nodes(step))
        self._numpy, self._python = np.random.Generator(np.random.PCG64()), random.Random()

    def manual_seed(self, seed: int) -> None:
        # Setting the state of a kept generator takes a sixth of the time of making one.
        state = {"state": seed, "inc": 1}
        self._numpy.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": state,
            "has_uint32": 0,
            "uinteger": 0,
        }
        self._python.seed(seed)
        self._step.set_random_state(self._numpy, self._python)

    def get_state(self) -> list[tuple[np.random.Generator, random.Random]]:
        return [(node.random_generator, node.py_random) for node in self._nodes]

    def set_state(self, state: list[tuple[np.random.Generator, random.Random]]) -> None:
        for node, pair in zip(self._nodes, state, strict=True):
            node.random_generator, node.py_random = pair


class Albumentations(Adapter):
    step: Node
    needs_host = reads_extras = True

    def __init__(self, step: AnyStep) -> None:
        super().__init__(step)
        self._nodes = list(nodes(step))
        self.is_container = isinstance(step, albumentations.BaseCompose)
        self.generators = (_OwnGenerators(step),)
        self.draws = any(map(draws, self._nodes))
        self.may_draw_size = any(map(may_draw_size, self._nodes))
        moving = [node for node in self._nodes if isinstance(node, albumentations.DualTransform)]
        converters = [node for node in self._nodes if name_of(node) in _TO_TENSOR]
        self.makes_tensors = bool(converters)
        self._transposes_masks = any(getattr(node, "transpose_mask", True) for node in converters)
        self.moves = bool(moving)
        self._is_whole = all(name_of(node) in BY_WHOLE_PIXELS for node in moving)
        self.keeps_values = self._is_whole and not any(
            isinstance(node, albumentations.ImageOnlyTransform) for node in self._nodes
        )
        self._needs_volume = any(name_of(node).endswith("3D") for node in self._nodes)
        self._adds_rows = any(name_of(node) == "Mosaic" for node in moving)
        is_compose = isinstance(step, albumentations.Compose)
        # A Compose compares the sizes itself, unless it was told not to.
        self.needs_one_size = not is_compose and any(
            name_of(node) not in FOR_ANY_SIZES for node in moving[:1]
        )
        self._processors = self.step.processors if is_compose else {}
        # A processor for keypoints may drop those that show how the flow turns.
        self._moves_flow = "keypoints" not in self._processors and all(
            name_of(node) in AFFINE and vars(node).get("border_mode") not in _MIRRORING_BORDERS
            for node in moving
        )
        additional = self.step._additional_targets
        self.roles, self.reads_formats = roles_of(step), bool(self._processors)
        self._field_names = {
            *(name for name in additional if not self.roles.get(name)),
            *(
                name
                for processor in self._processors.values()
                for name in processor.params.label_fields or ()
            ),
            *(
                vars(node)[n]
                for node in self._nodes
                for n in ("metadata_key", "cropping_bbox_key")
                if n in vars(node)
            ),
            *("images", "volume", "volumes", "mask3d", "masks3d"),
        }

    def effects(self) -> Sequence[Effect]:
        return effects_of(self.step)

    def needs_word(self) -> bool:
        # Each worker gets a copy of the step's generators, and each epoch the same copy.
        return self.step.seed is None and loader_worker() is not None

    def is_current(self) -> bool:
        return list(nodes(self.step)) == self._nodes

    def shortcut(self, image: Array, layout: str) -> Shortcut | None:
        step = self.step
        is_plain = type(image) is np.ndarray and layout == "HWC" and image.shape[-1] != 1
        if self.makes_tensors or not is_plain:
            return None
        return lambda array: step(image=as_numpy(array))["image"]

    def check(self, items: Sequence[Item]) -> None:
        if self._needs_volume and items and items[0].has_pixels and "D" not in items[0].layout:
            raise ValueError(
                f"{type(self.step).__name__} works on volumes, but the image has layout "
                f'{items[0].layout}. Pass a layout with the axis D, such as "DHWC".'
            )
        has_bbox_params = "bboxes" in self._processors
        for item in items:
            if self.moves or has_bbox_params:
                self._check_outline(item)
            if _IS_FORK and self.moves and item.role in BOX_ROLES and not has_bbox_params:
                raise RuntimeError(
                    f"albumentations {albumentations.__version__} moves boxes only in a Compose "
                    "with bbox_params. Put the step in one, or use albumentations 2.0.0 to 2.0.8."
                )
            if item.role == "depth" and any(
                np.any(vars(x).get("fill_mask") or 0) for x in self._nodes
            ):
                raise self._refuse(
                    item, "It would fill its border. Use augpad's step, or fill_mask=0."
                )
            if item.role == "flow" and self.moves and not self._moves_flow:
                raise self._refuse(item, ADVICE)
            if item.role == "image" and is_pil(item.value) and item.value.mode in ("P", "PA"):
                raise TypeError(
                    "albumentations would take a palette's indices for colours. Call "
                    '.convert("RGB") first, or say that it is a mask with inputs=.'
                )

    def extras(self, inputs: object) -> dict[str, object]:
        found = {}
        if isinstance(inputs, Mapping):
            found = {name: value for name, value in inputs.items() if name in self._field_names}
            inputs = tuple(inputs.values())
        for part in inputs if isinstance(inputs, tuple) else ():
            if isinstance(part, (Mapping, tuple)):
                found = self.extras(part) | found
        return found

    def __call__(self, sample: Sample) -> Sample:
        items = sample.items
        if (
            len(items) == 1
            and not sample.extras
            and items[0].role == "image"
            and items[0].layout in ("HW", "HWC", "CHW")
        ):
            result = self.step(image=self._pixels(items[0]))
            self._keep(items[0], result.pop("image"), ())
            sample.added = result
            return sample
        if (self.moves or self.makes_tensors) and any(item.role == "flow" for item in items):
            call_with_flow(self, sample, "mask")
            return sample
        data: dict[str, object] = {
            name: as_numpy(value) if is_tensor(value) else value
            for name, value in sample.extras.items()
            if name in self._field_names
        }
        size, additional = items[0].size(), {}
        given: list[tuple[Item, str, tuple[int, ...]]] = []
        for item in items:
            if item.role == "image" or (
                item.role in ("mask", "masks", "depth") and (self.moves or self.makes_tensors)
            ):
                name = target = self._target(item)
                if name in data:
                    name = f"{target} {len(given)}"
                    additional[name] = target
                data[name], leading = self._prepared(item)
                given.append((item, name, leading))
        tables = []
        if self.moves or self._processors:
            tables = tables_of(items, size, self._processors)
        for table in tables:
            if self._adds_rows and isinstance(table, Numbered):
                raise TypeError(
                    f"Mosaic adds {table.target} from its other images, so it must be told their "
                    "format. Put it in an albumentations Compose with bbox_params or "
                    "keypoint_params."
                )
            data[table.target] = table.given
        is_raw = any(table.target not in self._processors for table in tables)
        step = (
            _prepared_copy(self.step, additional, self._processors)
            if additional or is_raw
            else self.step
        )
        result = step(**data)
        for item, name, leading in given:
            self._keep(item, result.pop(name), leading)
        for table in tables:
            table.keep(result.pop(table.target), items[0].size(), self._is_whole)
        for name in sample.extras.keys() & result.keys():
            sample.extras[name] = _like(sample.extras[name], result.pop(name))
        sample.added = result
        return sample

    def _target(self, item: Item) -> str:
        single, stack, volume = _TARGETS["image" if item.role == "image" else "mask"]
        leading = item.layout.replace("C", "")[:-2]
        if not self._needs_volume:
            return stack if leading else single
        if leading != "D" and item.role == "image":
            raise ValueError(
                f"albumentations takes one volume at a time, but got layout {item.layout}."
            )
        return volume if leading == "D" else "masks3d"

    def _pixels(self, item: Item) -> Host:
        array = item.as_array()
        # A tensor would share the memory, which for a PIL image is read-only.
        return array.copy() if self.makes_tensors and not array.flags.writeable else array

    def _prepared(self, item: Item) -> tuple[Host, tuple[int, ...]]:
        """The pixels with their leading axes, such as frames, made one; and those axes' lengths."""
        array = self._pixels(item)
        if item.role != "image" and array.dtype.name in ("bool", "int64") and self.moves:
            narrow = array.astype(_MASK_DTYPES[array.dtype.kind])  # OpenCV takes neither
            array = narrow if np.array_equal(narrow, array) else array
        leading = array.shape[: item.layout.index("D" if self._needs_volume else "H")]
        if leading:
            rest = array.shape[len(leading) :]
            # The library cannot stack nothing, so it gets one empty mask to find the size with.
            array = np.zeros((1, *rest), array.dtype) if 0 in leading else array.reshape(-1, *rest)
        return array, leading

    def _keep(self, item: Item, result: Array, leading: tuple[int, ...]) -> None:
        given, layout = item.value, item.layout
        if leading:
            result = (result[:0] if 0 in leading else result).reshape(*leading, *result.shape[1:])
        if type(result) is np.ndarray:
            if item.role != "image":
                result = result.astype(given.dtype, copy=False)
            if result.ndim > len(layout):
                item.layout = layout + "C"
            elif result.ndim < len(layout) and (given.shape[-1] == 1 or is_tensor(item.original)):
                result = result[..., None]
            elif result.ndim < len(layout):
                item.layout = layout.replace("C", "")
            item.value = result
            return
        if item.role == "image" or (
            self._transposes_masks and result.ndim > len(layout.replace("C", ""))
        ):
            layout = ordered(
                layout.replace("C", "") + "C", "T.CDHW" if self._needs_volume else "T.DCHW"
            )
        if item.role != "image" and given.dtype.name in ("bool", "int64"):
            result = result.bool() if given.dtype == bool else result.long()
        item.convert(result, layout)


def _like(given: Array, result: Array) -> Array:
    """A field in the kind that it came in. If no label is left, the library gives a list."""
    if not (isinstance(given, np.ndarray) or is_tensor(given)):
        return result
    if isinstance(result, list) and not result:
        return given[:0]
    return to_kind_of(given, result) if isinstance(result, np.ndarray) else result


def _prepared_copy(
    step: Node, additional: Mapping[str, str], converted: Mapping[str, object]
) -> Node:
    """A copy that draws from the same generators, and takes these further keywords.

    Coordinates that are not among those `converted` by the step's own `Compose` come in the
    library's inner form, and follow augpad's rules: clipped after each step, and never mirrored.
    """
    clone = copy.copy(step)
    clone._additional_targets = step._additional_targets | additional
    clone._available_keys = step._available_keys | additional.keys()
    if isinstance(step, albumentations.BaseCompose):
        clone.transforms = [
            _prepared_copy(member, additional, converted) for member in step.transforms
        ]
        return clone
    functions = clone._key2func = dict(step._key2func)
    functions |= {
        name: functions[target] for name, target in additional.items() if target in functions
    }
    if isinstance(step, albumentations.DualTransform):
        unmirrored = copy.copy(step)
        unmirrored.border_mode = cv2.BORDER_CONSTANT
        # Some steps leave boxes where they are unless they have a processor to ask.
        clone.processors = unmirrored.processors = _default_processors() | dict(converted)
        if "keypoints" not in converted:
            functions["keypoints"] = unmirrored.apply_to_keypoints
        if "bboxes" not in converted:
            functions["bboxes"] = _clipping(unmirrored.apply_to_bboxes)
    return clone


@functools.cache
def _default_processors() -> dict[str, object]:
    return {
        "bboxes": BboxProcessor(albumentations.BboxParams("pascal_voc")),
        "keypoints": KeypointsProcessor(
            albumentations.KeypointParams("xy", remove_invisible=False)
        ),
    }


def _clipping(move: Callable[..., Host]) -> Callable[..., Host]:
    def move_and_clip(boxes: Host, **parameters: object) -> Host:
        return visible(move(boxes, **parameters))

    return move_and_clip
