"""Parts of an array, by a span on each axis, and the part that a window reads."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..expr._symbols import Number, clamp, maximum, minimum, where

Span: TypeAlias = tuple[Number, Number]  # of an axis: the first index, and the one past the last

Spans: TypeAlias = dict[int, Span]  # by axis; one that is left out is whole


class Extent(NamedTuple):
    """All of a pass's source."""

    shape: Sequence[Number]
    wraps: bool  # a span may run past the end of its axis, and then goes on from the start


def lengths_of(spans: Spans, whole: Sequence[Number]) -> tuple[Number, ...]:
    return tuple([spans[a][1] - spans[a][0] if a in spans else n for a, n in enumerate(whole)])


def covering(
    low: Number, high: Number, extent: Number, mode: str | None, wraps: bool
) -> tuple[Span, Number]:
    """The span of an axis that the positions from `low` to `high` read under a boundary rule.

    On that span alone, the rule gives the same for the positions less the shift that is returned.
    """
    if mode is None:
        return (low, high + 1), low
    if mode == "constant":
        first = clamp(low, 0, extent)
        return (first, clamp(high + 1, first, extent)), first
    last = extent - 1
    if mode == "wrap":
        first, count = low % maximum(extent, 1), high + 1 - low
        fits = count <= (extent if wraps else extent - first)
        return (where(fits, first, 0), where(fits, first + count, extent)), where(fits, low, 0)
    shift: Number = 0
    is_mirrored: Number = 0
    if mode != "edge":
        # By whole periods, bring `low` into the array, or into its mirror image just before it.
        gap = int(mode == "symmetric")
        period = maximum(2 * (last + gap), 1)
        phase = low % period
        is_mirrored = phase > last
        shift = low - phase + is_mirrored * period
        low, high = low - shift, high - shift
        low, high = (
            where(is_mirrored, -high - gap, minimum(low, period - gap - high)),
            maximum(high, -low - gap),
        )
    first = maximum(minimum(low, last), 0)
    stop = minimum(maximum(high, first) + 1, extent)
    return (first, stop), shift + where(is_mirrored, -first, first)
