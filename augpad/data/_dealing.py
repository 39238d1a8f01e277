"""Deals an epoch's places out to the ranks, also after their number has changed.

An epoch is a row of places, one for each repeat of each sample. The ranks take a sample's repeats
in turn, so that those are neighbours on one rank. When the number of ranks changes, the places
that no rank has seen form a new row, which is dealt out in the same way.
"""

from typing import NamedTuple

import numpy as np

from ._keys import Integers


class Leg(NamedTuple):
    """A stretch of an epoch on one number of ranks."""

    world_size: int
    seen: int  # places, by each rank


def part_count(count: int, size: int, drop_last: bool = False) -> int:
    return count // size if drop_last else -(-count // size)


class Unseen:
    """The row of places that the earlier legs have left."""

    def __init__(self, samples: int, repeats: int, legs: tuple[Leg, ...] = ()) -> None:
        self.length, self._repeats = samples * repeats, repeats
        # For each leg: where the untouched samples start, how many places they have, and the places
        # left of the samples that it stopped in. Those go last, so that the others keep together.
        self._rests: list[tuple[int, int, Integers]] = []
        for world_size, seen in legs:
            stop = part_count(seen, repeats) * repeats
            ranks = np.arange(world_size)[:, None]
            begun = self._in_row(np.arange(seen, stop), ranks, world_size).ravel()
            begun = begun[begun < self.length]
            untouched = max(self.length - stop * world_size, 0)
            self._rests.append((stop * world_size, untouched, begun))
            self.length = untouched + len(begun)

    def _in_row(self, own: Integers, rank: int | Integers, world_size: int) -> Integers:
        return own + (own // self._repeats * (world_size - 1) + rank) * self._repeats

    def share(self, rank: int, world_size: int, even: bool, drop_last: bool) -> int:
        """How many places a rank is dealt. With `even` a few come twice, or are left out."""
        turn = world_size * self._repeats
        if even:
            return part_count(self.length, turn, drop_last) * self._repeats
        turns, rest = divmod(self.length, turn)
        return turns * self._repeats + min(max(rest - rank * self._repeats, 0), self._repeats)

    def places(self, start: int, stop: int, rank: int, world_size: int) -> Integers:
        """This part of a rank's share, as places in the whole epoch."""
        places = np.arange(start, stop)
        places = places if world_size == 1 else self._in_row(places, rank, world_size)
        places[np.searchsorted(places, self.length) :] %= self.length
        for first, untouched, begun in reversed(self._rests):
            is_begun = places >= untouched
            rest = begun[places[is_begun] - untouched]
            places += first
            places[is_begun] = rest
        return places
