"""Padding whose values are computed, axis after axis, in array operations of any library.

Each rule takes the steps of `numpy.pad`, in its precision, so that the results are the same.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ._arrays import (
    Array,
    Host,
    along,
    constant,
    device_of,
    empty,
    host_dtype,
    is_masked,
    is_tensor,
    memory_order,
    namespace,
    widest,
)
from ._boundary import source_index
from ._execute import remask, tensors
from ._portable import in_order

STATISTICS = ("maximum", "mean", "median", "minimum")


class Border(NamedTuple):
    """How one axis grows."""

    axis: int
    widths: tuple[int, int]
    mode: str  # one of `numpy.pad`'s, or "odd reflect" or "odd symmetric"
    options: tuple[Any, Any] = (None, None)  # each side's constant, end value or stat length


class Canvas(Protocol):
    data: Array  # what has been filled so far

    def grow(self, axis: int, widths: Sequence[int], sides: Sequence[Array]) -> None:
        """Add each side's values, broadcast to its width. None leaves them unset."""


class _InPlace:
    """For NumPy: one allocation, which is filled from the middle outwards."""

    def __init__(self, array: Host, borders: Sequence[Border], out: Host) -> None:
        self._out = out
        self._region: list[Any] = [slice(0, length) for length in array.shape]
        for axis, (before, _), _, _ in borders:
            self._region[axis] = slice(before, before + array.shape[axis])
        self.data = out[(*self._region, ...)]
        self.data[...] = array

    def grow(self, axis: int, widths: Sequence[int], sides: Sequence[Array]) -> None:
        region, out = self._region, self._out
        start, stop = region[axis].start, region[axis].stop
        spans = slice(start - widths[0], start), slice(stop, stop + widths[1])
        for region[axis], values in zip(spans, sides, strict=True):
            if values is not None:
                out[tuple(region)] = values
        region[axis] = slice(spans[0].start, spans[1].stop)
        self.data = out[tuple(region)]


class _Joined:
    """For other libraries: concatenation, which traces, differentiates and needs no writes."""

    def __init__(self, array: Array) -> None:
        self.data = array

    def grow(self, axis: int, widths: Sequence[int], sides: Sequence[Array]) -> None:
        data, xp = self.data, namespace(self.data)
        pieces = []
        for width, values in zip(widths, sides, strict=True):
            shape = (*data.shape[:axis], width, *data.shape[axis + 1 :])
            if values is None:
                pieces.append(xp.zeros(shape, dtype=data.dtype, device=device_of(data)))
            else:
                pieces.append(xp.broadcast_to(xp.astype(values, data.dtype), shape))
        self.data = xp.concat([pieces[0], data, pieces[1]], axis=axis)


class ComputedPad(NamedTuple):
    shape: tuple[int, ...]
    order: tuple[int, ...] | None
    borders: Sequence[Border]

    def __call__(self, array: Array, out: Array) -> Array:
        if type(array) is np.ndarray:
            if out is None:
                out = empty(self.shape, array.dtype, self.order)
            elif any(border.mode == "mean" for border in self.borders):
                # A sum's rounding follows the memory order, so keep to NumPy's.
                out = empty(self.shape, array.dtype, memory_order(array))
            elif any(border.mode == "empty" for border in self.borders):
                out[...] = np.zeros((), out.dtype)  # no stale values in a caller's buffer
            self._paint(_InPlace(array, self.borders, out))
            return out
        if is_masked(array):
            mask = np.ma.getmaskarray(array)
            masking = self._replace(borders=[_for_mask(b, mask.dtype) for b in self.borders])
            return remask(array, self(array.data, None), masking(mask, None))
        if not is_tensor(array):
            return self._paint(_Joined(namespace(array).asarray(array, copy=True)))
        if cls := tensors().pixel_class(array):
            return self(array.as_subclass(tensors().torch.Tensor), None).as_subclass(cls)
        if (host := tensors().as_host(array)) is not None:
            return tensors().from_array(self(host, None))
        painted = self._paint(_Joined(tensors().widened(array)))
        return in_order(painted.to(array.dtype, copy=painted is array), self.order)

    def _paint(self, canvas: Canvas) -> Array:
        for border in self.borders:
            if border.mode == "empty" or (0 in canvas.data.shape and border.mode != "constant"):
                canvas.grow(border.axis, border.widths, (None, None))
            else:
                _RULES.get(border.mode, _copies)(canvas, border)
        return canvas.data


def _for_mask(border: Border, dtype: np.dtype[Any]) -> Border:
    """A computed value is masked where the values that it starts from are."""
    if border.mode in ("constant", "empty"):
        return border._replace(mode="constant", options=(np.zeros((), dtype),) * 2)
    if border.mode in STATISTICS:
        return border._replace(mode="maximum")
    mode = "edge" if border.mode == "linear_ramp" else border.mode.removeprefix("odd ")
    return border._replace(mode=mode)


def _ends(data: Array, axis: int, counts: Sequence[int] = (1, 1)) -> tuple[Array, Array]:
    length = data.shape[axis]
    return data[along(axis, 0, counts[0])], data[along(axis, length - counts[1], length)]


def _constants(canvas: Canvas, border: Border) -> None:
    data = canvas.data
    sides = [constant(value, data, data.dtype) for value in border.options]
    canvas.grow(border.axis, border.widths, sides)


def _copies(canvas: Canvas, border: Border) -> None:
    data, (axis, (before, after), mode, _) = canvas.data, border
    if mode == "edge":
        return canvas.grow(axis, border.widths, _ends(data, axis))
    length, sides = data.shape[axis], []
    for positions in np.arange(-before, 0), np.arange(length, length + after):
        index = constant(source_index(np, positions, length, mode), data)
        if isinstance(data, np.ndarray):  # `take` would first copy the whole strided view
            sides.append(data[(*[slice(None)] * axis, index)])
        else:
            sides.append(namespace(data).take(data, index, axis=axis))
    canvas.grow(axis, border.widths, sides)


def _odd_reflection(canvas: Canvas, border: Border) -> None:
    """Turn the data about its end points, as far as it reaches, until the border is full."""
    axis, widths, xp = border.axis, border.widths, namespace(canvas.data)
    length = canvas.data.shape[axis]
    if length == 1:
        return canvas.grow(axis, widths, _ends(canvas.data, axis))
    skip = int(border.mode == "odd reflect")  # whether the end point itself is left out
    while any(widths):
        data = canvas.data
        filled = data.shape[axis]
        reach = (filled - skip) // (length - skip) * (length - skip)
        counts = [min(width, reach) for width in widths]
        mirrored = _ends(data[along(axis, skip, filled)], axis, counts)[0]
        chunks = mirrored, _ends(data[along(axis, 0, filled - skip)], axis, counts)[1]
        if host_dtype(data.dtype).kind == "b":
            chunks = xp.astype(chunks[0], xp.int8), xp.astype(chunks[1], xp.int8)
        sides = [
            2 * edge - xp.flip(chunk, axis=axis) if count else None
            for edge, chunk, count in zip(_ends(data, axis), chunks, counts, strict=True)
        ]
        canvas.grow(axis, counts, sides)
        widths = widths[0] - counts[0], widths[1] - counts[1]


def _ramps(canvas: Canvas, border: Border) -> None:
    axis, xp = border.axis, namespace(canvas.data)
    edges = _ends(canvas.data, axis)
    left, right = (
        _ramp(end, edge, width, axis) if width else None
        for end, edge, width in zip(border.options, edges, border.widths, strict=True)
    )
    canvas.grow(axis, border.widths, (left, None if right is None else xp.flip(right, axis=axis)))


def _ramp(end: Any, edge: Array, width: int, axis: int) -> Array:
    """From `end` up to, but not including, `edge`."""
    xp, dtype = namespace(edge), host_dtype(edge.dtype)
    host_working = np.result_type(end, dtype, 1.0)
    working = widest(xp, host_working)
    start = constant(np.asarray(end, host_working), edge, working)
    rise = xp.astype(edge, working) - start
    step = rise / width
    counts = np.arange(width).astype(host_working).reshape((-1,) + (1,) * (edge.ndim - axis - 1))
    steps = constant(counts, edge, working)
    # If any step is zero it may have underflowed, and NumPy then divides first for all of them.
    divide_first = xp.any(step == 0)
    ramp = xp.where(divide_first, steps / width, steps) * xp.where(divide_first, rise, step)
    ramp += start
    return xp.floor(ramp) if dtype.kind in "iu" else ramp


def _statistics(canvas: Canvas, border: Border) -> None:
    data, axis = canvas.data, border.axis
    length = data.shape[axis]
    counts = [length if count is None else min(count, length) for count in border.options]
    first, last = _ends(data, axis, counts)
    left = _statistic(first, axis, border.mode)
    right = left if counts == [length, length] else _statistic(last, axis, border.mode)
    canvas.grow(axis, border.widths, (left, right))


def _statistic(values: Array, axis: int, mode: str) -> Array:
    xp, kind = namespace(values), host_dtype(values.dtype).kind
    if mode in ("maximum", "minimum"):
        return (xp.max if mode == "maximum" else xp.min)(values, axis=axis, keepdims=True)
    if xp is np:
        result = (np.mean if mode == "mean" else np.median)(values, axis=axis, keepdims=True)
    else:
        if kind in "biu":
            values = xp.astype(values, widest(xp, np.dtype(np.float64)))
        if mode == "median" and (count := values.shape[axis]):  # which the array API lacks
            ordered = xp.sort(values, axis=axis)
            middle = ordered[along(axis, (count - 1) // 2, count // 2 + 1)]
            greatest = ordered[along(axis, count - 1, count)]
            values = xp.where(xp.isnan(greatest), greatest, middle)
        result = xp.mean(values, axis=axis, keepdims=True)
    return xp.round(result) if kind in "iu" else result


_RULES: dict[str, Callable[[Canvas, Border], None]] = {
    "constant": _constants,
    "linear_ramp": _ramps,
    "odd reflect": _odd_reflection,
    "odd symmetric": _odd_reflection,
    **dict.fromkeys(STATISTICS, _statistics),
}
