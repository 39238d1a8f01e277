"""What an order hands out for each batch of a pass, and the position that a state stores."""

import collections
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ._dealing import Leg
from ._history import IndexHistory
from ._keys import Integers
from ._openings import Openings


class Mark(NamedTuple):
    """How far a rank has read a stream or a sampler."""

    read: int  # samples, or a batch sampler's batches
    checksum: int  # of those
    is_last: bool = False  # whether its length shows that no batch follows
    has_run_out: bool = False  # whether it has come to its end, or between epochs the pass has
    state: Any = None  # its own `state_dict()`,
    lag: int = 0  # from so many units earlier
    least: int = 0  # a rest of fewer units is not used: it would leave a rank without a batch
    history: IndexHistory | None = None  # beside a sampler's state, to go on counting the repeats
    openings: Openings = ()  # without a state, how the first passes began


class Position(NamedTuple):
    """A place in an epoch. Until it has begun, any marks are those at which the last pass ended."""

    batch: int = 0
    seen: int = 0  # samples, by each rank, since the number of ranks last changed
    world_size: int = 0  # where that is not known, the present one
    earlier: tuple[Leg, ...] = ()
    marks: tuple[Mark | None, ...] = ()  # one that all ranks share, or one for each

    @property
    def has_begun(self) -> bool:
        return bool(self.batch or self.seen or self.earlier)

    def after_batch(self, size: int, marks: tuple[Mark | None, ...] = ()) -> "Position":
        return Position(self.batch + 1, self.seen + size, self.world_size, self.earlier, marks)

    def finished(self) -> "Position":
        marks = [mark and mark._replace(has_run_out=True) for mark in self.marks]
        return self._replace(marks=tuple(marks))

    def of_next_epoch(self) -> "Position":
        return Position(marks=tuple([x and x._replace(history=None) for x in self.marks]))


class Skipped(int):
    """The index of an unreadable sample, or its place in a stream."""

    cause: str

    @staticmethod
    def of(index: int, error: Exception) -> "Skipped":
        sample = Skipped(index)
        sample.cause = f"{type(error).__name__}: {error}"
        return sample


class Job(NamedTuple):
    """All that a thread or a worker process needs to know to make one batch."""

    keys: Integers
    items: Mapping[int, object] | None = None  # a stream's, by their places
    spares: tuple[Integers, ...] = ()  # where to look for replacements, if not in all the data
    mark: Mark | None = None
    checked: int = 0  # how many of a stream's items were checked for it,
    skipped: Sequence[Skipped] = ()  # and those of them that were unreadable


class PassContext(NamedTuple):
    """One rank's pass over one epoch."""

    seed: int
    epoch: int
    rank: int
    world_size: int
    skips: bool = False  # whether unreadable samples are skipped
    # For that: gives a stream's items back, or `Skipped` in the place of one.
    check: Callable[[Mapping[int, object]], list[object]] | None = None


class Order(Protocol):
    """A `Loader`'s own order, a sampler's, or a stream's."""

    def sample_count(self, rank: int, world_size: int) -> int: ...

    def batch_count(self, rank: int, world_size: int) -> int:
        """This and the count of samples raise a TypeError if they cannot be known."""

    def resumed(self, position: Position, rank: int, world_size: int) -> Position:
        """The same place, for this batch size and this number of ranks."""

    def jobs(self, context: PassContext, start: Position) -> Iterator[Job]: ...

    def advanced(
        self, context: PassContext, position: Position, job: Job | None
    ) -> Position | None:
        """The position after the next job, or None if the pass ends. At its end there is no job."""

    def report(self, context: PassContext, position: Position, error: Exception) -> None:
        """Called in place of `advanced` if the next job has failed."""


class Backlog:
    """A pass's jobs, which stay here from when they are read until their batch is handed out.

    An error in reading ends the jobs, and waits until the batches before it have been used.
    """

    def __init__(self, jobs: Iterator[Job]) -> None:
        self._unread, self._waiting = jobs, collections.deque[Job]()
        self.error: Exception | None = None

    def __iter__(self) -> Iterator[Job]:
        yield from list(self._waiting)
        try:
            for job in self._unread:
                self._waiting.append(job)
                yield job
        except Exception as error:
            self.error = error

    def pop(self) -> Job:
        return self._waiting.popleft()
