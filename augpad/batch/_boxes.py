"""Boxes of any role and kind as corners in pixels, on the host; and clipped to the image."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays._arrays import backend_of, namespace, to_host, upload, widest
from ..arrays._types import Array, Host, dtype_name, host_dtype
from ._fields import BOX_ROLES, Field
from ._rotated import to_four_corners

# How far rounding can put a box's edge past the image's, as a share of the image's side. A label
# file may give as few as three decimals, and the 16-bit floats hold fewer still.
_ROUNDING = 1e-3
_HALF_ROUNDING = {"float16": 2e-3, "bfloat16": 1e-2}


TV_FORMATS = {"XYXY": "bboxes", "XYWH": "xywh", "CXCYWH": "cxcywh"}


def tv_box_role(boxes: Any) -> str:
    """The role that names the format of torchvision's `BoundingBoxes`."""
    return TV_FORMATS.get(boxes.format.name, "obb")


def box_fields(fields: Sequence[Field]) -> list[Field]:
    """The upright boxes. If there are none, the rotated ones stand in for them, by their hulls."""
    upright = [field for field in fields if field.role in BOX_ROLES]
    return upright or [field for field in fields if field.role == "obb"]


def corners_of(field: Field, boxes: Array, size: tuple[int, ...]) -> Host:
    """`boxes`, the field's value or one sample of it, as float64 rows of x1, y1, x2, y2."""
    role, table = _format_of(field), _on_host(boxes)
    if table.size == 0:
        return np.zeros((0, 4))
    if role == "obb":
        points = four_corners_of(field, boxes)
        return np.hstack([points.min(axis=1), points.max(axis=1)])
    if table.ndim == 0 or table.shape[-1] < 4:
        raise ValueError(f"{role} need 4 or more columns, but got shape {table.shape}.")
    return to_corners(table[..., :4].reshape(-1, 4).astype(np.float64), role, size)


def four_corners_of(field: Field, boxes: Array) -> Host:
    """Rotated boxes as float64 of shape (boxes, 4, 2)."""
    table = _on_host(boxes)
    if field.kind == "BoundingBoxes":
        table = to_four_corners(table.astype(np.float64), field.value.format.name)
    if table.size and (table.ndim == 0 or table.shape[-1] < 8):
        raise ValueError(f"obb need 8 or more columns, but got shape {table.shape}.")
    return table[..., :8].reshape(-1, 4, 2).astype(np.float64)


def _format_of(field: Field) -> str:
    return tv_box_role(field.value) if field.kind == "BoundingBoxes" else field.role


def _on_host(boxes: Any) -> Host:
    # As objects, since extra columns may hold names.
    return np.array(boxes, object) if isinstance(boxes, (list, tuple)) else to_host(boxes)


def to_corners(boxes: Host, role: str, size: tuple[int, ...]) -> Host:
    if role in ("yolo", "fractions"):
        boxes = boxes * (size[::-1] * 2)
    if role in ("bboxes", "fractions"):
        return boxes
    start = boxes[:, :2] if role == "xywh" else boxes[:, :2] - boxes[:, 2:] / 2
    return np.hstack([start, start + boxes[:, 2:]])


def from_corners(boxes: Host, role: str, size: tuple[int, ...]) -> Host:
    """`role` may also be "fractions": corners in fractions of the image's size."""
    if role not in ("bboxes", "fractions"):
        start, stop = boxes[:, :2], boxes[:, 2:]
        boxes = np.hstack([start if role == "xywh" else (start + stop) / 2, stop - start])
    return boxes / (size[::-1] * 2) if role in ("yolo", "fractions") else boxes


def inside(corners: Host, size: tuple[int, ...]) -> Host:
    """The part of each box that lies in the image."""
    return np.minimum(np.maximum(corners, 0), size[::-1] * 2)


def within(corners: Host, limits: Host) -> Host:
    """The part of each box that lies in its own one of `limits`."""
    return np.clip(corners, np.tile(limits[..., :2], 2), np.tile(limits[..., 2:], 2))


def ring_around(corners: Host) -> Host:
    """Each box as four vertices."""
    return corners[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def reaches_outside(corners: Host, size: tuple[int, ...]) -> bool:
    """Whether any box does. This is quick, and most tables then need no more work."""
    return not ((corners >= 0) & (corners <= size[::-1] * 2)).all()


def rounding_of(field: Field) -> float:
    return _HALF_ROUNDING.get(dtype_name(field.dtype), _ROUNDING)


def without_rounding(field: Field, corners: Host, size: tuple[int, ...]) -> Host:
    """The corners, with those that lie outside the image only by rounding put on its edge."""
    if not reaches_outside(corners, size):
        return corners
    cut = inside(corners, size)
    is_near = abs(cut - corners) <= np.multiply(size[::-1] * 2, rounding_of(field))
    return np.where(is_near, cut, corners)


def area_ratio(part: Host, whole: Host) -> Host:
    """The area of each box in `part` over that in `whole`, or 1 where the whole has none."""
    new, old = [(corners[:, 2:] - corners[:, :2]).prod(axis=1) for corners in (part, whole)]
    return np.divide(new, old, np.ones_like(new), where=old > 0)


def is_clipped(field: Field) -> bool:
    """Whether steps clip these boxes. torchvision's `clamping_mode=None` says that they do not."""
    return field.role != "obb" and getattr(field.value, "clamping_mode", "") is not None


def clipped(field: Field, boxes: Array, corners: Host, size: tuple[int, ...]) -> Array:
    """`boxes`, whose `corners` are given, cut at the image's edges.

    The kind and format stay, and so do the exact numbers along any axis that needs no cut.
    """
    return (
        reshaped(field, boxes, corners, inside(corners, size), size) if is_clipped(field) else boxes
    )


def reshaped(field: Field, boxes: Array, corners: Host, cut: Host, size: tuple[int, ...]) -> Array:
    """The same, for upright boxes that are to have the corners in `cut`."""
    role, is_cut = _format_of(field), cut != corners
    if role != "bboxes":  # a place and a length change together
        is_cut = np.tile(is_cut[:, :2] | is_cut[:, 2:], 2)
    is_cut &= np.isfinite(corners).all(axis=1, keepdims=True)
    return _replaced(boxes, from_corners(cut, role, size), is_cut)


def as_floats(boxes: Array) -> Array:
    """For boxes that are given by their centres, which a cut may make halves."""
    if isinstance(boxes, (list, tuple)):
        return type(boxes)(map(as_floats, boxes))
    if not getattr(boxes, "ndim", 0) or host_dtype(boxes.dtype).kind not in "iu":
        return boxes
    # Extra columns may hold ids that float32 would round.
    wanted = np.dtype(np.float64 if boxes.shape[-1] > 4 else np.float32)
    return namespace(boxes).astype(boxes, widest(boxes, wanted))


def _replaced(boxes: Array, new: Host, where: Host) -> Array:
    """A copy of one box or of a table, with some numbers of the first four columns replaced."""
    if isinstance(boxes, (list, tuple)):
        if np.ndim(boxes[0]):
            return type(boxes)(map(_replaced, boxes, new, where))
        row = list(boxes)
        for column in np.flatnonzero(where):
            number = float(new.flat[column])
            is_whole = isinstance(row[column], numbers.Integral) and number.is_integer()
            row[column] = int(number) if is_whole else number
        return type(boxes)(row)
    backend = backend_of(boxes)
    plain = backend.plain(boxes)
    xp, shape = namespace(plain), (*plain.shape[:-1], 4)
    values = upload(np.where(where, new, 0).reshape(shape), plain, plain.dtype)
    first = xp.where(upload(where.reshape(shape), plain), values, plain[..., :4])
    result = xp.concat([first, plain[..., 4:]], axis=-1)
    return backend.wrap_like(result, boxes)
