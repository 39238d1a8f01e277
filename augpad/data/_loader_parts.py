"""The inside of a `Loader`: the parts that it makes of its arguments, and how a pass uses them."""

import contextlib
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ..arrays._arrays import torch_backend
from ..support._cache import cached_property
from ._array_batches import ArrayBatches
from ._augmented_dataset import AugmentedDataset
from ._batches import Batches, BatchOptions
from ._feeds import Feed
from ._gpu_batches import GpuBatches
from ._item_batches import ItemBatches
from ._jobs import Job, Order, PassContext, Position
from ._loader_arguments import check_repeats
from ._order import SampleOrder
from ._passes import Traversal, Traversals
from ._randomness import may_alternate
from ._ranks import check_same_seed, find_ranks, shared_seed
from ._running import EpochRun, RunOptions
from ._sampler_feed import SamplerFeed
from ._skipping import SkipRecord
from ._sources import Arrays, Items, Streamed, as_source
from ._stages import Stages
from ._state import configuration
from ._stream_feed import StreamFeed
from ._task_items import Skipping
from ._trainers import Collator, is_read_one_ahead

if TYPE_CHECKING:
    import torch


class LoaderParts:
    """`Loader` sets these attributes, from its arguments or from a pickle."""

    _arrays: list[Any]
    _transform: Callable[..., object] | None
    _order: SampleOrder
    _sampler: Iterable[Any] | None  # or the batch sampler
    _split: bool | None
    _skips: bool
    _collate: Callable[[list[Any]], object] | None
    _prefetch: int | None
    _num_workers: int
    _pin_memory: bool
    _device: "torch.device | None"
    _rank: int | None
    _world_size: int | None
    _given_seed: int | None
    _seed: int
    _seed_is_shared: bool  # whether the ranks are known to have the same
    _passes: Traversals

    # These are made when they are needed, so that a pickle opens even if they are refused.

    @cached_property
    def _source(self) -> Arrays | Items:
        source = as_source(self._arrays)
        if not isinstance(source, Streamed):
            self._arrays = list(source.parts)
        return source

    @cached_property
    def _feed(self) -> Feed | None:
        if self._sampler is not None:
            return SamplerFeed(self._sampler, self._order, self._split)
        if self._order.is_of_stream:
            return StreamFeed(self._arrays[0], self._order, self._split)
        return None

    @cached_property
    def _batches(self) -> "Batches[Any]":
        return self._batches_for(self._transform, self._seed)

    @cached_property
    def _skip_record(self) -> SkipRecord:
        return SkipRecord(self._order.samples)

    @cached_property
    def _collator(self) -> Collator:
        return Collator()

    @property
    def _order_in_use(self) -> Order:
        return self._feed or self._order

    @property
    def _kind_of_order(self) -> str:
        return self._feed.kind if self._feed else "own"

    @property
    def _running(self) -> RunOptions:
        workers, collates = self._num_workers, self._collate is not None
        return RunOptions(self._prefetch, workers, self._pin_memory, self._device, collates)

    def _use_seed(self, seed: int) -> None:
        if seed != self._seed:
            self._seed = seed
            vars(self).pop("_batches", None)

    def _batches_for(self, transform: Callable[..., object] | None, seed: int) -> "Batches[Any]":
        source, order, device = self._source, self._order, self._device
        has_gpu = device is not None and torch_backend().is_nvidias(device)
        defers = has_gpu and source.has_files and self._collate is None
        stages = Stages(transform, seed, order.repeats, defers)
        check_repeats(order, self._kind_of_order, stages, self._arrays[0])
        in_workers = self._running.uses_processes(source, stages)
        if isinstance(source, Arrays):
            # A worker keeps to the host. So does the work for MPS, for which there are no kernels.
            is_for_host = in_workers or (device is not None and device.type == "mps")
            options = BatchOptions(None if is_for_host else device, self._collate)
            return ArrayBatches(source, stages, options)
        skipping = None
        if self._skips and not isinstance(source, Streamed):
            skipping = Skipping(seed, order.even, order.allowed())
        options = BatchOptions(None, self._collate, skipping)
        if device is None or stages.deferred is None:
            return ItemBatches(source, stages, options)
        return GpuBatches(source, stages, options, device, in_workers)

    def _ranks(self) -> tuple[int, int]:
        return find_ranks(self._rank, self._world_size)

    def _fix_ranks(self) -> None:
        """Fix the ranks, and have them agree on a seed if anything depends on it."""
        self._rank, self._world_size = _, world_size = self._ranks()
        order = self._order
        is_random = order.is_random or (self._sampler is not None and bool(self._split))
        if self._seed_is_shared or not (is_random or self._batches.stages.is_random):
            return
        if world_size > 1:
            settings = repr(configuration(order, self._kind_of_order, world_size, 0))
            if self._given_seed is None:
                self._use_seed(shared_seed(self._seed, settings, world_size))
            elif order.shuffle and order.weights is None:  # only then do the shares overlap
                check_same_seed(self._seed, settings, world_size)
        self._seed_is_shared = True

    def _check_length(self) -> None:
        if (now := len(self._source)) != self._order.samples:
            raise ValueError(
                f"The data had {self._order.samples} samples when this Loader was made, and now "
                f"has {now}. Make a new Loader after you add or remove samples, or choose some "
                "with indices=."
            )

    def _run_pass(self, peek: Traversal | None) -> Iterator[Any]:
        self._check_length()
        self._fix_ranks()
        (rank, world_size), passes, seed = self._ranks(), self._passes, self._seed
        batches = self._batches
        # If a peek used up an epoch, ranks could fall out of step, and flips would not alternate.
        this = passes.begin(peek, epoch_matters=world_size > 1 or may_alternate(self._transform))
        this.holds_one_back = bool(self._feed) and is_read_one_ahead()
        if isinstance(self._source, Streamed):  # whose places hold other samples in each pass
            self._skip_record.samples.clear()

        loader = weakref.proxy(self)  # as the feed keeps its last pass, and so this function

        def current_batches() -> "Batches[Any]":
            nonlocal batches
            if isinstance(dataset := loader._arrays[0], AugmentedDataset):
                dataset.set_epoch(this.epoch)  # each time, as another pass may have run meanwhile
            if loader._transform is not batches.stages.transform:
                batches = loader._batches_for(loader._transform, seed)
            return batches

        context = PassContext(seed, this.epoch, rank, world_size)
        record = self._skip_record if self._skips else None
        run = EpochRun(self._order_in_use, context, self._running, current_batches, record)
        try:
            start = self._order_in_use.resumed(this.position, rank, world_size)
            with contextlib.closing(run.batches(start)) as results:
                for position, made in results:
                    passes.advance(this, position)
                    if made.size:
                        yield made.batch
            passes.finish(this)
        except IndexError:
            self._check_length()
            raise
        finally:
            passes.close(this)

    def _sample_count(self) -> int:
        return self._order_in_use.sample_count(*self._ranks())

    def _jobs_of_next_epoch(self, with_dropped: bool) -> Iterator[Job]:
        if isinstance(self._source, Streamed):
            raise TypeError("The data is a stream, so this Loader has no indices.")
        self._fix_ranks()
        start = self._passes.next_start()
        context = PassContext(self._seed, start.epoch, *self._ranks())
        if self._feed:
            before = Position() if start.position.has_begun else start.position
            yield from self._feed.jobs(context, self._feed.resumed(before, *self._ranks()))
        elif with_dropped:
            yield from map(Job, self._order.keys(context, Position()))
        else:
            yield from self._order.jobs(context, Position())
