"""Limits on counts and nesting, far above real use. docs/processes.md lists them with the sizes'.

They turn a container that holds itself, or one that doubles at each level, into a quick error.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

MAX_DEPTH = 64  # containers within containers, of inputs or of steps
MAX_STEPS = 1024  # in one transform, with those of all its containers, each time that they stand
MAX_VIEW_DEPTH = 8  # views of views, each level of which can double the time to build
MAX_VALUES = 2**22  # in one call's containers


def check_depth(depth: int, what: str) -> None:
    """`what` is a plural, such as "steps"."""
    if depth > MAX_DEPTH:
        raise ValueError(
            f"The {what} are nested more than {MAX_DEPTH} deep, which is the limit. Flatten them, "
            "and check that no container holds itself."
        )


def check_steps(count: int) -> None:
    if count > MAX_STEPS:
        raise ValueError(
            f"Got more than {MAX_STEPS} steps in one transform, which is the limit. Nested steps "
            "count each time that they stand. Split it into transforms that are called in turn."
        )


def check_view_depth(depth: int) -> None:
    if depth > MAX_VIEW_DEPTH:
        raise ValueError(
            f"Got views of views more than {MAX_VIEW_DEPTH} deep, which is the limit. A Views "
            "after another counts as inside it. List the views side by side in one Views."
        )


def check_inputs(call: tuple[Any, ...] | dict[str, Any]) -> None:
    """Goes level by level, and counts each before it looks inside, so that it ends quickly."""
    level: list[Any] = [call]
    depth = count = 0
    while level:
        check_depth(depth, "inputs")
        depth, count = depth + 1, count + sum([len(container) for container in level])
        if count > MAX_VALUES:
            raise ValueError(
                f"The inputs' lists, tuples and dicts hold more than {MAX_VALUES} values, which is "
                "the limit. Pass numbers as arrays, or make several calls, and check that no "
                "container holds itself."
            )
        level = [
            value
            for container in level
            for value in (container if isinstance(container, (list, tuple)) else container.values())
            if type(value) is not np.ndarray and isinstance(value, (list, tuple, Mapping))
        ]
