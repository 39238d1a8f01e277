"""An order that comes from outside, from a sampler or a stream: dealing it out, and resuming it.

It is read in rounds. A round holds one batch for each rank that shares the feed.
"""

import abc
import inspect
import itertools
from collections.abc import Iterator, Sequence, Sized
from typing import Any, cast

import numpy as np

from ._cursors import Cursor, has_state
from ._dealing import part_count
from ._jobs import Job, Mark, PassContext, Position
from ._keys import MAX_SAMPLES, Integers
from ._lockstep import marks_of_all, send_error
from ._openings import is_among, with_opening
from ._order import SampleOrder
from ._ranks import Agreement, is_whole_group
from ._rewinding import Rewinder


class Feed(abc.ABC):
    kind: str  # as a state names it
    advice = ""  # for when its order seems to differ
    is_copied_for_passes = False  # so that none leaves anything for the next

    def __init__(self, source: Any, settings: SampleOrder, split: bool | None) -> None:
        self.source, self.settings, self._split = source, settings, split
        self._rewinder = Rewinder()
        self._per_batch = settings.batch_size // settings.repeats or 1  # units
        self._agreement = Agreement(f"{self.kind}/{settings.samples}/{settings.batch_size}")
        self._cursor: Cursor | None = None  # the newest
        self._epoch_given = 0
        self._is_just_loaded = False
        self._resumed_epoch: int | None = None  # the first after a state has been loaded

    @abc.abstractmethod
    def _open(self, context: PassContext, mark: Mark | None) -> Cursor:
        """Start a pass, from the mark's state if it has one.

        The cursor must hold the feed weakly, or the source would wait for the garbage collector.
        """

    @abc.abstractmethod
    def _set_epoch(self, epoch: int) -> None: ...

    def _check_not_empty(self, context: PassContext) -> None:
        """Called when a pass has found nothing at all. A sampler may be empty."""
        if context.epoch and isinstance(self.source, Iterator):
            raise self._used_up()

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

    def keys_for(self, indices: Integers, times: Integers | int, rank: int, ranks: int) -> Integers:
        """`ranks` count their repeats apart, as several of them may have the same index."""
        repeats = self.settings.repeats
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
        even, own = self.settings.even, len(range(way, count, ways))
        if self.settings.drop_last and (count // ways if even else own) < self._per_batch:
            return slice(0)
        return slice(1) if even and not own else slice(way, None, ways)

    def sample_count(self, rank: int, world_size: int) -> int:
        return self._units(rank, world_size) * self.settings.repeats

    def batch_count(self, rank: int, world_size: int) -> int:
        return part_count(self._units(rank, world_size), self._per_batch)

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

    def epoch_set_directly(self) -> int | None:
        """One that the user has given to the source itself, as a `DataLoader` needs.

        The next after the loader's own does not count, as some sources count up by themselves.
        """
        epoch = getattr(self.source, "epoch", None) if hasattr(self.source, "set_epoch") else None
        usual = (0,) if self._cursor is None else (self._epoch_given, self._epoch_given + 1)
        return epoch if type(epoch) is int and epoch >= 0 and epoch not in usual else None

    def trust_marks(self) -> None:
        self._rewinder.forget()
        self._is_just_loaded = True

    # Reading -------------------------------------------------------------------------------------

    def jobs(self, context: PassContext, start: Position) -> Iterator[Job]:
        way, ways = self._ways(context.rank, context.world_size)
        size, length = self._per_batch * ways, None
        least = size if self.settings.drop_last else 1 if self.settings.even else ways
        last = start.marks[context.rank % len(start.marks)] if start.marks else None
        if self._is_just_loaded and not start.batch:
            self._is_just_loaded, self._resumed_epoch = False, context.epoch
        earlier = last.openings if last else ()
        may_repeat = context.epoch == self._resumed_epoch and not start.batch
        if not (start.batch and last):
            cursor = self._opened_anew(context, start, last, least)
            for _ in range(start.batch):  # set_epoch has chosen a batch
                cursor.take(size, slice(0))
        elif last.has_run_out:
            return
        else:
            cursor = self._opened_again(context, last)
        self._rewinder.follow(cursor, context.epoch, last)
        if not self.is_shared(context.world_size):
            length = self._length()
        for number in itertools.count():
            count = cursor.take(size, slice(way, None, ways))
            if number == 0 and ways > 1:
                self._check_same_on_all_ranks(context, start, cursor.checksum)
            if not cursor.read:
                self._check_not_empty(context)
            job = cursor.job(self._share(count, way, ways))
            assert job.mark is not None
            is_last = length is not None and length - cursor.read < least
            mark = job.mark._replace(is_last=is_last, least=least)
            if mark.state is None:
                own = () if start.batch else cursor.opening
                mark = mark._replace(openings=with_opening(earlier, own))
            if may_repeat and is_among(earlier, cursor.opening):
                cursor, may_repeat = self._checked_for_repeat(context, mark, cursor), False
            if len(job.keys) or job.skipped:
                yield job._replace(mark=mark)
            if mark.has_run_out:
                return
            if mark.state is not None and cursor is not self._cursor:
                raise RuntimeError(
                    f"Another pass over this Loader has begun, and has moved the {self.kind}, "
                    "which has one state for both. Use a second Loader, with one of its own."
                )

    def _opened_anew(
        self, context: PassContext, start: Position, last: Mark | None, least: int
    ) -> Cursor:
        """`last` is where the pass before has ended."""
        has_ended = any(mark and (mark.has_run_out or mark.is_last) for mark in start.marks)
        if last and has_ended and self._keeps_in_step(context.world_size):
            # Another rank may have ended the epoch. This one's rest must not cut the next short.
            length = self._length()
            least = max(least, last.read if length is None else length - last.read + 1)
        last = last and last._replace(least=max(last.least, least))  # the batch may have grown

        def open_at(epoch: int, mark: Mark) -> Cursor:
            return self._opened_at(context._replace(epoch=epoch), mark)

        if not self.is_copied_for_passes:
            self._rewinder.rewind(context.epoch, last, open_at)
        return self._opened_at(context, None)

    def _opened_again(self, context: PassContext, mark: Mark) -> Cursor:
        if not (cursor := self._opened_at(context, mark)).is_at(mark):
            raise ValueError(
                f"To resume, the Loader has read the first {mark.read} entries of its {self.kind} "
                "again, and they are not those that came before the state was taken. So some "
                "samples would be missed, and others seen twice. Make its order depend on a seed "
                "and its set_epoch alone, or give it state_dict and load_state_dict. Or start the "
                f"next epoch with the Loader's set_epoch.{self.advice}"
            )
        return cursor

    def _opened_at(self, context: PassContext, mark: Mark | None) -> Cursor:
        if self._cursor and _is_plain_iterator(self.source):
            raise self._used_up()
        self._set_epoch(context.epoch)
        cursor = self._cursor = self._open(context, mark)
        self._epoch_given = context.epoch
        if mark:
            cursor.go_to(mark)
        return cursor

    def _used_up(self) -> ValueError:
        return ValueError(
            f"The {self.kind} is a {type(self.source).__name__}, which can be read only once, and "
            "a pass has begun to. Pass what makes it: an iterable, or for a stream a generator "
            "function."
        )

    def _checked_for_repeat(self, context: PassContext, mark: Mark, cursor: Cursor) -> Cursor:
        """A resumed epoch begins as an earlier one did. That is right only if every pass does."""
        if isinstance(self.source, Iterator):  # which may have no other pass
            return cursor
        if not (again := self._opened_at(context, mark)).is_at(mark):
            raise ValueError(
                f"The {self.kind} gives another order in each pass, but after this resume it has "
                f"started over, so epoch {context.epoch} would repeat an earlier one. Make its "
                "order depend on a seed and its set_epoch alone, or give it state_dict and "
                "load_state_dict. Or give it a new seed for each resume."
            )
        return again

    def _check_same_on_all_ranks(
        self, context: PassContext, start: Position, checksum: int
    ) -> None:
        if not self._agreement.holds(
            f"{context.epoch}/{start.batch}", checksum, context.world_size
        ):
            raise ValueError(
                f"With split=True every rank must have the same {self.kind}, but this rank's "
                "begins otherwise than another's. So an epoch would miss some samples and repeat "
                "others. Give it the same seed on all ranks. If it is already this rank's own, "
                f"pass split=False.{self.advice}"
            )

    # Handing batches out -------------------------------------------------------------------------

    def advanced(
        self, context: PassContext, position: Position, job: Job | None
    ) -> Position | None:
        count = 1 if self.is_shared(context.world_size) else context.world_size
        marks: Sequence[Mark | None] | None = None
        if self._keeps_in_step(context.world_size):
            marks = marks_of_all(context, position, job and job.mark)
        elif job:
            marks = [job.mark if n == context.rank % count else None for n in range(count)]
        if marks is None:
            return None
        before = position.marks or (None,) * count
        return position.after_batch(self.settings.batch_size, tuple(map(_linked, before, marks)))

    def report(self, context: PassContext, position: Position, error: Exception) -> None:
        if self._keeps_in_step(context.world_size):
            send_error(position, error)

    def _keeps_in_step(self, world_size: int) -> bool:
        """Whether ranks with feeds of their own meet before each batch."""
        if self.is_shared(world_size) or not self.settings.even:
            return False
        if not (can_meet := is_whole_group(world_size)) and self._length() is None:
            raise ValueError(
                f"With even=True, {world_size} ranks must find out together when the first of them "
                f"is at the end of its {self.kind}. They cannot, as they are not "
                "torch.distributed's whole group. Pass split=True, or even=False."
            )
        return can_meet


def _is_plain_iterator(source: object) -> bool:
    """A class with an `__iter__` of its own may start again there, and one with a state go back."""
    start = getattr(type(source), "__iter__", None)
    may_restart = inspect.isfunction(start) and start is not Iterator.__iter__
    return isinstance(source, Iterator) and not (may_restart or has_state(source))


def _linked(before: Mark | None, mark: Mark | None) -> Mark | None:
    """A new mark has only its own round's indices, so that it is quick to send."""
    if before and before.history and mark and mark.history:
        return mark._replace(history=before.history.followed_by(mark.history.indices))
    return mark
