"""Resampling in array operations, in any array library and on any device.

It follows the arithmetic that csrc/pixels/resample.h defines, and gives the kernel's bits.
"""

from collections.abc import Mapping

import numpy as np

from ..arrays._arrays import backend_of, constant, namespace, select, upload, widest
from ..arrays._types import Array, along, dtype_name, host_dtype
from ._taps import WEIGHT_BITS, Scaling, Weights

_FRACTION_BITS = 6
MAX_STRIP_TAPS = 128  # wider filters are summed in float64


def take_nearest(array: Array, scalings: Mapping[int, Scaling], rule: str) -> Array:
    for axis, scaling in scalings.items():
        array = _take(array, _beside(array, scaling, scaling.nearest_by(rule)), axis)
    return array


def blend_in_turns(
    array: Array, scalings: Mapping[int, Scaling], kernel: Weights, turns: str
) -> Array:
    """One of the two axes after the other, as `Turns` in csrc/pixels/resample.h explains."""
    (height, rows), (width, columns) = scalings.items()

    def in_order(*axes: int) -> Array:
        result, zero = array, np.zeros((1, 1), np.int64)
        for axis, other in axes, axes[::-1]:
            length = result.shape[other]
            kept = Scaling(zero, zero + length, zero + length, zero + np.arange(length), False)
            result = blend(
                result, {x: scalings[x] if x == axis else kept for x in scalings}, kernel
            )
        return result

    if turns == "width_first":
        return in_order(width, height)
    lost_rows, lost_columns = (_beside(array, x, x.length - x.resized) for x in (rows, columns))
    is_height_first = (lost_rows > 0) & (lost_rows > 2 * lost_columns)
    chosen = _spread(is_height_first, array, len(array.shape) - 1)
    return select(chosen, in_order(height, width), in_order(width, height))


def blend(
    array: Array, scalings: Mapping[int, Scaling], kernel: Weights, alpha_axis: int | None = None
) -> Array:
    """Resample the axes in turn. Scalings with a row per sample are for the samples along axis 0.

    Along `alpha_axis`, the last channel weighs the others.
    """
    dtype, widths = host_dtype(array.dtype), {}
    for axis, scaling in scalings.items():
        if isinstance(scaling.length, np.ndarray):  # so that the cost follows the pixels used
            least, end = kernel.sources(scaling)
            array = array[along(axis, least, end)]
            scalings = {**scalings, axis: scaling._replace(first=scaling.first - least)}
        widths[axis] = kernel.most_taps(scaling, array.shape[axis])

    def run(arithmetic: str) -> Array:
        if arithmetic == "fixed":
            return _blend_bytes(array, scalings, kernel, widths)
        floats = widest(array, np.dtype(arithmetic))
        return rounded_like(
            _blend_floats(array, floats, scalings, kernel, widths, alpha_axis), array
        )

    usual = "float32" if dtype.itemsize <= 2 or dtype == np.float32 else "float64"
    if dtype == np.uint8 and alpha_axis is None and len(scalings) == 2:
        usual = "fixed"
    if usual == "float64" or max(widths.values()) <= MAX_STRIP_TAPS:
        return run(usual)
    is_wide: Array = False
    for scaling in scalings.values():
        own = kernel.count_taps(scaling) > MAX_STRIP_TAPS
        if isinstance(own, np.ndarray) and own.all():
            return run("float64")
        is_wide = _beside(array, scaling, own) | is_wide
    return select(_spread(is_wide, array, len(array.shape) - 1), run("float64"), run(usual))


def _blend_bytes(
    array: Array, scalings: Mapping[int, Scaling], kernel: Weights, widths: Mapping[int, int]
) -> Array:
    xp = namespace(array)
    for done, (axis, scaling) in enumerate(scalings.items()):
        indices, weights, _ = kernel.weigh(scaling, widths[axis], fixed=True)
        indices = _beside(array, scaling, indices)
        weights = _beside(array, scaling, weights, xp.int32)
        sums: Array = 0
        for tap in range(widths[axis]):
            values = xp.astype(_take(array, indices[..., tap], axis), xp.int32, copy=False)
            sums = sums + values * _spread(weights[..., tap], array, axis)
        dropped = WEIGHT_BITS - _FRACTION_BITS
        array = sums if done else (sums + (1 << dropped - 1)) >> dropped
    levels = xp.round(xp.astype(array, xp.float32) * 2.0 ** -(WEIGHT_BITS + _FRACTION_BITS))
    return xp.astype(xp.clip(levels, 0.0, 255.0), xp.uint8)


def _blend_floats(
    array: Array,
    floats: object,
    scalings: Mapping[int, Scaling],
    kernel: Weights,
    widths: Mapping[int, int],
    alpha_axis: int | None,
) -> Array:
    xp = namespace(array)
    # Gradients, too, are to be summed in the wider type.
    if not isinstance(array, np.ndarray) or alpha_axis is not None:
        array = xp.astype(array, floats)
    if alpha_axis is not None:
        array[along(alpha_axis, None, -1)] *= array[along(alpha_axis, -1, None)]
    for axis, scaling in scalings.items():
        indices, weights, counts = kernel.weigh(scaling, widths[axis], fixed=False)
        weights = _beside(array, scaling, weights, floats)
        indices, counts, nearest = (
            _beside(array, scaling, table) for table in (indices, counts, scaling.nearest)
        )
        anchors = xp.astype(_take(array, nearest, axis), floats, copy=False)
        anchors = xp.where(xp.isfinite(anchors), anchors, 0.0)
        sums: Array = 0.0
        for tap in range(widths[axis]):
            values = xp.astype(_take(array, indices[..., tap], axis), floats, copy=False)
            # A weight of 0 would not keep an infinity out.
            values = xp.where(_spread(counts[..., tap], array, axis), values - anchors, 0.0)
            sums = sums + values * _spread(weights[..., tap], array, axis)
        array = anchors + sums
    if alpha_axis is not None:
        colours, alpha = array[along(alpha_axis, None, -1)], array[along(alpha_axis, -1, None)]
        colours[...] = colours / xp.clip(alpha, 0.5, None) * (alpha > 0.5)
    return array


def rounded_like(values: Array, like: Array) -> Array:
    """Round floats to the dtype of `like`, and clamp integers."""
    xp, dtype = namespace(values), host_dtype(like.dtype)
    if dtype.kind == "b":
        return values > 0.5
    if dtype.kind not in "iu":
        if dtype_name(like.dtype) in ("float16", "bfloat16"):
            values = xp.astype(values, xp.float32, copy=False)
        return xp.astype(values, like.dtype, copy=False)
    limits, real = np.iinfo(dtype), host_dtype(values.dtype).type
    values, most = xp.round(values), real(limits.max)
    if int(most) == limits.max:
        return xp.astype(xp.clip(values, float(limits.min), float(most)), like.dtype)
    below = xp.clip(values, float(limits.min), float(np.nextafter(most, real(0))))
    highest = constant(np.array(limits.max, dtype), like)
    return select(values >= float(most), highest, xp.astype(below, like.dtype))


def _beside(like: Array, scaling: Scaling, table: Array, dtype: object = None) -> Array:
    """One of a scaling's tables, in the library and on the device of `like`."""
    return (upload if scaling.is_drawn else constant)(table, like, dtype)


def _spread(table: Array, like: Array, axis: int) -> Array:
    """A (samples, outputs) table, shaped to broadcast along `axis`."""
    shape = [1] * like.ndim
    shape[0] = table.shape[0]
    shape[axis] *= table.shape[1]
    return namespace(table).reshape(table, tuple(shape))


def _take(array: Array, indices: Array, axis: int) -> Array:
    if indices.shape[0] == 1:
        return backend_of(array).take(array, indices[0, :], axis)
    return backend_of(array).take_along(array, _spread(indices, array, axis), axis)
