"""Where the tiles lie, and which of them overlap."""

import bisect
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..arrays._lazy import Sliceable, chunk_length

_MOST_TILES_IN_A_CHUNK = 4


class Line(NamedTuple):
    """The tiles along one axis."""

    length: int
    size: int
    starts: tuple[int, ...]

    @staticmethod
    def over(length: int, size: int, overlap: float) -> "Line":
        """The last tile ends with the axis. One that is longer than the axis is centred on it."""
        if length <= size:
            return Line(length, size, (-((size - length) // 2),))
        step = max(int(size * (1 - overlap)), 1)
        return Line(length, size, (*range(0, length - size, step), length - size))

    def neighbours(self, start: int) -> list[int]:
        """How far from the tile at `start` those that overlap it lie. Its own 0 is among them."""
        first = bisect.bisect_right(self.starts, start - self.size)
        stop = bisect.bisect_left(self.starts, start + self.size)
        return [other - start for other in self.starts[first:stop]]

    def nearest_span(self, start: int) -> tuple[int, int]:
        """The pixels that are nearer to the centre of the tile at `start` than to any other's."""
        at = bisect.bisect_left(self.starts, start)
        first = (self.starts[at - 1] + start + self.size) // 2 if at else 0
        if start == self.starts[-1]:
            return first, self.length
        return first, (start + self.starts[at + 1] + self.size) // 2


class GridTile(NamedTuple):
    sample: int
    starts: Mapping[str, int]


class Grid:
    """The tiles of all samples, in reading order. `lines` is in the order of the layout."""

    def __init__(self, lines: Mapping[str, Line], samples: int) -> None:
        self.lines, self.samples = lines, samples
        self.count = samples * math.prod([len(line.starts) for line in lines.values()])
        # A row of tiles has one place on this axis, and the rows follow one another along it.
        self.lead = max(lines, key=lambda axis: len(lines[axis].starts) > 1)

    def __iter__(self) -> Iterator[GridTile]:
        places = [line.starts for line in self.lines.values()]
        for sample, *starts in itertools.product(range(self.samples), *places):
            yield GridTile(sample, dict(zip(self.lines, starts, strict=True)))


def index_of(letters: str, spans: Mapping[str, tuple[int, int]]) -> tuple[slice, ...]:
    return tuple([slice(*spans[axis]) if axis in spans else slice(None) for axis in letters])


def usable_chunk(array: Sliceable, axis: int, height: int) -> int:
    """How many rows to read or write together, so that no chunk is unpacked or packed twice.

    Chunks that are many times as high as a tile would take too much memory.
    """
    chunk = chunk_length(array, axis)
    return chunk if chunk <= _MOST_TILES_IN_A_CHUNK * height else 1
