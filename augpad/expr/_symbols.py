"""`Expr`: a number that is known only once there is an image and a draw.

Arithmetic on plain numbers stays plain, so the functions here take either. Integers are int64 and
reals float64, and each operation is exact or rounds as IEEE 754 says, so every machine agrees.
"""

import itertools
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol, TypeAlias

from ._operations import ON_NUMBERS, OPERATIONS


class Decider(Protocol):
    """Knows the sizes of the call that is being described."""

    def value(self, number: "Number") -> Any: ...

    def assume(self, condition: "Number") -> None: ...


CURRENT: ContextVar[Decider] = ContextVar("augpad_trace")
_serials = itertools.count()


class Expr:
    """A node of an expression. Comparisons give 0 or 1, which `&`, `|` and `negate` combine.

    `if expr` and `int(expr)` answer for the sizes at hand, and record that the description holds
    only for sizes that give the same answer. What depends on a draw needs `where`.
    """

    __slots__ = ("data", "is_drawn", "is_real", "op", "operands", "serial")
    __array_ufunc__ = None  # so that NumPy's scalars leave the arithmetic to this class

    def __init__(
        self, op: str, operands: "Sequence[Number]" = (), is_real: bool = False, data: Any = None
    ) -> None:
        self.op, self.operands, self.is_real, self.data = op, operands, is_real, data
        self.is_drawn: bool = op == "draw" or any(map(is_drawn, operands))
        self.serial = next(_serials)  # an operand's is always lower

    def __add__(self, other: "Number") -> "Number":
        return _apply("add", self, other) if _any_real(self, other) else _sum(self, other, 1)

    __radd__ = __add__

    def __sub__(self, other: "Number") -> "Number":
        return _apply("subtract", self, other) if _any_real(self, other) else _sum(self, other, -1)

    def __rsub__(self, other: "Number") -> "Number":
        return _apply("subtract", other, self) if _any_real(self, other) else _sum(other, self, -1)

    def __neg__(self) -> "Number":
        return self * -1

    def __abs__(self) -> "Number":
        return maximum(self, -self)

    def __mul__(self, other: "Number") -> "Number":
        if isinstance(other, int) and not self.is_real:
            return _sum(0, self, other)
        return _apply("multiply", self, other)

    __rmul__ = __and__ = __rand__ = __mul__

    def __or__(self, other: "Number") -> "Number":
        return maximum(self, other)

    __ror__ = __or__

    def __truediv__(self, other: "Number") -> "Number":
        return _apply("divide", real(self), other)

    def __rtruediv__(self, other: "Number") -> "Number":
        return _apply("divide", other, real(self))

    def __floordiv__(self, other: "Number") -> "Number":
        return self if is_constant(other, 1) else _divided("floor_divide", self, other)

    def __rfloordiv__(self, other: "Number") -> "Number":
        return _divided("floor_divide", other, self)

    def __mod__(self, other: "Number") -> "Number":
        return _divided("remainder", self, other)

    def __rmod__(self, other: "Number") -> "Number":
        return _divided("remainder", other, self)

    def __lt__(self, other: "Number") -> "Number":
        return _compare("less", self, other)

    def __gt__(self, other: "Number") -> "Number":
        return _compare("less", other, self)

    def __le__(self, other: "Number") -> "Number":
        return negate(self > other)

    def __ge__(self, other: "Number") -> "Number":
        return negate(self < other)

    def __eq__(self, other: object) -> "Number":  # type: ignore[override]
        return _compare("equal", self, other) if isinstance(other, (Expr, int, float)) else False

    def __ne__(self, other: object) -> "Number":  # type: ignore[override]
        return negate(self == other)

    def __hash__(self) -> int:
        return self.serial

    def __bool__(self) -> bool:
        holds = bool(self._decide())
        condition = self != 0 if self.is_real else self
        CURRENT.get().assume(condition if holds else negate(self))
        return holds

    def __int__(self) -> int:
        value = self._decide()
        CURRENT.get().assume(self == value)
        return int(value)

    def _decide(self) -> Any:
        if self.is_drawn:
            raise TypeError(
                "A draw cannot decide an `if`, `min` or `max`. Use `where`, `minimum` or `maximum`."
            )
        return CURRENT.get().value(self)

    def __repr__(self) -> str:
        """The value at hand, so that error messages can be written as if for plain numbers."""
        value = trace.value(self) if (trace := CURRENT.get(None)) else None
        return f"<{self.op}>" if value is None else str(value)


Number: TypeAlias = Expr | float  # an int is a float to type checkers


def input_symbols(first: int, count: int) -> tuple[Expr, ...]:
    """The integers that an expression is evaluated with, such as an array's lengths."""
    return tuple([Expr("input", data=index) for index in range(first, first + count)])


def is_drawn(number: Number) -> bool:
    return isinstance(number, Expr) and number.is_drawn


def is_real(number: Number) -> bool:
    return number.is_real if isinstance(number, Expr) else isinstance(number, float)


def is_constant(number: Number, value: float) -> bool:
    """Whether it is this value whatever the sizes and draws."""
    return not isinstance(number, Expr) and number == value


def may(condition: Number) -> bool:
    """Whether a condition holds for the sizes at hand. One that depends on a draw may."""
    return is_drawn(condition) or bool(condition)


def negate(condition: Number) -> Number:
    return _compare("equal", condition, 0)


def where(condition: Number, chosen: Number, otherwise: Number) -> Number:
    if _any_real(chosen, otherwise):
        chosen, otherwise = real(chosen), real(otherwise)
    if not isinstance(condition, Expr):
        return chosen if condition else otherwise
    if chosen is otherwise:
        return chosen
    return Expr("where", (condition, chosen, otherwise), is_real(chosen))


def minimum(a: Number, b: Number) -> Number:
    return _apply("minimum", a, b)


def maximum(a: Number, b: Number) -> Number:
    return _apply("maximum", a, b)


def clamp(number: Number, low: Number, high: Number) -> Number:
    return minimum(maximum(number, low), high)


def real(number: Number) -> Number:
    if not isinstance(number, Expr):
        return float(number)
    return number if number.is_real else Expr("real", (number,), True)


def sqrt(number: Number) -> Number:
    return _apply("sqrt", real(number))


def floor(number: Number) -> Number:
    """As an integer."""
    return _apply("floor", number, gives_real=False) if is_real(number) else number


def nearest(number: Number) -> Number:
    """The nearest integer, and of two the even one, as Python's `round` gives."""
    return _apply("nearest", number, gives_real=False) if is_real(number) else number


def look_up(table: Sequence[float], index: Number) -> Number:
    """`table[index]`, for a table of constants. An index outside it takes the nearer end."""
    entries = tuple(map(float, table)) if _any_real(*table) else tuple(map(int, table))
    if not isinstance(index, Expr):
        return entries[min(max(int(index), 0), len(entries) - 1)]
    return Expr("look_up", (index,), is_real(entries[0]), entries)


def operands_first(roots: Iterable[Number], known: Any = ()) -> list[Expr]:
    """The nodes under `roots`, operands first, but for those in `known` and what they rest on."""
    found: dict[int, Expr] = {}
    pending = list(roots)
    while pending:  # no recursion, as a long pipeline makes deep expressions
        node = pending.pop()
        if isinstance(node, Expr) and node.serial not in found and node not in known:
            found[node.serial] = node
            pending += node.operands
    return [found[serial] for serial in sorted(found)]


def _any_real(*numbers: Number) -> bool:
    return any(map(is_real, numbers))


def _apply(op: str, *operands: Number, gives_real: bool | None = None) -> Number:
    on_reals = _any_real(*operands)
    operands = tuple(map(real, operands)) if on_reals else operands
    if not any(isinstance(operand, Expr) for operand in operands):
        return OPERATIONS[op](ON_NUMBERS, *operands)
    return Expr(op, operands, on_reals if gives_real is None else gives_real)


def _divided(op: str, dividend: Number, divisor: Number) -> Number:
    if _any_real(dividend, divisor):
        raise TypeError("// and % take integers. For reals, use floor(a / b).")
    return _apply(op, dividend, divisor)


def _compare(op: str, a: Number, b: Number) -> Number:
    if not _any_real(a, b) and not isinstance(difference := _sum(a, b, -1), Expr):
        a, b = difference, 0
    return _apply(op, a, b, gives_real=False)


def _sum(a: Number, b: Number, factor: int) -> Number:
    """`a + factor * b` for integers, with like terms collected, so that `(H + 8) - H` is 8."""
    constant, weights = 0, dict[Expr, int]()
    for number, scale in (a, 1), (b, factor):
        if not isinstance(number, Expr):
            constant += scale * int(number)
        elif number.op != "sum":
            weights[number] = weights.get(number, 0) + scale
        else:
            constant += scale * number.data[0]
            for term, weight in number.data[1].items():
                weights[term] = weights.get(term, 0) + scale * weight
    weights = {term: weight for term, weight in weights.items() if weight}
    if not weights:
        return constant
    if constant == 0 and list(weights.values()) == [1]:
        return next(iter(weights))
    return Expr("sum", tuple(weights), data=(constant, weights))
