"""Takes the numbers out of a step's arguments, so that they can be inputs to its programs."""

from collections.abc import Iterable, Iterator
from typing import Any

from ._symbols import Expr


def without_numbers(values: Iterable[Any], numbers: list[float], rest: list[object]) -> None:
    """Add the ints and floats in nested tuples and dicts to `numbers`, and all else to `rest`."""
    for value in values:
        kind = type(value)
        if kind is float or kind is int:
            numbers.append(value)
            rest.append(kind)
        elif kind is tuple:
            rest.append(len(value))
            without_numbers(value, numbers, rest)
        elif isinstance(value, dict):
            rest.append(tuple(value))
            without_numbers(value.values(), numbers, rest)
        else:
            rest.append((value,))


def with_symbols(value: Any, places: Iterator[int]) -> Any:
    """Such a value with a symbol for each number. `places` counts the inputs."""
    kind = type(value)
    if kind is int or kind is float:
        return Expr("input", (), kind is float, next(places))
    if kind is tuple:
        return tuple([with_symbols(item, places) for item in value])
    if isinstance(value, dict):
        return {name: with_symbols(item, places) for name, item in value.items()}
    return value
