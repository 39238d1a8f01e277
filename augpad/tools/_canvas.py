"""Joins predictions into one picture: all of it in memory, or a band that moves down `out`."""

import math
from typing import Any

import numpy as np

from ..arrays._arrays import backend_of, constant, device_of, namespace, to_host
from ..arrays._types import Array, host_dtype
from ._grid import Grid, GridTile, Line, index_of, usable_chunk
from ._means import Blender, weight_curve
from ._model import Prediction


class Canvas:
    """Takes the tiles' predictions in reading order. `like` is an array of their kind."""

    def __init__(self, grid: Grid, prediction: Prediction, blend: str, like: Array) -> None:
        self._grid, self._prediction = grid, prediction
        self._letters, self._factors = prediction.letters, prediction.factors
        self._lengths = dict(zip(prediction.letters, prediction.shape, strict=True))
        self._lengths |= {a: line.length * self._factors[a] for a, line in grid.lines.items()}
        self._like = constant(np.zeros(0, prediction.working_dtype), like)
        # The axes after the last spatial one, such as C, join it, for longer runs in memory.
        *outer, last = grid.lines
        self._rank = self._letters.index(last) + 1
        self._scales = {axis: self._factors[axis] for axis in grid.lines}  # elements to a pixel
        self._scales[last] *= math.prod(prediction.shape[self._rank :])
        others = [axis for axis in self._letters[: self._rank] if axis not in grid.lines]
        self._order = tuple(map(self._letters.index, [*outer, *others, last]))
        self._places = [_places(line, self._scales[axis]) for axis, line in grid.lines.items()]
        inside, curves = [], []  # what is no padding in a prediction, and its weights
        weight_dtype = np.promote_types(prediction.working_dtype, "f4")
        for axis, line in grid.lines.items():
            first, scale = max(-line.starts[0], 0), self._scales[axis]
            inside.append(slice(first * scale, (first + min(line.size, line.length)) * scale))
            curve = weight_curve(line.size, blend).astype(weight_dtype)
            curves.append(curve.repeat(scale)[inside[-1]])
        self._inside, self._blender = (*inside[:-1], ..., inside[-1]), Blender(curves)

    def _empty(self, shape: tuple[int, ...]) -> Array:
        like = self._like
        return namespace(like).empty(shape, dtype=like.dtype, device=device_of(like))

    def _add(self, means: Array, top: int, tile: GridTile, values: Array) -> None:
        """`means` is arranged, and holds a sample's rows from pixel `top` on."""
        if self._prediction.role == "mask":
            return self._copy_centre(means, top, tile, values)
        places = map(dict.__getitem__, self._places, tile.starts.values())
        spans, neighbours = zip(*places, strict=True)
        index = [*spans]
        if top:
            lead = self._grid.lead
            origin, at = top * self._scales[lead] // self._factors[lead], [*tile.starts].index(lead)
            index[at] = slice(spans[at].start - origin, spans[at].stop - origin)
        index.insert(-1, ...)
        self._blender(means[*index], self._arranged(values)[self._inside], neighbours)

    def _copy_centre(self, means: Array, top: int, tile: GridTile, values: Array) -> None:
        """Classes cannot be averaged, so a pixel takes that of the tile whose centre is nearest."""
        to: list[Any] = []
        source: list[Any] = []
        for axis, start in tile.starts.items():
            first, stop = self._grid.lines[axis].nearest_span(start)
            scale = self._scales[axis]
            origin = top * scale // self._factors[axis] if axis == self._grid.lead else 0
            to.append(slice(first * scale - origin, stop * scale - origin))
            source.append(slice((first - start) * scale, (stop - start) * scale))
        means[*to[:-1], ..., to[-1]] = self._arranged(values)[*source[:-1], ..., source[-1]]

    def _arranged(self, array: Array) -> Array:
        """With its axes as the blender takes them. Of a dense array it is a view."""
        if self._rank < array.ndim:
            array = array.reshape(*array.shape[: self._rank - 1], -1)
        is_host = isinstance(array, np.ndarray)
        return array.transpose(self._order) if is_host else array.permute(self._order)


def _places(line: Line, scale: int) -> dict[int, tuple[slice, tuple[int, ...]]]:
    """By a tile's start, the span that it covers and its neighbours, with `scale` to a pixel."""
    return {
        start: (
            slice(max(start, 0) * scale, min(start + line.size, line.length) * scale),
            tuple([offset * scale for offset in line.neighbours(start)]),
        )
        for start in line.starts
    }


class Whole(Canvas):
    def __init__(self, grid: Grid, prediction: Prediction, blend: str, like: Array) -> None:
        super().__init__(grid, prediction, blend, like)
        self.means = self._empty((grid.samples, *self._lengths.values()))
        self._samples = [self._arranged(means) for means in self.means]

    def add(self, tile: GridTile, values: Array) -> None:
        self._add(self._samples[tile.sample], 0, tile, values)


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

    def add(self, tile: GridTile, values: Array) -> None:
        lead = self._grid.lead
        if tile.sample != self._sample:
            self.finish()
            self._sample, self._top, self._bottom = tile.sample, 0, 0
        start, factor = tile.starts[lead], self._factors[lead]
        self._write(start * factor // self._chunk * self._chunk)
        self._bottom = min((start + self._grid.lines[lead].size) * factor, self._lengths[lead])
        self._add(self._arranged(self._means), self._top, tile, values)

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
        if dtype.kind != "f" and self._prediction.role != "mask":
            namespace(rows).round(rows, out=rows)
        if backend_of(self._out).channels_first:
            return namespace(self._out).asarray(rows)
        return to_host(rows).astype(dtype, copy=False)
