"""One pass over a sampler or a stream, and the marks from which another can go on."""

import abc
import contextlib
import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ._jobs import Job, Mark

_UNITS_AT_ONCE = 4096  # while the start of a pass is read again
_ITEMS_HELD = 256


def has_state(source: object) -> bool:
    return hasattr(source, "state_dict") and hasattr(source, "load_state_dict")


class Cursor(abc.ABC):
    """Its units are samples, or a batch sampler's batches.

    `stateful` is the object whose `state_dict` says how far they have been read, or None.

    A mark holds the state from before its round, which is read again after loading. One from the
    round's end would not show whether the source has already gone back to its start.
    """

    def __init__(
        self, start: Callable[[], Iterable[Any]], stateful: Any, mark: Mark | None
    ) -> None:
        self.stateful, self.read, self.checksum, self.has_run_out = stateful, 0, 0, False
        self.opening: tuple[int, ...] = ()  # numbers that tell its first samples apart
        self.start_state: Any = None
        self.state_now: Any = None  # which is not known in the midst of a round
        self._anchor: tuple[Any, int] | None = None  # the next mark's state, and the units before
        if mark and mark.state is not None:
            stateful.load_state_dict(copy.deepcopy(mark.state))
            self.read = mark.read - mark.lag
            self._anchor = mark.state, self.read
        elif stateful is not None:
            with contextlib.suppress(AttributeError):  # it may have no state before its first pass
                self.start_state = self.current_state()
        # This calls the source's `__iter__` once. `islice` would each time, which may restart it.
        self._unread = (unit for unit in start())

    def _units(self, count: int) -> Iterator[Any]:
        units = itertools.islice(self._unread, count)
        return units if self.stateful is None or self._anchor else map(self._anchored, units)

    def _anchored(self, unit: Any) -> Any:
        """A state from before the pass does not serve, as it may be that of the last one's end."""
        self._anchor = self._anchor or (self.current_state(), 1)
        return unit

    def current_state(self) -> Any:
        return copy.deepcopy(self.stateful.state_dict())

    @abc.abstractmethod
    def _skip(self, count: int) -> None:
        """Read past so many units, or to the end."""

    @abc.abstractmethod
    def _take(self, count: int, own: slice) -> int: ...

    @abc.abstractmethod
    def job(self, own: slice) -> Job:
        """For these units of the round, with the mark at the round's end."""

    def go_to(self, mark: Mark) -> None:
        for done in range(self.read, mark.read, _UNITS_AT_ONCE):
            self._skip(min(_UNITS_AT_ONCE, mark.read - done))
        if mark.state is not None:  # which vouches for the order
            self.checksum = mark.checksum

    def take(self, count: int, own: slice) -> int:
        """Read a round, and return how many units it has. This rank will use `own` or the first."""
        self.state_now = None
        taken = self._take(count, own)
        self.has_run_out = taken < count
        return taken

    def runs_out_within(self, count: int) -> bool:
        for done in range(0, count, _ITEMS_HELD):
            self.take(min(_ITEMS_HELD, count - done), slice(0))
            if self.has_run_out:
                return True
        return False

    def _mark(self) -> Mark:
        if self._anchor is None:
            return Mark(self.read, self.checksum, has_run_out=self.has_run_out)
        (state, before), self.state_now = self._anchor, self.current_state()
        self._anchor = self.state_now, self.read
        lag = self.read - before
        return Mark(self.read, self.checksum, has_run_out=self.has_run_out, state=state, lag=lag)

    def is_at(self, mark: Mark) -> bool:
        return (self.read, self.checksum) == (mark.read, mark.checksum)

    def has_ended_at(self, mark: Mark) -> bool:
        """Whether it has run out there, or after a rest that is not used."""
        return self.has_run_out and self.read - mark.read < mark.least
