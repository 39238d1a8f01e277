"""Takes back what has been read ahead of a stream or a sampler that has a state.

Some go on from their state each time that they are iterated over, so what was read ahead would be
lost. Others start anew, unless a state has just been loaded, so for them loading one would lose
the start of the next epoch. Only a trial tells the two apart.
"""

import copy
import itertools
import pickle
from collections.abc import Iterable
from typing import Any


def has_state(source: object) -> bool:
    return hasattr(source, "state_dict") and hasattr(source, "load_state_dict")


def rewind(source: Iterable[object], holder: Any, state: object) -> None:
    """Leave the source as a loop would have that ended at this state. `holder` has the state."""

    def state_after(*passes: int) -> object:
        holder.load_state_dict(copy.deepcopy(state))
        for count in passes:
            list(itertools.islice(source, count))
        return copy.deepcopy(holder.state_dict())

    if are_same(state_after(2), state_after(1, 1)):
        state_after()
    else:
        state_after(1)


def are_same(state: object, other: object) -> bool:
    """`==` is ambiguous for arrays. A tensor's pickle, and a generator's repr, hold an address."""
    return repr(state) == repr(other) or pickle.dumps(state) == pickle.dumps(other)
