"""`Loader`: passes over the data, and resuming them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

from numpy.typing import ArrayLike

from ..core._streams import as_word, global_word, process_group
from ..transforms._arguments import as_flag
from ._array_batches import ArrayBatches
from ._batches import Batches
from ._item_batches import ItemBatches
from ._order import MAX_SAMPLES, Integers, Order, as_count, as_indices, as_weights
from ._ranks import find_ranks, seed_of_rank_0
from ._samplers import BatchSampler, Sampler
from ._sources import Arrays, Dataset, as_source
from ._stages import Stages
from ._state import Progress, configuration, read_state, write_state

if TYPE_CHECKING:
    import torch

_FIXED = {*Order._fields, "dataset", "sampler", "batch_sampler"}
_FIXED |= {"seed", "device", "rank", "world_size", "prefetch"}


class _Position(NamedTuple):
    epoch: int
    batch: int  # how many of the epoch's batches have been handed out


class Loader:
    """Iterate over augmented batches of arrays, of a folder of photos, or of any data set.

    There are no worker processes. Each pass over the loader is a new epoch, even if the one before
    was left early. A sample's draws depend on the seed, the epoch and its index alone. With
    `ToTensor` or `device` every numeric output is a tensor.

    Args:
        images: An array, tensor or memory map with the samples on axis 0. Or a map-style data set
            or a list, whose items are images, tuples or dicts, of any sizes. A batch has the
            structure of an item, and items that are bare images give `(images,)`. Entries whose
            shapes differ stay a list.
        *arrays: Labels or other targets, which follow the images in each batch. The transform's
            `inputs` says which are masks, boxes or further images.
        batch_size: Samples in a batch, on each rank.
        transform: The transform, such as a `Compose`. Without one, the samples are only batched.
        shuffle: Whether each epoch has an order of its own.
        drop_last: Whether to leave out a last batch that is smaller.
        seed: An int that fixes the order and the draws. Give all ranks the same. By default rank 0
            draws one from the global generator.
        device: The torch device that batches are moved to. Arrays are transformed there.
        rank: This process's number in distributed training. By default it is read from
            `torch.distributed`, at the first pass.
        world_size: The number of ranks, by default read like `rank`. Pass 1 for a loader that one
            rank runs alone.
        indices: Use these samples only. They keep the draws that they have in the whole data.
        weights: Draw the samples with replacement, in proportion to these. Give one for each sample
            of the whole data, even with `indices`.
        repeats: How many times in a row each sample comes, each time with a draw of its own.
        even: Whether a few samples are repeated so that all ranks get equally many. With `False`
            the ranks together see each sample exactly once, as evaluation needs.
        prefetch: How many batches threads make ahead. It changes no result. By default 2 for an
            `ImageFolder` and else 0, as other data sets may not be thread-safe.

    >>> import numpy as np
    >>> from augpad import Loader, PadCrop, RandomCrop
    >>> images, labels = np.zeros((10, 32, 32, 3), np.uint8), np.arange(10)
    >>> [x.shape for x, y in Loader(images, labels, batch_size=6, transform=PadCrop(4))]
    [(6, 32, 32, 3), (4, 32, 32, 3)]
    >>> items = [{"image": np.zeros((40 + n, 50, 3)), "label": n} for n in range(4)]
    >>> [b["image"].shape for b in Loader(items, batch_size=4, transform=RandomCrop(32))]
    [(4, 32, 32, 3)]
    """

    def __init__(
        self,
        images: object,
        *arrays: object,
        batch_size: SupportsIndex,
        transform: Callable[..., object] | None = None,
        shuffle: bool = True,
        drop_last: bool = False,
        seed: SupportsIndex | None = None,
        device: "torch.device | str | int | None" = None,
        rank: SupportsIndex | None = None,
        world_size: SupportsIndex | None = None,
        indices: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        repeats: SupportsIndex = 1,
        even: bool = True,
        prefetch: SupportsIndex | None = None,
    ) -> None:
        self._source = as_source([images, *arrays], transform)
        samples = len(self._source)
        if samples > MAX_SAMPLES:
            raise ValueError(f"Got {samples} samples, but the limit is 2**32.")
        chosen = None if indices is None else as_indices(indices, samples)
        self._order = Order(
            samples,
            as_count(batch_size, "batch_size", 1),
            as_flag(shuffle, "shuffle"),
            as_flag(drop_last, "drop_last"),
            chosen,
            None if weights is None else as_weights(weights, samples, chosen),
            as_count(repeats, "repeats", 1),
            as_flag(even, "even"),
        )
        self._prefetch = None if prefetch is None else as_count(prefetch, "prefetch")
        self._transform = transform
        self._device = None if device is None else _as_device(device)
        self._rank = None if rank is None else as_count(rank, "rank")
        self._world_size = None if world_size is None else as_count(world_size, "world_size", 1)
        if rank is not None and world_size is not None:
            self._ranks()
        self._given_seed = None if seed is None else as_word(seed, "seed")
        self._seed_is_shared = seed is not None
        self._use_seed(global_word() if self._given_seed is None else self._given_seed)
        self._go_to(Progress(0, 0, 0))

    def _use_seed(self, seed: int) -> None:
        self._seed, self._batches = seed, self._batches_for(self._transform, seed)

    def _batches_for(self, transform: Callable[..., object] | None, seed: int) -> "Batches[Any]":
        source, stages = self._source, Stages(transform, seed, self._order.repeats)
        prefetch = source.default_prefetch if self._prefetch is None else self._prefetch
        if isinstance(source, Arrays):
            return ArrayBatches(source, stages, self._order.batch_size, self._device, prefetch)
        return ItemBatches(source, stages, self._order.batch_size, self._device, prefetch)

    def _go_to(self, progress: Progress) -> None:
        self._next = _Position(progress.epoch, progress.batch)  # where the next pass starts
        self._reached = self._next  # what a checkpoint stores
        self._skipped = progress.skipped
        # The open passes, the one that ran last at the end. Those from before now no longer count.
        self._passes: dict[object, _Position] = {}

    def _progress(self) -> Progress:
        if self._reached == self._next:
            return Progress(*self._next, self._skipped)
        return Progress(*self._reached, self._next.epoch - self._reached.epoch - 1)

    def _ranks(self) -> tuple[int, int]:
        return find_ranks(self._rank, self._world_size)

    def _keys_of_next_pass(self) -> Integers:
        """Also fixes the ranks, and has them agree on a seed if anything depends on it."""
        self._rank, self._world_size = rank, world_size = self._ranks()
        if not self._seed_is_shared and (self._order.is_random or self._batches.stages.is_random):
            if world_size > 1:
                self._use_seed(seed_of_rank_0(self._seed, world_size, self._device))
            self._seed_is_shared = True
        return self._order.keys(self._seed, self._next.epoch, rank, world_size)

    def __len__(self) -> int:
        return self._order.batch_count(*self._ranks())

    def __iter__(self) -> Iterator[Any]:
        # A generator, so that a pass begins at its first batch: frameworks call iter() to probe.
        keys, seed, count = self._keys_of_next_pass(), self._seed, len(self)
        passes, this = self._passes, object()
        epoch, done = start = passes[this] = self._reached = self._next
        self._next, self._skipped = _Position(epoch + 1 + self._skipped, 0), 0
        batches = self._batches
        try:
            while done < count:
                with contextlib.closing(batches.make(epoch, keys, range(done, count))) as made:
                    for batch in made:
                        done += 1
                        if passes is self._passes:
                            del passes[this]
                            passes[this] = self._reached = _Position(epoch, done)
                        yield batch
                        if self._transform is not batches.stages.transform:
                            batches = self._batches_for(self._transform, seed)
                            break
            if passes is self._passes:
                self._reached = self._next
        finally:
            # After a look at one batch in the middle of another pass, the state is that one's.
            was_a_look = passes.pop(this, None) is self._reached and done <= start.batch + 1
            if was_a_look and passes:
                self._reached = next(reversed(passes.values()))

    @property
    def dataset(self) -> Dataset:
        """The data set; or for arrays, one whose items are tuples of their rows.

        >>> import numpy as np, augpad
        >>> len(augpad.Loader(np.zeros((5, 8, 8)), batch_size=2).dataset)
        5
        """
        return self._source.dataset

    @property
    def batch_size(self) -> int:
        """Samples in a batch, on each rank.

        >>> import numpy as np, augpad
        >>> augpad.Loader(np.zeros((5, 8, 8)), batch_size=2).batch_size
        2
        """
        return self._order.batch_size

    @property
    def sampler(self) -> Sampler:
        """This rank's indices in the next epoch. It has a length, and `set_epoch`.

        >>> import numpy as np, augpad
        >>> list(augpad.Loader(np.zeros((5, 8, 8)), batch_size=2, shuffle=False).sampler)
        [0, 1, 2, 3, 4]
        """
        return Sampler(self)

    @property
    def batch_sampler(self) -> BatchSampler:
        """This rank's indices in the next epoch, as a list for each batch.

        >>> import numpy as np, augpad
        >>> list(augpad.Loader(np.zeros((5, 8, 8)), batch_size=2, shuffle=False).batch_sampler)
        [[0, 1], [2, 3], [4]]
        """
        return BatchSampler(self)

    @property
    def transform(self) -> Callable[..., object] | None:
        """The transform. One that is assigned takes effect from the next batch.

        >>> import numpy as np, augpad
        >>> loader = augpad.Loader(np.zeros((2, 8, 8)), batch_size=2)
        >>> loader.transform = augpad.CenterCrop(4)
        >>> [images.shape for (images,) in loader]
        [(2, 4, 4)]
        """
        return self._transform

    @transform.setter
    def transform(self, transform: Callable[..., object] | None) -> None:
        self._batches, self._transform = self._batches_for(transform, self._seed), transform

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED and type(self) is Loader:  # a subclass may have its own use for a name
            raise AttributeError(f"Loader.{name} is fixed at construction. Make a new Loader.")
        object.__setattr__(self, name, value)

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """Choose the next pass's epoch.

        Args:
            epoch: The epoch's number, from 0. If `load_state_dict` has restored a position in this
                epoch, the position is kept.

        >>> import numpy as np, augpad
        >>> loader = augpad.Loader(np.zeros((4, 8, 8)), batch_size=2)
        >>> loader.set_epoch(3)
        >>> loader.state_dict()["epoch"]
        3
        """
        number = as_count(epoch, "epoch")
        self._go_to(Progress(number, self._next.batch if number == self._next.epoch else 0, 0))

    def _configuration(self) -> dict[str, object]:
        return configuration(self._order, self._ranks()[1], self._seed)

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's settings and its position in the epoch, ready for JSON.

        >>> import numpy as np, augpad
        >>> loader = augpad.Loader(np.zeros((6, 8, 8)), batch_size=2)
        >>> _ = next(iter(loader))
        >>> loader.state_dict()["batch"]
        1
        """
        return write_state(self._configuration(), self._progress())

    def load_state_dict(self, state: Mapping[str, object]) -> None:
        """Make the next pass go on where a state was taken.

        Args:
            state: What `state_dict` returned, on any rank. A loader made without `seed` takes the
                state's seed.

        >>> import numpy as np, augpad
        >>> first, second = (augpad.Loader(np.zeros((6, 8, 8)), batch_size=2) for _ in range(2))
        >>> _ = next(iter(first))
        >>> second.load_state_dict(first.state_dict())
        >>> len(list(second))
        2
        """
        seed, progress = read_state(state, self._configuration(), self._given_seed is None)
        most = self._order.batch_count(0, self._ranks()[1])  # no rank has more than the first
        if progress.batch > most:
            raise ValueError(
                f"The state is at batch {progress.batch}, but an epoch of this Loader has only "
                f"{most} batches. Check that the state is from this Loader."
            )
        self._use_seed(seed)
        self._go_to(progress)
        # States that were taken before the first pass hold each rank's own seed.
        self._seed_is_shared |= process_group() is None

    def __getstate__(self) -> dict[str, object]:
        """Plain values under the arguments' names, so that a pickle names no inner class."""
        # A copy has no open pass, so its next one is the rest of the pass that is open here.
        progress = self._progress() if self._passes else Progress(*self._next, self._skipped)
        position = _Position(progress.epoch, progress.batch)
        derived = "_source", "_order", "_batches", "_passes"
        return (
            {name: value for name, value in vars(self).items() if name not in derived}
            | {f"_{name}": value for name, value in self._order._asdict().items()}
            | {"_arrays": self._source.parts, "_skipped": progress.skipped}
            | {"_next": position, "_reached": position}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The first release stored none of the later arguments, which then have their defaults.
        state = {"_prefetch": None, "_skipped": 0} | state
        order = {name: state.pop(f"_{name}") for name in Order._fields if f"_{name}" in state}
        source = as_source(state.pop("_arrays"), state["_transform"])
        vars(self).update(state, _order=Order(**order), _source=source, _passes={})
        self._use_seed(self._seed)


def _as_device(device: "torch.device | str | int") -> "torch.device":
    import torch

    return torch.device(device)
