"""Takes back what has been read ahead of a stream or a sampler that has a state.

Some sources go on from their state in each pass, so what was read ahead would be lost. Others start
anew unless a state has just been loaded, so loading one would lose the start of the next epoch.
Neither needs to be told from the other if the last round is done over: load the state from before
it, and read it again. The source is then as a loop without reading ahead would have left it.
"""

import contextlib
import io
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from ..arrays._arrays import backend_of
from ._cursors import Cursor
from ._jobs import Mark

OpenAt: TypeAlias = Callable[[int, Mark], Cursor]  # for an epoch


class _Start(NamedTuple):
    """A source's state before a pass that began at no mark."""

    epoch: int
    state: object


class Rewinder:
    def __init__(self) -> None:
        self._start_state = None  # before the newest pass
        self._first_start: _Start | None = None
        self.forget()

    def forget(self) -> None:
        """A state has been loaded, whose marks hold whatever has happened to the source."""
        self._cursor: Cursor | None = None
        self._began_after: Mark | None = None
        self._changed_start: _Start | None = None  # of a pass after the user's own change

    def follow(self, cursor: Cursor, epoch: int, last: Mark | None) -> None:
        """A pass has begun, after this mark."""
        self._cursor, self._began_after, self._start_state = cursor, last, cursor.start_state
        if last is None:
            self._first_start = _Start(epoch, cursor.start_state)

    def rewind(self, epoch: int, last: Mark | None, open_at: OpenAt) -> None:
        """Before a new epoch, put the source at the mark of the last batch that counts."""
        cursor, before = self._cursor, self._began_after
        if cursor and _has_been_changed(cursor):
            self._changed_start = _Start(epoch, cursor.current_state())
            return
        self._cursor = None  # or after an interrupt, what is read here would pass for a change
        start = self._changed_start or (None if last else self._first_start)
        if cursor and last and not (before and last.state is before.state):
            if cursor.has_ended_at(last):
                return
            if not last.lag and self._start_state is not None:  # a single unit has been read
                last = last._replace(state=self._start_state, lag=last.read)
        elif start and start.epoch == epoch:  # it begins again, as after a peek that is undone
            return _begin_again(start, cursor.opening if cursor else (), open_at)
        if last and last.state is not None:
            _do_over(last, max(epoch - 1, 0), open_at)


def _do_over(mark: Mark, epoch: int, open_at: OpenAt) -> None:
    """A short rest is read off, or it would be the whole of the next epoch."""
    if not open_at(epoch, mark).runs_out_within(mark.least) and mark.least:
        open_at(epoch, mark)


def _begin_again(start: _Start, opening: tuple[int, ...], open_at: OpenAt) -> None:
    """There is no round to do over. If loading gives another opening, the source starts anew."""
    if start.state is not None:
        cursor = open_at(start.epoch, mark := Mark(0, 0, state=start.state))
        cursor.take(len(opening), slice(0))
        if cursor.opening[: len(opening)] == opening:
            open_at(start.epoch, mark)


def _has_been_changed(cursor: Cursor) -> bool:
    """Whether the user has changed the source since the last pass, which must then stand."""
    if cursor.state_now is not None:
        with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):
            return _pickled(cursor.state_now) != _pickled(cursor.current_state())
    return False


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A tensor's own pickle holds its address."""
        return (list, (value.tolist(),)) if backend_of(value).channels_first else NotImplemented


def _pickled(state: object) -> bytes:
    _Pickler(file := io.BytesIO()).dump(state)
    return file.getvalue()
