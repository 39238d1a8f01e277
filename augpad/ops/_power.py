"""The portable form of `signed_power` in csrc/pixels/curve.h, with the same steps."""

import math

from ..arrays._arrays import backend_of, namespace
from ..arrays._types import Array, dtype_name

_LN2 = 0.6931471805599453


def signed_power(x: Array, y: Array) -> Array:
    xp = namespace(x)
    is_single = dtype_name(x.dtype) == "float32"
    bias, log_terms, exp_terms = (127, 5, 8) if is_single else (1023, 11, 14)
    is_normal = xp.isfinite(x) & (xp.abs(x) >= 2.0 ** (1 - bias))
    size = xp.where(is_normal, xp.abs(x), 1.0)  # so that no gradient is NaN
    # The library's logarithm need only be near, as the lines after it make the split exact.
    exponent = xp.clip(xp.round(xp.log2(backend_of(x).detach(size))), None, bias - 1.0)
    fraction = size * 2.0**-exponent
    for _ in range(2):
        is_high = fraction >= math.sqrt(2)
        fraction = xp.where(is_high, fraction * 0.5, fraction)
        exponent = xp.where(is_high, exponent + 1, exponent)
    is_low = fraction * 2 < math.sqrt(2)
    fraction = xp.where(is_low, fraction * 2, fraction)
    exponent = xp.where(is_low, exponent - 1, exponent)
    z = (fraction - 1) / (fraction + 1)
    series: Array = 0.0
    for n in reversed(range(log_terms)):
        series = series * (z * z) + 2 / _LN2 / (2 * n + 1)
    exponent = y * (exponent + z * series)
    vanishes = ~(exponent >= 1 - bias) | ~is_normal
    exponent = xp.where(vanishes, 0.0, xp.clip(exponent, None, bias + 2.0))
    whole = xp.clip(xp.floor(exponent + (bias + 0.5)) - bias, None, float(bias))
    rest = (exponent - whole) * _LN2
    result: Array = 1.0
    for n in reversed(range(1, exp_terms)):
        result = result * (rest * (1 / n)) + 1
    result = xp.where(vanishes, 0.0, result * 2.0**whole)
    return xp.where((y == 1) | ~xp.isfinite(x), x, xp.where(x < 0, -result, result))
