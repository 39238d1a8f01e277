"""The least and the greatest value that an expression can take, whatever is drawn."""

import itertools
import math
from typing import TypeAlias

from ._draws import MAX_COUNT
from ._operations import ON_NUMBERS, OPERATIONS
from ._symbols import Expr, Number, operands_first
from ._values import Values

_Bounds: TypeAlias = tuple[float, float] | None  # None if they are not known


def always_holds(condition: Number, values: Values) -> bool:
    """For the sizes in `values`. False may also mean that this could not be shown."""
    known: dict[Expr, _Bounds] = {}

    def bounds(number: Number) -> _Bounds:
        return (
            known[number] if isinstance(number, Expr) and number.is_drawn else (values(number),) * 2
        )

    for node in operands_first([condition]):
        if node.is_drawn:
            known[node] = _of_node(node, list(map(bounds, node.operands)))
    found = bounds(condition)
    return found is not None and found[0] > 0


def _of_node(node: Expr, given: list[_Bounds]) -> _Bounds:
    if node.op == "draw":
        count = 2 if node.data.is_chance else given[0][1] if given[0] else MAX_COUNT
        return 0, max(count, 1) - 1
    if node.op == "look_up":
        return min(node.data), max(node.data)
    if node.op == "equal" or (node.op == "less" and None in given):
        return 0, 1
    operands = [each for each in given if each is not None]
    if len(operands) < len(given):
        return None
    if node.op == "where":
        return min(operands[1][0], operands[2][0]), max(operands[1][1], operands[2][1])
    if node.op == "sum":
        pairs = zip(operands, node.data[1].values(), strict=True)
        terms = [sorted([low * weight, high * weight]) for (low, high), weight in pairs]
        low, high = (node.data[0] + sum(ends) for ends in zip(*terms, strict=True))
        return low, high
    if node.op in ("divide", "floor_divide", "remainder") and operands[1][0] <= 0:
        return None
    if node.op == "remainder":
        return 0, operands[1][1] - 1
    # The rest only rise or only fall with each operand.
    corners = [OPERATIONS[node.op](ON_NUMBERS, *ends) for ends in itertools.product(*operands)]
    return (min(corners), max(corners)) if all(map(math.isfinite, corners)) else None
