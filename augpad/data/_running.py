"""Runs one pass: has its jobs made into batches, on threads or in workers, and hands them out."""

import contextlib
import functools
from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from ..expr._draws import mix
from ._batches import Batches, Made
from ._dealing import part_count
from ._delivery import can_pin, on_device, pinned
from ._item_batches import ItemBatches
from ._jobs import Backlog, Job, Order, PassContext, Position, Skipped
from ._prefetch import thread_count
from ._skipping import SAMPLES_TO_JUDGE, SkipRecord, check_most_are_readable

if TYPE_CHECKING:
    import torch

_DEFAULT_PREFETCH = 2
_ENDED = None, Made(None, 0)


class RunOptions(NamedTuple):
    """The `Loader` arguments that say where batches are made, and where they go."""

    prefetch: int | None
    num_workers: int
    pin_memory: bool
    device: "torch.device | None"
    collates: bool  # whether there is a `collate_fn`

    def uses_processes(self, source: Any, stages: Any) -> bool:
        is_native = source.is_native and stages.are_native and not self.collates
        return self.num_workers > 0 and not is_native

    def threads(self) -> int:
        return self.num_workers or thread_count()

    def make(
        self, batches: Batches[Any], context: PassContext, jobs: Iterable[Job]
    ) -> Generator[Made, None, None]:
        workers, ahead = self.num_workers, self.prefetch
        if self.uses_processes(batches.source, batches.stages):
            from ._workers import make_in_workers

            each = part_count(ahead, workers) if ahead else _DEFAULT_PREFETCH
            seed = mix(context.seed, context.epoch, context.rank)
            return make_in_workers(batches, context.epoch, jobs, workers, each, seed)
        if workers:  # threads share a batch of items, but one gathers arrays or mixes a whole batch
            is_shared = isinstance(batches, ItemBatches) and not batches.finishes_ahead
            ahead = ahead or max(_DEFAULT_PREFETCH, 0 if is_shared else workers)
        elif ahead is None:
            ahead = _DEFAULT_PREFETCH * batches.source.has_files
        return batches.make(context.epoch, jobs, ahead, self.threads() if ahead else 0)


def _check(
    current_batches: Callable[[], Batches[Any]], running: RunOptions, items: Any
) -> list[object]:
    batches = current_batches()
    assert isinstance(batches, ItemBatches)
    return batches.check(items, running.threads())


class EpochRun:
    """`current_batches` gives the loader's, which change when it is assigned a transform."""

    def __init__(
        self,
        order: Order,
        context: PassContext,
        running: RunOptions,
        current_batches: Callable[[], Batches[Any]],
        record: SkipRecord | None,
    ) -> None:
        self._order, self._running, self._current_batches = order, running, current_batches
        check = functools.partial(_check, current_batches, running)
        self._context = context._replace(skips=True, check=check) if record else context
        self._record, self._tried = record, 0
        self._skipped: list[Skipped] = []

    def batches(self, position: Position) -> Generator[tuple[Position, Made], None, None]:
        """Each batch, with the position after it."""
        order, context, running = self._order, self._context, self._running
        pins = running.pin_memory and running.device is None and can_pin()
        with contextlib.closing(self._made(position)) as results:
            while True:
                try:
                    job, made = next(results, _ENDED)
                except Exception as error:
                    order.report(context, position, error)
                    raise
                if (after := order.advanced(context, position, job)) is None:
                    return
                position = after
                if running.device is not None:  # which pins on the way, where that helps
                    made = made._replace(batch=on_device(made.batch, running.device))
                elif pins:
                    made = made._replace(batch=pinned(made.batch))
                yield position, made

    def _made(self, start: Position) -> Generator[tuple[Job, Made], None, None]:
        self._tried = start.seen  # which count as readable
        backlog, batches = Backlog(self._order.jobs(self._context, start)), None
        while batches is not (batches := self._current_batches()):
            with contextlib.closing(self._running.make(batches, self._context, backlog)) as results:
                for made in results:
                    job = backlog.pop()
                    if self._record:
                        self._note(self._record, job, made)
                    if len(job.keys):
                        yield job, batches.concluded(made)
                    if batches is not self._current_batches():
                        break
        if backlog.error:
            raise backlog.error
        if not start.has_begun:
            check_most_are_readable(self._skipped, self._tried, least=2)

    def _note(self, record: SkipRecord, job: Job, made: Made) -> None:
        self._tried += job.checked or len(job.keys)
        if skipped := [*job.skipped, *made.skipped]:
            self._skipped += skipped
            record.add(skipped)
            least = min(SAMPLES_TO_JUDGE, record.samples_in_data or SAMPLES_TO_JUDGE)
            check_most_are_readable(self._skipped, self._tried, least)
