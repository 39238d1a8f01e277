"""Reduce, tile by tile: equalises each tile's histogram, and blends the tables of the nearest four.

The arithmetic is that of OpenCV's CLAHE. csrc/passes/tile_pass.cpp does the same.
"""

import dataclasses
import math

import numpy as np

from ..arrays._arrays import constant, device_of, namespace, widest
from ..arrays._types import Array, Host, along, dtype_name, inverse
from ..expr._symbols import Number, floor, maximum, real
from ..expr._values import Values
from ._blending import rounded_like
from ._boundary import source_index
from ._effect import Effect
from ._indexing import Indexing
from ._levels import white_of
from ._lightness import lab_roots, lightness_of, with_lightness
from ._lowering import Passes
from ._pass import KeepsOrder, NativeForm
from ._summary import SummaryPass
from ._value_op import ValueOp


def _ratio(a: float, b: float) -> float:
    """Rounded as the kernel's division of float32 is."""
    return float(np.float32(a) / np.float32(b))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class TilePass(KeepsOrder, SummaryPass):
    """Three channels are a colour, whose lightness it equalises. Any others go one by one."""

    grid: tuple[int, int]  # rows and columns
    sides: tuple[Number, Number]  # of a tile; the last may reach into the mirrored image
    limit: Number  # on a bin's count, as a multiple of the mean count

    def native_form(self) -> NativeForm:
        starts = [self.starts.get(self.letters.index(axis), 0) for axis in "HW"]
        parameters = {"limit": [real(self.limit)], "sides": self.sides, "starts": starts}
        return NativeForm("tiles", parameters, {"grid": self.grid})

    @property
    def _top(self) -> int:
        """The last bin."""
        return 65535 if dtype_name(self.dtype) == "uint16" else 255

    def run(self, array: Array, values: Values) -> Array:
        xp, white, axis = namespace(array), white_of(array.dtype), self.letters.find("C")
        pixels = xp.astype(array, xp.float32)
        if 0 in array.shape:
            result = pixels
        elif axis >= 0 and array.shape[axis] == 3:
            roots = lab_roots([pixels[along(axis, c, c + 1)] * _ratio(1, white) for c in range(3)])
            levels = self._equalized(lightness_of(roots) * white, white, values)
            result = (
                xp.concat(with_lightness(roots, levels * _ratio(1, self._top)), axis=axis) * white
            )
        else:
            result = self._equalized(pixels, white, values)
            result = result * _ratio(1, self._top) if white == 1 else result
        if white == 1:  # a NaN marks missing data
            result = xp.where(xp.isnan(pixels), pixels, result)
        return self.window_of(rounded_like(result, array), values)

    def _equalized(self, pixels: Array, white: int, values: Values) -> Array:
        """In levels from 0 to the last bin."""
        xp, spatial = namespace(pixels), [self.letters.index(axis) for axis in "HW"]
        order = (*[axis for axis in range(pixels.ndim) if axis not in spatial], *spatial)
        scaled = xp.permute_dims(pixels, order) * _ratio(self._top, white)
        scaled = xp.clip(xp.where(scaled > 0, scaled, 0.0), None, float(self._top))
        bins = xp.astype(scaled + 0.5, widest(pixels, np.dtype(np.int64)))
        tables = xp.reshape(self._tables(self._counts(bins, values), values), (-1,))
        firsts = self._first_keys(bins)[..., :1, :]
        (rows, down), (columns, across) = (
            _nearest_tiles(*own)
            for own in zip(bins.shape[-2:], map(values, self.sides), self.grid, strict=True)
        )
        down, across = constant(down[:, None], scaled), constant(across, scaled)

        def level(row: Host, column: Host) -> Array:
            tiles = constant(row[:, None] * self.grid[1] + column, bins)
            keys = firsts + tiles * (self._top + 1) + bins
            return xp.reshape(xp.take(tables, xp.reshape(keys, (-1,))), bins.shape)

        upper, lower = (
            level(row, columns[0]) * (1 - across) + level(row, columns[1]) * across for row in rows
        )
        return xp.permute_dims(upper * (1 - down) + lower * down, inverse(order))

    def _first_keys(self, bins: Array) -> Array:
        """Of shape (..., tiles, 1). Each tile has a range of keys, one for each bin."""
        xp, shape = namespace(bins), (*bins.shape[:-2], math.prod(self.grid), 1)
        numbers = xp.arange(math.prod(shape), dtype=bins.dtype, device=device_of(bins))
        return xp.reshape(numbers * (self._top + 1), shape)

    def _counts(self, bins: Array, values: Values) -> Array:
        """Of shape (..., tiles, bins). The array API cannot scatter, so a sort counts."""
        xp, firsts = namespace(bins), self._first_keys(bins)
        (rows, columns), (height, width) = self.grid, map(values, self.sides)
        for axis, length in (bins.ndim - 2, rows * height), (bins.ndim - 1, columns * width):
            mirrored = source_index(np, np.arange(length), bins.shape[axis], "reflect")
            bins = xp.take(bins, constant(mirrored, bins), axis=axis)
        keys = xp.reshape(bins, (-1, height, columns, width)) + xp.reshape(
            firsts, (-1, 1, columns, 1)
        )
        count = math.prod(firsts.shape) * (self._top + 1)
        edges = xp.arange(count + 1, dtype=bins.dtype, device=device_of(bins))
        below = xp.searchsorted(xp.sort(xp.reshape(keys, (-1,)), stable=False), edges)
        return xp.reshape(below[1:] - below[:-1], (*firsts.shape[:-1], self._top + 1))

    def _tables(self, counts: Array, values: Values) -> Array:
        xp, area, bins = namespace(counts), self.sides[0] * self.sides[1], self._top + 1
        most = Indexing(counts, values).per_sample(
            maximum(floor(self.limit * real(area) / bins), 1)
        )
        kept = xp.where(counts < most, counts, most)
        # What is cut off is shared by all bins, and the rest of that by evenly spaced ones.
        excess = xp.sum(counts - kept, axis=-1, keepdims=True)
        numbers, rest = xp.arange(bins, device=device_of(counts)), excess % bins
        extras = xp.minimum(numbers // (bins // xp.where(rest > 0, rest, 1)) + 1, rest)
        running_sum = np.cumsum if xp is np else xp.cumulative_sum  # which NumPy 2.0 lacks
        sums = running_sum(kept + excess // bins, axis=-1) + extras
        return xp.round(xp.astype(sums, xp.float32) * _ratio(self._top, values(area)))


def _nearest_tiles(length: int, side: int, tiles: int) -> tuple[list[Host], Host]:
    """For each pixel of an axis, the tiles whose centres lie around it, and the second's share."""
    places = np.arange(length, dtype=np.float32) * _ratio(1, side) - 0.5
    before = np.floor(places)
    return [np.clip(before.astype(int) + n, 0, tiles - 1) for n in (0, 1)], places - before


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class EqualizeTiles(ValueOp):
    grid: tuple[int, int]
    limit: Number

    suits_gpu = False

    def effect(self) -> Effect:
        return Effect(spares_masks=True, needs_unit=True)

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        self.check_levels(passes)
        self.check_numbers(passes)
        passes.make_source(planar=True)
        height, width = (passes.axis(axis).size for axis in "HW")
        # As in OpenCV, both sides grow if either axis does not divide evenly.
        grows = (height % self.grid[0] + width % self.grid[1]) != 0
        sides = height // self.grid[0] + grows, width // self.grid[1] + grows
        passes.add(
            TilePass, planar=True, when=self.when, grid=self.grid, sides=sides, limit=self.limit
        )
