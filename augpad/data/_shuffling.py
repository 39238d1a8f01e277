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
_DRAWS_COUNTED_AT_ONCE = 2**24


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
        points = self._points(start, stop)
        rising, picks = np.argsort(points), np.empty(len(points), np.int64)
        picks[rising] = np.searchsorted(self._ends, points[rising], side="right")
        return picks

    def sorted_between(self, start: int, stop: int) -> Integers:
        """The same in rising order, in which the searches share most of their path."""
        steps = range(start, stop, _PLACES_AT_ONCE)
        points = np.concatenate([self._points(n, min(n + _PLACES_AT_ONCE, stop)) for n in steps])
        points.sort()
        return np.searchsorted(self._ends, points, side="right")

    def _points(self, start: int, stop: int) -> NDArray[np.float64]:
        places = np.arange(start, stop, dtype=np.int64)
        high, low = _draw(1, 27, *self._key, places), _draw(2, 26, *self._key, places)
        return (high << 26 | low) * 2.0**-53 * self._ends[-1]


class WeightedOrder:
    """The keys of those draws, as an array that is filled from the first place that is read on."""

    def __init__(
        self, draws: WeightedDraws, samples: int, indices: Integers | None, repeats: int
    ) -> None:
        self._arguments = draws, samples, indices, repeats
        self._draws, self._indices, self._repeats = draws, indices, repeats
        self._keys = np.empty(samples if indices is None else len(indices), np.int64)
        self._occurrences = Occurrences(samples)
        self._first = self._filled = 0

    def __getitem__(self, places: Integers) -> Integers:
        if not self._filled:
            self._count_up_to(int(places[0]))
        for start in range(self._filled, places.max() + 1, 4 * _PLACES_AT_ONCE):
            self._filled = min(start + 4 * _PLACES_AT_ONCE, len(self._keys))
            picks = self._samples(self._draws.between(start, self._filled))
            times = self._occurrences.add(picks)
            self._keys[start : self._filled] = picks + times * self._repeats * MAX_SAMPLES
        keys, is_earlier = self._keys[places], places < self._first
        if is_earlier.any():  # as the few are that fill the ranks up at the end
            keys[is_earlier] = WeightedOrder(*self._arguments)[places[is_earlier]]
        return keys

    def _count_up_to(self, first: int) -> None:
        """Of the draws before a resume, it only matters how often each sample has come."""
        for start in range(0, first, _DRAWS_COUNTED_AT_ONCE):
            stop = min(start + _DRAWS_COUNTED_AT_ONCE, first)
            self._occurrences.count(self._samples(self._draws.sorted_between(start, stop)))
        self._first = self._filled = first

    def _samples(self, picks: Integers) -> Integers:
        return picks if self._indices is None else self._indices[picks]


def _draw(counter: int, bits: int, seed: int, epoch: int, places: Integers) -> Integers:
    return _drawer(counter, bits).draw((), [seed], (epoch, places), False, len(places))[0]


@functools.cache
def _drawer(counter: int, bits: int) -> Drawer:
    draw = Draw(0, 0, zlib.crc32(b"Loader"), counter)
    return Drawer(compile_code([drawn(draw, 2**bits)], (), draws=True))
