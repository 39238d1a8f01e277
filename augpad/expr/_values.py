"""Expressions evaluated in Python: on plain numbers, or in array operations for a batch."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from ..arrays._arrays import constant, device_of, is_tracer, jax_backend, namespace, to_host
from ..arrays._types import Array
from ._operations import ON_NUMBERS, OPERATIONS, on_arrays
from ._symbols import CURRENT, Expr, Number, operands_first

_ROUNDING = ("add", "subtract", "multiply", "divide")


class Values:
    """Gives each expression's value: a number, or an array with one per sample.

    `choices` has a row per draw and a column per sample. Unless it is `batched`, choices in host
    memory give plain numbers.
    """

    def __init__(self, inputs: Sequence[int], choices: Array = None, batched: bool = False) -> None:
        self.inputs, self.choices, self.batched = inputs, choices, batched
        # If not, they are on a device or in a trace, and Python cannot read them.
        self.are_on_host = choices is None or isinstance(choices, np.ndarray)
        self._has_arrays = batched or not self.are_on_host
        self._known: dict[Expr, Any] = {}

    def __call__(self, number: Number) -> Any:
        if not isinstance(number, Expr):
            return number
        if number.op == "input":  # as most that a call asks for are
            return self.inputs[number.data]
        known = self._known
        if number not in known:
            for node in operands_first([number], known):
                operands = [known[x] if isinstance(x, Expr) else x for x in node.operands]
                known[node] = self._compute(node, operands)
        return known[number]

    def of_sample(self, sample: int) -> "Values":
        """With plain numbers, for which choices on a device are fetched."""
        choices = self.choices[:, sample : sample + 1]
        return Values(self.inputs, to_host(choices))

    def _choice(self, node: Expr, count: Any) -> Any:
        row = self.choices[node.data.slot]
        return row if self._has_arrays else int(row[0])

    def _compute(self, node: Expr, operands: list[Any]) -> Any:
        if node.op == "input":
            return self.inputs[node.data]
        if node.op == "draw":
            return self._choice(node, *operands)
        if node.op == "sum":
            total, weights = node.data
            for operand, weight in zip(operands, weights.values(), strict=True):
                total = total + (operand if weight == 1 else operand * weight)
            return total
        if not (node.is_drawn and self._has_arrays):
            if node.op == "look_up":
                return node.data[min(max(operands[0], 0), len(node.data) - 1)]
            return OPERATIONS[node.op](ON_NUMBERS, *operands)
        xp = namespace(self.choices)
        if node.op == "look_up":
            table = constant(np.array(node.data), self.choices)
            return table[xp.clip(operands[0], 0, len(node.data) - 1)]
        operands = list(map(self._as_array, operands))
        if node.is_real and node.op in _ROUNDING and is_tracer(self.choices):
            operands = jax_backend().opaque(operands)
        with np.errstate(all="ignore"):
            return OPERATIONS[node.op](on_arrays(xp), *operands)

    def _as_array(self, value: Any) -> Array:
        if hasattr(value, "shape"):
            return value
        xp = namespace(self.choices)
        dtype = xp.float64 if isinstance(value, float) else xp.int64
        return xp.full((), value, dtype=dtype, device=device_of(self.choices))


class Trace:
    """While it is entered, `if` works on sizes, and `guards` collects what has been assumed."""

    def __init__(self, values: Values) -> None:
        self._values = values
        self.guards: list[Number] = []

    def value(self, number: Number) -> Any:
        """None for what needs a draw that has not been made."""
        is_open = isinstance(number, Expr) and number.is_drawn and self._values.choices is None
        return None if is_open else self._values(number)

    def assume(self, condition: Number) -> None:
        self.guards.append(condition)

    def __enter__(self) -> Self:
        self._token = CURRENT.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        CURRENT.reset(self._token)


class _Checker(Protocol):
    def holds(self, inputs: Sequence[int], /) -> bool: ...


class Guarded(Protocol):
    """A description that holds for all sizes that pass its guards."""

    @property
    def guards(self) -> Sequence[Number]: ...

    @property
    def native(self) -> _Checker | None: ...


Variant = TypeVar("Variant", bound=Guarded)
MAX_VARIANTS = 64


def find_variant(variants: Iterable[Variant], inputs: Sequence[int]) -> Variant | None:
    values = Values(inputs)
    for variant in variants:
        if variant.native.holds(inputs) if variant.native else all(map(values, variant.guards)):
            return variant
    return None


def keep_variant(variants: list[Variant], variant: Variant) -> Variant:
    variants[:] = [*variants[1 - MAX_VARIANTS :], variant]
    return variant
