"""Boxes and points of any role and kind as a plain table of numbers, and back."""

import sys

import numpy as np

from ..arrays._types import Array, Host
from ..batch._boxes import from_corners, to_corners, tv_box_role
from ..batch._fields import BOX_ROLES, CocoKeypoints
from ..ops._coordinates import real_dtype
from ._items import Item, as_numpy, is_tv_tensor, to_kind_of

POINT_ROLES = ("keypoints", "coco_keypoints")


class Table:
    """The coordinates of one item, with a row for each box or point.

    `numbers` is float64: x1, y1, x2, y2 in pixels for boxes, and x, y for points.
    """

    def __init__(self, item: Item, size: tuple[int, ...]) -> None:
        value = self._value = item.value
        self._role = box_format(item) if item.role in BOX_ROLES else item.role
        is_list = isinstance(value, (list, tuple))
        # As objects, each number keeps its type and extra columns may hold labels.
        array = np.array(value, object) if is_list else as_numpy(value)
        width = 4 if self._role in BOX_ROLES else 2
        columns = 3 if self._role == "coco_keypoints" else max(width, *array.shape[-1:], 0)
        if array.size and (array.ndim == 0 or array.shape[-1] % columns):
            raise ValueError(
                f"{item.role} need {columns} columns or more, but got shape {array.shape}."
            )
        self._shape, self._rows = array.shape, array.reshape(-1, columns)
        self.has_extra_columns = columns > width
        # Any other shape gives each row a place, such as its joint.
        self.may_lose_rows = array.ndim <= 2 and self._role != "coco_keypoints"
        self.numbers = self._rows[:, :width].astype(np.float64)
        if self._role in BOX_ROLES:
            self.numbers = to_corners(self.numbers, self._role, size)

    def rebuilt(
        self, numbers: Host, size: tuple[int, ...], is_whole: bool, kept: Host | None = None
    ) -> Array:
        """The item's value with these numbers, in its own format and kind.

        With `is_whole`, the step moves by whole pixels, so that integers can stay integers.
        `kept` gives the row that each came from, if there are fewer than there were.
        """
        rows = self._rows if kept is None else self._rows[kept]
        if self._role in BOX_ROLES:
            numbers = from_corners(numbers, self._role, size)
        # A library that works in fractions of the size leaves noise in the last digits.
        numbers, width = numbers.round(9), numbers.shape[1]
        if self._role == "coco_keypoints":
            is_inside = ((numbers >= -0.5) & (numbers <= np.array(size[::-1]) - 0.5)).all(axis=1)
            is_lost = ~is_inside | (rows[:, 2] == 0)
            numbers[is_lost] = 0
        is_whole = (
            is_whole
            and self._role in ("bboxes", "xywh", *POINT_ROLES)
            and not np.isnan(numbers).any()
        )
        if rows.dtype == object:
            is_whole = is_whole and all(
                isinstance(n, (int, np.integer)) for n in rows[:, :width].flat
            )
        else:
            is_whole = is_whole and rows.dtype.kind in "iu"
        keeps_dtype = is_whole or rows.dtype.kind in "fO"
        real = real_dtype(self._role, rows.dtype, rows.shape[1])
        result = rows.astype(rows.dtype if keeps_dtype else real)
        if is_whole:
            numbers = numbers.round().astype(np.int64)
        result[:, :width] = numbers
        if self._role == "coco_keypoints":
            result[is_lost, 2] = 0
        if is_whole and (result[:, :width] != numbers).any():
            raise ValueError(
                f"The moved {self._role} do not fit dtype {rows.dtype}. Use int64 or a float dtype."
            )
        return self._to_kind(
            result if len(rows) != len(self._rows) else result.reshape(self._shape), size
        )

    def _to_kind(self, result: Host, size: tuple[int, ...]) -> Array:
        value = self._value
        if isinstance(value, (list, tuple)):
            has_tuples = result.ndim == 2 and isinstance(value[0], tuple)
            return type(value)(map(tuple, result.tolist()) if has_tuples else result.tolist())
        if type(value) is CocoKeypoints:
            return result.view(CocoKeypoints)
        moved = to_kind_of(value, result)
        if is_tv_tensor(value):
            return sys.modules["torchvision.tv_tensors"].wrap(moved, like=value, canvas_size=size)
        return moved


def box_format(item: Item) -> str:
    """The role that names the format of these boxes, which torchvision's class holds itself."""
    return tv_box_role(item.value) if is_tv_tensor(item.value) else item.role
