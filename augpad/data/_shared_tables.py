"""Arrays in memory that a spawned worker maps instead of copying it."""

from collections.abc import Mapping

# A RawArray's memory is used again once this process drops it, though workers may read on.
from multiprocessing.heap import Arena

import numpy as np

from ..arrays._types import Host


class SharedTables:
    """It can be pickled only to start a process, and only if this module was imported before."""

    def __init__(self, tables: Mapping[str, Host]) -> None:
        self._places, size = {}, 0
        for name, table in tables.items():
            self._places[name] = table.shape, table.dtype.str, size
            size += table.nbytes + -table.nbytes % 16
        self._arena = Arena(size + 1)  # an empty one is refused
        for name, view in self.views().items():
            view[...] = tables[name]

    def views(self) -> dict[str, Host]:
        return {
            name: np.ndarray(shape, dtype, self._arena.buffer, start)
            for name, (shape, dtype, start) in self._places.items()
        }
