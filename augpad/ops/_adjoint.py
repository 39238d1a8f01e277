"""The transpose of a gather's geometry. It only gathers and adds slices, so it is deterministic."""

import dataclasses
from typing import Any, NamedTuple

from ..arrays._arrays import backend_of, device_of, namespace
from ..arrays._types import SCALARS, Array, DType, along, dtype_name, host_dtype, inverse
from ..cuda._forms import CudaForm
from ..expr._symbols import is_drawn
from ..expr._values import Values
from ._boundary import period_of, runs
from ._gather import GatherPass
from ._indexing import Indexing
from ._on_cuda import run_on_cuda, suits_cuda
from ._pass import WholePass


class _Axis(NamedTuple):
    size: int
    first: int
    extent: int
    mode: str | None


def adjoint(pass_: GatherPass, grad: Array, values: Values, source_shape: tuple[int, ...]) -> Array:
    """Sum each element of `grad` into the source element that the pass reads for it."""
    if suits_cuda(grad, values):
        if (transposed := pass_.for_cuda.get(grad.dtype)) is None:
            transposed = pass_.for_cuda[grad.dtype] = _transposed(pass_, grad.dtype)
        skip = pass_.batched
        is_whole = tuple(map(values, transposed.shape[skip:])) == source_shape[skip:]
        if is_whole and (result := run_on_cuda([transposed], grad, values)) is not None:
            return result
    return _sum_portably(pass_, grad, values, source_shape)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class AdjointPass(WholePass):
    """For a GPU, and for a gather whose boundary rules see all of its source."""

    forward: GatherPass

    def run(self, array: Array, values: Values) -> Array:
        shape = (*array.shape[: self.batched], *map(values, self.shape[self.batched :]))
        xp = namespace(array)  # the kernel sums in float64 too
        sums = _sum_portably(self.forward, xp.astype(array, xp.float64), values, shape)
        return xp.astype(sums, array.dtype)

    def native_form(self) -> None:
        return None

    def cuda_form(self) -> CudaForm | None:
        forward, skip = self.forward, int(self.batched)
        is_real = dtype_name(self.dtype) in SCALARS and host_dtype(self.dtype).kind == "f"
        if not is_real or forward.sample_axis > 0:
            return None
        places = _places(forward)[skip:]
        axes = [forward.axes[place] for place in places]
        return CudaForm(
            "adjoint",
            {"starts": [axis.start for axis in axes], "paces": [axis.step for axis in axes]},
            {
                "places": [place - skip for place in places],
                "moves": [axis.moves for axis in axes],
                "modes": [axis.mode or "constant" for axis in axes],
            },
            is_exact=False,
            source_shape=forward.shape[skip:],
        )


def _places(pass_: GatherPass) -> list[int]:
    """For each axis of the source, the output's."""
    places = [place for place, axis in enumerate(pass_.axes) if axis.source >= 0]
    return sorted(places, key=lambda place: pass_.axes[place].source)


def _transposed(pass_: GatherPass, dtype: DType) -> AdjointPass:
    shape = tuple([pass_.axes[place].extent for place in _places(pass_)])
    return AdjointPass(
        forward=pass_,
        letters="." * len(shape),
        shape=shape,
        source_dtype=dtype,
        dtype=dtype,
        batched=pass_.batched,
    )


def _sum_portably(
    pass_: GatherPass, grad: Array, values: Values, source_shape: tuple[int, ...]
) -> Array:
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
