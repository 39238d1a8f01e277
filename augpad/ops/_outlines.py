"""The passes for rotated boxes and polygons. csrc/passes/outline_passes.cpp does the same.

Their vertices lie on pixel edges, so they are moved as the points half a pixel before them.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays._arrays import namespace, widest
from ..arrays._types import Array
from ..batch._polygons import Rings
from ..batch._rotated import from_four_corners, to_four_corners
from ..expr._values import Values
from ._coordinates import CoordinatePass, cast_back
from ._cutting import cut, subdivided
from ._edges import Edges
from ._field import FieldMove
from ._moves import Clip, Move, Swap
from ._pass import NativeForm

_Places = list[Array]  # on one axis, for each of the four corners


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class _OutlinePass(CoordinatePass):
    def _own_moves(self) -> list[Move]:
        """The clip of a `Select` is for boxes, rotated ones too."""
        moves = [move for move in super()._own_moves() if not isinstance(move, Swap)]
        if self.role == "polygons":
            moves = [move for move in moves if not (isinstance(move, Clip) and move.only_boxes)]
        return [move for move in moves if move.native_form(self.role)]

    def _swaps(self) -> list[Swap]:
        return []


class PolygonPass(_OutlinePass):
    """It takes and gives one sample's `Rings`."""

    def native_form(self) -> NativeForm:
        return self._form_with_moves("polygons", {}, {})

    def run(self, array: Rings, values: Values) -> Rings:
        rings = array._replace(vertices=array.vertices - 0.5)
        for move in self._own_moves():
            if isinstance(move, Clip):
                far = [values(move.sizes[axis]) - 0.5 for axis in "WH"]
                rings = cut(rings, (-0.5, -0.5), far) if values(move.when) else rings
                continue
            if isinstance(move, FieldMove) and values(move.when):
                rings = subdivided(rings)
            table = Edges(rings.vertices, "keypoints", values, self.before, False)
            move.apply(table)
            rings = rings._replace(vertices=table.result(self.after))
        return rings._replace(vertices=rings.vertices + 0.5)


class RotatedBoxPass(_OutlinePass):
    """No step cuts a rotated box. One that leaves nothing of it in view shrinks it to a point."""

    def _stretch_ends(self) -> list[bool]:
        """For each move and then for the end, whether it is the end of a stretch or a warp."""
        stretch_ends, is_stretched = [], False
        for move in self._own_moves():
            stretch_ends.append(is_stretched and isinstance(move, Clip))
            is_stretched = not stretch_ends[-1] and (is_stretched or not move.keeps_integers)
        return [*stretch_ends, is_stretched]

    def native_form(self) -> NativeForm | None:
        if not self._has_kernel():
            return None
        return self._form_with_moves("obb", {}, {"stretch ends": self._stretch_ends()})

    def _tv_options(self, value: Any, values: Values) -> tuple[str, bool]:
        role, clips = super()._tv_options(value, values)
        return value.format.name if self.kind == "BoundingBoxes" else role, clips

    def _move(self, array: Array, values: Values, role: str, clips: bool = True) -> Array:
        xp = namespace(array)
        if 0 in array.shape and array.ndim < 2:
            return xp.asarray(array, copy=True)
        self.check(tuple(array.shape), values)
        is_listed = array.dtype == object
        wide = array if is_listed else xp.astype(array, widest(array, np.dtype(np.float64)))
        wide = to_four_corners(wide, role)
        corners = wide[..., :8].astype(float) if is_listed else wide[..., :8]
        points = xp.reshape(corners, (*corners.shape[:-1], 4, 2)) - 0.5
        with np.errstate(all="ignore"):
            points = self._move_corners(Edges(points, "keypoints", values, self.before, clips))
        moved = xp.concat([xp.reshape(points + 0.5, corners.shape), wide[..., 8:]], axis=-1)
        return cast_back(from_four_corners(moved, role), array, "obb", True)

    def _move_corners(self, table: Edges) -> Array:
        *stretch_ends, ends_stretched = self._stretch_ends()
        for move, is_stretched in zip(self._own_moves(), stretch_ends, strict=True):
            if not isinstance(move, Clip):
                move.apply(table)
                continue
            corners = _rectangle(*_corners_in(table)) if is_stretched else _corners_in(table)
            if table.clips:
                far = [table.number(move.sizes[axis]) - 0.5 for axis in "WH"]
                corners = _collapsed_if_outside(*corners, far)
            _put(table, corners, move.when)
        if ends_stretched:
            _put(table, _rectangle(*_corners_in(table)), 1)
        return table.result(self.after)


def _corners_in(table: Edges) -> tuple[_Places, _Places]:
    xs, ys = ([table.along[axis][..., n : n + 1, :] for n in range(4)] for axis in "WH")
    return xs, ys


def _put(table: Edges, corners: Sequence[_Places], when: Any) -> None:
    for axis, places in zip("WH", corners, strict=True):
        table.along[axis] = table.where(when, table.xp.concat(places, axis=-2), table.along[axis])


def _reach(xs: _Places, ys: _Places, x: Any, y: Any) -> tuple[Array, Array]:
    """The least and the greatest of the corners' places along a direction."""
    xp = namespace(xs[0])
    places = xp.stack([own_x * x + own_y * y for own_x, own_y in zip(xs, ys, strict=True)])
    return xp.min(places, axis=0), xp.max(places, axis=0)


def _rectangle(xs: _Places, ys: _Places) -> tuple[_Places, _Places]:
    """The least rectangle around four corners lies along an edge. Each corner keeps its place."""
    xp = namespace(xs[0])
    turn = (xs[2] - xs[0]) * (ys[3] - ys[1]) - (ys[2] - ys[0]) * (xs[3] - xs[1])
    side = xp.where(turn < 0, -xp.ones_like(turn), xp.ones_like(turn))
    least, new_xs, new_ys = xp.full_like(turn, math.inf), list(xs), list(ys)
    for edge in range(4):
        dx, dy = xs[(edge + 1) % 4] - xs[edge], ys[(edge + 1) % 4] - ys[edge]
        length = xp.sqrt(dx * dx + dy * dy)
        x, y = dx / length, dy / length
        along, across = _reach(xs, ys, x, y), _reach(xs, ys, -y * side, x * side)
        area = (along[1] - along[0]) * (across[1] - across[0])
        is_less = (length > 0) & (area < least * (1 - 1e-6))  # so that rounding breaks no tie
        least = xp.where(is_less, area, least)
        for n in range(4):
            u, v, corner = along[n in (1, 2)], across[n > 1] * side, (edge + n) % 4
            new_xs[corner] = xp.where(is_less, u * x - v * y, new_xs[corner])
            new_ys[corner] = xp.where(is_less, u * y + v * x, new_ys[corner])
    return new_xs, new_ys


def _collapsed_if_outside(xs: _Places, ys: _Places, far: list[Any]) -> tuple[_Places, _Places]:
    """Two convex shapes are apart if there is a gap between them across one of their edges."""
    xp, zero = namespace(xs[0]), namespace(xs[0]).zeros_like(xs[0])
    near, right, bottom = zero - 0.5, zero + far[0], zero + far[1]
    image = [near, right, right, near], [near, near, bottom, bottom]
    normals = [(ys[n] - ys[(n + 1) % 4], xs[(n + 1) % 4] - xs[n]) for n in range(4)]
    is_outside = zero != zero
    for normal in (1, 0), (0, 1), *normals:
        own, other = _reach(xs, ys, *normal), _reach(*image, *normal)
        is_gap = (own[1] <= other[0]) | (other[1] <= own[0])
        is_outside = is_outside | (is_gap & (other[0] < other[1]))

    def collapsed(places: _Places, end: Array) -> _Places:
        middle = xp.minimum(xp.maximum((places[0] + places[2]) / 2, near), end)
        return [xp.where(is_outside, middle, place) for place in places]

    return collapsed(xs, right), collapsed(ys, bottom)
