"""Numbers the repeats of a sample in one pass of torch's `DataLoader`, so that each has a draw.

torch tells a data set nothing of its passes or its sampler, so both are found on the stack.
"""

import array
import collections
import itertools
import operator
import weakref
from collections.abc import Callable, Iterable, Iterator, Sized
from types import FrameType
from typing import Any, SupportsIndex, cast

from ..support._frames import callers, module_of
from ._ranks import find_ranks

_MOST_WRAPPERS = 4
_BLOCK = 1024  # indices whose counts are allocated together
# torch's own `fetch`, and the functions of `Subset` and the like between that and a data set.
READERS = {"fetch", "__getitem__", "__getitems__", "<listcomp>"}


class Repeat(int):
    """An index that knows which of its sample's repeats it is, in a worker process too."""

    number: int


def _repeat(index: int, number: int) -> Repeat:
    repeat = Repeat(index)
    repeat.number = number
    return repeat


class _Tally:
    """How often each index has come, in four bytes for each."""

    def __init__(self) -> None:
        self._blocks = collections.defaultdict[int, "array.array[int]"](
            lambda: array.array("I", [0]) * _BLOCK
        )

    def add(self, index: int) -> int:
        """Return how often it had come before."""
        block, at = self._blocks[index // _BLOCK], index % _BLOCK
        block[at] = (before := block[at]) + 1
        return before


class RepeatSampler:
    """What `AugmentedDataset.wrap_sampler` returns."""

    def __init__(
        self,
        sampler: Iterable[SupportsIndex | Iterable[SupportsIndex]],
        set_epoch: Callable[[SupportsIndex], None],
    ) -> None:
        self.sampler, self._set_epoch = sampler, set_epoch

    def __len__(self) -> int:
        return len(cast(Sized, self.sampler))

    def __iter__(self) -> Iterator[int | list[int]]:
        (rank, world_size), tally = find_ranks(None, None), _Tally()

        def numbered(entry: SupportsIndex) -> Repeat:
            index = operator.index(entry)
            # Ranks count apart, as some samplers deal a sample's repeats to different ranks.
            return _repeat(index, tally.add(index) * world_size + rank)

        for entry in self.sampler:
            if isinstance(entry, Iterable) and getattr(entry, "shape", None) != ():  # a batch
                yield [numbered(index) for index in entry]
            else:
                yield numbered(cast(SupportsIndex, entry))

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """Set the epoch of the data set, and of the sampler if it has one."""
        self._set_epoch(epoch)
        if hasattr(self.sampler, "set_epoch"):
            self.sampler.set_epoch(epoch)


class RepeatCounter:
    """Counts the repeats that one process is asked for."""

    def __init__(self) -> None:
        # A `DataLoader` makes a fetcher for each pass, in each process that reads.
        self._tallies: weakref.WeakKeyDictionary[object, _Tally] = weakref.WeakKeyDictionary()
        self._last_item: tuple[FrameType | None, dict[int, int]] = None, {}

    def count(self, index: int, frame: FrameType) -> int:
        """Which repeat the calling frame asks a data set for. It is 0 outside a `DataLoader`."""
        item_frame = None  # of the outermost wrapper's `__getitem__`
        while frame.f_code.co_name in READERS:
            if frame.f_globals.get("__name__") == "torch.utils.data._utils.fetch":
                # A list comprehension has the fetcher as `self` too.
                fetcher = frame.f_locals["self"]
                if (tally := self._tallies.get(fetcher)) is None:
                    tally = self._tallies[fetcher] = _Tally()
                if item_frame is None:
                    return tally.add(index)
                # A wrapper may read an index twice for one item, as in `base[i][0], base[i][1]`.
                if self._last_item[0] is not item_frame:
                    self._last_item = item_frame, {}
                numbers = self._last_item[1]
                if index not in numbers:
                    numbers[index] = tally.add(index)
                return numbers[index]
            if frame.f_code.co_name == "__getitem__":
                item_frame = frame
            for value in frame.f_locals.values():  # a wrapper may have passed on another index
                if type(value) is Repeat:
                    return value.number
            if frame.f_back is None:
                break
            frame = frame.f_back
        return 0


def number_repeats_for_workers(dataset: object) -> None:
    """If a `DataLoader` of this data set is starting its workers, number its sampler's repeats.

    No worker sees all the indices, so only the process that deals them out can count them.
    """
    for frame in callers():
        if module_of(frame) == "torch.utils.data.dataloader" and frame.f_code.co_name == "__init__":
            iterator = frame.f_locals["self"]
            sampler = iterator._index_sampler
            if type(sampler) is not _Numbered and _holds(iterator._dataset, dataset):
                iterator._index_sampler = _Numbered(sampler, iterator._auto_collation)
            return


def _holds(outer: object, dataset: object, depth: int = 0) -> bool:
    """Whether it is the data set, or wraps it as `Subset` and `ConcatDataset` do."""
    values = list(getattr(outer, "__dict__", {}).values()) if depth < _MOST_WRAPPERS else []
    lists = [x for x in values if isinstance(x, (list, tuple)) and x and _is_dataset(x[0])]
    inner = filter(_is_dataset, itertools.chain(values, *lists))
    return outer is dataset or any(_holds(each, dataset, depth + 1) for each in inner)


def _is_dataset(value: object) -> bool:
    return hasattr(value, "__dict__") and hasattr(type(value), "__getitem__")


class _Numbered:
    """A sampler's indices, of which those that come again are a `Repeat`."""

    def __init__(self, sampler: Any, has_batches: bool) -> None:
        self._sampler, self._has_batches = sampler, has_batches

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[object]:
        tally = _Tally()

        def numbered(entry: Any) -> object:
            try:
                index = operator.index(entry)
            except TypeError:  # a wrapping data set may take anything as its index
                return entry
            number = 0 if type(entry) is Repeat else tally.add(index)
            return _repeat(index, number) if number else entry

        if self._has_batches:
            return ([numbered(entry) for entry in batch] for batch in self._sampler)
        return map(numbered, self._sampler)
