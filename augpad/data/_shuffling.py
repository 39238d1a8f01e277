"""The random orders of an epoch, made of keyed draws.

NumPy's own shuffle and choice may change between releases, and so spoil a resume.
"""

import functools
import zlib

import numpy as np
from numpy.typing import NDArray

from ..expr._code import Draw, compile_code
from ..expr._draws import Drawer, drawn
from ._keys import MAX_SAMPLES, Integers, Occurrences

_PLACES_AT_ONCE = 2**16  # so that all but the order itself stays in the processor's cache


def shuffled(count: int, seed: int, epoch: int) -> Integers:
    """A permutation: the numbers below `count`, sorted by a draw for each."""
    tagged = np.arange(count, dtype=np.int64)
    for start in range(0, count, _PLACES_AT_ONCE):
        places = tagged[start : start + _PLACES_AT_ONCE]
        places |= _draw(0, 31, seed, epoch, places) << 32
    tagged.sort()
    tagged &= MAX_SAMPLES - 1
    return tagged


class WeightedDraws:
    """As many draws with replacement as there are weights. Each is made when it is first needed."""

    def __init__(self, weights: NDArray[np.float64], seed: int, epoch: int) -> None:
        self._ends, self._key = weights / weights.max(), (seed, epoch)
        np.cumsum(self._ends, out=self._ends)

    def between(self, start: int, stop: int) -> Integers:
        places = np.arange(start, stop, dtype=np.int64)
        high, low = _draw(1, 27, *self._key, places), _draw(2, 26, *self._key, places)
        points = (high << 26 | low) * 2.0**-53 * self._ends[-1]
        rising = np.argsort(points)  # in which order the searches share most of their path
        places[rising] = np.searchsorted(self._ends, points[rising], side="right")
        return places


class WeightedOrder:
    """The keys of those draws, as an array that is filled only as far as it is read."""

    def __init__(
        self, draws: WeightedDraws, samples: int, indices: Integers | None, repeats: int
    ) -> None:
        self._draws, self._indices, self._repeats = draws, indices, repeats
        self._keys = np.empty(samples if indices is None else len(indices), np.int64)
        self._filled, self._occurrences = 0, Occurrences(samples)

    def __getitem__(self, places: Integers) -> Integers:
        needed = int(places.max()) + 1
        for start in range(self._filled, needed, 4 * _PLACES_AT_ONCE):
            self._filled = min(start + 4 * _PLACES_AT_ONCE, len(self._keys))
            picks = self._draws.between(start, self._filled)
            picks = picks if self._indices is None else self._indices[picks]
            times = self._occurrences.add(picks)
            self._keys[start : self._filled] = picks + times * self._repeats * MAX_SAMPLES
        return self._keys[places]


def _draw(counter: int, bits: int, seed: int, epoch: int, places: Integers) -> Integers:
    return _drawer(counter, bits).draw((), [seed], (epoch, places), False, len(places))[0]


@functools.cache
def _drawer(counter: int, bits: int) -> Drawer:
    draw = Draw(0, 0, zlib.crc32(b"Loader"), counter)
    return Drawer(compile_code([drawn(draw, 2**bits)], (), draws=True))
