"""Resizing by the definitions, as dense float64 matrices. It shares no code with augpad."""

import numpy as np

FILTERS = {
    "box": lambda x: ((x > -0.5) & (x <= 0.5)) * 1.0,
    "bilinear": lambda x: np.maximum(1 - abs(x), 0),
    "bicubic": lambda x: np.select(
        [abs(x) < 1, abs(x) < 2],
        [1.5 * abs(x) ** 3 - 2.5 * x**2 + 1, -0.5 * abs(x) ** 3 + 2.5 * x**2 - 4 * abs(x) + 2],
    ),
    "lanczos": lambda x: np.where(abs(x) < 3, np.sinc(x) * np.sinc(x / 3), 0),
}
INTERPOLATIONS = ["nearest", *FILTERS]


def matrix(length, resized, interpolation, antialias=True):
    """Row i holds the weights of output i."""
    j, i = np.arange(length), np.arange(resized)[:, None]
    # One division of whole numbers, so that a pixel on the box's edge falls on the right side.
    width = max(length, resized) if antialias else resized
    weights = FILTERS[interpolation](((2 * j + 1) * resized - (2 * i + 1) * length) / (2 * width))
    return weights / weights.sum(1, keepdims=True)


def nearest(array, sizes):
    """`sizes` maps axes to their new lengths."""
    for axis, size in sizes.items():
        array = array.take((2 * np.arange(size) + 1) * array.shape[axis] // (2 * size), axis)
    return array


def resize(array, sizes, interpolation="bilinear", antialias=True):
    """In float64, clipped to an integer dtype's range but not rounded."""
    if interpolation == "nearest":
        return nearest(array, sizes).astype("f8")
    result = array.astype("f8")
    for axis, size in sizes.items():
        weights = matrix(array.shape[axis], size, interpolation, antialias)
        result = np.moveaxis(np.tensordot(weights, result, (1, axis)), 0, axis)
    if array.dtype.kind in "iu":
        return result.clip(np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
    return result.clip(0, 1) if array.dtype.kind == "b" else result


def assert_close(result, exact, source):
    """Integers are the exact value rounded, but for the error of uint8's fixed-point weights."""
    assert result.shape == exact.shape
    assert result.dtype.newbyteorder("=") == source.dtype.newbyteorder("=")
    if result.dtype.kind == "f":
        largest = float(abs(source).max(initial=1))
        tolerance = largest * max(4 * float(np.finfo(result.dtype).eps), 1e-13)
    else:
        tolerance = 0.75 if result.dtype == np.uint8 else 0.55
    assert abs(result.astype("f8") - exact).max(initial=0) <= tolerance
