"""Boxes of any role and kind as corners in pixels, on the host."""

from typing import Any

import numpy as np

from ..executors._coordinates import BOX_ROLES, tv_box_role
from ..support._arrays import Array, Host, is_tensor
from ._leaves import Leaf


def box_leaves(leaves: list[Leaf]) -> list[Leaf]:
    return [leaf for leaf in leaves if leaf.role in BOX_ROLES]


def corners_of(leaf: Leaf, boxes: Array, size: tuple[int, ...]) -> Host:
    """`boxes`, the leaf's value or one sample of it, as float64 rows of x1, y1, x2, y2."""
    role = tv_box_role(leaf.value) if leaf.kind == "BoundingBoxes" else leaf.role
    table = _on_host(boxes)
    if table.size == 0:
        return np.zeros((0, 4))
    if table.ndim == 0 or table.shape[-1] < 4:
        raise ValueError(f"{role} need 4 or more columns, but got shape {table.shape}.")
    return to_corners(table[..., :4].reshape(-1, 4).astype(np.float64), role, size)


def _on_host(boxes: Any) -> Host:
    if is_tensor(boxes):
        return boxes.detach().cpu().double().numpy()
    # As objects, since extra columns may hold names.
    return np.array(boxes, object) if isinstance(boxes, (list, tuple)) else np.asarray(boxes)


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
