"""The functions around `pad`: its shape and gradient, windows, flips and ragged stacks."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..executors._adjoint import adjoint
from ..executors._execute import tensors
from ..executors._gather import INDEX_MODES, AxisMap, GatherPass, gather_pass, unmoved
from ..executors._narrowing import covering
from ..executors._pass import check_size
from ..expressions._symbols import Number
from ..expressions._values import Values
from ..support import _lazy
from ..support._arguments import as_ints, check_extendable, exact_fill
from ..support._arrays import (
    Array,
    ArrayT,
    DType,
    Host,
    Order,
    as_array,
    device_of,
    host_dtype,
    is_masked,
    is_tensor,
    namespace,
)
from ._arguments import (
    Axes,
    PadWidth,
    as_axes,
    as_modes,
    as_numbers,
    as_widths,
    one_per_axis,
    spread_fill,
)
from ._dispatch import Dispatcher
from ._out import check_out
from ._pad import grown_shape, modes_by_axis, padding_maps

MAX_START = 2**59
_SMALL_ITEM = 16 << 10  # bytes


def padded_shape(
    shape: Sequence[int], pad_width: PadWidth, *, axes: Axes | None = None
) -> tuple[int, ...]:
    """Return the shape that `pad` would give, without any data.

    Args:
        shape: The input's shape.
        pad_width: As for `pad`.
        axes: As for `pad`.

    >>> import augpad
    >>> augpad.padded_shape((32, 32, 3), 4, axes=(0, 1))
    (40, 40, 3)
    """
    lengths = as_ints(shape, "shape")
    if any(length < 0 for length in lengths):
        raise ValueError(f"shape={lengths} has a negative length.")
    return tuple(map(int, grown_shape(lengths, as_widths(pad_width, axes, len(lengths))[1])))


@overload
def pad_backward(
    grad: ArrayT,
    pad_width: PadWidth,
    mode: str | Sequence[str] = ...,
    *,
    axes: Axes | None = ...,
    out: ArrayT | None = ...,
    accumulate: bool = ...,
) -> ArrayT: ...
@overload
def pad_backward(
    grad: ArrayLike,
    pad_width: PadWidth,
    mode: str | Sequence[str] = ...,
    *,
    axes: Axes | None = ...,
    out: NDArray[Any] | None = ...,
    accumulate: bool = ...,
) -> NDArray[Any]: ...
def pad_backward(
    grad: Any,
    pad_width: PadWidth,
    mode: str | Sequence[str] = "constant",
    *,
    axes: Axes | None = None,
    out: Any = None,
    accumulate: bool = False,
) -> Any:
    """Return the gradient of `pad` with respect to its input, with the same bits on every run.

    Each element of `grad` is added to the element that `pad` copied it from.

    Args:
        grad: The gradient with respect to the output of `pad`, so of the padded shape.
        pad_width: What `pad` was given.
        mode: What `pad` was given: `"constant"`, `"edge"`, `"reflect"`, `"symmetric"` or `"wrap"`,
            or a list with one of these for each of `axes`.
        axes: What `pad` was given.
        out: An array of the unpadded shape, which receives the result and is returned.
        accumulate: Whether to add the result to `out`, instead of overwriting it.

    >>> import numpy as np, augpad
    >>> augpad.pad_backward(np.ones(7), (2, 2), "reflect")
    array([2., 3., 2.])
    """
    if not accumulate:
        return _BACKWARDS.run(grad, (pad_width,), (mode, axes), out)
    if out is None:
        raise ValueError("accumulate=True adds the result to `out`, but out is None. Pass one.")
    sums = _BACKWARDS.run(grad, (pad_width,), (mode, axes))
    check_out(out, as_array(grad), tuple(sums.shape))
    out += sums
    return out


class _Backward(NamedTuple):
    shape: tuple[Number, ...]
    forward: GatherPass

    def run(self, grad: Array, values: Values, out: Array) -> Array:
        shape = tuple(map(values, self.shape))
        if is_masked(grad):
            raise TypeError("pad_backward takes no masked arrays. Call .filled(0) first.")
        if not is_tensor(grad):
            sums = adjoint(self.forward, grad, values, shape)
            return namespace(grad).astype(sums, grad.dtype, copy=False)
        return adjoint(self.forward, tensors().widened(grad), values, shape).to(grad.dtype)


def _prepare_backward(
    padded: tuple[Number, ...],
    dtype: DType,
    order: Order,
    pad_width: PadWidth,
    mode: str | Sequence[str],
    axes: Axes | None,
) -> _Backward:
    listed, widths = as_widths(pad_width, axes, len(padded))
    modes = modes_by_axis(mode, pad_width, listed, len(padded), INDEX_MODES)
    shape = grown_shape(padded, [(-before, -after) for before, after in widths])
    for axis, length in enumerate(shape):
        if length < 0:
            raise ValueError(
                f"grad of shape {padded} is too short on axis {axis} for widths {widths[axis]}. "
                "It must have the shape of pad's output."
            )
        if any(widths[axis]):
            check_extendable(axis, length, modes[axis])
    return _Backward(shape, gather_pass(padding_maps(shape, widths, modes), dtype))


@overload
def crop(
    array: ArrayT,
    start: Axes,
    size: Axes,
    *,
    axes: Axes | None = ...,
    mode: str | Sequence[str] = ...,
    fill: Any = ...,
) -> ArrayT: ...
@overload
def crop(
    array: ArrayLike,
    start: Axes,
    size: Axes,
    *,
    axes: Axes | None = ...,
    mode: str | Sequence[str] = ...,
    fill: Any = ...,
) -> NDArray[Any]: ...
def crop(
    array: Any,
    start: Axes,
    size: Axes,
    *,
    axes: Axes | None = None,
    mode: str | Sequence[str] = "constant",
    fill: Any = 0,
) -> Any:
    """Copy a window of an array. The window may lie partly or wholly outside the array.

    Args:
        array: An array or tensor. Of a zarr, h5py or xarray array, only the window is read.
        start: The window's first index: one int, or one for each of `axes`. A negative one lies
            before the first element, and does not count from the end.
        size: The window's length: one int, or one for each of `axes`.
        axes: The axes to crop. By default they are the leading ones, as many as `start` or `size`
            has entries.
        mode: What lies outside the array: `"constant"`, `"edge"`, `"reflect"`, `"symmetric"` or
            `"wrap"`, or a list with one of these for each of `axes`.
        fill: The constant: a number, or values that broadcast against the other axes.

    >>> import augpad
    >>> augpad.crop([1, 2, 3], -2, 4, mode="reflect")
    array([3, 2, 1, 2])
    """
    if type(array) is not np.ndarray and not is_tensor(array) and _lazy.is_lazy(array):
        array, start = _read_window(array, start, size, axes, mode)
    return _CROPS.run(array, (start, size), (axes, mode, fill))


def _read_window(
    array: _lazy.Sliceable, start: Axes, size: Axes, axes: Axes | None, mode: str | Sequence[str]
) -> tuple[Host, Any]:
    """The part of a lazy array that a crop needs, and the crop's start in that."""
    spans, starts = {}, []
    for axis in _crop_maps(_lazy.describe(array)[0], start, size, axes, mode):
        span, shift = covering(axis.start, axis.start + axis.size - 1, axis.extent, axis.mode, True)
        spans[axis.source] = int(span[0]), int(span[1])
        starts.append(axis.start - shift)
    return _lazy.read(array, spans), starts


def _prepare_crop(
    shape: tuple[Number, ...],
    dtype: DType,
    order: Order,
    start: Axes,
    size: Axes,
    axes: Axes | None,
    mode: str | Sequence[str],
    fill: Any,
) -> GatherPass:
    moved = {axis.source: axis for axis in _crop_maps(shape, start, size, axes, mode)}
    value = None
    if "constant" in as_modes(mode, len(moved)):
        still = [axis for axis in range(len(shape)) if axis not in moved]
        value = spread_fill(exact_fill(fill, host_dtype(dtype)), shape, still)
    maps = [moved.get(axis) or unmoved(axis, length) for axis, length in enumerate(shape)]
    return gather_pass(maps, dtype, order=order, fill=value)


def _crop_maps(
    shape: Sequence[Number], start: Axes, size: Axes, axes: Axes | None, mode: str | Sequence[str]
) -> list[AxisMap]:
    """Those of the axes that are cropped, in the order of `axes`."""
    if axes is None:
        axes = range(max(len(as_numbers(start, "start")), len(as_numbers(size, "size"))))
    listed = as_axes(axes, len(shape))
    starts, sizes = (
        one_per_axis(start, len(listed), "start"),
        one_per_axis(size, len(listed), "size"),
    )
    if any(n < 0 for n in sizes) or any(n > MAX_START or n < -MAX_START for n in starts):
        raise ValueError(
            f"Got start={start} and size={size}, but a size must not be negative, and a start "
            "must lie between -2**59 and 2**59."
        )
    maps = []
    for axis, at, count, rule in zip(
        listed, starts, sizes, as_modes(mode, len(listed)), strict=True
    ):
        if rule != "constant" and count:
            check_extendable(axis, shape[axis], rule)
        overhangs = at < 0 or at + count > shape[axis]
        maps.append(AxisMap(axis, count, 0, shape[axis], rule if overhangs else None, at, 1, True))
    return maps


@overload
def flip(array: ArrayT, axes: Axes | None) -> ArrayT: ...
@overload
def flip(array: ArrayLike, axes: Axes | None) -> NDArray[Any]: ...
def flip(array: Any, axes: Axes | None) -> Any:
    """Return a reversed copy. Unlike the view that `np.flip` returns, it has positive strides.

    Args:
        array: An array or tensor.
        axes: One axis or several, or None for all.

    >>> import augpad
    >>> augpad.flip([[1, 2], [3, 4]], 1)
    array([[2, 1],
           [4, 3]])
    """
    return _FLIPS.run(array, (), (axes,))


def _prepare_flip(
    shape: tuple[Number, ...], dtype: DType, order: Order, axes: Axes | None
) -> GatherPass:
    flipped = as_axes(axes, len(shape))
    maps = [unmoved(axis, length) for axis, length in enumerate(shape)]
    return gather_pass(
        [m.mirrored() if m.source in flipped else m for m in maps], dtype, order=order
    )


_BACKWARDS = Dispatcher(_prepare_backward)
_CROPS = Dispatcher(_prepare_crop)
_FLIPS = Dispatcher(_prepare_flip)


@overload
def pad_stack(
    arrays: Iterable[ArrayT],
    *,
    mode: str | Sequence[str] = ...,
    fill: Any = ...,
    multiple: Axes = ...,
    axes: Axes | None = ...,
    return_mask: Literal[False] = ...,
) -> ArrayT: ...
@overload
def pad_stack(
    arrays: Iterable[Any],
    *,
    mode: str | Sequence[str] = ...,
    fill: Any = ...,
    multiple: Axes = ...,
    axes: Axes | None = ...,
    return_mask: bool = ...,
) -> Any: ...
def pad_stack(
    arrays: Iterable[Any],
    *,
    mode: str | Sequence[str] = "constant",
    fill: Any = 0,
    multiple: Axes = 1,
    axes: Axes | None = None,
    return_mask: bool = False,
) -> Any:
    """Pad arrays of different sizes at their ends to one shape, and stack them on a new first axis.

    Args:
        arrays: Arrays or tensors of one kind, rank and dtype.
        mode: How to pad: `"constant"`, `"edge"`, `"reflect"`, `"symmetric"` or `"wrap"`, or a list
            with one of these for each of `axes`.
        fill: The constant: a number, or values that broadcast against the other axes.
        multiple: The common lengths are rounded up to a multiple of this: one int, or one for each
            of `axes`.
        axes: The axes that may differ, counted within one array. By default all may. For arrays of
            three or more axes, `multiple` needs them named.
        return_mask: Whether to return a pair: the result, and a boolean array of its shape that is
            true where it holds no padding.

    >>> import augpad
    >>> augpad.pad_stack([[1], [2, 3, 4]], fill=-1, multiple=2)
    array([[ 1, -1, -1, -1],
           [ 2,  3,  4, -1]])
    """
    items = list(arrays)
    hosts = tensors().as_hosts(items) if items and is_tensor(items[0]) else None
    items = hosts or [item if type(item) is np.ndarray else as_array(item) for item in items]
    listed, shape, ragged = _common_shape(items, axes, multiple)
    modes = dict(zip(listed, as_modes(mode, len(listed)), strict=True))
    # An axis on which nothing grows can carry a per-channel fill.
    growing = [axis for axis in listed if axes is not None or axis in ragged]
    window = (0, [shape[a] for a in growing]), (growing, [modes[a] for a in growing], fill)

    first, xp = items[0], namespace(items[0])
    if type(first) is np.ndarray:
        stacked = _stack_on_host(items, shape, window)
    else:
        stack = np.ma.stack if is_masked(first) else xp.stack
        stacked = stack([_CROPS.run(item, *window) for item in items])
    results = [stacked]
    if return_mask:
        real = xp.ones((), dtype=xp.bool, device=device_of(first))
        masks = [xp.broadcast_to(real, tuple(item.shape)) for item in items]
        results.append(pad_stack(masks, multiple=multiple, axes=axes))
    results = list(map(tensors().from_array, results)) if hosts else results
    return tuple(results) if return_mask else results[0]


def _stack_on_host(items: list[Host], shape: list[int], window: tuple[Any, Any]) -> Host:
    first, (growing, modes, _) = items[0], window[1]
    check_size((len(items), *shape), first.dtype)
    stacked = np.empty((len(items), *shape), first.dtype)
    if growing == [0] and modes == ["constant"] and stacked.nbytes < len(items) * _SMALL_ITEM:
        # Short sequences: filling all and copying each over it costs less than a kernel for each.
        stacked[...] = _CROPS.run(first[:0], *window)
        for row, item in zip(stacked, items, strict=True):
            row[: len(item)] = item
        return stacked
    for index, item in enumerate(items):
        _CROPS.run(item, *window, stacked[index, ...])
    return stacked


def _common_shape(
    items: list[Array], axes: Axes | None, multiple: Axes
) -> tuple[tuple[int, ...], list[int], set[int]]:
    """The axes that may differ, the shape of a padded item, and the axes on which one grows."""
    if not items:
        raise ValueError("pad_stack needs at least one array.")
    first, shapes = items[0], [item.shape for item in items]
    facts = map(type, items), [item.dtype for item in items], map(len, shapes)
    for index, item in enumerate(items) if any(len(set(each)) > 1 for each in facts) else ():
        if (type(item), item.dtype, item.ndim) != (type(first), first.dtype, first.ndim):
            described = [f"{x.ndim}-D {x.dtype} {type(x).__name__}" for x in (item, first)]
            raise ValueError(
                f"Item {index} is a {described[0]}, but item 0 is a {described[1]}. "
                "Items must have one kind, rank and dtype."
            )
    listed = as_axes(axes, first.ndim)
    multiples = list(map(int, one_per_axis(multiple, len(listed), "multiple")))
    if any(step < 1 for step in multiples):
        raise ValueError(f"multiple must be at least 1, but got {multiple}.")
    if axes is None and first.ndim > 2 and max(multiples) > 1:
        raise ValueError(
            f"multiple={multiple} would round up every axis of these {first.ndim}-D items, "
            "channels too. Pass axes, such as axes=(0, 1) for HWC."
        )
    shape, ragged = [], set()
    for axis, lengths in enumerate(map(set, zip(*shapes, strict=True))):
        if axis not in listed and len(lengths) > 1:
            raise ValueError(
                f"Items differ on axis {axis}, with the lengths {sorted(lengths)}, but that axis "
                "is not in axes. Add it to axes, so that it is padded."
            )
        step = multiples[listed.index(axis)] if axis in listed else 1
        shape.append(-(-max(lengths) // step) * step)
        if min(lengths) < shape[-1]:
            ragged.add(axis)
    return listed, shape, ragged
