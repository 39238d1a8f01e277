"""Keeps ranks that each have a stream or a sampler of their own at the same batch."""

import contextlib
from typing import Any

from ._jobs import Mark, PassContext, Position
from ._ranks import gather


def marks_of_all(context: PassContext, position: Position, own: Mark | None) -> list[Mark] | None:
    """Each rank's mark after its next batch, or None if a rank has no further batch."""
    if _has_last(position):
        return None
    place = context.epoch, position.batch
    messages: list[Any] = gather((place, own))
    for rank, (other_place, message) in enumerate(messages):
        if isinstance(message, str):
            raise RuntimeError(f"The Loader on rank {rank} has failed, with {message}")
        if other_place != place:
            raise RuntimeError(
                f"This rank is at (epoch, batch) {place}, and rank {rank} at {other_place}. With "
                "split=False and even=True, all ranks must start and leave their loops together."
            )
    marks = [own if rank == context.rank else mark for rank, (_, mark) in enumerate(messages)]
    return [mark for mark in marks if mark] if all(marks) else None


def send_error(position: Position, error: Exception) -> None:
    """It goes in place of this rank's mark, for which the other ranks would wait."""
    if not _has_last(position):
        with contextlib.suppress(RuntimeError):  # they have ended already
            gather((None, f"{type(error).__name__}: {error}"))


def _has_last(position: Position) -> bool:
    """A loop that knows its length asks for no batch beyond it, and so does not come to meet."""
    return bool(position.batch) and any(mark and mark.is_last for mark in position.marks)
