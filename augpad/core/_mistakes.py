"""Calls that would spoil a target without a word. Some are errors; released ones are warnings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..executors._execute import tensors
from ..support import _pil
from ..support._arrays import host_dtype, is_tensor
from ..support._warnings import Warn
from ._layout import guess
from ._leaves import (
    KEYS,
    PIXEL_ROLES,
    TV_ROLES,
    Container,
    Leaf,
    Part,
    Parts,
    kind_of,
    table_widths,
)

_COORDINATE_NAMES = {
    **dict.fromkeys(
        (
            "bbox",
            "box",
            "boxes",
            "bounding_box",
            "bounding_boxes",
            "gt_boxes",
            "gt_bboxes",
            "bboxes",
            "bndbox",
        ),
        "bboxes",
    ),
    **dict.fromkeys(
        ("points", "landmarks", "keypoint", "keypoints", "kpts", "kps", "joints"), "keypoints"
    ),
}
_MASK_NAMES = ("label", "labels", "seg", "segmentation", "annotation", "gt", "target")


def check_palettes(leaves: Sequence[Leaf]) -> None:
    images = [leaf for leaf in leaves if leaf.role == "image"]
    for leaf in images if len(images) > 1 else ():
        if leaf.kind == "pil" and not leaf.declared and leaf.value.mode in ("P", "PA"):
            raise TypeError(
                "Got a palette image beside another image, and it may be a mask. Say what it is, "
                'with inputs=("image", "mask") or inputs=("image", "image").'
            )


def check_keywords(parts: Parts, sizes: Sequence[int], warn: Warn) -> None:
    """A keyword without a role passes through, so it must not look like part of the image."""
    for name, value, is_keyword in parts.unnamed:
        factor = least_factor(value, sizes) if is_keyword else None
        if not factor:
            continue
        role = "flow" if _is_flows(name) else "image"
        if factor == 1:
            raise TypeError(
                f"The keyword {name}= holds something of the image's size, but has no role, so it "
                f"would not move with the image. Pass it as one of {', '.join(KEYS)}, or give it "
                f"a role with inputs={{{name!r}: {role!r}}}; the role None lets it pass through."
            )
        warn(
            f"keyword {name}",
            f"The keyword {name}= holds something of {factor} times the image's size, but has "
            "no role, so it does not move with the image. To move it, pass "
            f"inputs={{{name!r}: {role!r}}} or the like, and to leave it, inputs={{{name!r}: "
            "None}.",
        )


def _is_flows(name: object) -> bool:
    return "flow" in re.split("[^a-z]", str(name).lower())


def doubt_unturned_flow(leaves: Sequence[Leaf], warn: Warn) -> None:
    for leaf in leaves:
        if leaf.role == "image" and not leaf.declared and _is_flows(leaf.name) and 2 in leaf.shape:
            warn(
                f"flow {leaf.name}",
                f"The {leaf} has no role, so it moves as an image, and its vectors do not turn. "
                f"For optical flow, pass inputs={{{leaf.name!r}: 'flow'}}, and for an image, "
                f"inputs={{{leaf.name!r}: 'image'}}.",
            )


def doubt_listed_instances(step: object, leaves: Sequence[Leaf], warn: Warn) -> None:
    """For one sample under a step that reads its first mask."""
    roles = [leaf.role for leaf in leaves if leaf.role == "mask" or leaf.name == "masks"]
    if len(roles) > 1 and "mask" not in roles:
        warn(
            "listed instances",
            f"{step!r} got a list of masks, and reads only the first. To look in all, stack them. "
            "To look in one, pass it as mask= too.",
        )


def least_factor(value: Any, sizes: Sequence[int]) -> int | None:
    """The least whole multiple of the image's size that anything in the value has."""
    size, factors = tuple(sizes), []
    for shape in shapes_in(value):
        if shape is None:
            return 1
        for at, length in enumerate(shape):
            factor = length // size[0] if size[0] else 1
            if factor and shape[at : at + len(size)] == tuple([factor * n for n in size]):
                factors.append(factor)
    return min(factors, default=None)


def shapes_in(value: Any) -> Iterator[tuple[int, ...] | None]:
    """None stands for a target that knows that it belongs with an image."""
    if isinstance(value, (list, tuple, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            if not isinstance(item, (int, float, str)):
                yield from shapes_in(item)
    elif (kind := kind_of(value)) == "pil":
        yield _pil.describe(value)[0]
    elif kind in TV_ROLES:
        yield None
    elif kind:
        yield tuple(value.shape)


def doubt_unmoved_coordinates(parts: Parts, warn: Warn) -> None:
    for name, value in _entries_in([{each.name: each.value} for each in parts.unnamed]):
        if name in _COORDINATE_NAMES and _may_be_coordinates(value):
            role = _COORDINATE_NAMES[str(name)]
            formats = "'xywh', 'cxcywh' or 'yolo'" if role == "bboxes" else "'coco_keypoints'"
            warn(
                f"unmoved {name}",
                f"The numbers under {name!r} have no role, so they do not move with the image. To "
                f"move them, pass inputs={{{name!r}: {role!r}}}, or the role {formats} for such a "
                f"format. To leave them, pass inputs={{{name!r}: None}}.",
            )


def _entries_in(value: Any) -> Iterator[tuple[object, Any]]:
    """Those of each dict in it, at any depth."""
    if isinstance(value, Mapping):
        yield from value.items()
        value = list(value.values())
    for item in value if isinstance(value, (list, tuple)) else ():
        yield from _entries_in(item)


def _may_be_coordinates(value: Any) -> bool:
    """Numbers in rows, or their text as it comes out of XML."""
    if isinstance(value, Mapping):
        value = list(value.values())
    while isinstance(value, (list, tuple)) and value and isinstance(value[0], (list, tuple)):
        if not value[0]:
            return max(table_widths(value)) >= 2
        value = value[0]
    if isinstance(value, (list, tuple)) and len(value) >= 2 and isinstance(value[0], str):
        return value[0].replace(".", "").isdigit()
    return max(table_widths(value), default=0) >= 2


def doubt_class_maps(leaves: Sequence[Leaf], first: Leaf, warn: Warn) -> None:
    """For a pipeline that changes images' values."""
    for leaf in leaves:
        if (
            leaf is first
            or leaf.role != "image"
            or leaf.declared
            or leaf.kind in ("Image", "Video")
        ):
            continue
        is_like_one = leaf.name in _MASK_NAMES or len(leaf.shape) < len(first.shape)
        if is_like_one and host_dtype(leaf.dtype).kind in "biu":
            remedy = (
                'inputs=("image", "{}")'
                if leaf.name is None
                else f'inputs={{{{"{leaf.name}": "{{}}"}}}}'
            )
            warn(
                "class map",
                f"The {leaf} holds integers and may be a class map, but without a role it is an "
                f"image, whose values this transform changes. If it is a mask, pass "
                f"{remedy.format('mask')}, and if not, {remedy.format('image')}.",
            )


def doubt_shared_draw(parts: Parts, first: Leaf, warn: Warn) -> None:
    """For a random pipeline without a layout."""
    letters = guess(first.kind, first.shape) or "N"
    lists = [items for items, _ in first.nesting if isinstance(items, list) and len(items) > 1]
    if lists and "N" not in letters and _has_labels_for(parts.root, lists[-1]):
        warn(
            "shared draw",
            f"Got {len(lists[-1])} images in a list, and a label or target for each, but all the "
            f'images share one draw. If they are a batch, pass layout="N{letters}". If they belong '
            f'together, pass layout="{letters}".',
        )


def _has_labels_for(part: Part, images: list[Any]) -> bool:
    """Whether the call has anything but pixels once for each entry of this list."""
    if not isinstance(part, Container):
        is_row = isinstance(part.value, list) or getattr(part.value, "ndim", 0) == 1
        return is_row and not isinstance(part, Leaf) and len(part.value) == len(images)
    if isinstance(part.model, list) and len(part.model) == len(images):
        are_pixels = [isinstance(each, Leaf) and each.role in PIXEL_ROLES for each in part.parts]
        return not any(are_pixels)  # a list such as [image, label] is one sample
    return any(_has_labels_for(each, images) for each in part.parts)


def doubt_box_format(boxes: Any, role: str, warn: Warn) -> None:
    """csrc/passes/coordinates.cpp looks for the same, so that this seldom runs."""
    host = tensors().as_host(boxes) if is_tensor(boxes) else boxes
    if not isinstance(host, (np.ndarray, list, tuple)):
        return  # to look would wait for a device
    try:
        table = np.asarray(host, None if isinstance(host, np.ndarray) else object)[..., :4].astype(
            float
        )
    except (TypeError, ValueError, IndexError):
        return  # the pass says what is wrong
    if table.shape[-1] < 4:
        return
    if role == "yolo":
        if (table > 1.5).any():
            warn(
                "box format",
                "Got yolo boxes with numbers well above 1. They must be fractions of the image's "
                "size, with any class in a later column. For pixels, use the role 'cxcywh'.",
            )
        return
    is_inverted = (table[..., 2:] < table[..., :2]).any()
    if is_inverted or (((table >= 0) & (table <= 1)).all() and (table % 1 != 0).any()):
        fault = "end before they start" if is_inverted else "all lie in the first pixel"
        warn(
            "box format",
            f"Got boxes that {fault}, read as x1, y1, x2, y2 in pixels. For another format, give "
            "them the role 'xywh', 'cxcywh' or 'yolo', as in inputs={'bboxes': 'xywh'}. If they "
            "are meant as they are, pass them as tv_tensors.BoundingBoxes.",
        )


def doubt_flat_keypoints(shape: Sequence[Any], warn: Warn) -> None:
    # A table's rows may have a few more columns, as albumentations' do.
    if shape and shape[-1] > (5 if len(shape) == 1 else 7):
        warn(
            "flat keypoints",
            f"Got keypoints in rows of {shape[-1]} numbers, of which only the first two move. For "
            "COCO's triples, give them the role 'coco_keypoints', and reshape pairs to (..., 2). "
            "If the rest are extra columns, pass those separately.",
        )
