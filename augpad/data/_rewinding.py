"""Takes back what has been read ahead of a stream or a sampler that has a state.

Some go on from their state each time that they are iterated over, so what was read ahead would be
lost. Others start anew, unless a state has just been loaded, so for them loading one would lose
the start of the next epoch. Only a trial tells the two apart.
"""

import contextlib
import copy
import itertools
import pickle
from collections.abc import Callable, Iterable
from typing import Any


def has_state(source: object) -> bool:
    return hasattr(source, "state_dict") and hasattr(source, "load_state_dict")


class Rewinder:
    """`holder` is the source, or the part of it that has the state."""

    def __init__(self, source: Iterable[object], holder: Any) -> None:
        self._source, self._holder = source, holder
        self.forget()

    def forget(self) -> None:
        self._after_job = self._after_reading = None  # the last states
        self._at_start: tuple[int, object] | None = None  # of an epoch that began without a mark

    def note(self, state: Any, has_job: bool) -> None:
        """After each reading. One that finds only the source's end gives no job."""
        self._after_reading = state
        if has_job:
            self._after_job = state

    def before_epoch(self, epoch: int, state: object, set_epoch: Callable[[int], None]) -> None:
        """Put the source where the last pass, or an undone peek, left it."""
        if state is None and self._at_start and self._at_start[0] == epoch:
            state = self._at_start[1]
        if state is None:
            with contextlib.suppress(AttributeError):  # it may have no state before its first pass
                self._at_start = epoch, copy.deepcopy(self._holder.state_dict())
        elif state is not self._after_job and not self._has_been_changed():
            set_epoch(max(epoch - 1, 0))
            self._rewind(state)

    def _has_been_changed(self) -> bool:
        """Whether the user has changed the source since the last pass, which must then stand."""
        left = self._after_reading
        return left is not None and not _are_same(left, self._holder.state_dict())

    def _rewind(self, state: object) -> None:
        """Leave the source as a loop would have that ended at this state."""

        def state_after(*passes: int) -> object:
            self._holder.load_state_dict(copy.deepcopy(state))
            for count in passes:
                list(itertools.islice(self._source, count))
            return copy.deepcopy(self._holder.state_dict())

        if _are_same(state_after(2), state_after(1, 1)):
            state_after()
        else:
            state_after(1)


def _are_same(state: object, other: object) -> bool:
    """`==` is ambiguous for arrays. A tensor's pickle, and a generator's repr, hold an address."""
    return repr(state) == repr(other) or pickle.dumps(state) == pickle.dumps(other)
