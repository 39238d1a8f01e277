"""Reads the items for a task. An unreadable one is an error with its index, or is replaced."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..expr._draws import mix
from ._jobs import Job, Skipped
from ._keys import Integers, indices_of
from ._skipping import ADVICE, checked_or_skipped

# Of each set of spares. If half are readable, all of these fail once in 10**19 times.
_REPLACEMENTS_TRIED = 64

Read = Callable[[Sequence[int]], Iterator[tuple[object, ...]]]


class Skipping(NamedTuple):
    """What becomes of a data set's unreadable samples."""

    seed: int
    replaces: bool
    allowed: Integers | range  # the samples that may stand in, unless a job names its own

    def replacement(self, read: Read, word: int, job: Job, bad: Skipped) -> tuple[object, ...]:
        unreadable = {int(bad)}
        for spares in job.spares or (self.allowed,):
            for attempt in range(_REPLACEMENTS_TRIED):
                if (other := int(spares[mix(word, attempt) % len(spares)])) not in unreadable:
                    if not isinstance(item := _read_one(read, other), Skipped):
                        return item
                    unreadable.add(other)
        raise RuntimeError(
            f"Sample {bad} is unreadable, and so are the {len(unreadable) - 1} others that were "
            f"tried in its place. {ADVICE} {bad.cause}"
        )


class TaskItems:
    """The indices and items for some of a job's keys. A loop goes on where the last stopped."""

    def __init__(
        self, read: Read, epoch: int, job: Job, keys: Integers, skipping: Skipping | None
    ) -> None:
        self.keys = keys  # less those of the samples that have been left out so far
        self.skipped: list[Skipped] = []
        indices = indices_of(keys).tolist()
        self._items = (
            self._readable(read, indices, epoch, job, skipping) if skipping else _all(read, indices)
        )

    def __iter__(self) -> Iterator[tuple[int, tuple[object, ...]]]:
        return self._items

    def _readable(
        self, read: Read, indices: list[int], epoch: int, job: Job, skipping: Skipping
    ) -> Iterator[tuple[int, tuple[object, ...]]]:
        items, keys = _all(read, indices), self.keys.tolist()
        for place, index in enumerate(indices):
            item = checked_or_skipped(lambda: next(items)[1], index)  # noqa: B023
            if isinstance(item, Skipped):
                # The error has ended the reading, and may be that of an item read with this one.
                item, items = _read_one(read, index), _all(read, indices[place + 1 :])
            if isinstance(item, Skipped):
                self.skipped.append(item)
                if not skipping.replaces:
                    self.keys = np.delete(self.keys, place - len(self.skipped) + 1)
                    continue
                word = mix(skipping.seed, epoch, keys[place])
                item = skipping.replacement(read, word, job, item)
            yield index, item


def _all(read: Read, indices: list[int]) -> Iterator[tuple[int, tuple[object, ...]]]:
    items = None
    for index in indices:
        try:
            items = items or read(indices)
            yield index, next(items)
        except Exception as error:
            note_reading(error, index)
            raise


def note_reading(error: Exception, index: int) -> None:
    error.add_note(f"The Loader was reading item {index} of the data.")


def _read_one(read: Read, index: int) -> Any:
    return checked_or_skipped(lambda: next(_all(read, [index]))[1], index)
