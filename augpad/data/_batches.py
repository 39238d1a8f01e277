"""Makes a pass's batches: first what may run ahead on threads, and then the rest."""

import abc
import contextlib
import functools
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from ..arrays import _lazy, _pil
from ..arrays._arrays import backend_of, is_array
from ..batch._coordinate_checks import unmoved_table
from ..batch._parts import refilled
from ._columns import map_columns, with_lists
from ._delivery import as_tensor, on_device
from ._jobs import Job, Skipped
from ._joining import fields_of, join, wants_stack
from ._keys import Integers
from ._prefetch import followed_by, run_ahead
from ._stacking import are_plain, without_pil
from ._stages import Entries, Stages
from ._task_items import Skipping

if TYPE_CHECKING:
    import torch

Result = TypeVar("Result")


class BatchOptions(NamedTuple):
    device: "torch.device | None" = None  # for arrays that are transformed there
    collate: Callable[[list[Any]], object] | None = None
    skipping: Skipping | None = None


class Made(NamedTuple):
    batch: object
    size: int  # 0 if all its samples were left out, so that there is no batch
    skipped: Sequence[Skipped] = ()


class Batches(abc.ABC, Generic[Result]):
    finishes_ahead = False  # whether the thread that ends a batch's last task may do the rest too

    def __init__(self, source: Any, stages: Stages, options: BatchOptions) -> None:
        self.source, self.stages, self._options = source, stages, options
        self._device, self._collate = options.device, options.collate
        self._makes_tensors = stages.makes_tensors or options.device is not None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source, self.stages, self._options)

    @abc.abstractmethod
    def _tasks(self, epoch: int, job: Job, threads: int) -> Sequence[Callable[[], Result]]:
        """The work on one batch that may run ahead, shared out for so many threads, or for none."""

    @abc.abstractmethod
    def _finish(self, epoch: int, job: Job, results: list[Result]) -> Made:
        """The batch, from the tasks' results. As a rule this runs on the caller's thread."""

    def _begin_pass(self) -> None:
        """On the caller's thread, before the first task."""

    def make(
        self, epoch: int, jobs: Iterable[Job], ahead: int = 0, threads: int = 0
    ) -> Generator[Made, None, None]:
        """Yield each job's batch, while the threads work on the next `ahead`."""

        def tasks_of(job: Job) -> Sequence[Callable[[], Any]]:
            tasks = self._tasks(epoch, job, threads) if len(job.keys) else ()
            finish = functools.partial(self._finish, epoch, job)
            return followed_by(tasks, finish) if self.finishes_ahead else tasks

        self._begin_pass()
        with contextlib.closing(run_ahead(tasks_of, jobs, ahead, threads)) as results:
            for job, done in results:
                if self.finishes_ahead or not done:
                    made = [each for each in done if each is not None] or [Made(None, 0)]
                else:
                    made = [self._finish(epoch, job, done)]
                del done  # so that a batch's memory can be used again once the loop has dropped it
                yield made.pop()

    def concluded(self, made: Made) -> Made:
        """What is left to do to a batch on the training thread, if anything."""
        return made

    def _run_later(
        self, batch: Entries, key: tuple[int, Integers], joins: bool, which: slice = slice(None)
    ) -> Entries:
        """With `joins`, a stage that needs the whole batch gets it stacked where it can be."""
        for number, part in list(enumerate(self.stages.later))[which]:
            if joins and batch.layout.listed and not part.per_sample:
                fields = fields_of(batch, self.stages.inputs)
                if wants_stack(part, fields):
                    batch = join(batch, fields, self.stages.later[number:])
            if part.mixes and batch.layout.listed:  # some of its PIL images may be arrays already
                batch = batch._replace(entries=map_columns(_with_arrays_for_pil, batch.entries))
            batch = self.stages.run(part, batch, key)
        return batch

    def _check_nothing_is_left_behind(self, batch: Entries, what: str) -> None:
        if batch.tables and batch.layout.history.has_moved:
            raise unmoved_table(f"{what} {batch.tables[0]}")

    def _delivered(self, batch: Entries) -> tuple[Any, ...]:
        """The finished entries. If the images are tensors, so are all other numbers."""
        as_tensors = self._makes_tensors or _holds_tensor(batch.entries[0])
        delivered = [self._deliver_all(entry, as_tensors) for entry in batch.entries]
        return refilled(batch.entries, delivered)

    def _samples(self, batch: Entries, count: int) -> list[tuple[Any, ...]]:
        """For a `collate_fn`: each sample's entries, as the transform has left them."""

        def sample(place: int) -> Any:
            return map_columns(lambda _, column: _lazy.loaded(column[place]), batch.entries)

        return [with_lists(sample(place)) for place in range(count)]

    def _deliver_all(self, entry: Any, as_tensors: bool) -> Any:
        if is_array(entry):
            return self._deliver(entry, as_tensors)
        columns = map_columns(lambda _, column: self._deliver_column(column, as_tensors), entry)
        return with_lists(columns)

    def _deliver_column(self, column: Any, as_tensors: bool) -> Any:
        if isinstance(column, list) and are_plain(column):
            return list(column)
        if isinstance(column, list):
            return [self._deliver_column(sample, as_tensors) for sample in column]
        return self._deliver(without_pil(column), as_tensors)

    def _deliver(self, part: Any, wants_tensor: bool) -> Any:
        if self._device is not None:
            return on_device(part, self._device)
        return as_tensor(part) if wants_tensor else part

    def _check_role_count(self, count: int, what: str) -> None:
        if len(self.stages.roles) > count:
            raise ValueError(
                f"Got inputs={self.stages.roles}, but there are only {count} {what}. Give at most "
                "one role for each."
            )


def _with_arrays_for_pil(_: object, column: Any) -> Any:
    is_list = isinstance(column, list)
    return [without_pil(x) if _pil.is_pil(x) else x for x in column] if is_list else column


def _holds_tensor(entry: Any) -> bool:
    if isinstance(entry, (tuple, Mapping)):
        return any(map(_holds_tensor, entry.values() if isinstance(entry, Mapping) else entry))
    if isinstance(entry, list) and entry:
        return _holds_tensor(entry[0])
    return backend_of(entry).channels_first
