"""An sRGB pixel's lightness in CIELAB, and the pixel with another lightness.

It takes the steps of csrc/pixels/lightness.h, on three float32 arrays from 0 to 1.
"""

from collections.abc import Sequence

from ..arrays._arrays import namespace
from ..arrays._types import Array

# Polynomials that stand in for powers, lowest power first. The last two take a square root.
_TO_LINEAR = 0.0008766906, 0.03431102, 0.5003214, 0.7615729, -0.51905537, 0.3018157, -0.079863966
_FROM_LINEAR = -0.041576363, 1.5587938, -1.767386, 3.4338474, -4.2060847, 2.76342, -0.7410927
_CUBE_ROOT = 0.051705416, 1.9074297, -3.2234218, 5.936913, -6.856349, 4.2894683, -1.1058301
# X, Y and Z are shares of white's.
_TO_XYZ = (
    (0.4339528, 0.3762194, 0.1898278),
    (0.212671, 0.71516, 0.072169),
    (0.0177579, 0.1094765, 0.8727656),
)
_TO_RGB = (
    (3.0799349, -1.5371515, -0.5427834),
    (-0.9212342, 1.87599, 0.0452442),
    (0.0528897, -0.2040413, 1.1511517),
)


def _in_unit(x: Array) -> Array:
    xp = namespace(x)
    return xp.clip(xp.where(x > 0, x, 0.0), None, 1.0)


def _polynomial(x: Array, c: Sequence[float]) -> Array:
    square = x * x
    low = (x * c[1] + c[0]) + (x * c[3] + c[2]) * square
    return low + ((x * c[5] + c[4]) + square * c[6]) * (square * square)


def _of_root(x: Array, least: float, coefficients: Sequence[float], line: Array) -> Array:
    xp = namespace(x)
    root = xp.sqrt(xp.where(x > least, x, 1.0))  # so that no gradient is infinite
    return xp.where(x > least, _polynomial(root, coefficients), line)


def _mixed(matrix: Sequence[Sequence[float]], planes: Sequence[Array]) -> list[Array]:
    return [planes[0] * a + planes[1] * b + planes[2] * c for a, b, c in matrix]


def lab_roots(rgb: Sequence[Array]) -> list[Array]:
    """CIELAB's cube roots of X, Y and Z. Its a and b are their differences."""
    xp = namespace(rgb[0])
    linear = [
        xp.where(x > 0.04045, _polynomial(x, _TO_LINEAR), x * 0.07739938)
        for x in map(_in_unit, rgb)
    ]
    return [
        _of_root(x, 0.008856, _CUBE_ROOT, x * 7.787 + 0.13793103) for x in _mixed(_TO_XYZ, linear)
    ]


def lightness_of(roots: Sequence[Array]) -> Array:
    return roots[1] * 1.16 - 0.16


def with_lightness(roots: Sequence[Array], lightness: Array) -> list[Array]:
    xp, change = namespace(lightness), (lightness + 0.16) * 0.86206895 - roots[1]
    moved = [root + change for root in roots]
    xyz = [xp.where(x > 0.20689656, x * x * x, (x - 0.13793103) * 0.12841916) for x in moved]
    linear = map(_in_unit, _mixed(_TO_RGB, xyz))
    return [_in_unit(_of_root(x, 0.0031308, _FROM_LINEAR, x * 12.92)) for x in linear]
