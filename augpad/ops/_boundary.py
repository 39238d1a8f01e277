"""The five index modes, as maps from a position on the endless line to a source index."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..arrays._types import Array


def period_of(mode: str | None, extent: int) -> int:
    """After how many positions the mode repeats; 0 if it only holds the edge or a constant."""
    if mode == "reflect":
        return 2 * extent - 2
    if mode == "symmetric":
        return 2 * extent
    return extent if mode == "wrap" else 0


def source_index(xp: Any, positions: Array, extent: int, mode: str | None) -> Array:
    """Under `constant`, a position outside gives the nearest edge, for the caller to fill over."""
    period = period_of(mode, extent)
    if period == 0:
        return xp.where(positions < 0, 0, xp.where(positions < extent, positions, extent - 1))
    phase = positions % period
    if mode == "wrap":
        return phase
    return xp.where(phase < extent, phase, period - int(mode == "symmetric") - phase)


class Run(NamedTuple):
    """`length` outputs from `at` on read source `first`, `first + step` and so on."""

    at: int
    length: int
    first: int
    step: int


def runs(start: int, size: int, extent: int, mode: str | None) -> Iterator[Run]:
    """The straight stretches of `size` positions from `start`. Constant borders are left out."""
    period = period_of(mode, extent)
    at = 0
    while at < size:
        position = (start + at) % period if period else start + at
        if 0 <= position < extent:
            length, first, step = extent - position, position, 1
        elif period:
            length, step = period - position, -1
            first = length - int(mode == "symmetric")
        elif position < 0:
            length, first, step = -position, 0, 0
        else:
            length, first, step = size, extent - 1, 0
        length = min(length, size - at)
        if step or mode not in ("constant", None):
            yield Run(at, length, first, step)
        at += length
