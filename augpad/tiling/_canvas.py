"""Blends predictions into one picture: all of it in memory, or a band that moves down `out`."""

import math
from typing import Any

import numpy as np

from ..support import _native
from ..support._arrays import Array, constant, device_of, host_dtype, is_tensor, namespace
from ..support._cache import Cache
from ._grid import Grid, Tile, index_of, tile_shares, tile_weights, usable_chunk
from ._model import Prediction

_CACHED_SHARES = 2**24  # elements, beyond the few that one row of tiles needs
_FEW_CHANNELS = 16


def approach(mean: Array, value: Array, share: Array) -> None:
    """Update a weighted mean with a value that has this share of all the weight so far.

    Equal values keep their bits, which a sum and a division would not. Under a share of 1 the mean
    may hold anything. csrc/python/means.cpp does the same.
    """
    with np.errstate(all="ignore"):
        if _native.kernels and isinstance(mean, np.ndarray):
            _native.kernels.approach(mean, value, share, out=mean, dtype=mean.dtype)
            return
        xp = namespace(mean)
        value = xp.astype(value, mean.dtype, copy=False)
        step = value - mean
        moved = xp.where(xp.isfinite(step), mean + share * step, mean * (1 - share) + value * share)
        mean[...] = xp.where(share == 1, value, moved)


class Canvas:
    """Takes the tiles' predictions in reading order. `like` is an array of their kind."""

    def __init__(self, grid: Grid, prediction: Prediction, blend: str, like: Array) -> None:
        self._grid, self._prediction = grid, prediction
        self._letters, self._factors = prediction.letters, prediction.factors
        self._lengths = dict(zip(prediction.letters, prediction.shape, strict=True))
        self._lengths |= {a: line.length * self._factors[a] for a, line in grid.lines.items()}
        self._weights = tile_weights([line.size for line in grid.lines.values()], blend)
        self._shares: Cache[Array] = Cache(max(_CACHED_SHARES // math.prod(prediction.shape), 8))
        self._like = like[:0]

    def _empty(self, shape: tuple[int, ...]) -> Array:
        xp = namespace(self._like)
        dtype = getattr(xp, self._prediction.mean_dtype.name)
        return xp.empty(shape, dtype=dtype, device=device_of(self._like))

    def _blend(self, means: Array, top: int, tile: Tile, values: Array) -> None:
        """`means` holds a sample's rows from `top` on."""
        inside, spans = {}, {}
        for axis, start in tile.starts.items():
            line, factor = self._grid.lines[axis], self._factors[axis]
            first, stop = max(start, 0), min(start + line.size, line.length)
            inside[axis] = (first - start) * factor, (stop - start) * factor
            origin = top if axis == self._grid.lead else 0
            spans[axis] = first * factor - origin, stop * factor - origin
        shares = self._shares.get(tile.neighbours)
        if shares is None:
            shares = self._shares.keep(tile.neighbours, self._spread_shares(tile))
        part = index_of(self._letters, inside)
        approach(means[index_of(self._letters, spans)], values[part], shares[part])

    def _spread_shares(self, tile: Tile) -> Array:
        """With the predictions' axes, at their size, and on their device."""
        shares = tile_shares(self._weights, tile.neighbours).astype(self._prediction.mean_dtype)
        axes = list(self._grid.lines)
        for place, axis in enumerate(axes):
            if self._factors[axis] > 1:
                shares = shares.repeat(self._factors[axis], place)
        shares = shares.transpose([axes.index(axis) for axis in self._letters if axis in axes])
        shares = shares[tuple([slice(None) if axis in axes else None for axis in self._letters])]
        if self._letters[-1] not in axes and self._prediction.shape[-1] <= _FEW_CHANNELS:
            shares = shares.repeat(self._prediction.shape[-1], -1)  # for longer runs in memory
        return constant(np.ascontiguousarray(shares), self._like)


class Whole(Canvas):
    def __init__(self, grid: Grid, prediction: Prediction, blend: str, like: Array) -> None:
        super().__init__(grid, prediction, blend, like)
        self.means = self._empty((grid.samples, *self._lengths.values()))

    def add(self, tile: Tile, values: Array) -> None:
        self._blend(self.means[tile.sample], 0, tile, values)


class Band(Canvas):
    """Holds a row of tiles, and writes to `out` the rows of pixels that no later tile covers."""

    def __init__(
        self, grid: Grid, prediction: Prediction, blend: str, like: Array, out: Any, batched: bool
    ) -> None:
        super().__init__(grid, prediction, blend, like)
        self._out, self._batched = out, batched
        self._check_out()
        lead, length = grid.lead, self._lengths[grid.lead]
        height = grid.lines[lead].size * self._factors[lead]
        self._chunk = usable_chunk(out, batched + self._letters.index(lead), height)
        lengths = self._lengths | {lead: min(height + self._chunk - 1, length)}
        self._means = self._empty(tuple(lengths.values()))
        self._sample = self._top = self._bottom = 0  # the rows that it holds

    def _check_out(self) -> None:
        shape = (self._grid.samples,) * self._batched + tuple(self._lengths.values())
        if tuple(self._out.shape) != shape:
            raise ValueError(
                f"out has shape {tuple(self._out.shape)}, but the result has shape {shape}, with "
                f"layout {'N' * self._batched}{self._letters}."
            )
        given, made = host_dtype(self._out.dtype), host_dtype(self._prediction.dtype)
        if given.kind != "f" and not (given.kind in "biu" and np.can_cast(made, given)):
            raise TypeError(
                f"out has dtype {given}, which cannot hold the model's {made}. Pass an out of "
                f"floats, or make the model return {given}."
            )

    def add(self, tile: Tile, values: Array) -> None:
        lead = self._grid.lead
        if tile.sample != self._sample:
            self.finish()
            self._sample, self._top, self._bottom = tile.sample, 0, 0
        start, factor = tile.starts[lead], self._factors[lead]
        self._write(start * factor // self._chunk * self._chunk)
        self._bottom = min((start + self._grid.lines[lead].size) * factor, self._lengths[lead])
        self._blend(self._means, self._top, tile, values)

    def finish(self) -> None:
        self._write(self._bottom)

    def _write(self, stop: int) -> None:
        """Write the rows before `stop`, and move the others up."""
        done, kept = stop - self._top, self._bottom - stop
        if done <= 0:
            return
        index = (self._sample,) * self._batched + self._rows(self._top, stop)
        self._out[index] = self._as_out(self._means[self._rows(0, done)])
        for first in range(0, kept, done):  # in pieces, which do not overlap
            last = min(first + done, kept)
            self._means[self._rows(first, last)] = self._means[
                self._rows(done + first, done + last)
            ]
        self._top = stop

    def _rows(self, first: int, stop: int) -> tuple[slice, ...]:
        return index_of(self._letters, {self._grid.lead: (first, stop)})

    def _as_out(self, rows: Array) -> Array:
        dtype = host_dtype(self._out.dtype)
        if dtype.kind != "f":
            rows = rows.round_() if is_tensor(rows) else np.rint(rows, out=rows)
        if is_tensor(self._out):
            return rows if is_tensor(rows) else namespace(self._out).asarray(rows)
        return (rows.numpy(force=True) if is_tensor(rows) else rows).astype(dtype, copy=False)
