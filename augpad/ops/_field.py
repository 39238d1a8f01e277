"""A warp's map that shifts each pixel smoothly: a cubic B-spline whose nodes are keyed noise.

There is a node in the middle of each cell of a grid, and past the image's edges they are mirrored.
csrc/pixels/field.h and csrc/passes/field.cpp take the same steps.
"""

import dataclasses
import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays._arrays import backend_of, constant, is_readable, namespace, widest
from ..arrays._types import Array
from ..expr._symbols import Number, floor, maximum, minimum, real
from ._edges import Edges
from ._indexing import Indexing
from ._keyed import NoiseKey, key_words, picks_at, quantiles
from ._maps import Map, Point, Positions, grid_of, per_sample, split_float32
from ._moves import Entries, Linear, Move, NativeMove
from ._pass import NativeForm

_FAR = 2.0**30
_ROUNDS, _TOLERANCE = 48, 1e-6  # of the search for a point, which ends within so many pixels
_PROBE = 1 / 256  # of a cell: the step over which a slope is measured
_NO_FIELD_FOR_FLOW = (
    "An elastic or grid distortion turns and scales the vectors of flow differently at each pixel, "
    "which augpad cannot follow. Use RandomAffine beside flow, or give the flow the role None."
)


def _spline_taps(pixels: Array, density: Any, cells: Any) -> list[tuple[Array, Array]]:
    """The four nodes around each position, with their weights. `density` is cells per pixel."""
    xp = namespace(pixels)
    places = (pixels + 0.5) * density - 0.5
    places = xp.clip(xp.where(places > -_FAR, places, -_FAR), None, _FAR)
    whole = xp.floor(places)
    t = places - whole
    s = 1 - t
    weights = (
        s * s * s * (1 / 6),
        t * t * (t * 0.5 - 1) + 2 / 3,
        s * s * (s * 0.5 - 1) + 2 / 3,
        t * t * t * (1 / 6),
    )
    first, taps = xp.astype(whole, widest(pixels, np.dtype(np.int64))) - 1, []
    for number, weight in enumerate(weights):
        phase = (first + number) % (2 * cells)
        taps.append((xp.where(phase < cells, phase, 2 * cells - 1 - phase), weight))
    return taps


def _total(terms: Sequence[Array]) -> Array:
    return functools.reduce(operator.add, terms)


@dataclass(frozen=True, eq=False)
class FieldMap(Map):
    """An output pixel reads from its own place plus the shift there."""

    lengths: Point  # the image's
    cells: Point
    amplitudes: Point  # in pixels, by which each component's noise is multiplied
    key: NoiseKey
    distribution: str  # of that noise
    corners: Sequence[Number] = ()  # where windows of the output and the source start
    is_inverted: bool = False

    @property
    def axes(self) -> str:
        return "WHD"[: len(self.lengths)]

    def inverted(self) -> "FieldMap":
        return dataclasses.replace(self, is_inverted=not self.is_inverted)

    def at_scale(self, factors: Sequence[int]) -> "FieldMap":
        if self.is_inverted:
            raise ValueError(
                "A plan cannot undo an elastic or grid distortion of pixels, as that may fold the "
                "image. It can undo it for points and boxes: pass only those."
            )
        lengths, amplitudes = (
            [x * factor for x, factor in zip(own, factors, strict=True)]
            for own in (self.lengths, self.amplitudes)
        )
        return dataclasses.replace(self, lengths=lengths, amplitudes=amplitudes)

    def move(self, when: Number) -> Move:
        return FieldMove(self, when)

    def lines(self, when: Number) -> Sequence[Number]:
        raise ValueError(_NO_FIELD_FOR_FLOW)

    def bounds(self, corner: Point, size: Point, taps: int) -> list[tuple[Number, Number]]:
        greatest = float(quantiles(self.distribution)[-1]) * 1.001  # with room for rounding
        reaches = [floor(abs(real(x)) * greatest) + taps for x in self.amplitudes]
        spans = zip(corner, size, reaches, strict=True)
        return [(first - reach, first + length - 1 + reach) for first, length, reach in spans]

    def shifted(self, corner: Point, source_corner: Point) -> "FieldMap":
        return dataclasses.replace(self, corners=(*corner, *source_corner))

    def parameters(self) -> list[Number]:
        """For the kernels, which take three axes."""
        lengths = [maximum(length, 1) for length in self.lengths]
        triples = [(*own, 1)[:3] for own in (lengths, self.cells, self.amplitudes)]
        return [real(number) for own in (*triples, self.key) for number in own]

    def _corners(self) -> Sequence[Number]:
        return self.corners or (0, 0) * len(self.axes)

    def native_form(self) -> NativeForm:
        parameters = {"numbers": self.parameters(), "corners": self._corners()}
        return NativeForm(
            "field", parameters, {"quantiles": quantiles(self.distribution).tobytes()}
        )

    def density(self, axis: int) -> Number:
        return real(self.cells[axis]) / maximum(self.lengths[axis], 1)

    def nodes(self, indexing: Indexing) -> list[Array]:
        """For each component, float32 of shape (samples or 1, nodes), with x running fastest."""
        xp, count, found = indexing.xp, math.prod(self.cells), []
        is_shared = getattr(indexing.values(count), "ndim", 0) == 0
        places = indexing.arange(
            indexing.values(count) if is_shared else int(indexing.values(count).max())
        )[None, :]
        table = constant(quantiles(self.distribution), places)
        for component, amplitude in enumerate(self.amplitudes):
            own = places + indexing.column(component * count)
            picks = picks_at(key_words(self.key, indexing, 2), own)
            noise = xp.reshape(xp.take(table, xp.reshape(picks, (-1,))), picks.shape)
            found.append(noise * indexing.column(real(amplitude), xp.float32))
        return found

    def positions(self, indexing: Indexing, size: Sequence[int], taps: int) -> list[Positions]:
        xp, count, cells = indexing.xp, len(size), list(map(indexing.values, self.cells))
        corners = [per_sample(indexing, x, count) for x in self._corners()]
        grid = [x + first for x, first in zip(grid_of(indexing, size), corners, strict=False)]
        splines = [
            _spline_taps(grid[n], per_sample(indexing, self.density(n), count), cells[n])
            for n in range(count)
        ]
        found = []
        for nodes, places, start in zip(self.nodes(indexing), grid, corners[count:], strict=True):
            shifts = xp.reshape(nodes, (nodes.shape[0], *cells[::-1]))
            for n in (0, 2, 1) if count == 3 else (0, 1):  # as the kernels do
                take = functools.partial(backend_of(shifts).take_along, shifts, axis=count - n)
                shifts = _total(
                    [take(at) * xp.astype(share, xp.float32) for at, share in splines[n]]
                )
            index, fraction = split_float32(shifts + (1 - taps / 2))
            index = index + xp.astype(places - start, xp.int64)
            found.append(Positions(index, xp.broadcast_to(fraction, index.shape)))
        return found


@dataclass(frozen=True, eq=False)
class FieldMove(Move):
    """A point goes where its pixel goes, and a box to the hull of its outline."""

    map: FieldMap
    when: Number
    keeps_integers = False

    @property
    def moved_axes(self) -> str:
        return self.map.axes

    def apply(self, table: Edges) -> None:
        xp, old = table.xp, {axis: table.along[axis] for axis in self.moved_axes}
        if 0 in old["W"].shape:
            return
        mover = _Mover(self.map, table)
        given = [xp.astype(each, mover.floats) for each in old.values()]
        with np.errstate(all="ignore"):
            moved = mover.boxes(*given) if table.are_boxes else mover.points(given)
        table.along |= zip(old, moved, strict=True)
        if table.are_boxes:
            table.keep_lines(old["W"], old["H"])
        table.along |= {axis: table.where(self.when, table.along[axis], old[axis]) for axis in old}

    def native_form(self, role: str) -> NativeMove:
        parameters = [*self.map.parameters(), real(self.when), real(self.map.is_inverted)]
        table = quantiles(self.map.distribution).tobytes()
        return NativeMove("field", parameters, [len(self.moved_axes)], table)

    def entries(self, axes: str) -> Entries:
        raise ValueError(
            "An elastic or grid distortion moves each point by another amount, which no matrix can "
            "say. Move the points with plan.apply(keypoints=...)."
        )

    def turn(self, vectors: Linear) -> Linear:
        raise ValueError(_NO_FIELD_FOR_FLOW)


class _Mover:
    """The portable form of `FieldMover`. A point is an array for each axis, with samples first."""

    def __init__(self, field: FieldMap, table: Edges) -> None:
        self.field, self.indexing, self.xp = field, table.indexing, table.xp
        indexing, like = table.indexing, table.rest
        self.floats = widest(like, np.dtype(np.float64))
        self.cells = [indexing.per_sample(count) for count in field.cells]
        self.densities = [
            indexing.per_sample(field.density(n), self.floats) for n in range(len(self.cells))
        ]
        nodes = [indexing.to_library(each) for each in field.nodes(indexing)]
        self.nodes = [self.xp.astype(self.xp.reshape(each, (-1,)), self.floats) for each in nodes]
        samples, count = nodes[0].shape
        firsts = indexing.xp.reshape(
            indexing.arange(samples) * count, (-1,) + (1,) * (like.ndim - 1)
        )
        self.firsts = indexing.to_library(firsts)  # where each sample's nodes start

    def shifts_at(self, point: Sequence[Array]) -> list[Array]:
        """The taps of all axes lie along a new last axis."""
        xp, stride = self.xp, 1
        index, weight = self.firsts[..., None], 1.0
        for places, density, cells in zip(point, self.densities, self.cells, strict=True):
            taps = _spline_taps(places, density, cells)
            index = xp.concat([index + (node * stride)[..., None] for node, _ in taps], axis=-1)
            weight = xp.concat([weight * share[..., None] for _, share in taps], axis=-1)
            stride = stride * cells
        flat = xp.reshape(index, (-1,))
        near = [xp.reshape(xp.take(own, flat), index.shape) for own in self.nodes]
        return [xp.sum(own * weight, axis=-1) for own in near]

    def points(self, given: Sequence[Array]) -> list[Array]:
        """The field says where each output pixel reads, so the one that reads a point is sought.

        This is Newton's method, reversed inside a fold so that it gets across.
        """
        xp, count = self.xp, len(given)
        if self.field.is_inverted:
            return _each(operator.add, given, self.shifts_at(given))
        place, found, best = list(given), list(given), xp.full_like(given[0], math.inf)
        probes, width = [_PROBE / density for density in self.densities], best.shape[-1]
        for _ in range(_ROUNDS):
            # The place itself, and then one a little further along each axis.
            near = [
                xp.concat([x + probes[n] if k == n else x for k in range(-1, count)], axis=-1)
                for n, x in enumerate(place)
            ]
            shifts = self.shifts_at(near)
            here, *beside = (
                [own[..., k * width : (k + 1) * width] for own in shifts] for k in range(count + 1)
            )
            miss = _each(operator.add, here, _each(operator.sub, place, given))
            size = _total(_each(operator.mul, miss, miss))
            is_better = (size < best) & (best > _TOLERANCE**2)
            best = xp.where(is_better, size, best)
            found = _each(functools.partial(xp.where, is_better), place, found)
            may_stop_early = not backend_of(best).is_accelerated(best) and is_readable(best)
            if may_stop_early and not xp.any((best > _TOLERANCE**2) & xp.isfinite(size)):
                break
            slopes = [
                [(own[n] - here[n]) / probes[k] + float(n == k) for n in range(count)]
                for k, own in enumerate(beside)
            ]
            # By Cramer's rule, but at most half a cell.
            steps = [_determinant([*slopes[:k], miss, *slopes[k + 1 :]]) for k in range(count)]
            divisor = xp.clip(xp.abs(_determinant(slopes)), 1e-9, None)
            for step, density in zip(steps, self.densities, strict=True):
                divisor = xp.maximum(divisor, xp.abs(step) * (2 * density))
            place = [x - step / divisor for x, step in zip(place, steps, strict=True)]
        return found

    def boxes(self, xs: Array, ys: Array) -> list[Array]:
        """Their outlines are followed in four pieces for each cell, or one for each pixel."""
        xp, edges = self.xp, (xs, ys)
        outline: list[list[Array]] = [[], []]
        for axis, pair in enumerate(edges):
            length, other = pair[..., 1:] - pair[..., :1], edges[1 - axis]
            cells = xp.abs(length) * self.densities[axis]
            limit = self.indexing.per_sample(self.field.cells[axis], self.floats)
            per_cell = self.indexing.per_sample(
                minimum(1 / self.field.density(axis), 4.0), self.floats
            )
            pieces = xp.floor(xp.where(cells < limit, cells, limit) * per_cell) + 4
            most = 4 * int(np.max(self.indexing.values(self.field.cells[axis]))) + 4
            numbers = xp.astype(
                self.indexing.to_library(self.indexing.arange(most + 1)), self.floats
            )
            along = pair[..., :1] + length * xp.clip(numbers / pieces, None, 1.0)
            outline[axis] += along, along
            outline[1 - axis] += [
                xp.broadcast_to(other[..., n : n + 1], along.shape) for n in (0, 1)
            ]
        # A box's edges lie half a pixel before the centres.
        moved = self.points([xp.concat(own, axis=-1) - 0.5 for own in outline])
        is_finite = xp.isfinite(xp.sum(xs + ys, axis=-1, keepdims=True))
        hulls = [
            xp.stack([xp.min(own, axis=-1), xp.max(own, axis=-1)], axis=-1) + 0.5 for own in moved
        ]
        return _each(functools.partial(xp.where, is_finite), hulls, edges)


def _each(function: Any, a: Sequence[Array], b: Sequence[Array]) -> list[Array]:
    return list(map(function, a, b))


def _determinant(columns: Sequence[Sequence[Array]]) -> Array:
    a, b, *rest = columns
    if not rest:
        return a[0] * b[1] - a[1] * b[0]
    return _total(
        [(a[i] * b[j] - a[j] * b[i]) * rest[0][3 - i - j] for i, j in ((0, 1), (1, 2), (2, 0))]
    )
