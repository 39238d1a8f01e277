"""What each operation of an expression computes. csrc/code.cpp does the same for each sample.

Both sides of a `where` are evaluated, so no operation may fail: a division by zero and the root of
a negative number give zero, and a real that is too large for an integer is clamped.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

LARGEST = 2**61


class Arithmetic(NamedTuple):
    """The few functions that operators cannot spell, for plain numbers or for arrays."""

    where: Callable[[Any, Any, Any], Any]
    sqrt: Callable[[Any], Any]
    floor: Callable[[Any], Any]
    round: Callable[[Any], Any]
    to_integer: Callable[[Any], Any]
    to_real: Callable[[Any], Any]


ON_NUMBERS = Arithmetic(
    lambda condition, a, b: a if condition else b, math.sqrt, math.floor, round, int, float
)


def on_arrays(xp: Any) -> Arithmetic:
    return Arithmetic(
        xp.where,
        xp.sqrt,
        xp.floor,
        xp.round,
        lambda array: xp.astype(array, xp.int64),
        lambda array: xp.astype(array, xp.float64),
    )


def _division(divide: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda on, a, b: divide(on.where(b == 0, b, a), on.where(b == 0, b + 1, b))


def _bounded(on: Arithmetic, x: Any) -> Any:
    return on.where(x > LARGEST, float(LARGEST), on.where(x >= -LARGEST, x, -float(LARGEST)))


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": lambda on, a, b: a + b,
    "subtract": lambda on, a, b: a - b,
    "multiply": lambda on, a, b: a * b,
    "divide": _division(operator.truediv),
    "floor_divide": _division(operator.floordiv),
    "remainder": _division(operator.mod),
    "minimum": lambda on, a, b: on.where(b < a, b, a),
    "maximum": lambda on, a, b: on.where(a < b, b, a),
    "less": lambda on, a, b: on.to_integer(bool(a < b) if on is ON_NUMBERS else a < b),
    "equal": lambda on, a, b: on.to_integer(bool(a == b) if on is ON_NUMBERS else a == b),
    "where": lambda on, condition, a, b: on.where(condition != 0, a, b),
    "real": lambda on, a: on.to_real(a),
    "sqrt": lambda on, a: on.sqrt(on.where(a > 0, a, 0.0)),
    "floor": lambda on, a: on.to_integer(on.floor(_bounded(on, a))),
    "nearest": lambda on, a: on.to_integer(on.round(_bounded(on, a))),
}
