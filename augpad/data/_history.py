"""How often a pass over a sampler with a state has had each index, so that a resume counts on."""

from typing import NamedTuple

import numpy as np

from ._keys import Integers

_LEAST_ROOM = 4096


class IndexHistory(NamedTuple):
    """A chain of parts. Each batch's position has a history, and shares the earlier parts.

    The parts are folded into one from time to time, or an endless sampler's would fill the memory.
    """

    indices: Integers
    counts: Integers | int = 1
    earlier: "IndexHistory | None" = None
    room: int = _LEAST_ROOM  # for further indices, before the next folding

    def followed_by(self, indices: Integers) -> "IndexHistory":
        longer = IndexHistory(indices, 1, self, self.room - len(indices))
        return longer if longer.room > 0 else longer.folded()

    def folded(self) -> "IndexHistory":
        """The same in one part, with each index once and in order."""
        parts = [self]
        while earlier := parts[-1].earlier:
            parts.append(earlier)
        indices = np.concatenate([part.indices for part in parts])
        counts = np.concatenate([np.full(len(part.indices), part.counts) for part in parts])
        order = np.argsort(indices)
        starts = np.flatnonzero(np.diff(indices[order], prepend=-1))
        totals = np.add.reduceat(counts[order], starts)
        return IndexHistory(indices[order[starts]], totals, room=max(len(starts), _LEAST_ROOM))
