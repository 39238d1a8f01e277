"""Padding whose values are computed, axis after axis, in array operations of any library.

Each rule takes the steps of `numpy.pad`, in its precision, so that the results are the same.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..arrays._arrays import (
    backend_of,
    constant,
    device_of,
    flipped,
    in_order,
    is_masked,
    memory_order,
    namespace,
    widest,
)
from ..arrays._types import Array, Host, Order, along, empty, host_dtype
from ..expr._symbols import Number
from ..expr._values import Values
from ..ops._boundary import source_index
from ..ops._pass import check_size
from ..run._execute import remask

STATISTICS = ("maximum", "mean", "median", "minimum")


class Border(NamedTuple):
    """How one axis grows."""

    axis: int
    widths: tuple[int, int]
    mode: str  # one of `numpy.pad`'s, or "odd reflect" or "odd symmetric"
    options: tuple[Any, Any]  # each side's constant, end value or stat length


class Surface(Protocol):
    @property
    def data(self) -> Array:
        """What has been filled so far."""

    def grow(self, axis: int, widths: Sequence[int], sides: Sequence[Array]) -> None:
        """Add each side's values, broadcast to its width. None leaves them unset."""


class _InPlace:
    """For NumPy: one allocation, which is filled from the middle outwards."""

    def __init__(self, array: Host, borders: Sequence[Border], out: Host) -> None:
        self._out = out
        self._region: list[Any] = [slice(None)] * array.ndim + [...]
        for axis, (before, _), _, _ in borders:
            self._region[axis] = slice(before, before + array.shape[axis])
        self.data[...] = array

    @property
    def data(self) -> Host:
        return self._out[tuple(self._region)]

    def grow(self, axis: int, widths: Sequence[int], sides: Sequence[Array]) -> None:
        region, (before, after) = self._region, sides
        start, stop = region[axis].start, region[axis].stop
        if before is not None:
            region[axis] = slice(start - widths[0], start)
            self._out[tuple(region)] = before
        if after is not None:
            region[axis] = slice(stop, stop + widths[1])
            self._out[tuple(region)] = after
        region[axis] = slice(start - widths[0], stop + widths[1])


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
    shape: tuple[Number, ...]
    order: Order
    borders: Sequence[Border]

    def run(self, array: Array, values: Values, out: Array) -> Array:
        if type(array) is np.ndarray:
            if out is None:
                shape = list(array.shape)  # quicker than evaluating `self.shape`
                for border in self.borders:
                    shape[border.axis] += sum(border.widths)
                check_size(shape, array.dtype)
                out = empty(shape, array.dtype, self.order)
            elif any(border.mode == "mean" for border in self.borders):
                # A sum's rounding follows the memory order, so keep to NumPy's.
                out = empty(out.shape, array.dtype, memory_order(array))
            elif any(border.mode == "empty" for border in self.borders):
                out[...] = np.zeros((), out.dtype)  # no stale values in a caller's buffer
            surface = _InPlace(array, self.borders, out)
            if any(border.mode != "empty" for border in self.borders):
                self._paint(surface)
            return out
        if is_masked(array):
            mask = np.ma.getmaskarray(array)
            masking = self._replace(borders=[_for_mask(b, mask.dtype) for b in self.borders])
            return remask(
                array, self.run(array.data, values, None), masking.run(mask, values, None)
            )
        backend = backend_of(array)
        if cls := backend.pixel_class(array):
            return backend.with_class(self.run(backend.plain(array), values, None), cls)
        if (host := backend.as_host(array)) is not None:
            return backend.from_host(self.run(host, values, None))
        painted = self._paint(_Joined(backend.widened(array)))
        result = namespace(array).astype(painted, array.dtype, copy=painted is array)
        return in_order(result, self.order)

    def _paint(self, surface: Surface) -> Array:
        for border in self.borders:
            if border.mode == "empty" or (border.mode != "constant" and 0 in surface.data.shape):
                surface.grow(border.axis, border.widths, (None, None))
            else:
                _RULES.get(border.mode, _copies)(surface, border)
        return surface.data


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


def _constants(surface: Surface, border: Border) -> None:
    sides: Sequence[Array] = border.options
    if not isinstance(surface, _InPlace):
        sides = [constant(value, surface.data, surface.data.dtype) for value in sides]
    surface.grow(border.axis, border.widths, sides)


def _copies(surface: Surface, border: Border) -> None:
    data, (axis, (before, after), mode, _) = surface.data, border
    if mode == "edge":
        return surface.grow(axis, border.widths, _ends(data, axis))
    length, sides = data.shape[axis], []
    for positions in np.arange(-before, 0), np.arange(length, length + after):
        index = constant(source_index(np, positions, length, mode), data)
        if isinstance(data, np.ndarray):  # `take` would first copy the whole strided view
            sides.append(data[(*[slice(None)] * axis, index)])
        else:
            sides.append(namespace(data).take(data, index, axis=axis))
    surface.grow(axis, border.widths, sides)


def _odd_reflection(surface: Surface, border: Border) -> None:
    """Turn the data about its end points, as far as it reaches, until the border is full."""
    axis, (before, after), data = border.axis, border.widths, surface.data
    length, lead = data.shape[axis], (slice(None),) * axis
    if length == 1:
        return surface.grow(axis, border.widths, _ends(data, axis))
    skip = int(border.mode == "odd reflect")  # whether the end point itself is left out
    is_bool = host_dtype(data.dtype).kind == "b"

    def turned(end: int, start: int, count: int) -> Array:
        chunk = flipped(data[(*lead, slice(start, start + count), ...)], axis)
        if is_bool:
            chunk = namespace(data).astype(chunk, namespace(data).int8)
        return 2 * data[(*lead, slice(end, end + 1), ...)] - chunk

    while before or after:
        filled = data.shape[axis]
        reach = (filled - skip) // (length - skip) * (length - skip)
        left, right = min(before, reach), min(after, reach)
        sides = (
            turned(0, skip, left) if left else None,
            turned(filled - 1, filled - skip - right, right) if right else None,
        )
        surface.grow(axis, (left, right), sides)
        before, after, data = before - left, after - right, surface.data


def _ramps(surface: Surface, border: Border) -> None:
    axis, data = border.axis, surface.data
    left, right = (
        _ramp(end, data[(*[slice(None)] * axis, edge, ...)], width, axis) if width else None
        for end, edge, width in zip(border.options, (0, -1), border.widths, strict=True)
    )
    surface.grow(axis, border.widths, (left, None if right is None else flipped(right, axis)))


def _ramp(end: Any, edge: Array, width: int, axis: int) -> Array:
    """From `end` up to, but not including, `edge`, along a new axis."""
    xp, dtype = namespace(edge), host_dtype(edge.dtype)
    working = np.result_type(end, dtype, 1.0)
    # The new axis starts outermost, so that the inner loops are long.
    start, steps = np.asarray(end, working), np.arange(width, dtype=working)
    steps = steps.reshape((width,) + (1,) * edge.ndim)
    if xp is np:
        rise = np.subtract(edge, start, dtype=working)
    else:
        start, steps = (constant(values, edge, widest(edge, working)) for values in (start, steps))
        rise = xp.astype(edge, start.dtype) - start
    step = rise / width
    # If any step is zero it may have underflowed, and NumPy then divides first for all of them.
    order = (*range(1, axis + 1), 0, *range(axis + 1, edge.ndim + 1))
    if xp is not np:
        divides_first = xp.any(step == 0)
        ramp = xp.where(divides_first, steps / width, steps) * xp.where(divides_first, rise, step)
        return xp.permute_dims(
            xp.floor(ramp + start) if dtype.kind in "iu" else ramp + start, order
        )
    if np.count_nonzero(step) < step.size:
        steps, step = np.divide(steps, width, out=steps), rise
    ramp = np.multiply(steps, step, out=steps if edge.ndim == 0 else None)
    ramp += start
    if dtype.kind in "iu":  # cast here, as that is slow in a copy that transposes
        ramp = np.floor(ramp, out=ramp).astype(dtype)
    return ramp.transpose(order)


def _statistics(surface: Surface, border: Border) -> None:
    data, axis = surface.data, border.axis
    length = data.shape[axis]
    counts = [length if count is None else min(count, length) for count in border.options]
    first, last = _ends(data, axis, counts)
    left = _statistic(first, axis, border.mode)
    right = left if counts == [length, length] else _statistic(last, axis, border.mode)
    surface.grow(axis, border.widths, (left, right))


def _statistic(values: Array, axis: int, mode: str) -> Array:
    xp, kind = namespace(values), host_dtype(values.dtype).kind
    if mode in ("maximum", "minimum"):
        return (xp.max if mode == "maximum" else xp.min)(values, axis=axis, keepdims=True)
    if xp is np:
        result = (np.mean if mode == "mean" else np.median)(values, axis=axis, keepdims=True)
        return np.rint(result, out=result) if kind in "iu" else result
    if kind in "biu":
        values = xp.astype(values, widest(values, np.dtype(np.float64)))
    if mode == "median" and (count := values.shape[axis]):  # which the array API lacks
        ordered = xp.sort(values, axis=axis)
        middle = ordered[along(axis, (count - 1) // 2, count // 2 + 1)]
        greatest = ordered[along(axis, count - 1, count)]
        values = xp.where(xp.isnan(greatest), greatest, middle)
    result = xp.mean(values, axis=axis, keepdims=True)
    return xp.round(result) if kind in "iu" else result


_RULES: dict[str, Callable[[Surface, Border], None]] = {
    "constant": _constants,
    "linear_ramp": _ramps,
    "odd reflect": _odd_reflection,
    "odd symmetric": _odd_reflection,
    **dict.fromkeys(STATISTICS, _statistics),
}
