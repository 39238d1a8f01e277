"""The order of a `sampler=` or a `batch_sampler=`."""

import base64
import copy
import itertools
import operator
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..expr._draws import mix
from ..interop._generators import all_seeded
from ..support._imports import imported
from ._feeds import Cursor, Feed, has_state
from ._jobs import History, Job, Mark, Turn
from ._keys import Integers, Occurrences
from ._order import SampleOrder

# A sampler is read this far ahead, so that seeding the global generators for it costs little.
_INDICES_AT_ONCE = 1024
_BATCHES_AT_ONCE = 16
_NO_INDICES = np.zeros(0, np.int64)


class SamplerFeed(Feed):
    def __init__(self, source: Any, settings: SampleOrder, split: bool | None) -> None:
        self.gives_batches = not settings.batch_size
        self.kind = "batch_sampler" if self.gives_batches else "sampler"
        super().__init__(source, settings, split)

    def _open(self, turn: Turn, mark: Mark | None) -> Cursor:
        return _SamplerCursor(self, turn, mark)

    def as_indices(self, entries: Any) -> Integers:
        samples = self._settings.samples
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


class _SamplerCursor(Cursor):
    def __init__(self, feed: SamplerFeed, turn: Turn, mark: Mark | None) -> None:
        self._feed, self._turn, sampler = feed, turn, feed.source
        self._occurrences = Occurrences(feed._settings.samples)
        self._nearby: list[Any] = []  # the units that were read together with the last one
        is_shared = feed.is_shared(turn.world_size)
        # torch's BatchSampler has no set_epoch, and leaves the order to the sampler that it holds.
        inner = getattr(sampler, "sampler", sampler) if feed.gives_batches else sampler
        if chooser := next((x for x in (sampler, inner) if hasattr(x, "set_epoch")), None):
            chooser.set_epoch(turn.epoch)
        self._ranks = (0, 1) if is_shared or _is_known_to_split(inner) else turn[2:4]
        self._generator = _state_of_generator(inner, mark and mark.generator)
        if mark and mark.state is not None:
            sampler.load_state_dict(copy.deepcopy(mark.state))
            self._occurrences.add(flattened(mark.history))
        self._units = self._seeded() if is_shared and not has_state(sampler) else iter(sampler)

    def _seeded(self) -> Iterator[Any]:
        """Draws from the global generators then come out the same on each rank, and in a resume."""
        count = _BATCHES_AT_ONCE if self._feed.gives_batches else _INDICES_AT_ONCE
        units = None
        for number in itertools.count():
            with all_seeded(mix(self._turn.seed, self._turn.epoch, number)):
                units = iter(self._feed.source) if units is None else units
                taken = itertools.islice(units, count)
                # A batch sampler may fill the same list again.
                block = list(map(copy.copy, taken) if self._feed.gives_batches else taken)
            self._nearby = block or self._nearby
            yield from block
            if len(block) < count:
                return

    def skip(self, count: int) -> None:
        while count > 0 and self.take(min(count, _INDICES_AT_ONCE), slice(0)):
            count -= _INDICES_AT_ONCE

    def take(self, count: int, own: slice) -> int:
        feed, units = self._feed, itertools.islice(self._units, count)
        if feed.gives_batches:
            batches = [feed.as_indices(batch) for batch in units]
            if not all(map(len, batches)):
                raise ValueError("The batch_sampler gave an empty batch. Leave those out.")
            self._indices, count = np.concatenate([_NO_INDICES, *batches]), len(batches)
            self._unit_of = np.repeat(np.arange(count), list(map(len, batches)))
        else:
            self._indices = feed.as_indices(list(units))
            self._unit_of = np.arange(count := len(self._indices))
        self._times = self._occurrences.add(self._indices)
        self.checksum = zlib.crc32(self._indices.astype("<i8").data, self.checksum)
        self.read, self._count = self.read + count, count
        return count

    def job(self, own: slice) -> Job:
        feed, is_own = self._feed, np.zeros(self._count, bool)
        is_own[own] = True
        indices, times = self._indices[is_own[self._unit_of]], self._times[is_own[self._unit_of]]
        mark = Mark(self.read, self.checksum, generator=self._generator)
        if has_state(feed.source):
            state = copy.deepcopy(feed.source.state_dict())
            mark = mark._replace(state=state, history=(None, self._indices))
        spares = self._spares(indices) if self._turn.check else ()
        return Job(feed._keys(indices, times, *self._ranks), spares=spares, mark=mark)

    def _spares(self, own: Integers) -> tuple[Integers, ...]:
        """Only what the sampler gives, as it may keep out samples, such as those for validation."""
        feed = self._feed
        nearby = itertools.chain(*self._nearby) if feed.gives_batches else self._nearby
        others = np.concatenate([feed.as_indices(nearby), self._indices])
        return (own, others) if feed.gives_batches else (others,)  # a batch may have one shape


def flattened(history: "History | None") -> Integers:
    rounds = [_NO_INDICES]
    while history:
        history, indices = history
        rounds.append(indices)
    return np.concatenate(rounds)


def _is_known_to_split(sampler: object) -> bool:
    """Whether no two ranks share a sample, so that its draws need not depend on the rank."""
    return type(sampler) is getattr(imported("torch.utils.data"), "DistributedSampler", None)


def _state_of_generator(sampler: object, stored: str | None) -> str | None:
    """Of the generator that torch's random samplers may have. A stored state is put back first."""
    torch, generator = imported("torch"), getattr(sampler, "generator", None)
    if torch is None or not isinstance(generator, torch.Generator):
        return None
    if stored:
        generator.set_state(torch.tensor(list(base64.b64decode(stored)), dtype=torch.uint8))
    return base64.b64encode(bytes(generator.get_state().tolist())).decode()
