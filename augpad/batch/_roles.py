"""The rules for roles: what each input of a call is, from its name, type, shape and dtype."""

import collections
import copy
import functools
import math
from collections.abc import Iterator, Sequence

from ..arrays._types import dtype_name
from ..support._names import words_of
from ._by_type import give_roles_by_type, is_torchvisions_call
from ._fields import BOX_ROLES, Call, Field, Roles, reference
from ._layout import PASSIVE, SPATIAL, Frame, Layout, fit, frame_of
from ._parts import Parts
from ._samples import place_in_batch, sample_list

_FIELD_NAMES = ("flow", "depth")  # that are also roles
_MASK_NAMES = ("label", "labels", "seg", "segmentation", "annotation")
_MASK_DTYPES = ("bool", "int32", "int64")
_BOX_WORDS = ("box", "bbox", "bndbox", "corner", "obb", "xywh", "cxcywh", "xyxy", "yolo")
_POINT_WORDS = ("point", "keypoint", "kpt", "kp", "landmark", "joint")
_OUTLINE_WORDS = ("polygon", "segment", "segmentation")
# With one of these, a name such as `box_labels` or `num_points` says something about coordinates.
_ABOUT_WORDS = ("label", "id", "idx", "index", "score", "class", "area", "weight", "num", "count")
_MOST_COLUMNS = 6  # of an array that is taken for a table, and not for an image of another size
_LEAST_SIDE = 5  # of a smaller map; a camera's matrix is no image at a lower resolution
_GREATEST_DIVISOR = 32
_LEAST_ROUNDED_SIDE = 32  # of a map whose size may have been rounded, as half of 375 is


def take_apart(call: Call, inputs: Roles | None, layout: Layout) -> Parts:
    """Split a call, and give a role to each input that has none. No pixel is looked at.

    An undecided input, which may be an image or a mask, is given the role "mask".
    """
    parts = _with_roles(call, inputs, layout)
    if any(field.is_reopened for field in (*parts.fields, *parts.passing)):
        parts = _with_roles(parts.rebuild(), inputs, layout)  # as checks find fields by identity
        parts.has_reopened = True
    return parts


def _with_roles(call: Call, inputs: Roles | None, layout: Layout) -> Parts:
    parts = Parts(call, inputs, layout.batched or layout.is_item, layout.history)
    fields = parts.fields
    if len(fields) == 1 and fields[0].role == "image" and fields[0].name is None:
        return parts
    if is_read_by_type(parts, layout):
        give_roles_by_type(parts)
    elif not all(field.declared for field in fields):
        unplaced = []
        for group, image, frame in _by_sample(fields, layout):
            for field in group:
                if field.declared or field is image:
                    continue
                field.reopen(is_image=None)
                if not _give_role(field, image, frame, layout):
                    unplaced.append((field, frame))
                    continue
                field.in_keyword = False
                if field.role != "image":
                    field.reopen(is_image=False)
        parts.let_pass([field for field, frame in unplaced if _passes_through(field, frame)])
    roles = [field.role for field in parts.fields]
    if "polygons" in roles:
        _split_polygons(parts, layout)
    if "masks" in roles:
        _note_instances(parts.fields, layout)
    return parts


def is_read_by_type(parts: Parts, layout: Layout) -> bool:
    """Under a layout with N, a list may be a batch of plain tensors."""
    is_declared_batch = layout.listed or "N" in (layout.letters or "")
    return layout.is_stand_in and not is_declared_batch and is_torchvisions_call(parts)


def _name_of(field: Field) -> str:
    return field.name.lower() if isinstance(field.name, str) else ""


def _first_image(fields: Sequence[Field]) -> Field | None:
    """What the others are compared with. In `{"label": y, "image": x}` it is the second."""
    declared = [field for field in fields if field.declared]
    undeclared = [field for field in fields if not (field.declared or field.in_keyword)]
    undeclared = [field for field in undeclared if _name_of(field) not in _FIELD_NAMES]
    unnamed = [
        field
        for field in undeclared
        if not (_name_of(field) in _MASK_NAMES or named_role(field.name) or field.is_read_as_map)
    ]
    images = [
        field for field in fields if field in unnamed or (field.declared and field.role == "image")
    ]
    named_images = [field for field in images if field.declared and field.name is not None]
    return next(iter(named_images or images or undeclared), None) or reference(declared)


def _by_sample(
    fields: list[Field], layout: Layout
) -> Iterator[tuple[list[Field], Field | None, Frame | None]]:
    """The fields that go with each first image, and its frame unless its axes cannot be read."""
    first = _first_image(fields)
    batch = sample_list(first, layout)
    groups: dict[int | None, list[Field]] = collections.defaultdict(list)
    for field in fields:
        groups[None if batch is None else place_in_batch(field, first, len(batch))].append(field)
    own_layout = layout if batch is None else layout.of_a_list()
    for place, group in groups.items():
        image = first if place is None else _first_image(group)
        try:
            frame = frame_of(image, own_layout) if image else None
        except ValueError:  # which the stage raises, unless it has its own way to read axes
            frame = None
        yield group, image, frame if batch is None or place is not None else None


def _give_role(field: Field, image: Field | None, frame: Frame | None, layout: Layout) -> bool:
    """Return False if it does not have the image's size."""
    name, trial = _name_of(field), copy.copy(field)
    trial.role = name if name in _FIELD_NAMES else "mask"
    if image is None and name in _FIELD_NAMES:
        field.role = name
        return True
    if image is None or frame is None:
        return False
    is_one_sample = (
        frame.samples is not None
        and len(field.shape) < len(image.shape)
        and (place_in_batch(field, image, frame.samples, is_stacked=True) is not None)
    )
    try:
        letters, factors = fit(trial, frame.one_sample() if is_one_sample else frame)
    except ValueError:
        return False
    if field.in_keyword and set(factors.values()) != {1}:
        return False
    lengths = zip(letters, field.shape, strict=True)
    channels = math.prod([length for axis, length in lengths if axis not in f"NT{SPATIAL}"])
    dtype = dtype_name(field.dtype)
    is_like_image = (dtype, channels) == (dtype_name(image.dtype), frame.channels or 1)
    is_like_image &= image.role == "image" and PASSIVE not in letters
    # An earlier stage would have refused an undecided input, and may have made images grey since.
    is_known = layout.history.has_only_decided
    is_named_mask = name in _MASK_NAMES and (is_known or not is_like_image)
    if name in _FIELD_NAMES:
        field.role = name
    elif channels == 1 and (is_named_mask or (dtype in _MASK_DTYPES and not is_like_image)):
        field.role = "mask"
    else:
        is_image = channels > 1 or (is_known and len(field.shape) == len(image.shape))
        may_be_map = name in _MASK_NAMES or field.is_read_as_map
        field.undecided = may_be_map or not (is_like_image and is_image)
        field.role = "mask" if field.undecided else "image"
    return True


def _passes_through(field: Field, frame: Frame | None) -> bool:
    """For an array that does not have the image's size. Any other is refused as a misfit."""
    if field.in_keyword:
        return True
    if frame is None or field.kind == "pil" or size_ratio(field.shape, frame):
        return False
    is_stacked = frame.samples is not None and not field.nesting
    is_table = len(field.shape) - is_stacked == 2 and 2 <= field.shape[-1] <= _MOST_COLUMNS
    return is_table if field.name is None else named_role(field.name) is not None


def _split_polygons(parts: Parts, layout: Layout) -> None:
    """Give each view and each sample a field of its own.

    Only the image can tell those lists from the lists of instances and of rings.
    """
    image = reference(parts.fields)
    if image is None:
        return
    views = [len(items) for items, _ in image.nesting if type(items) is tuple]
    samples, is_stacked = _count_samples(image, layout)
    waiting = [field for field in parts.fields if field.role == "polygons"]
    while waiting:
        field = waiting.pop()
        value = field.value
        if not isinstance(value, (list, tuple)) or not all(map(_may_hold_instances, value)):
            continue
        is_for_all = place_in_batch(field, image, samples, is_stacked) is None
        if (len(value) == samples and is_for_all) or (type(value) is tuple and len(value) in views):
            waiting += parts.split_polygons(field)


def _count_samples(image: Field, layout: Layout) -> tuple[int, bool]:
    """It is -1 if the call is no batch. The flag says whether the batch is stacked."""
    if (batch := sample_list(image, layout)) is not None:
        return len(batch), False
    try:
        samples = frame_of(image, layout).samples
    except ValueError:  # which the stage raises
        samples = None
    return -1 if samples is None else int(samples), True


def _may_hold_instances(value: object) -> bool:
    return value is None or isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 2


def _note_instances(fields: Sequence[Field], layout: Layout) -> None:
    """Say of each of `masks` what would make it the masks of objects, and not a map of classes."""
    image = reference(fields)
    around_image = [id(items) for items, _ in image.nesting] if image else []
    has_boxes = any(field.role in (*BOX_ROLES, "obb") for field in fields)
    for field in fields:
        if field.role != "masks" or field.given == "mask":
            continue
        lists = [items for items, _ in field.nesting if isinstance(items, list)]
        is_own_image = field is image
        field.lists_around = sum(is_own_image or id(items) not in around_image for items in lists)
        if (batch := sample_list(image, layout)) is not None:
            field.lists_around -= is_own_image or not any(items is batch for items in lists)
        if field.given == "masks":
            field.stride = layout.history.mask_stride or 1
        # torchvision reads a picture of classes as a Mask of one plane.
        field.least_instances = 0 if field.given == "masks" or has_boxes else 2


def is_name_of_map(name: object) -> bool:
    """Whether an array of the image's size under this name is a mask, a depth or a flow."""
    return isinstance(name, str) and name.lower() in _FIELD_NAMES + _MASK_NAMES


def is_named_as_map(field: Field) -> bool:
    """Whether its name says that it lies on the image, though its size does not fit."""
    name = _name_of(field)
    is_large = sum(length >= _LEAST_ROUNDED_SIDE for length in field.shape) > 1
    return is_large and is_name_of_map(name) and not name.startswith("label")


@functools.lru_cache(1024)
def named_role(name: object) -> str | None:
    """What a name such as `gt_boxes` hints at: "bboxes", "keypoints", "polygons" or nothing."""
    if not isinstance(name, str):
        return None
    words = set(words_of(name))
    if words.intersection(_ABOUT_WORDS):
        return None
    if words.intersection(_BOX_WORDS) or "bbox" in name.lower():
        return "bboxes"
    if words.intersection(_OUTLINE_WORDS):
        return "polygons"
    return "keypoints" if words.intersection(_POINT_WORDS) else None


def size_ratio(shape: Sequence[int], frame: Frame) -> float | None:
    """How many times the image's size a shape has: about a whole number, or 1 over one."""
    sizes = [int(length) for length in frame.sizes.values()]
    if frame.samples is not None and len(shape) > 1 and shape[0] == frame.samples:
        shape = shape[1:]
    ratios = []
    for start in range(len(shape) - len(sizes) + 1 if all(sizes) else 0):
        pairs = list(zip(shape[start:], sizes, strict=False))
        own, size = pairs[-1]
        least = min(mine for mine, _ in pairs)
        up, down = max(round(own / size), 1), max(round(size / max(own, 1)), 1)
        is_plausible = down == 1 or (least >= _LEAST_SIDE and down <= _GREATEST_DIVISOR)
        slack = max(up, down) if least >= _LEAST_ROUNDED_SIDE else 0
        if is_plausible and all(abs(mine * down - other * up) <= slack for mine, other in pairs):
            ratios.append(up / down)
    return min(ratios, key=lambda ratio: ratio != 1, default=None)
