"""Picks the stage that calls a foreign step."""

from collections.abc import Callable
from typing import Any

from ..core._layout import Layout
from ..core._leaves import Call
from ..core._pipeline import Entry, Stage
from ..support._warnings import Warn


def stage_for(entry: Entry, place: int, warn: Warn) -> Stage:
    return AnyCallable(entry.step)


class AnyCallable:
    """Calls the step in the call's own form."""

    def __init__(self, step: Callable[..., Any]) -> None:
        self.step = step

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        if isinstance(call, tuple) and len(call) == 1:
            return (self.step(call[0]),), layout
        result = self.step(**call) if isinstance(call, dict) else self.step(*call)
        if isinstance(call, dict) and isinstance(result, dict):
            return result, layout
        if isinstance(call, tuple) and isinstance(result, (tuple, list)):
            return tuple(result), layout
        wanted = "keywords, so it must return a dict"
        if isinstance(call, tuple):
            wanted = "several inputs, so it must return a tuple"
        raise TypeError(f"{self.step!r} returned a {type(result).__name__}. It was given {wanted}.")
