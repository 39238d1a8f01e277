"""Boxes and points in the forms that albumentations takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays._types import Array, Host
from ..batch._boxes import from_corners, to_corners
from ..batch._fields import BOX_ROLES
from ..ops._coordinates import real_dtype
from ._albumentations_roles import ROLE_OF_FORMAT, format_of
from ._items import Item, as_numpy, is_tv_tensor, to_kind_of
from ._tables import POINT_ROLES, Table

Processor = Any  # what a Compose of the library makes of its bbox_params or keypoint_params

_BOX_ROLES = ROLE_OF_FORMAT | {"albumentations": "fractions"}
_INNER_POINT_COLUMNS = 5  # x, y, z, angle and scale


class AsGiven:
    """A table that is in the form that the step's own `Compose` was told to expect."""

    def __init__(self, target: str, item: Item) -> None:
        self.target, self._item = target, item
        is_list = isinstance(item.value, (list, tuple))
        self.given = item.value if is_list else as_numpy(item.value).copy()

    def keep(self, result: Array, size: tuple[int, ...], is_whole: bool) -> None:
        if isinstance(self.given, np.ndarray):
            is_float = self.given.dtype.kind == "f"
            result = np.asarray(result, self.given.dtype if is_float else self._real_dtype())
            if not result.size:
                result = result.reshape(0, *self.given.shape[1:])
            result = to_kind_of(self._item.value, result)
        self._item.value = result

    def _real_dtype(self) -> np.dtype[Any]:
        return real_dtype(self._item.role, self.given.dtype, self.given.shape[-1])


class Numbered:
    """All of a sample's boxes, or its points, as one table whose last column numbers the rows.

    The library drops and splits rows, and the numbers say which belongs to which.
    """

    def __init__(
        self, target: str, items: list[Item], size: tuple[int, ...], processor: Processor
    ) -> None:
        self.target, self._items, self._is_filtered = target, items, processor is not None
        self._tables = [Table(item, size) for item in items]
        numbers = np.vstack([table.numbers for table in self._tables])
        self._count, self._width = numbers.shape
        if target == "bboxes":
            self._format = _BOX_ROLES[format_of(processor)] if processor else "fractions"
            numbers = from_corners(numbers, self._format, size)
        else:
            self._format = format_of(processor) if processor else "xy"
            columns = len(self._format) if processor else _INNER_POINT_COLUMNS
            numbers = numbers[:, ::-1] if self._format == "yx" else numbers
            numbers = np.hstack([numbers, np.zeros((self._count, columns - 2))])
        self.given = np.hstack([numbers, np.arange(self._count)[:, None]])
        if target == "bboxes" and not processor:
            self.given = visible(self.given)
        else:
            self.given = self.given[~np.isnan(numbers).any(axis=1)]

    def keep(self, result: Host, size: tuple[int, ...], is_whole: bool) -> None:
        result = np.asarray(result, np.float64) if len(result) else self.given[:0]
        numbers, rows = result[:, : self._width], result[:, -1].round().astype(np.intp)
        if self.target == "bboxes":
            numbers = to_corners(numbers, self._format, size)
        elif self._format == "yx":
            numbers = numbers[:, ::-1]
        start = 0
        for item, table in zip(self._items, self._tables, strict=True):
            count = len(table.numbers)
            own = (rows >= start) & (rows < start + count)
            if self._is_filtered and table.may_lose_rows:  # as the step's Compose was told to
                item.value = table.rebuilt(numbers[own], size, is_whole, rows[own] - start)
            else:
                item.value = table.rebuilt(
                    _in_place(item, numbers[own], rows[own] - start, count), size, is_whole
                )
            start += count


def _in_place(item: Item, numbers: Host, rows: Host, count: int) -> Host:
    """A row for each that came in, so that labels beside them still match."""
    if np.array_equal(rows, np.arange(count)):
        return numbers
    if item.role in BOX_ROLES:  # a box becomes the hull of its pieces, and without any has no area
        starts, stops = np.full((count, 2), np.inf), np.full((count, 2), -np.inf)
        np.minimum.at(starts, rows, numbers[:, :2])
        np.maximum.at(stops, rows, numbers[:, 2:])
        return np.nan_to_num(np.hstack([starts, stops]), posinf=0, neginf=0)
    if len(set(rows.tolist())) < len(rows):
        raise ValueError(
            f"albumentations turned {count} points into {len(rows)}, so they no longer match the "
            "input's rows. Use a constant border, or leave keypoint_params out of its Compose."
        )
    points = np.full((count, 2), np.nan)  # for those that it has lost
    points[rows] = numbers
    return points


def visible(boxes: Host) -> Host:
    """Boxes in fractions of the size, clipped, and without those that have no area left."""
    boxes = boxes.copy()
    if len(boxes) == 0:
        return boxes
    boxes[:, :4] = boxes[:, :4].clip(0, 1)
    return boxes[(boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])]


def tables_of(
    items: Sequence[Item], size: tuple[int, ...], processors: Mapping[str, Processor]
) -> list[AsGiven | Numbered]:
    tables: list[AsGiven | Numbered] = []
    for target, roles in ("bboxes", BOX_ROLES), ("keypoints", POINT_ROLES):
        own, processor = [item for item in items if item.role in roles], processors.get(target)
        if processor and len(own) == 1 and _is_as_expected(own[0], format_of(processor)):
            tables.append(AsGiven(target, own[0]))
        elif own:
            tables.append(Numbered(target, own, size, processor))
    return tables


def _is_as_expected(item: Item, expected: str) -> bool:
    if is_tv_tensor(item.value) or item.role == "coco_keypoints":
        return False
    if np.ndim(item.value[:1]) > 2 or any(
        isinstance(n, str) for row in item.value[:1] for n in row
    ):
        return False
    if item.role == "keypoints":
        return not (expected == "yx" and item.is_declared)
    return _BOX_ROLES[expected] == item.role or not item.is_declared
