"""Stacks a batch again, after a step has given its samples different sizes for a while."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..arrays._arrays import namespace
from ..arrays._types import Array
from ._fields import Call, kind_of
from ._layout import Layout
from ._parts import refilled


class Unstacked(list[Array]):
    """The samples of what came as a stacked batch."""


def restacked(call: Call, layout: Layout) -> tuple[Call, Layout]:
    """The call as it is, unless it has been unstacked and its samples have one size again."""
    lists = list(_unstacked_in(call))
    if not lists or not all(map(_can_stack, lists)):
        return call, layout
    return _stacked(call), layout.of_a_stack(batched=layout.letters is None)


def _unstacked_in(value: Any) -> Iterator[Unstacked]:
    if isinstance(value, Unstacked):
        yield value
    elif isinstance(value, (tuple, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _unstacked_in(item)


def _can_stack(samples: Unstacked) -> bool:
    return all(hasattr(x, "dtype") and x.shape == samples[0].shape for x in samples)


def _stacked(value: Any) -> Any:
    if isinstance(value, Unstacked):
        stack = namespace(value[0]).stack(list(value))
        is_typed = kind_of(value[0]) in ("Image", "Video", "Mask")
        return stack.as_subclass(type(value[0])) if is_typed else stack
    if next(_unstacked_in(value), None) is None:
        return value
    return refilled(
        value, list(map(_stacked, value.values() if isinstance(value, Mapping) else value))
    )
