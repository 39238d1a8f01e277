"""Makes a pass's batches: first what may run ahead on threads, and then the rest."""

import abc
import contextlib
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from ..arrays._arrays import backend_of, is_array, torch_backend
from ..batch._coordinate_checks import unmoved_table
from ..batch._parts import refilled
from ._columns import map_columns, with_lists
from ._joining import fields_of, join
from ._order import Integers
from ._prefetch import run_ahead, thread_count
from ._stacking import without_pil
from ._stages import Entries, Stages

if TYPE_CHECKING:
    import torch

Result = TypeVar("Result")


class Batches(abc.ABC, Generic[Result]):
    def __init__(
        self, stages: Stages, size: int, device: "torch.device | None", prefetch: int
    ) -> None:
        self.stages, self._size, self._device = stages, size, device
        self._prefetch = prefetch
        self._makes_tensors = stages.makes_tensors or device is not None

    @abc.abstractmethod
    def _tasks(self, epoch: int, keys: Integers, threads: int) -> Sequence[Callable[[], Result]]:
        """The work on one batch that may run ahead, shared out for so many threads."""

    @abc.abstractmethod
    def _finish(self, epoch: int, keys: Integers, results: list[Result]) -> object:
        """The batch, from the tasks' results. This runs on the caller's thread."""

    def make(self, epoch: int, keys: Integers, numbers: range) -> Generator[object, None, None]:
        """Yield the batches with these numbers, of a pass with these keys."""
        threads = thread_count() if self._prefetch else 1

        def keys_of(number: int) -> Integers:
            return keys[number * self._size : (number + 1) * self._size]

        def tasks_of(number: int) -> Sequence[Callable[[], Result]]:
            return self._tasks(epoch, keys_of(number), threads)

        with contextlib.closing(run_ahead(tasks_of, numbers, self._prefetch, threads)) as results:
            for number in numbers:
                yield self._finish(epoch, keys_of(number), next(results))

    def _run_later(self, batch: Entries, key: tuple[int, Integers], joins: bool) -> Entries:
        """With `joins`, a stage that needs the whole batch gets it stacked where it can be."""
        for number, part in enumerate(self.stages.later):
            if joins and batch.layout.listed and not part.per_sample:
                batch = self._join(batch, number)
            if part.mixes and batch.layout.listed:  # some of its PIL images may be arrays already
                arrays = map_columns(lambda _, column: without_pil(column), batch.entries)
                batch = batch._replace(entries=arrays)
            batch = self.stages.run(part, batch, key)
        return batch

    def _join(self, batch: Entries, done: int) -> Entries:
        return join(batch, fields_of(batch, self.stages.inputs), self._moves_after(done))

    def _moves_after(self, done: int) -> bool:
        """Whether a stage after so many of the later ones looks for images in the batch."""
        return any(part.per_sample for part in self.stages.later[done:])

    def _delivered(self, batch: Entries, what: str) -> tuple[Any, ...]:
        """The finished entries. If the images are tensors, so are all other numbers."""
        if batch.tables and batch.layout.history.has_moved:
            raise unmoved_table(f"{what} {batch.tables[0]}")
        as_tensors = self._makes_tensors or _holds_tensor(batch.entries[0])
        delivered = [self._deliver_all(entry, as_tensors) for entry in batch.entries]
        return refilled(batch.entries, delivered)

    def _deliver_all(self, entry: Any, as_tensors: bool) -> Any:
        if is_array(entry):
            return self._deliver(entry, as_tensors)
        columns = map_columns(lambda _, column: self._deliver_column(column, as_tensors), entry)
        return with_lists(columns)

    def _deliver_column(self, column: Any, as_tensors: bool) -> Any:
        if isinstance(column, list):
            return [self._deliver_column(sample, as_tensors) for sample in column]
        return self._deliver(without_pil(column), as_tensors)

    def _deliver(self, part: Any, as_tensor: bool) -> Any:
        if as_tensor and isinstance(part, np.ndarray) and part.dtype.kind in "biufc":
            part = torch_backend().from_array(np.ascontiguousarray(part))
        return part if self._device is None else backend_of(part).to_device(part, self._device)

    def _check_role_count(self, count: int, what: str) -> None:
        if len(self.stages.roles) > count:
            raise ValueError(
                f"Got inputs={self.stages.roles}, but there are only {count} {what}. Give at most "
                "one role for each."
            )


def _holds_tensor(entry: Any) -> bool:
    if isinstance(entry, (tuple, Mapping)):
        return any(map(_holds_tensor, entry.values() if isinstance(entry, Mapping) else entry))
    if isinstance(entry, list) and entry:
        return _holds_tensor(entry[0])
    return backend_of(entry).channels_first
