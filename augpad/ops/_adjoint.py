"""The transpose of a gather's geometry. It only gathers and adds slices, so it is deterministic."""

from typing import Any, NamedTuple

from ..arrays._arrays import backend_of, device_of, namespace
from ..arrays._types import Array, along, inverse
from ..expr._symbols import is_drawn
from ..expr._values import Values
from ._boundary import period_of, runs
from ._gather import GatherPass
from ._indexing import Indexing


class _Axis(NamedTuple):
    size: int
    first: int
    extent: int
    mode: str | None


def adjoint(pass_: GatherPass, grad: Array, values: Values, source_shape: tuple[int, ...]) -> Array:
    """Sum each element of `grad` into the source element that the pass reads for it."""
    xp = namespace(grad)
    if 0 in source_shape or 0 in grad.shape:
        return xp.zeros(source_shape, dtype=grad.dtype, device=device_of(grad))
    indexing = Indexing(grad, values)
    result = grad
    for place, mapped in enumerate(pass_.axes):
        if not mapped.moves:
            continue
        start, step = indexing.column(mapped.start), indexing.column(mapped.step)
        axis = _Axis(values(mapped.size), values(mapped.first), values(mapped.extent), mapped.mode)
        if is_drawn(mapped.start) or is_drawn(mapped.step):
            start = start + indexing.arange(1)  # an array, even for one sample
            result, start = _lay_out(result, place, axis, start, step, indexing, pass_.batched)
        elif step < 0:
            result, start = xp.flip(result, axis=place), start - (axis.size - 1)
        result = _fold(result, place, axis, start, source_shape[mapped.source])
    if result is grad:
        result = backend_of(grad).copy(grad)
    sources = [axis.source for axis in pass_.axes]
    result = result[(*[0 if source < 0 else slice(None) for source in sources], ...)]
    return xp.permute_dims(result, inverse([source for source in sources if source >= 0]))


def _lay_out(
    grad: Array,
    place: int,
    axis: _Axis,
    start: Array,
    step: Array,
    indexing: Indexing,
    batched: bool,
) -> tuple[Array, int]:
    """Put each sample's window on one stretch of positions; return it and where it starts."""
    xp = indexing.xp
    period = period_of(axis.mode, axis.extent)
    leftmost = start + (step - 1) // 2 * (axis.size - 1)
    # However far away a window is, one near the source reads the same elements.
    if period:
        first, length, nearby = 0, period + axis.size - 1, leftmost % period
    elif axis.mode in ("constant", None):
        first, length, nearby = 0, axis.extent, leftmost
    else:
        first, length = -axis.size, axis.extent + 2 * axis.size
        nearby = xp.clip(leftmost, first, axis.extent)
    index = (first + indexing.arange(length) - (start - leftmost + nearby)) * step
    inside = (index >= 0) & (index < axis.size)
    taken = indexing.take(grad, xp.where(inside, index, 0), place, batched)
    return namespace(grad).where(indexing.spread(inside, place), taken, 0), first


def _fold(grad: Array, place: int, axis: _Axis, start: int, length: int) -> Array:
    """Sum the positions from `start` on into the `length` elements of the source's axis."""
    xp = namespace(grad)
    before, size, after = grad.shape[:place], grad.shape[place], grad.shape[place + 1 :]
    period = period_of(axis.mode, axis.extent)
    if period and size > 2 * period:
        laps, rest = size // period, size % period
        stacked = xp.reshape(grad[along(place, 0, size - rest)], (*before, laps, period, *after))
        summed = xp.sum(stacked, axis=place, dtype=grad.dtype)
        grad = _add(summed, along(place, 0, rest), grad[along(place, size - rest, size)])
        size = period
    total = xp.zeros((*before, length, *after), dtype=grad.dtype, device=device_of(grad))
    for run in runs(start, size, axis.extent, axis.mode):
        piece, low = grad[along(place, run.at, run.at + run.length)], axis.first + run.first
        if run.step == 0:
            piece = xp.sum(piece, axis=place, dtype=grad.dtype, keepdims=True)
        elif run.step < 0:
            piece, low = xp.flip(piece, axis=place), low - (run.length - 1)
        total = _add(total, along(place, low, low + piece.shape[place]), piece)
    return total


def _add(total: Array, where: tuple[Any, ...], piece: Array) -> Array:
    return backend_of(total).written(total, where, total[where] + piece)
