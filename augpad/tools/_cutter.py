"""Cuts batches of tiles from the image."""

from typing import NamedTuple

import numpy as np

from ..arrays import _lazy
from ..arrays._arrays import backend_of, namespace
from ..arrays._types import Array, Host, along
from ..padding._functions import crop
from ._grid import Grid, GridTile, index_of, usable_chunk


class _Rows(NamedTuple):
    sample: int
    first: int
    rows: Host

    def rows_from(self, sample: int, first: int, axis: int) -> Host | None:
        """None unless it holds the row `first` of that sample."""
        if sample != self.sample or not 0 <= first - self.first < self.rows.shape[axis]:
            return None
        return self.rows[along(axis, first - self.first, None)]


class Cutter:
    """Of a lazy image it holds only the row of tiles that it is at."""

    def __init__(self, image: Array, letters: str, grid: Grid, mode: str) -> None:
        self._backend = backend_of(image)
        image = self._backend.plain(image)
        host = self._backend.as_host(image)  # NumPy cuts faster
        self._image = image if host is None else host
        self._letters, self._grid, self._mode = letters, grid, mode
        self._across = [  # the axes on which a tile is only a part of its row
            (letters.removeprefix("N").index(axis), axis, line.size)
            for axis, line in grid.lines.items()
            if axis != grid.lead and line.length > line.size
        ]
        self._place: tuple[int, int] | None = None
        self._row: Array = None
        self._held: _Rows | None = None

    def __call__(self, tiles: list[GridTile]) -> Array:
        parts = [self._cut(tile) for tile in tiles]
        if not isinstance(parts[0], np.ndarray):
            return namespace(parts[0]).stack(parts)
        dtype = parts[0].dtype.newbyteorder("=")
        batch = np.array(parts, dtype, order="C")
        return self._backend.from_host(batch)

    def _cut(self, tile: GridTile) -> Array:
        if self._place != (place := (tile.sample, tile.starts[self._grid.lead])):
            self._place, self._row = place, None  # frees it first
            self._row = self._read_row(tile)
        index = [slice(None)] * self._row.ndim
        for number, axis, size in self._across:
            index[number] = slice(tile.starts[axis], tile.starts[axis] + size)
        return self._row[*index]

    def _read_row(self, tile: GridTile) -> Array:
        """Its sample's row of tiles, padded on the axes that are shorter than a tile."""
        image, lead, lines = self._image, self._grid.lead, self._grid.lines
        first = max(tile.starts[lead], 0)
        spans = {lead: (first, min(first + lines[lead].size, lines[lead].length))}
        if "N" in self._letters:
            spans["N"] = tile.sample, tile.sample + 1
        if _lazy.is_lazy(image):
            row = self._read_lazily(tile.sample, *spans[lead])
        else:
            row = image[index_of(self._letters, spans)]
        if short := [axis for axis, line in lines.items() if line.length < line.size]:
            starts, sizes = [tile.starts[a] for a in short], [lines[a].size for a in short]
            axes = [self._letters.index(axis) for axis in short]
            row = crop(row, starts, sizes, axes=axes, mode=self._mode)
        return row[0, ...] if "N" in self._letters else row

    def _read_lazily(self, sample: int, first: int, stop: int) -> Host:
        """It reads on to the end of a chunk, and keeps what the next row of tiles will need."""
        line, axis = self._grid.lines[self._grid.lead], self._letters.index(self._grid.lead)
        kept = self._held.rows_from(sample, first, axis) if self._held else None
        begin = first + (0 if kept is None else kept.shape[axis])
        if kept is None or begin < stop:
            kept, self._held = None if kept is None else kept.copy(), None  # frees the rest first
            chunk = usable_chunk(self._image, axis, line.size)
            spans = {axis: (begin, min(-(-stop // chunk) * chunk, line.length))}
            if "N" in self._letters:
                spans[0] = sample, sample + 1
            rows = _lazy.read(self._image, spans)
            kept = rows if kept is None else np.concatenate([kept, rows], axis)
            self._held = _Rows(sample, first, kept)
        return kept[along(axis, 0, stop - first)]
