"""The order of a `sampler=` or a `batch_sampler=`."""

import contextlib
import itertools
import operator
import weakref
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..expr._draws import mix
from ..interop._generators import all_seeded
from ..support._imports import imported
from ._cursors import Cursor, has_state
from ._feeds import Feed
from ._history import IndexHistory
from ._jobs import Job, Mark, PassContext
from ._keys import Integers, Occurrences
from ._openings import OPENING_LENGTH
from ._order import SampleOrder

# A sampler is read this far ahead, so that seeding the global generators for it costs little.
_INDICES_AT_ONCE = 1024
_BATCHES_AT_ONCE = 16
_SPARES_KEPT = 256  # of a sampler that is not read ahead
_NO_INDICES = np.zeros(0, np.int64)


class SamplerFeed(Feed):
    def __init__(self, source: Any, settings: SampleOrder, split: bool | None) -> None:
        self.gives_batches = settings.is_of_batch_sampler
        self.kind = "batch_sampler" if self.gives_batches else "sampler"
        super().__init__(source, settings, split)
        # A batch sampler often leaves the order to the sampler that it holds.
        self.inner = getattr(source, "sampler", source) if self.gives_batches else source
        # Another than torch's may hold indices back, which the inner one's state would lose.
        stateful = self.inner if _is_torchs(source, "BatchSampler") else source
        self.stateful = stateful if has_state(stateful) else None
        # Its ranks share no sample, so that the draws need not depend on the rank.
        self.is_distributed = _is_torchs(self.inner, "DistributedSampler")
        if split and self.is_distributed and self.inner.num_replicas > 1:
            raise ValueError("A DistributedSampler is already this rank's own. Pass split=False.")

    def _open(self, context: PassContext, mark: Mark | None) -> Cursor:
        return _SamplerCursor(weakref.proxy(self), context, mark)

    def _set_epoch(self, epoch: int) -> None:
        sampler = self.source if hasattr(self.source, "set_epoch") else self.inner
        if hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)

    def units(self) -> Iterator[Any]:
        """Batches become arrays at once, as a batch sampler may fill the same list again."""
        units = itertools.chain(self.source)  # whose own `__iter__` restarts nothing
        return map(self.as_indices, units) if self.gives_batches else units

    def as_indices(self, entries: Any) -> Integers:
        samples = self.settings.samples
        try:
            indices = np.fromiter(map(operator.index, entries), np.int64)
        except TypeError as error:
            expected = "lists of integers" if self.gives_batches else "integers"
            raise TypeError(
                f"The {self.kind} must give {expected}, but: {error}. Pass single indices as "
                "sampler=, and lists of them as batch_sampler=."
            ) from None
        if len(outside := indices[(indices < -samples) | (indices >= samples)]):
            raise IndexError(f"The {self.kind} gave {outside[0]}, but there are {samples} samples.")
        return indices % samples


class _SeededReading:
    """The units of a sampler without a state, whose draws must come out the same in a resume.

    With `split=False` the global generators stay as they are, as the user may count on their being
    equal on the ranks, or on their differing.
    """

    def __init__(self, feed: SamplerFeed, context: PassContext) -> None:
        self._feed, self._context = feed, context
        self.nearby = _NO_INDICES  # which may stand in for an unreadable sample

    def __iter__(self) -> Iterator[Any]:
        feed, context, units = self._feed, self._context, self._feed.units()
        count = _BATCHES_AT_ONCE if feed.gives_batches else _INDICES_AT_ONCE
        generator = _generator_for(feed.inner, context.epoch)
        for number in itertools.count():
            with contextlib.ExitStack() as afterwards:
                if feed.is_shared(context.world_size):
                    afterwards.enter_context(all_seeded(mix(context.seed, context.epoch, number)))
                if generator is not None:
                    afterwards.callback(setattr, feed.inner, "generator", feed.inner.generator)
                    feed.inner.generator = generator
                block = list(itertools.islice(units, count))
            if context.skips and block:
                indices = np.concatenate(block) if feed.gives_batches else feed.as_indices(block)
                self.nearby = np.concatenate([self.nearby[: count - len(block)], indices])
            yield from block
            if len(block) < count:
                return


class _SamplerCursor(Cursor):
    def __init__(self, feed: SamplerFeed, context: PassContext, mark: Mark | None) -> None:
        self._feed, self._context = feed, context
        self._occurrences = Occurrences(feed.settings.samples)
        self._unmarked: list[Integers] = []  # the rounds since the last job
        self._seeded = _SeededReading(feed, context)
        self._spares = _NO_INDICES  # of a sampler with a state
        is_keyed_alike = feed.is_shared(context.world_size) or feed.is_distributed
        self._ranks = (0, 1) if is_keyed_alike else (context.rank, context.world_size)
        if mark and mark.history:
            earlier = mark.history.folded()
            self._occurrences.count(earlier.indices, earlier.counts)
            self._keep_spares(earlier.indices)
        start = self._seeded.__iter__ if feed.stateful is None else feed.units
        super().__init__(start, feed.stateful, mark)

    def _keep_spares(self, indices: Integers) -> None:
        if self._feed.stateful is not None and self._context.skips:  # as a resume finds them again
            self._spares = np.union1d(self._spares, indices)[:_SPARES_KEPT]

    def _skip(self, count: int) -> None:
        if self.stateful is None:
            self._take(count, slice(0))
        else:  # the history has counted them
            self.read += len(list(self._units(count)))

    def _take(self, count: int, own: slice) -> int:
        feed, units = self._feed, self._units(count)
        if feed.gives_batches:
            batches = list(units)
            if not all(map(len, batches)):
                raise ValueError("The batch_sampler gave an empty batch. Leave those out.")
            self._indices, count = np.concatenate([_NO_INDICES, *batches]), len(batches)
            self._unit_of = np.repeat(np.arange(count), list(map(len, batches)))
        else:
            self._indices = feed.as_indices(list(units))
            self._unit_of = np.arange(count := len(self._indices))
        self._times = self._occurrences.add(self._indices)
        self._keep_spares(self._indices)
        if feed.stateful is not None:
            self._unmarked.append(self._indices)
        self.opening += tuple(self._indices[: OPENING_LENGTH - len(self.opening)].tolist())
        self.checksum = zlib.crc32(self._indices.astype("<i8").data, self.checksum)
        self.read, self._count = self.read + count, count
        return count

    def job(self, own: slice) -> Job:
        feed, is_own = self._feed, np.zeros(self._count, bool)
        is_own[own] = True
        indices, times = self._indices[is_own[self._unit_of]], self._times[is_own[self._unit_of]]
        mark = self._mark()
        if self._unmarked:
            mark = mark._replace(history=IndexHistory(np.concatenate(self._unmarked)))
            self._unmarked = []
        # Only what the sampler gives, as it may keep samples out. A batch may have one shape.
        prefers_own = feed.gives_batches or feed.stateful is not None
        others = self._seeded.nearby if feed.stateful is None else self._spares
        spares = (indices, others) if prefers_own else (others,)
        keys = feed.keys_for(indices, times, *self._ranks)
        return Job(keys, spares=spares if self._context.skips else (), mark=mark)


def _is_torchs(sampler: object, name: str) -> bool:
    return type(sampler) is getattr(imported("torch.utils.data"), name, None)


def _generator_for(sampler: object, epoch: int) -> Any:
    """An epoch's stand-in for the generator that torch's random samplers may have.

    The sampler's own would run on from pass to pass, which a resume could not repeat.
    """
    torch, own = imported("torch"), getattr(sampler, "generator", None)
    if torch is None or not isinstance(own, torch.Generator):
        return None
    generator, state = torch.Generator(own.device), own.get_state()
    if epoch == 0:
        return generator.set_state(state)
    return generator.manual_seed(mix(zlib.crc32(bytes(state.tolist())), epoch))
