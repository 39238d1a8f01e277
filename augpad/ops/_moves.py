"""How an op moves coordinates and vectors. Boxes lie on pixel edges, and points on pixel centres.

csrc/passes/coordinates.cpp moves tables with the same arithmetic.
"""

import abc
import functools
import itertools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ..arrays._arrays import constant, flipped
from ..arrays._types import Array, Host
from ..batch._fields import BOX_ROLES
from ..expr._symbols import Number, real, where
from ..expr._values import Values
from ._edges import COLUMN_OF, Edges

Linear: TypeAlias = Sequence[Sequence[Number]]  # a row for each of a vector's components W, H and D
Entries: TypeAlias = Mapping[tuple[int, int], Number]  # of a matrix, where it is not the identity
_LEAST_DEPTH = 1e-9  # a point past a perspective's horizon goes far away, on its own side

NO_PERSPECTIVE_FOR_FLOW = (
    "A perspective turns and scales the vectors of flow differently at each pixel, which "
    "augpad cannot follow. Use RandomAffine beside flow, or give the flow the role None."
)


class NativeMove(NamedTuple):
    name: str
    parameters: Sequence[Number]
    settings: Sequence[int] = ()
    table: bytes = b""


def dot(row: Sequence[Number], column: Sequence[Number]) -> Number:
    return functools.reduce(operator.add, [a * b for a, b in zip(row, column, strict=True)])


def rows_of(matrix: Sequence[Number]) -> list[Sequence[Number]]:
    """Those of an affine matrix of 6 or 12 entries."""
    width = 3 if len(matrix) == 6 else 4
    return [matrix[at : at + width] for at in range(0, len(matrix), width)]


class Move(abc.ABC):
    @property
    def moved_axes(self) -> str:
        """Where a point goes along one of these depends on all of them, and on no other."""
        return "WH"

    @property
    @abc.abstractmethod
    def keeps_integers(self) -> bool: ...

    @abc.abstractmethod
    def apply(self, table: Edges) -> None:
        """The portable form."""

    @abc.abstractmethod
    def native_form(self, role: str) -> NativeMove | None:
        """None if it leaves a table of this role as it is."""

    @abc.abstractmethod
    def entries(self, axes: str) -> Entries:
        """Its matrix for points whose coordinates are `axes`, followed by a 1."""

    @abc.abstractmethod
    def turn(self, vectors: Linear) -> Linear:
        """What becomes of vectors whose components have these rows so far."""


@dataclass(frozen=True, eq=False)
class AxisMove(Move):
    axis: str

    @property
    def moved_axes(self) -> str:
        return self.axis

    def _native(self, name: str, *parameters: Number) -> NativeMove:
        return NativeMove(name, parameters, [COLUMN_OF[self.axis]])

    def _line(self, axes: str, factor: Number, offset: Number) -> Entries:
        row = axes.index(self.axis)
        return {(row, row): factor, (row, -1): offset}

    def _scaled(self, vectors: Linear, factor: Number) -> Linear:
        own = "WHD".index(self.axis)
        return [[factor * x for x in row] if n == own else row for n, row in enumerate(vectors)]


@dataclass(frozen=True, eq=False)
class Shift(AxisMove):
    """The image now starts at what was position `start`."""

    start: Number
    keeps_integers = True

    def apply(self, table: Edges) -> None:
        if self.axis in table.along:
            table.along[self.axis] = table.along[self.axis] - table.number(self.start)

    def native_form(self, role: str) -> NativeMove | None:
        return self._native("shift", self.start)

    def entries(self, axes: str) -> Entries:
        return self._line(axes, 1, -self.start)

    def turn(self, vectors: Linear) -> Linear:
        return vectors


@dataclass(frozen=True, eq=False)
class Flip(AxisMove):
    length: Number
    when: Number
    keeps_integers = True

    def apply(self, table: Edges) -> None:
        if (old := table.along.get(self.axis)) is not None:
            end = table.number(self.length - int(not table.are_boxes))
            table.along[self.axis] = table.where(self.when, end - flipped(old, -1), old)

    def native_form(self, role: str) -> NativeMove | None:
        return self._native("flip", self.length, self.when)

    def entries(self, axes: str) -> Entries:
        return self._line(axes, 1 - 2 * self.when, self.when * (self.length - 1))

    def turn(self, vectors: Linear) -> Linear:
        return self._scaled(vectors, 1 - 2 * self.when)


@dataclass(frozen=True, eq=False)
class Scale(AxisMove):
    """What was `old` pixels long is now `new`."""

    old: Number
    new: Number
    keeps_integers = False

    def apply(self, table: Edges) -> None:
        if (old := table.along.get(self.axis)) is not None:
            half = 0 if table.are_boxes else 0.5
            scaled = (old + half) * table.number(self.new) / table.number(self.old)
            table.along[self.axis] = scaled - half

    def native_form(self, role: str) -> NativeMove | None:
        return self._native("scale", self.old, self.new)

    def entries(self, axes: str) -> Entries:
        factor = self.new / self.old
        return self._line(axes, factor, factor / 2 - 0.5)

    def turn(self, vectors: Linear) -> Linear:
        return self._scaled(vectors, self.new / self.old)


@dataclass(frozen=True, eq=False)
class Affine(Move):
    """A point goes to `(a x + b y + c, d x + e y + f)`, and a box to the hull of its corners.

    With 12 entries it has three such rows, for points `(x, y, z)`.
    """

    matrix: Sequence[Number]
    is_whole: bool = False  # a to f are integers, as in a quarter turn

    @property
    def keeps_integers(self) -> bool:
        return self.is_whole

    @property
    def moved_axes(self) -> str:
        return "WHD"[: len(rows_of(self.matrix))]

    def apply(self, table: Edges) -> None:
        xs, ys, xp = table.along["W"], table.along["H"], table.xp
        if "D" in self.moved_axes:
            zs = table.along["D"]
            for axis, row in zip("WHD", rows_of(self.matrix), strict=True):
                a, b, c, d = map(table.number, row)
                table.along[axis] = xs * a + ys * b + zs * c + d
            return
        for axis, (a, b, c) in ("W", self.matrix[:3]), ("H", self.matrix[3:]):
            across, down = xs * table.number(a), ys * table.number(b)
            if table.are_boxes:  # whose edges lie half a pixel before the centres
                c = c + ((1 - a - b) // 2 if self.is_whole else (1 - a - b) / 2)
                across, down = (
                    xp.where(pair[..., 1:] < pair[..., :1], flipped(pair, -1), pair)
                    for pair in (across, down)
                )
            table.along[axis] = across + down + table.number(c)
        if table.are_boxes and not self.is_whole:
            table.keep_lines(xs, ys)

    def native_form(self, role: str) -> NativeMove:
        return NativeMove("affine", list(map(real, self.matrix)), [len(self.moved_axes)])

    def entries(self, axes: str) -> Entries:
        places = range(len(self.moved_axes))
        return dict(zip(itertools.product(places, (*places, -1)), self.matrix, strict=True))

    def turn(self, vectors: Linear) -> Linear:
        rows = rows_of(self.matrix)
        if len(vectors) < len(rows):
            raise ValueError(
                "The transform turns the volume out of the plane of H and W, so its flow needs the "
                "three channels u, v, w."
            )
        columns = list(zip(*vectors[: len(rows)], strict=True))
        turned = [[dot(row[:-1], column) for column in columns] for row in rows]
        return [*turned, *vectors[len(rows) :]]


@dataclass(frozen=True, eq=False)
class Projective(Move):
    """A point goes to `(u / w, v / w)`, where `(u, v, w)` is the 3x3 matrix times `(x, y, 1)`.

    Straight lines stay straight, so a box goes to the hull of its corners.
    """

    matrix: Sequence[Number]
    when: Number
    keeps_integers = False

    def apply(self, table: Edges) -> None:
        old, xp, half = dict(table.along), table.xp, 0.5 if table.are_boxes else 0.0
        xs, ys = old["W"] - half, old["H"] - half
        if table.are_boxes:
            xs, ys = xp.concat([xs, xs], axis=-1), xp.concat([ys, flipped(ys, -1)], axis=-1)
        a, b, c, d, e, f, g, h, i = map(table.number, self.matrix)
        w = xs * g + ys * h + i
        w = xp.where(w < _LEAST_DEPTH, _LEAST_DEPTH, w)
        for axis, scaled in ("W", xs * a + ys * b + c), ("H", xs * d + ys * e + f):
            moved = scaled / w + half
            if table.are_boxes:
                ends = [end(moved, axis=-1, keepdims=True) for end in (xp.min, xp.max)]
                moved = xp.concat(ends, axis=-1)
            table.along[axis] = moved
        if table.are_boxes:
            table.keep_lines(old["W"], old["H"])
        table.along = {axis: table.where(self.when, table.along[axis], old[axis]) for axis in old}

    def native_form(self, role: str) -> NativeMove:
        return NativeMove("projective", list(map(real, (*self.matrix, self.when))), [2])

    def entries(self, axes: str) -> Entries:
        places = zip(itertools.product((0, 1, -1), repeat=2), self.matrix, strict=True)
        if "D" in axes:
            raise ValueError(
                "A perspective keeps each point in its slice of a volume, which no 4x4 matrix can "
                "say. Move the points with plan.apply(keypoints=...)."
            )
        return {(i, j): where(self.when, entry, int(i == j)) for (i, j), entry in places}

    def turn(self, vectors: Linear) -> Linear:
        raise ValueError(NO_PERSPECTIVE_FOR_FLOW)


class _RowMove(Move):
    """It changes rows of a table, and is no map of points."""

    keeps_integers = True

    def entries(self, axes: str) -> Entries:
        return {}

    def turn(self, vectors: Linear) -> Linear:
        return vectors


@dataclass(frozen=True, eq=False)
class Swap(_RowMove):
    """Left and right joints trade places."""

    pairs: tuple[tuple[int, int], ...]
    when: Number

    def apply(self, table: Edges) -> None:
        if table.are_boxes or 0 in table.along["W"].shape:
            return
        order = np.arange(table.rest.shape[-2])
        for left, right in self.pairs:
            order[left], order[right] = right, left
        joints = constant(order, table.rest)
        *swapped, table.rest = (
            table.where(self.when, table.xp.take(part, joints, axis=-2), part)
            for part in (*table.along.values(), table.rest)
        )
        table.along = dict(zip(table.along, swapped, strict=True))

    def native_form(self, role: str) -> NativeMove | None:
        joints = list(itertools.chain(*self.pairs))
        return None if role in BOX_ROLES else NativeMove("swap", [self.when], joints)


@dataclass(frozen=True, eq=False)
class Drop(_RowMove):
    """A box whose centre is not inside a window shrinks to that window's first corner."""

    window: Sequence[Number]  # left, top, right and bottom
    when: Number

    def apply(self, table: Edges) -> None:
        if not table.are_boxes:
            return
        ends = {"W": self.window[::2], "H": self.window[1::2]}
        stays: Array = True
        for axis, pair in table.along.items():
            twice, (low, high) = pair[..., :1] + pair[..., 1:], map(table.number, ends[axis])
            stays = (2 * low < twice) & (twice < 2 * high) & stays
        for axis, pair in table.along.items():
            corner = table.xp.zeros_like(pair) + table.number(ends[axis][0])
            table.along[axis] = table.where(self.when, table.xp.where(stays, pair, corner), pair)

    def native_form(self, role: str) -> NativeMove | None:
        return NativeMove("drop", [*self.window, self.when]) if role in BOX_ROLES else None


@dataclass(frozen=True, eq=False)
class Clip(_RowMove):
    """The end of a geometric step, which clips boxes, and hides COCO's points outside."""

    sizes: Mapping[str, Number]
    when: Number  # 0 for a sample that does not take the step's branch
    only_boxes: bool = False

    def apply(self, table: Edges) -> None:
        for axis, pair in table.along.items() if table.clips else ():
            size = table.number(self.sizes[axis])
            if table.are_boxes:
                table.along[axis] = table.where(self.when, table.clipped(pair, size), pair)
            elif table.role == "coco_keypoints" and not self.only_boxes:
                is_inside = (2 * pair >= -1) & (2 * pair <= 2 * size - 1)
                hidden = table.xp.where(is_inside, table.rest, 0)
                table.rest = table.where(self.when, hidden, table.rest)
            if table.shares is not None:
                before, after = np.diff(pair), np.diff(table.along[axis])
                table.shares *= np.divide(after, before, np.ones_like(after), where=after < before)

    def native_form(self, role: str) -> NativeMove | None:
        if self.only_boxes and role not in (*BOX_ROLES, "obb"):
            return None
        return NativeMove("clip", [self.sizes.get("W", 0), self.sizes.get("H", 0), self.when])


def matrix_of(moves: Sequence[Move], values: Values, axes: str) -> Host:
    """The map of points whose coordinates are `axes`, for each sample of a batch."""
    samples = values.choices.shape[1:] if values.batched else ()
    identity = np.broadcast_to(np.eye(len(axes) + 1), (*samples, len(axes) + 1, len(axes) + 1))
    total = identity.copy()
    for move in moves:
        matrix = identity.copy()
        for (row, column), entry in move.entries(axes).items():
            matrix[..., row, column] = values(entry)
        total = matrix @ total
    return total + 0.0  # which turns -0 into 0


def linear_part(moves: Sequence[Move], vectors: Linear) -> Linear:
    for move in moves:
        vectors = move.turn(vectors)
    return vectors
