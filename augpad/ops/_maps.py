"""A warp's maps. Each takes the centre of an output pixel to its place in the source.

The sampler in _warp.py reads through any of them. csrc/pixels/warp.h defines their arithmetic.
"""

import abc
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ..arrays._arrays import namespace
from ..arrays._types import Array
from ..expr._functions import sin_cos
from ..expr._symbols import Number, clamp, floor, maximum, minimum, real, where
from ._indexing import Indexing
from ._moves import NO_PERSPECTIVE_FOR_FLOW, Affine, Move, Projective, dot, rows_of
from ._pass import NativeForm

Pair: TypeAlias = tuple[Number, Number]  # x, then y
Point: TypeAlias = Sequence[Number]  # x and y, and in a volume z
_UNIT = 2.0**32
_FAR = 2.0**40
_FAR_PROJECTED = 2.0**29
# As a share of the greatest depth in a window. Nearer the horizon, float32 is too rough to bound.
_LEAST_DEPTH = 0.01


class Positions(NamedTuple):
    """Along one source axis, for each output pixel: its first tap, and how far past it it is."""

    index: Array  # int64
    fraction: Array  # float64, or float32 with no more than 24 bits


class Map(abc.ABC):
    @property
    @abc.abstractmethod
    def axes(self) -> str:
        """ "WH", or "WHD" if it also moves along the depth."""

    @abc.abstractmethod
    def inverted(self) -> "Map": ...

    @abc.abstractmethod
    def at_scale(self, factors: Sequence[int]) -> "Map":
        """The same map, for an image that has so many pixels for each one along its axes."""

    @abc.abstractmethod
    def move(self, when: Number) -> Move:
        """What it does to points, which go the other way: from the source to the output."""

    @abc.abstractmethod
    def lines(self, when: Number) -> Sequence[Number]:
        """Its entries as an affine map, which a mirrored border of flow needs."""

    @abc.abstractmethod
    def bounds(self, corner: Point, size: Point, taps: int) -> list[tuple[Number, Number]]:
        """For each axis, the least and the greatest index that a window of the output reads."""

    @abc.abstractmethod
    def shifted(self, corner: Point, source_corner: Point) -> "Map":
        """The map from a window of the output to one of the source, with the same fractions."""

    @abc.abstractmethod
    def native_form(self) -> NativeForm:
        """The name that csrc/passes/warp_pass.cpp knows it by, and what it is made from."""

    @abc.abstractmethod
    def positions(self, indexing: Indexing, size: Sequence[int], taps: int) -> list[Positions]:
        """The portable form, for each axis. Each array is (samples or 1, *size), with W last."""


def per_sample(indexing: Indexing, number: Number, dimensions: int = 2) -> Array:
    """As float64 of shape (samples or 1, 1, ...)."""
    zero = indexing.xp.astype(indexing.arange(1), indexing.xp.float64)[:, None]
    return indexing.xp.reshape(zero + indexing.column(number), (-1,) + (1,) * dimensions)


def grid_of(indexing: Indexing, size: Sequence[int]) -> list[Array]:
    """The output's x, y and z as float64, shaped to broadcast against its positions."""
    xp, places = indexing.xp, range(len(size))
    lines = [xp.astype(indexing.arange(length), xp.float64) for length in size]
    grid = [xp.reshape(lines[n], (1, *[size[n] if k == n else 1 for k in places])) for n in places]
    return grid[::-1]


def split_float32(position: Array) -> Positions:
    xp = namespace(position)
    whole = xp.floor(position)
    part = xp.floor(xp.clip((position - whole) * 2.0**24, None, 2.0**24 - 1))
    return Positions(xp.astype(whole, xp.int64), part * 2.0**-24)


def _inverse_of_3x3(matrix: Sequence[Number], is_whole: bool = False) -> list[Number]:
    a, b, c, d, e, f, g, h, i = matrix
    adjugate = (
        *(e * i - f * h, c * h - b * i, b * f - c * e),
        *(f * g - d * i, a * i - c * g, c * d - a * f),
        *(d * h - e * g, b * g - a * h, a * e - b * d),
    )
    determinant = a * adjugate[0] + b * adjugate[3] + c * adjugate[6]
    return [entry * determinant if is_whole else real(entry) / determinant for entry in adjugate]


@dataclass(frozen=True, eq=False)
class AffineMap(Map):
    """(a, b, c, d, e, f) takes (x, y) to (a x + b y + c, d x + e y + f).

    With 12 entries, it has three such rows, for (x, y, z).
    """

    matrix: Sequence[Number]
    is_whole: bool = False  # a quarter turn or a transposition, with a matrix of integers

    @property
    def axes(self) -> str:
        return "WHD"[: len(rows_of(self.matrix))]

    def inverted(self) -> "AffineMap":
        rows = rows_of(self.matrix)
        if len(rows) == 3:
            entries = _inverse_of_3x3([x for row in rows for x in row[:3]], self.is_whole)
            linear = [entries[:3], entries[3:6], entries[6:]]
        else:
            (a, b, _), (d, e, _) = rows
            determinant = a * e - b * d
            scale = determinant if self.is_whole else 1 / determinant  # which is 1 or -1 if whole
            linear = [[e * scale, -b * scale], [-d * scale, a * scale]]
        offsets = [row[-1] for row in rows]
        return AffineMap([x for row in linear for x in (*row, -dot(row, offsets))], self.is_whole)

    def at_scale(self, factors: Sequence[int]) -> "AffineMap":
        if set(factors) == {1}:
            return self
        halves, matrix = [(factor - 1) / 2 for factor in factors], list[Number]()
        for (*row, start), own, half in zip(rows_of(self.matrix), factors, halves, strict=True):
            row = [x * (own / factor) for x, factor in zip(row, factors, strict=True)]
            matrix += *row, own * start + (half - dot(row, halves))
        return AffineMap(matrix)

    def move(self, when: Number) -> Move:
        return Affine(self.inverted().lines(when), self.is_whole)

    def lines(self, when: Number) -> Sequence[Number]:
        rows = enumerate(rows_of(self.matrix))
        return [where(when, x, int(i == j)) for i, row in rows for j, x in enumerate(row)]

    def _on_grid(self, corner: Point) -> Iterator[tuple[list[Number], Number]]:
        """Once they are rounded as the kernel rounds them, all sums of the entries are exact."""
        for row in rows_of(self.matrix):
            *slopes, start = (floor(real(x) * _UNIT + 0.5) / _UNIT for x in row)
            yield slopes, start + dot(slopes, corner)

    def bounds(self, corner: Point, size: Point, taps: int) -> list[tuple[Number, Number]]:
        found = []
        for slopes, start in self._on_grid(corner):
            spans = [slope * (length - 1) for slope, length in zip(slopes, size, strict=True)]
            low, high = (
                floor(clamp(sum([end(x, 0) for x in spans], start + (1 - taps / 2)), -_FAR, _FAR))
                for end in (minimum, maximum)
            )
            found.append((low, high + taps - 1))
        return found

    def shifted(self, corner: Point, source_corner: Point) -> "AffineMap":
        lines = zip(self._on_grid(corner), source_corner, strict=True)
        return AffineMap([x for (slopes, start), shift in lines for x in (*slopes, start - shift)])

    def native_form(self) -> NativeForm:
        return NativeForm("affine", {"numbers": list(map(real, self.matrix))})

    def positions(self, indexing: Indexing, size: Sequence[int], taps: int) -> list[Positions]:
        xp, grid, found = indexing.xp, grid_of(indexing, size), []
        for row in rows_of(self.matrix):
            *slopes, position = (
                xp.floor(per_sample(indexing, x, len(size)) * _UNIT + 0.5) / _UNIT for x in row
            )
            for slope, places in zip(slopes[::-1], grid[::-1], strict=True):
                position = slope * places + position
            position = xp.clip(xp.where(position > -_FAR, position, -_FAR), None, _FAR)
            position = position + (1 - taps / 2)
            whole = xp.floor(position)
            found.append(Positions(xp.astype(whole, xp.int64), position - whole))
        return found


@dataclass(frozen=True, eq=False)
class ProjectiveMap(Map):
    """It takes (x, y) to (u / w, v / w), where (u, v, w) is the 3x3 matrix times (x, y, 1).

    Pixels are located in float32. Where w is not above 0, they lie far outside the source.
    """

    matrix: Sequence[Number]
    corners: Sequence[Number] = (0, 0, 0, 0)  # where windows of the output and the source start

    axes = "WH"

    def inverted(self) -> "ProjectiveMap":
        return ProjectiveMap(_inverse_of_3x3(self.matrix))

    def rescaled(self, factor: float, offset: float) -> "ProjectiveMap":
        """The same map, in coordinates where each x and y is `factor * x + offset`."""
        rows = [self.matrix[at : at + 3] for at in (0, 3, 6)]
        rows[:2] = [
            [factor * x + offset * w for x, w in zip(row, rows[2], strict=True)] for row in rows[:2]
        ]
        return ProjectiveMap(
            [x for a, b, c in rows for x in (a / factor, b / factor, c - (a + b) * offset / factor)]
        )

    def at_scale(self, factors: Sequence[int]) -> "ProjectiveMap":
        factor = factors[0]  # H and W always share theirs
        return self if factor == 1 else self.rescaled(factor, (factor - 1) / 2)

    def move(self, when: Number) -> Move:
        return Projective(self.inverted().matrix, when)

    def lines(self, when: Number) -> Sequence[Number]:
        raise ValueError(NO_PERSPECTIVE_FOR_FLOW)

    def bounds(self, corner: Point, size: Point, taps: int) -> list[tuple[Number, Number]]:
        xs, ys = ((first, first + length - 1) for first, length in zip(corner, size, strict=True))
        us, vs, ws = (
            [a * x + b * y + c for x in xs for y in ys]
            for a, b, c in (self.matrix[at : at + 3] for at in (0, 3, 6))
        )
        is_bounded = functools.reduce(minimum, ws) > _LEAST_DEPTH * functools.reduce(maximum, ws)
        found = []
        for scaled in us, vs:
            places = [real(x) / w for x, w in zip(scaled, ws, strict=True)]
            low, high = (functools.reduce(end, places) for end in (minimum, maximum))
            margin = taps + 1e-3 * (abs(low) + abs(high))  # for the rounding of float32
            low, high = (
                floor(clamp(where(is_bounded, end, far), -_FAR_PROJECTED, _FAR_PROJECTED))
                for end, far in ((low - margin, -_FAR), (high + margin, _FAR))
            )
            found.append((low - taps, high + taps))
        return found

    def shifted(self, corner: Point, source_corner: Point) -> "ProjectiveMap":
        return ProjectiveMap(self.matrix, (*corner, *source_corner))

    def native_form(self) -> NativeForm:
        return NativeForm(
            "projective", {"numbers": list(map(real, self.matrix)), "corners": self.corners}
        )

    def positions(self, indexing: Indexing, size: Sequence[int], taps: int) -> list[Positions]:
        xp, (columns, rows), found = indexing.xp, grid_of(indexing, size), []
        left, top, *source_corner = (per_sample(indexing, x) for x in self.corners)
        rows, columns = xp.astype(rows + top, xp.float32), xp.astype(columns + left, xp.float32)
        entries = [xp.astype(per_sample(indexing, x), xp.float32) for x in self.matrix]
        with np.errstate(all="ignore"):
            u, v, w = (
                entries[n] * columns + (entries[n + 1] * rows + entries[n + 2]) for n in (0, 3, 6)
            )
            for scaled, start in zip((u, v), source_corner, strict=True):
                position = xp.where(w > 0, scaled * (1 / w), -_FAR_PROJECTED)
                position = xp.where(position > -_FAR_PROJECTED, position, -_FAR_PROJECTED)
                position = xp.clip(position, None, _FAR_PROJECTED) + (1 - taps / 2)
                index, fraction = split_float32(position)
                found.append(Positions(index - xp.astype(start, xp.int64), fraction))
        return found


def affine_matrix(
    center: Pair,
    angle: Number = 0.0,
    translate: Pair = (0.0, 0.0),
    scale: Number = 1.0,
    slopes: Pair = (0.0, 0.0),
) -> tuple[Number, ...]:
    """The matrix of an `AffineMap` that does what torchvision's `affine` does.

    `center` is on pixel edges, so the image's own is half its size. `angle` is in degrees,
    clockwise, and `slopes` are the tangents of the angles of shear.
    """
    sin, cos = sin_cos(angle)
    a, c = cos + sin * slopes[1], sin - cos * slopes[1]
    b, d = -(a * slopes[0] + sin), cos - c * slopes[0]
    a, b, c, d = d / scale, -b / scale, -c / scale, a / scale
    x, y = center[0] - 0.5, center[1] - 0.5
    to_x, to_y = x + translate[0], y + translate[1]
    return a, b, x - a * to_x - b * to_y, c, d, y - c * to_x - d * to_y
