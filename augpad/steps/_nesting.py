"""Checks the steps that a container is given, against the limits on their count and depth."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..run._members import Members
from ..run._stage import Entry, interop
from ..run._views import ViewsStage
from ..support._limits import MAX_STEPS, check_depth, check_steps, check_view_depth


def as_steps(transforms: Iterable[Callable[..., Any]], name: str) -> tuple[Callable[..., Any], ...]:
    if not isinstance(transforms, Iterable):
        raise TypeError(f"{name} must be a list of steps, but got {transforms!r}. Wrap it in [].")
    steps = tuple(itertools.islice(transforms, MAX_STEPS + 1))
    for step in steps:
        if not callable(step) or (isinstance(step, type) and hasattr(step, "_has_plain_call")):
            raise TypeError(f"Each step must be a callable instance, but got {step!r}.")
    _check_nesting(steps)
    return steps


def _check_nesting(level: Sequence[Callable[..., Any]]) -> None:
    """Goes level by level, and counts each before it looks inside, so that it ends quickly."""
    depth, count = 0, len(level)
    while level:
        check_depth(depth := depth + 1, "steps")
        held = [_held_by(step) for step in level]
        check_steps(count := count + sum(map(len, held)))
        level = list(itertools.chain(*held))


def check_views(entries: Iterable[Entry]) -> tuple[int, int, int]:
    """A step after `Views` stands once in each view. Returns the steps, views and depth."""
    steps, views, depth = 0, 1, 0
    for entry in entries:
        members = entry.step.entries if isinstance(entry.step, Members) else [[]]
        inner_steps, inner_views, inner_depths = zip(*map(check_views, members), strict=True)
        is_views = entry.make_stage is ViewsStage
        check_steps(steps := steps + views * (1 + sum(inner_steps)))
        check_view_depth(depth := depth + is_views + max(inner_depths))
        views *= sum(inner_views) if is_views else max(inner_views)
    return steps, views, depth


def _held_by(step: Callable[..., Any]) -> Sequence[Callable[..., Any]]:
    is_declared = hasattr(step, "_declared")  # so another library's code is not needed
    return getattr(step, "transforms", ()) if is_declared else interop().held_by(step)
