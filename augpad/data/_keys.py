"""A sample's key: what its draws depend on, besides the seed and the epoch.

The low 32 bits are the sample's index. The rest count how often the epoch has had that sample
before, so that each repeat gets a draw of its own.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

MAX_SAMPLES = 2**32
Integers: TypeAlias = NDArray[np.int64]


def indices_of(keys: Integers) -> Integers:
    return keys & (MAX_SAMPLES - 1)


def times_before(indices: Integers) -> Integers:
    """For each entry, how many earlier ones are equal to it."""
    places = np.arange(len(indices))
    tagged = np.sort(indices.astype(np.uint64) << 32 | places.astype(np.uint64))
    starts_run = np.ones(len(indices), bool)
    starts_run[1:] = tagged[1:] >> 32 != tagged[:-1] >> 32
    times = np.empty_like(indices)
    times[indices_of(tagged.view(np.int64))] = places - np.maximum.accumulate(places * starts_run)
    return times


class Occurrences:
    """`times_before`, for an order that comes piece by piece."""

    def __init__(self, samples: int) -> None:
        self._counts = np.zeros(samples, np.uint32)

    def add(self, indices: Integers) -> Integers:
        times = self._counts[indices] + times_before(indices)
        self.count(indices)
        return times

    def count(self, indices: Integers, times: Integers | int = 1) -> None:
        np.add.at(self._counts, indices, np.asarray(times, np.uint32))
