"""Takes back what has been read ahead of a stream or a sampler that has a state.

Some sources go on from their state in each pass, so what was read ahead would be lost. Others start
anew unless a state has just been loaded, so loading one would lose the start of the next epoch.
Neither needs to be told from the other if the last round is done over: load the state from before
it, and read it again. The source is then as a loop without reading ahead would have left it.
"""

import contextlib
import copy
import io
import pickle
from collections.abc import Callable
from typing import Any

from ..arrays._arrays import backend_of
from ._cursors import Cursor
from ._jobs import Mark


class Rewinder:
    def __init__(self) -> None:
        self._start_state = None  # before the newest pass
        self._first_states: dict[int, object] = {}  # before the pass that had no mark, by its epoch
        self.forget()

    def forget(self) -> None:
        """A state has been loaded, whose marks hold whatever has happened to the source."""
        self._cursor: Cursor | None = None
        self._began_after: Mark | None = None

    def follow(self, cursor: Cursor, epoch: int, last: Mark | None) -> None:
        """A pass has begun, after this mark."""
        self._cursor, self._began_after, self._start_state = cursor, last, cursor.start_state
        if last is None:
            self._first_states = {epoch: cursor.start_state}

    def rewind(self, epoch: int, last: Mark | None, open_at: Callable[[Mark], Cursor]) -> None:
        """Before a new epoch, put the source at the mark of the last batch that counts."""
        if last is None:
            last = Mark(0, 0, state=self._first_states.get(epoch))
        elif self._cursor and self._is_of_newest_pass(last):
            if self._cursor.has_ended_at(last):
                return
            if not last.lag and self._start_state is not None:  # a single unit has been read
                last = last._replace(state=self._start_state, lag=last.read)
        if last.state is None or self._has_been_changed():
            return
        self.forget()  # or after an interrupt, what is read here would pass for the user's change
        # A short rest is read off, or it would be the whole of the next epoch.
        if not open_at(last).runs_out_within(last.least) and last.least:
            open_at(last)

    def _is_of_newest_pass(self, mark: Mark) -> bool:
        return self._began_after is None or mark.state is not self._began_after.state

    def _has_been_changed(self) -> bool:
        """Whether the user has changed the source since the last pass, which must then stand."""
        if self._cursor is None or (left := self._cursor.state_now) is None:
            return False
        with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):
            return _pickled(left) != _pickled(copy.deepcopy(self._cursor.holder.state_dict()))
        return False


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A tensor's own pickle holds its address."""
        return (list, (value.tolist(),)) if backend_of(value).channels_first else NotImplemented


def _pickled(state: object) -> bytes:
    _Pickler(file := io.BytesIO()).dump(state)
    return file.getvalue()
