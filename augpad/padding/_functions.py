"""The public functions beside `pad`. Pickles name them by this module, so they stay here."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import _lazy
from ..arrays._lazy import as_array
from ..arrays._types import ArrayT
from ..support._arguments import as_ints
from ._arguments import Axes, PadWidth, as_widths
from ._backward import BACKWARDS
from ._out import check_out
from ._pad import grown_shape
from ._ragged import stack_padded
from ._windows import CROPS, FLIPS, read_window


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
        return BACKWARDS.run(grad, (pad_width,), (mode, axes), out)
    if out is None:
        raise ValueError("accumulate=True adds the result to `out`, but out is None. Pass one.")
    sums = BACKWARDS.run(grad, (pad_width,), (mode, axes))
    check_out(out, as_array(grad), tuple(sums.shape))
    out += sums
    return out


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
    if type(array) is not np.ndarray and _lazy.is_lazy(array):
        array, start = read_window(array, start, size, axes, mode)
    return CROPS.run(array, (start, size), (axes, mode, fill))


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
    return FLIPS.run(array, (), (axes,))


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
    return stack_padded(arrays, mode, fill, multiple, axes, return_mask)
