"""Samples that a torch sampler gives more than once in an epoch."""

import collections
import operator
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Sized
from types import FrameType
from typing import SupportsIndex, cast

from ._ranks import find_ranks

_MOST_REMEMBERED = 2**16  # indices; with replacement, a repeat comes long before


class Repeat(int):
    """An index that knows which of its sample's repeats it is, in a worker process too."""

    number: int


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
        rank, world_size = find_ranks(None, None)
        times: collections.Counter[int] = collections.Counter()

        def numbered(index: SupportsIndex) -> Repeat:
            repeat = Repeat(operator.index(index))
            # Ranks count apart, as some samplers deal a sample's repeats to different ranks.
            repeat.number = times[repeat] * world_size + rank
            times[int(repeat)] += 1
            return repeat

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


class RepeatWatch:
    """Notices when one pass of a `DataLoader` asks twice for an index.

    Reading an item twice by hand, or making two passes in one epoch, is ordinary use.
    """

    def __init__(self) -> None:
        self.idle_in: int | None = None  # the epoch in which there is no more to notice
        self._seen: set[int] = set()
        self._fetcher: Callable[[], object] = _nothing  # of the pass that `_seen` is from

    def is_repeat(self, index: int, epoch: int) -> bool:
        if len(self._seen) >= _MOST_REMEMBERED:
            self._seen.clear()
        if not self._seen or index in self._seen or self._fetcher() is None:
            fetcher = _calling_fetcher()
            if fetcher is None or (index in self._seen and fetcher is self._fetcher()):
                self.idle_in = epoch
                return fetcher is not None
            self._seen, self._fetcher = set(), weakref.ref(fetcher)
        self._seen.add(index)
        return False


def _nothing() -> None:
    return None


def _calling_fetcher() -> object:
    """The object that reads items for a `DataLoader`, which makes a new one for each pass.

    torch tells a data set nothing of passes, so this looks up the stack.
    """
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") != "torch.utils.data._utils.fetch":
        frame = frame.f_back
    while frame and frame.f_code.co_name != "fetch":  # out of its list comprehension
        frame = frame.f_back
    return frame and frame.f_locals.get("self")
