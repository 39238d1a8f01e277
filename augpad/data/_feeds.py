"""An order that comes from outside, from a sampler or a stream: dealing it out, and resuming it.

It is read in rounds. A round holds one batch for each rank that shares the feed.
"""

import abc
import collections
import itertools
from collections.abc import Iterator, Sized
from typing import Any, cast

import numpy as np

from ._dealing import parts
from ._jobs import Job, Mark, Position, Turn
from ._keys import MAX_SAMPLES, Integers
from ._order import SampleOrder
from ._ranks import Agreement, gather, is_whole_group

_UNITS_AT_ONCE = 4096  # while the start of a pass is read again


class Cursor(abc.ABC):
    """One pass over a feed. Its units are samples, or a batch sampler's batches."""

    read = checksum = 0

    @abc.abstractmethod
    def skip(self, count: int) -> None:
        """Read past so many units, or to the end."""

    @abc.abstractmethod
    def take(self, count: int, own: slice) -> int:
        """Read a round, and return how many units it has. This rank will use `own` or the first."""

    @abc.abstractmethod
    def job(self, own: slice) -> Job:
        """For these units of the round, with the mark at the round's end."""


class Feed(abc.ABC):
    kind: str  # as a state names it

    def __init__(self, source: Any, settings: SampleOrder, split: bool | None) -> None:
        self.source, self._settings, self._split = source, settings, split
        self._per_batch = settings.batch_size // settings.repeats or 1  # units
        self._ended_at: Mark | None = None  # where this process has last read it to its end
        self._agreement = Agreement(f"{self.kind}/{settings.samples}/{settings.batch_size}")

    @abc.abstractmethod
    def _open(self, turn: Turn, mark: Mark | None) -> Cursor:
        """Start a pass. If the mark has the source's own state, start at the mark."""

    def _check_not_empty(self, turn: Turn) -> None:  # noqa: B027 (a sampler may be empty)
        """Called when a pass has found nothing at all."""

    def is_shared(self, world_size: int) -> bool:
        """Whether all ranks read the same, and each takes its part."""
        if self._split is None and world_size > 1:
            raise ValueError(
                f"Got a {self.kind} on {world_size} ranks, and no split=. Pass split=True if it "
                "gives the same on every rank, and is to be dealt out. Pass split=False if it is "
                "already this rank's own, as a DistributedSampler is."
            )
        return world_size == 1 or bool(self._split)

    def _ways(self, rank: int, world_size: int) -> tuple[int, int]:
        """This rank's number among those that share the feed, and how many they are."""
        return (rank, world_size) if self.is_shared(world_size) else (0, 1)

    def _keys(self, indices: Integers, times: Integers | int, rank: int, ranks: int) -> Integers:
        """`ranks` count their repeats apart, as several of them may have the same index."""
        repeats = self._settings.repeats
        numbers = np.reshape(times, (-1, 1)) * repeats + np.arange(repeats)
        return (indices[:, None] + (numbers * ranks + rank) * MAX_SAMPLES).ravel()

    def _length(self) -> int | None:
        try:
            return len(cast(Sized, self.source))
        except (TypeError, NotImplementedError):
            return None

    def _units(self, rank: int, world_size: int) -> int:
        if (length := self._length()) is None:
            raise TypeError(f"This Loader has no length, as its {self.kind} has none.")
        way, ways = self._ways(rank, world_size)
        rounds, rest = divmod(length, ways * self._per_batch)
        return rounds * self._per_batch + len(range(rest)[self._share(rest, way, ways)])

    def _share(self, count: int, way: int, ways: int) -> slice:
        """A rank's units of a round that has so many."""
        even, own = self._settings.even, len(range(way, count, ways))
        if self._settings.drop_last and (count // ways if even else own) < self._per_batch:
            return slice(0)
        return slice(1) if even and not own else slice(way, None, ways)

    def sample_count(self, rank: int, world_size: int) -> int:
        return self._units(rank, world_size) * self._settings.repeats

    def batch_count(self, rank: int, world_size: int) -> int:
        return parts(self._units(rank, world_size), self._per_batch)

    def resumed(self, position: Position, rank: int, world_size: int) -> Position:
        marks, is_shared = position.marks, self.is_shared(world_size)
        if marks and len(marks) != (1 if is_shared else world_size):
            if position.batch:
                raise ValueError(
                    f"The state is from the middle of an epoch on {position.world_size} ranks. "
                    f"With split=False each rank has a {self.kind} of its own, so their number and "
                    "split= can change only between epochs. Start the next with set_epoch."
                )
            marks = ()
        elif marks and position.batch and marks[0 if is_shared else rank] is None:
            raise ValueError(
                f"The state is not that of rank {rank}. With split=False and ranks that do not "
                "keep in step, each must save and load a state of its own."
            )
        return position._replace(world_size=world_size, marks=marks)

    # Reading -------------------------------------------------------------------------------------

    def jobs(self, turn: Turn, start: Position) -> Iterator[Job]:
        way, ways = self._ways(turn.rank, turn.world_size)
        mark = start.marks[turn.rank % len(start.marks)] if start.marks else None
        if mark and (mark.is_last or not start.batch):
            if start.batch or mark is not self._ended_at:  # leave the source as that pass did
                ended = turn._replace(epoch=turn.epoch - (not start.batch), check=None)
                self._opened_at(ended, mark).skip(MAX_SAMPLES)
            if start.batch:
                return
            mark = None
        cursor, size = self._opened_at(turn, mark), self._per_batch * ways
        if start.batch and not mark:  # set_epoch has chosen a batch
            counts = (cursor.take(size, slice(0)) for _ in range(start.batch))
            collections.deque(counts, maxlen=0)
        # A loop that knows the length asks for no batch beyond it, so the others must be told.
        length = None if self.is_shared(turn.world_size) else self._length()
        last = None if length is None else length - (size if self._settings.drop_last else 1)
        for number in itertools.count():
            count = cursor.take(size, slice(way, None, ways))
            if number == 0 and ways > 1:
                self._check_same_on_all_ranks(turn, start, cursor.checksum)
            if not cursor.read:
                self._check_not_empty(turn)
            job = cursor.job(self._share(count, way, ways))
            assert job.mark is not None
            if count < size:  # a source that has run out may have put its state back to the start
                mark = mark or job.mark._replace(read=0, checksum=0, state=None)
                mark = mark._replace(is_last=True, history=None)
            else:
                mark = job.mark._replace(is_last=last is not None and cursor.read > last)
            job = job._replace(mark=mark)
            if len(job.keys) or job.skipped:
                yield job
            if count < size:
                return

    def _opened_at(self, turn: Turn, mark: Mark | None) -> Cursor:
        cursor = self._open(turn, mark)
        if mark is None:
            return cursor
        if mark.state is not None:
            cursor.read, cursor.checksum = mark.read, mark.checksum
        for done in range(cursor.read, mark.read, _UNITS_AT_ONCE):
            cursor.skip(min(_UNITS_AT_ONCE, mark.read - done))
        if (cursor.read, cursor.checksum) != mark[:2]:
            raise ValueError(
                f"To resume, the Loader has read the first {mark.read} entries of its {self.kind} "
                "again, and they are not those that came before the state was taken. So some "
                "samples would be missed, and others seen twice. Make its order depend on a seed "
                "and its set_epoch alone, or give it state_dict and load_state_dict. Or start the "
                "next epoch with the Loader's set_epoch."
            )
        return cursor

    def _check_same_on_all_ranks(self, turn: Turn, start: Position, checksum: int) -> None:
        if not self._agreement.holds(f"{turn.epoch}/{start.batch}", checksum, turn.world_size):
            raise ValueError(
                f"With split=True every rank must have the same {self.kind}, but this rank's "
                "begins otherwise than another's. So an epoch would miss some samples and repeat "
                "others. Give it the same seed on all ranks. If it is already this rank's own, "
                "pass split=False."
            )

    # Keeping the ranks in step -------------------------------------------------------------------

    def advanced(self, turn: Turn, position: Position, job: Job | Exception | None) -> Position:
        count = 1 if self.is_shared(turn.world_size) else turn.world_size
        before = position.marks if position.batch and position.marks else (None,) * count
        mark = job.mark if isinstance(job, Job) else None
        marks = [mark if n == turn.rank % count else None for n in range(count)]
        have_ended = [n == turn.rank % count and not mark for n in range(count)]
        if count > 1 and self._keeps_in_step(turn.world_size):
            have_ended = [bool(each and each.is_last) for each in before]
            if not any(have_ended):  # or else a rank may have left its loop, and not come
                marks = _marks_of_all(turn, position, job if isinstance(job, Exception) else mark)
                have_ended = [each is None for each in marks]
        if any(have_ended):
            carried = tuple(map(_carried_over, before, have_ended))
            self._ended_at = carried[turn.rank % count]
            return Position(marks=carried if any(carried) else ())
        return position.after_batch(self._settings.batch_size, tuple(map(_linked, before, marks)))

    def _keeps_in_step(self, world_size: int) -> bool:
        """Whether ranks with feeds of their own meet before each batch."""
        if not self._settings.even:
            return False
        if not (can_meet := is_whole_group(world_size)) and self._length() is None:
            raise ValueError(
                f"With even=True, {world_size} ranks must find out together when the first of them "
                f"is at the end of its {self.kind}. They cannot, as they are not "
                "torch.distributed's whole group. Pass split=True, or even=False."
            )
        return can_meet


def _marks_of_all(turn: Turn, position: Position, own: Mark | Exception | None) -> list[Any]:
    place = turn.epoch, position.batch
    messages = gather(
        (place, f"{type(own).__name__}: {own}" if isinstance(own, Exception) else own)
    )
    if isinstance(own, Exception):
        return [None] * len(messages)
    for rank, (other_place, message) in enumerate(messages):
        if isinstance(message, str):
            raise RuntimeError(f"The Loader on rank {rank} has failed, with {message}")
        if other_place != place:
            raise RuntimeError(
                f"This rank is at (epoch, batch) {place}, and rank {rank} at {other_place}. With "
                "split=False and even=True, all ranks must start and leave their loops together."
            )
    return [message for _, message in messages]


def _linked(before: Mark | None, mark: Mark | None) -> Mark | None:
    """A new mark has only its own round's indices, so that it is quick to send."""
    if before and mark and mark.history:
        return mark._replace(history=(before.history, mark.history[1]))
    return mark


def _carried_over(mark: Mark | None, has_ended: bool) -> Mark | None:
    """The next epoch depends on this one's end only through the source's state or generator."""
    if mark and has_ended and (mark.state is not None or mark.generator):
        return mark._replace(history=None)
    return None


def has_state(source: object) -> bool:
    return hasattr(source, "state_dict") and hasattr(source, "load_state_dict")
