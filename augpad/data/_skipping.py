"""What becomes of an unreadable sample: an error with its index, or a replacement."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import _pil
from ..arrays._images import LazyImage
from ..batch._parts import refilled
from ..expr._draws import mix
from ..support._warnings import AugpadWarning
from ._jobs import Job, Skipped, skipped
from ._keys import Integers, indices_of

# Of each set of spares. If half are readable, all of these fail once in 10**19 times.
_REPLACEMENTS_TRIED = 64
# A share of failures says little about fewer samples than this, as bad files often lie together.
SAMPLES_TO_JUDGE = 1000
# These are the machine's or the program's fault, and not a sample's.
_NOT_SKIPPED = (MemoryError, ImportError)

Read = Callable[[Sequence[int]], Iterator[tuple[object, ...]]]


def checked(value: Any) -> Any:
    """The item, once its images are known to decode. Later uses profit from the work."""
    if isinstance(value, LazyImage):
        return value._checked()
    if _pil.is_pil(value):
        value.load()
    elif isinstance(value, (tuple, dict)) or (type(value) is list and _may_hold_images(value)):
        return refilled(
            value, [*map(checked, value.values() if isinstance(value, dict) else value)]
        )
    return value


def _may_hold_images(values: list[object]) -> bool:
    return bool(values) and (isinstance(values[0], LazyImage) or _pil.is_pil(values[0]))


def or_error(read: Callable[[], object]) -> Any:
    try:
        return checked(read())
    except _NOT_SKIPPED:
        raise
    except Exception as error:
        return error


class Skipping(NamedTuple):
    """What becomes of a data set's unreadable samples."""

    seed: int
    replaces: bool
    allowed: Integers | range  # the samples that may stand in, unless a job names its own

    def replacement(
        self, read: Read, word: int, job: Job, index: int, error: Exception
    ) -> tuple[object, ...]:
        unreadable = {index}
        for spares in job.spares or (self.allowed,):
            for attempt in range(_REPLACEMENTS_TRIED):
                if (other := int(spares[mix(word, attempt) % len(spares)])) not in unreadable:
                    if not isinstance(item := _read_one(read, other), Exception):
                        return item
                    unreadable.add(other)
        raise RuntimeError(
            f"Sample {index} is unreadable, and so are the {len(unreadable) - 1} others that were "
            f"tried in its place. {_ADVICE} {skipped(index, error).cause}"
        ) from error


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
            if isinstance(item := or_error(lambda: next(items)[1]), Exception):  # noqa: B023
                # The error has ended the reading, and may be that of an item read with this one.
                item, items = _read_one(read, index), _all(read, indices[place + 1 :])
            if isinstance(item, Exception):
                self.skipped.append(skipped(index, item))
                if not skipping.replaces:
                    self.keys = np.delete(self.keys, place - len(self.skipped) + 1)
                    continue
                word = mix(skipping.seed, epoch, keys[place])
                item = skipping.replacement(read, word, job, index, item)
            yield index, item


def _all(read: Read, indices: list[int]) -> Iterator[tuple[int, tuple[object, ...]]]:
    items, done = None, 0
    try:
        for done, index in enumerate(indices):  # noqa: B007
            items = items or read(indices)
            yield index, next(items)
    except Exception as error:
        note_reading(error, indices[done])
        raise


def note_reading(error: Exception, index: int) -> None:
    error.add_note(f"The Loader was reading item {index} of the data set.")


def _read_one(read: Read, index: int) -> Any:
    return or_error(lambda: next(_all(read, [index]))[1])


_ADVICE = 'on_error="skip" is for a few bad samples, so mend the data. The first failed with'


def check_most_are_readable(
    failures: Sequence[Skipped], tried: int, least: int = SAMPLES_TO_JUDGE
) -> None:
    if 2 * len(failures) > max(tried, least):
        raise RuntimeError(
            f"Most samples are unreadable: {len(failures)} of {tried}. {_ADVICE} "
            f"{failures[0].cause}"
        )


class SkipRecord:
    """What a loader has skipped."""

    def __init__(self, samples_in_data: int) -> None:
        self.samples_in_data = samples_in_data  # 0 for a stream
        self.samples: dict[int, Skipped] = {}  # each once, in the order in which they came
        self._has_warned = False

    def add(self, failures: Sequence[Skipped]) -> None:
        self.samples.update(zip(failures, failures, strict=True))
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"The Loader has skipped sample {failures[0]}, which failed with "
                f"{failures[0].cause} It will not warn again: loader.skipped lists them all.",
                AugpadWarning,
                stacklevel=1,
            )
