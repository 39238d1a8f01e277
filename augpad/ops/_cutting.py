"""Cuts and subdivides the rings of polygons. csrc/rings.cpp does the same.

A point is inside a ring if a ray from it crosses an odd number of edges. So an edge that is walked
there and back encloses nothing, and can tie the pieces of a cut ring into one ring again.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ..arrays import _native
from ..batch._polygons import Rings

Vertex = Sequence[float]

_SQUARED_TOLERANCE = 1e-6  # in pixels; float32 has rounded the vertices on their way
_LONGEST_EDGE, _MOST_PARTS = 2, 4096


def cut(rings: Rings, low: Vertex, high: Vertex) -> Rings:
    """What lies from `low` to `high` on both axes. A ring may become empty."""
    if ((rings.vertices >= low) & (rings.vertices <= high)).all():
        return rings
    if _native.kernels:
        return Rings(*_native.kernels.cut_rings(*rings, *low, *high))
    kept = []
    for vertices in rings.each():
        ring = vertices.tolist()
        for axis in 0, 1:
            ring = _cut_at(_cut_at(ring, axis, low[axis], -1), axis, high[axis], 1)
        kept.append(np.reshape(ring, (-1, 2)))
    return Rings.of(kept)


def _cut_at(ring: list[Vertex], axis: int, bound: float, sign: int) -> list[Vertex]:
    """The side of a line on which `sign * (coordinate - bound)` is negative.

    The ring falls into chains, which start and end on the line. Along the line, the shape lies
    between the first two of those ends, between the next two, and so on.
    """
    first = next((n for n, x in enumerate(ring) if sign * (x[axis] - bound) > 0), None)
    if first is None:
        return ring
    chains = _chains(ring[first:] + ring[: first + 1], axis, bound, sign)
    ends = [chain[end][1 - axis] for chain in chains for end in (0, -1)]
    order = sorted(range(len(ends)), key=ends.__getitem__)
    mates = {end: order[place ^ 1] for place, end in enumerate(order)}
    tied: list[Vertex] = []
    for end in range(0, len(ends), 2):
        piece: list[Vertex] = []
        while chain := chains[end // 2]:
            piece += chain[::-1] if end % 2 else chain
            chains[end // 2], end = [], mates[end ^ 1]
        piece = _without_spikes(piece)
        tied += [tied[0], *piece, piece[0]] if tied and piece else piece
    return tied


def _chains(path: list[Vertex], axis: int, bound: float, sign: int) -> list[list[Vertex]]:
    """The parts of a path that lie inside. It starts and ends outside."""

    def crossing(outer: Vertex, inner: Vertex) -> Vertex:
        share = (bound - outer[axis]) / (inner[axis] - outer[axis])
        along = outer[1 - axis] + (inner[1 - axis] - outer[1 - axis]) * share
        return (along, bound) if axis else (bound, along)

    chains: list[list[Vertex]] = []
    for last, vertex in itertools.pairwise(path):
        was_inside, is_inside = (sign * (x[axis] - bound) < 0 for x in (last, vertex))
        if is_inside and not was_inside:
            chains.append([crossing(last, vertex)])
        if is_inside or was_inside:
            chains[-1].append(vertex if is_inside else crossing(vertex, last))
    return chains


def _without_spikes(ring: list[Vertex]) -> list[Vertex]:
    """A tie that has lost its piece is a spike, which would make the instance's box too large."""
    kept: list[Vertex] = []
    for vertex in ring:
        while len(kept) > 1 and _is_needless(kept[-2], kept[-1], vertex):
            kept.pop()
        kept.append(vertex)
    while len(kept) > 2:
        if _is_needless(kept[-2], kept[-1], kept[0]):
            kept.pop()
        elif _is_needless(kept[-1], kept[0], kept[1]):
            kept.pop(0)
        else:
            return kept
    return []


def _is_needless(a: Vertex, b: Vertex, c: Vertex) -> bool:
    """Whether `b` repeats a neighbour, or the path goes there and back."""
    return min(map(_squared_distance, (a, b, c), (b, c, a))) <= _SQUARED_TOLERANCE


def _squared_distance(a: Vertex, b: Vertex) -> float:
    return (b[0] - a[0]) * (b[0] - a[0]) + (b[1] - a[1]) * (b[1] - a[1])


def subdivided(rings: Rings) -> Rings:
    """With vertices along the edges, so that a distortion can bend those."""
    finer = []
    for ring in rings.each():
        edges = [ring[:0]]
        for start, step in zip(ring, np.roll(ring, -1, axis=0) - ring, strict=True):
            length = math.sqrt(step[0] * step[0] + step[1] * step[1])
            parts = min(max(math.ceil(length / _LONGEST_EDGE), 1), _MOST_PARTS)
            edges.append(start + step * (np.arange(parts) / parts)[:, None])
        finer.append(np.concatenate(edges))
    return Rings.of(finer)
