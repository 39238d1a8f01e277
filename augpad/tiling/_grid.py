"""Where the tiles lie, and what share each has in the pixels that it covers."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from ..support._arrays import Host
from ..support._lazy import Sliceable, chunk_length

# The same as MONAI's, so that results can be compared.
_SIGMA = 1 / 8  # of a tile's length
_LEAST_WEIGHT = 1e-3

_MOST_TILES_IN_A_CHUNK = 4

# By axis, how far the tiles that overlap a tile lie from it. Its own 0 is among them.
Neighbours: TypeAlias = tuple[tuple[int, ...], ...]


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

    def neighbours(self) -> list[tuple[int, ...]]:
        starts = np.array(self.starts)
        firsts, stops = np.searchsorted(starts, [starts - self.size + 1, starts + self.size])
        ranges = zip(starts, firsts, stops, strict=True)
        return [tuple((starts[first:stop] - own).tolist()) for own, first, stop in ranges]


class Tile(NamedTuple):
    sample: int
    starts: Mapping[str, int]
    neighbours: Neighbours


class Grid:
    """The tiles of all samples, in reading order."""

    def __init__(self, lines: Mapping[str, Line], samples: int) -> None:
        self.lines, self.samples = lines, samples
        self.count = samples * math.prod([len(line.starts) for line in lines.values()])
        # A row of tiles has one place on this axis, and the rows follow one another along it.
        self.lead = max(lines, key=lambda axis: len(lines[axis].starts) > 1)

    def __iter__(self) -> Iterator[Tile]:
        places = [list(zip(x.starts, x.neighbours(), strict=True)) for x in self.lines.values()]
        for sample in range(self.samples):
            for place in itertools.product(*places):
                starts, neighbours = zip(*place, strict=True)
                yield Tile(sample, dict(zip(self.lines, starts, strict=True)), neighbours)


def index_of(letters: str, spans: Mapping[str, tuple[int, int]]) -> tuple[slice, ...]:
    return tuple([slice(*spans[axis]) if axis in spans else slice(None) for axis in letters])


def usable_chunk(array: Sliceable, axis: int, height: int) -> int:
    """How many rows to read or write together, so that no chunk is unpacked or packed twice.

    Chunks that are many times as high as a tile would take too much memory.
    """
    chunk = chunk_length(array, axis)
    return chunk if chunk <= _MOST_TILES_IN_A_CHUNK * height else 1


def tile_weights(sizes: list[int], blend: str) -> Host:
    if blend == "mean":
        return np.ones(sizes)
    curves = [np.exp(-0.5 * ((np.arange(n) - (n - 1) / 2) / (_SIGMA * n)) ** 2) for n in sizes]
    return np.maximum(functools.reduce(np.multiply.outer, curves), _LEAST_WEIGHT)


def tile_shares(weights: Host, neighbours: Neighbours) -> Host:
    """A tile's weights, as fractions of their sum with those of the tiles that come before it."""
    total = weights.copy()
    for offsets in itertools.takewhile(any, itertools.product(*neighbours)):
        pairs = list(zip(offsets, weights.shape, strict=True))
        own = tuple([slice(max(offset, 0), n + min(offset, 0)) for offset, n in pairs])
        theirs = tuple([slice(max(-offset, 0), n - max(offset, 0)) for offset, n in pairs])
        total[own] += weights[theirs]
    return np.divide(weights, total, out=total)
