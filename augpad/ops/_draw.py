"""Draw: polygons to masks, and a mask back to its outline."""

from collections.abc import Sequence

import numpy as np

from ..arrays import _native
from ..arrays._types import Host
from ..batch._polygons import Rings


def rasterized(rings: Rings, owners: Sequence[int], shape: tuple[int, int, int]) -> Host:
    """Planes of uint8, with 1 where a pixel's centre lies in one of the plane's own rings."""
    planes = np.zeros(shape, np.uint8)
    if _native.kernels:
        _native.kernels.fill_rings(*rings, np.array(owners, np.int64), planes)
        return planes
    for ring, owner in zip(rings.each(), owners, strict=True):
        planes[owner] |= _inside(ring, *shape[1:])
    return planes


def _inside(ring: Host, height: int, width: int) -> Host:
    """Each edge toggles the pixels after it, in the rows whose centres it crosses."""
    toggles = np.zeros((height, width + 1), np.uint8)
    for edge in zip(ring, np.roll(ring, -1, axis=0), strict=True):
        top, bottom = sorted(edge, key=lambda vertex: vertex[1])
        rows = np.arange(*_first_pixel_from(np.array([top[1], bottom[1]]), height))
        shares = (rows + 0.5 - top[1]) / (bottom[1] - top[1])
        toggles[rows, _first_pixel_from(top[0] + (bottom[0] - top[0]) * shares, width)] ^= 1
    return np.bitwise_xor.accumulate(toggles, axis=1)[:, :width]


def _first_pixel_from(place: Host, length: int) -> Host:
    return np.clip(np.ceil(place - 0.5), 0, length).astype(np.intp)


def outline_of(mask: Host) -> Host:
    """One ring along the pixels' edges, from which `rasterized` gives exactly this mask again.

    Islands and holes are tied together, as the pieces in ops/_cutting.py are.
    """
    framed = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), bool)
    framed[1:-1, 1:-1] = mask
    changes = framed[1:] ^ framed[:-1]
    # The outline turns where an odd number of the four pixels around a point are set.
    ys, xs = np.divmod(np.flatnonzero(changes[:, 1:] ^ changes[:, :-1]), mask.shape[1] + 1)
    # In each row and each column, an edge joins the first two turns, the next two, and so on.
    by_column, down = np.argsort(xs, kind="stable"), np.empty(len(xs), np.intp)
    down[by_column] = by_column[np.arange(len(xs)) ^ 1]
    following, rings = down.tolist(), list[list[int]]()
    unused = bytearray(b"\1") * (len(xs) // 2)  # for each edge along a row
    while (edge := unused.find(1, rings[-1][0] // 2 if rings else 0)) >= 0:
        ring, turn = list[int](), 2 * edge
        while unused[turn // 2]:
            unused[turn // 2] = 0
            ring += turn, turn ^ 1
            turn = following[turn ^ 1]
        rings.append(ring)
    path = rings[0] if len(rings) == 1 else [turn for ring in rings for turn in (*ring, ring[0])]
    path += [ring[0] for ring in rings[-2:0:-1]]  # and the same way back
    return np.stack([xs[path], ys[path]], axis=1).astype(float)
