"""Functions that C libraries and devices round differently, spelled out in exact operations."""

import math
from collections.abc import Sequence

from ._symbols import Number, look_up, nearest, real, sqrt, where

_LN2 = 0.6931471805599453


def _polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    """Coefficients come lowest power first."""
    total: Number = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def exp(x: Number, limit: float) -> Number:
    """For `abs(x) <= limit`, to about 12 digits. A lower limit makes a shorter expression."""
    halvings = max(math.frexp(limit)[1] + 3, 0)  # brings x below 1/8
    power = _polynomial(real(x) * 2.0**-halvings, [1 / math.factorial(n) for n in range(9)])
    for _ in range(halvings):
        power = power * power
    return power


def log(x: float) -> float:
    """Of a positive constant."""
    fraction, exponent = math.frexp(x)
    if fraction < 0.75:
        fraction, exponent = 2 * fraction, exponent - 1
    z = (fraction - 1) / (fraction + 1)
    series = _polynomial(z * z, [2 / (2 * n + 1) for n in range(13)])
    assert isinstance(series, float)
    return exponent * _LN2 + z * series


def log_of_drawn(x: Number) -> Number:
    """For `x` from 1e-10 to 1e10, to about 12 digits."""
    for _ in range(8):  # brings it near 1, where four terms give its logarithm
        x = sqrt(x)
    z = (x - 1) / (x + 1)
    return 2**9 * z * (1 + z * z * (1 / 3 + z * z * (1 / 5 + z * z * (1 / 7))))


def sin_cos(degrees: Number) -> tuple[Number, Number]:
    """Exact at every quarter turn."""
    quarters = nearest(real(degrees) / 90.0)
    x = (real(degrees) - quarters * 90.0) * (math.pi / 180)
    square = x * x
    sin = x * _polynomial(square, [(-1) ** n / math.factorial(2 * n + 1) for n in range(8)])
    cos = _polynomial(square, [(-1) ** n / math.factorial(2 * n) for n in range(9)])
    odd, quadrant = quarters % 2, quarters % 4
    return (
        where(odd, cos, sin) * look_up((1.0, 1.0, -1.0, -1.0), quadrant),
        where(odd, sin, cos) * look_up((1.0, -1.0, -1.0, 1.0), quadrant),
    )
