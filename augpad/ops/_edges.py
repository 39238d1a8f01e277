"""A table of boxes or points on its way through the moves, in any array library."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays._arrays import namespace
from ..arrays._types import Array
from ..batch._fields import BOX_ROLES
from ..expr._symbols import Number
from ..expr._values import Values
from ._indexing import Indexing

COLUMN_OF = {"W": 0, "H": 1, "D": 2}


class Edges:
    """Holds, for each of its `axes`, a point's one coordinate or a box's two edges."""

    def __init__(
        self,
        array: Array,
        role: str,
        values: Values,
        sizes: Mapping[str, Number],
        clips: bool,
        axes: str = "WH",
    ) -> None:
        self.clips = clips
        self.shares: Array = None  # if set, each clip multiplies in the share of a box that stays
        self.xp, self.role, self.dtype = namespace(array), role, array.dtype
        self.indexing, self.are_boxes = Indexing(array, values), role in BOX_ROLES
        width = 4 if self.are_boxes else len(axes)
        self.rest, self.along = array[..., width:], {}
        for column, axis in enumerate(axes):
            pair = array[..., column : width : len(axes)]
            if role == "yolo":
                pair = pair * self.number(sizes[axis])
            if role in BOX_ROLES[1:]:
                low = pair[..., :1] if role == "xywh" else pair[..., :1] - pair[..., 1:] / 2
                pair = self.xp.concat([low, low + pair[..., 1:]], axis=-1)
            self.along[axis] = pair

    def number(self, number: Number) -> Any:
        return self.indexing.per_sample(number, self.dtype)

    def where(self, when: Number, chosen: Array, otherwise: Array) -> Array:
        is_on = self.indexing.per_sample(when)
        if getattr(is_on, "ndim", 0) == 0:
            return chosen if is_on else otherwise
        return self.xp.where(is_on != 0, chosen, otherwise)

    def clipped(self, edges: Array, size: Any) -> Array:
        if self.xp is np:  # np.clip takes longer than the rest of a step
            return np.minimum(np.maximum(edges, 0), size)
        return self.xp.clip(edges, self.xp.zeros_like(size) if hasattr(size, "ndim") else 0, size)

    def keep_lines(self, xs: Array, ys: Array) -> None:
        """A box that was cropped away is a line, whose hull must not bring it back.

        `xs` and `ys` are the edges from before the warp.
        """
        gains_area = (xs[..., :1] == xs[..., 1:]) | (ys[..., :1] == ys[..., 1:])
        for pair in self.along.values():
            gains_area = gains_area & (pair[..., :1] < pair[..., 1:])
        for axis, pair in self.along.items():
            self.along[axis] = self.xp.where(gains_area, (pair[..., :1] + pair[..., 1:]) / 2, pair)

    def result(self, sizes: Mapping[str, Number]) -> Array:
        xp, along = self.xp, self.along
        for axis, edges in along.items() if self.role in BOX_ROLES[1:] else ():
            low, high = edges[..., :1], edges[..., 1:]
            pair = xp.concat(
                [low if self.role == "xywh" else (low + high) / 2, high - low], axis=-1
            )
            along[axis] = pair / self.number(sizes[axis]) if self.role == "yolo" else pair
        ends = [slice(1), slice(1, None)]
        rows = xp.concat(
            [*[x[..., end] for end in ends for x in along.values()], self.rest], axis=-1
        )
        return xp.where(self.rest != 0, rows, 0) if self.role == "coco_keypoints" else rows
