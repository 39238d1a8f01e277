"""`Loader`: passes over the data, and resuming them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, SupportsIndex

from numpy.typing import ArrayLike

from ..expr._streams import as_word, global_word, process_group
from ..steps._arguments import as_flag
from ..storage._format_1 import loader_state
from ..storage._pickles import Stored
from ..support._cache import cached_property
from ._array_batches import ArrayBatches
from ._augmented_dataset import AugmentedDataset
from ._batches import Batches
from ._item_batches import ItemBatches
from ._order import MAX_SAMPLES, Integers, SampleOrder, as_count, as_indices, as_weights
from ._passes import Progress, Traversal, Traversals
from ._randomness import is_known_to_draw, may_alternate
from ._ranks import check_same_seed, find_ranks, shared_seed
from ._samplers import BatchSampler, Sampler
from ._sources import Arrays, Dataset, Items, as_source
from ._stages import Stages
from ._state import configuration, read_state, write_state

if TYPE_CHECKING:
    import torch

_FIXED = {*SampleOrder._fields, "dataset", "sampler", "batch_sampler"}
_FIXED |= {"seed", "device", "rank", "world_size", "prefetch"}


_SETTINGS = (
    *("arrays", "transform", "device", "rank", "world_size", "prefetch"),
    *("given_seed", "seed", "seed_is_shared"),
)


class Loader(Stored):
    """Iterate over augmented batches of arrays, of a folder of photos, or of any data set.

    There are no worker processes. Each pass over the loader is a new epoch, even if the one before
    was left early. A sample's draws depend on the seed, the epoch and its index alone. If the
    images come out as tensors, every numeric output is a tensor.

    Args:
        images: An array, tensor or memory map with the samples on axis 0. Or a map-style data set
            or a list, whose items are images, tuples or dicts, of any sizes. An image or a mask may
            be a file's bytes or `os.PathLike`. A batch has the structure of an item, and items that
            are bare images give `(images,)`. Entries whose shapes differ stay a list.
        *arrays: Labels or other targets, which follow the images in each batch. The transform's
            `inputs` says which are masks, boxes or further images.
        batch_size: Samples in a batch, on each rank.
        transform: The transform, such as a `Compose`. Without one, the samples are only batched.
        shuffle: Whether each epoch has an order of its own. It may be left out if the transform
            has a step that is known to draw, or if `weights` are given, and is then `True`.
        drop_last: Whether to leave out a last batch that is smaller.
        seed: An int that fixes the order and the draws. All ranks need the same. By default rank 0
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
            `ImageFolder` or `Shards` and else 0, as others may not be thread-safe.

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
        shuffle: bool | None = None,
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
        self._arrays, self._transform = [images, *arrays], transform
        samples = len(self._source)
        if samples > MAX_SAMPLES:
            raise ValueError(f"Got {samples} samples, but the limit is 2**32.")
        chosen = None if indices is None else as_indices(indices, samples)
        self._order = SampleOrder(
            samples,
            as_count(batch_size, "batch_size", 1),
            shuffle is None or as_flag(shuffle, "shuffle"),
            as_flag(drop_last, "drop_last"),
            chosen,
            None if weights is None else as_weights(weights, samples, chosen),
            as_count(repeats, "repeats", 1),
            as_flag(even, "even"),
        )
        self._prefetch = None if prefetch is None else as_count(prefetch, "prefetch")
        self._device = None if device is None else _as_device(device)
        self._rank = None if rank is None else as_count(rank, "rank")
        self._world_size = None if world_size is None else as_count(world_size, "world_size", 1)
        if rank is not None and world_size is not None:
            self._ranks()
        self._given_seed = None if seed is None else as_word(seed, "seed")
        self._seed = global_word() if self._given_seed is None else self._given_seed
        self._seed_is_shared = False  # whether the ranks are known to have the same
        self._passes = Traversals(Progress(0, 0, 0), is_chosen=False)
        self._batches = self._batches_for(transform, self._seed)
        if shuffle is None and weights is None and not is_known_to_draw(transform):
            raise ValueError(
                "Got no shuffle=, and no step of the transform is known to draw, so this Loader "
                "may be for training or for evaluation. Pass shuffle=True for a new order in each "
                "epoch, or shuffle=False to keep the order of the data."
            )

    # These two are made when they are needed, so that a pickle opens even if they are refused.

    @cached_property
    def _source(self) -> Arrays | Items:
        source = as_source(self._arrays)
        self._arrays = list(source.parts)
        return source

    @cached_property
    def _batches(self) -> "Batches[Any]":
        return self._batches_for(self._transform, self._seed)

    def _use_seed(self, seed: int) -> None:
        self._seed = seed
        vars(self).pop("_batches", None)

    def _batches_for(self, transform: Callable[..., object] | None, seed: int) -> "Batches[Any]":
        source, stages = self._source, Stages(transform, seed, self._order.repeats)
        _check_repeats(self._order, stages, source.dataset)
        prefetch = source.default_prefetch if self._prefetch is None else self._prefetch
        if isinstance(source, Arrays):
            return ArrayBatches(source, stages, self._order.batch_size, self._device, prefetch)
        return ItemBatches(source, stages, self._order.batch_size, self._device, prefetch)

    def _ranks(self) -> tuple[int, int]:
        return find_ranks(self._rank, self._world_size)

    def _fix_ranks(self) -> None:
        """Fix the ranks, and have them agree on a seed if anything depends on it."""
        self._rank, self._world_size = _, world_size = self._ranks()
        order = self._order
        if self._seed_is_shared or not (order.is_random or self._batches.stages.is_random):
            return
        if world_size > 1:
            settings = repr(configuration(order, world_size, 0))
            if self._given_seed is None:
                self._use_seed(shared_seed(self._seed, settings, world_size))
            elif order.shuffle and order.weights is None:  # only then do the shares overlap
                check_same_seed(self._seed, settings, world_size)
        self._seed_is_shared = True

    def _keys_of_next_pass(self) -> Integers:
        self._fix_ranks()
        return self._order.keys(self._seed, self._passes.next_start().epoch, *self._ranks())

    def _check_length(self) -> None:
        if (now := len(self._source)) != self._order.samples:
            raise ValueError(
                f"The data had {self._order.samples} samples when this Loader was made, and now "
                f"has {now}. Make a new Loader after you add or remove samples, or choose some "
                "with indices=."
            )

    def __len__(self) -> int:
        return self._order.batch_count(*self._ranks())

    def __iter__(self) -> Iterator[Any]:
        # The pass begins at its first batch, as frameworks call iter() to probe.
        return self._run_pass(self._passes.peek_to_undo())

    def _run_pass(self, peek: Traversal | None) -> Iterator[Any]:
        self._check_length()
        self._fix_ranks()
        batches, seed, passes, count = self._batches, self._seed, self._passes, len(self)
        rank, world_size = self._ranks()
        # If a peek used up an epoch, ranks could fall out of step, and flips would not alternate.
        this = passes.begin(peek, epoch_matters=world_size > 1 or may_alternate(self._transform))
        try:
            keys = self._order.keys(seed, this.epoch, rank, world_size)
            while this.done < count:
                self._pass_epoch_on(this.epoch)
                numbers = range(this.done, count)
                with contextlib.closing(batches.make(this.epoch, keys, numbers)) as made:
                    for batch in made:
                        passes.advance(this)
                        yield batch
                        self._pass_epoch_on(this.epoch)  # another pass may have run meanwhile
                        if self._transform is not batches.stages.transform:
                            batches = self._batches_for(self._transform, seed)
                            break
            passes.finish(this)
        except IndexError:
            self._check_length()
            raise
        finally:
            passes.close(this)

    def _pass_epoch_on(self, epoch: int) -> None:
        if isinstance(dataset := self._arrays[0], AugmentedDataset):
            dataset.set_epoch(epoch)

    @property
    def dataset(self) -> Dataset:
        """The data set; or for arrays, one whose items are tuples of their rows.

        >>> import numpy as np, augpad
        >>> len(augpad.Loader(np.zeros((5, 8, 8)), batch_size=2, shuffle=False).dataset)
        5
        """
        return self._source.dataset

    @property
    def batch_size(self) -> int:
        """Samples in a batch, on each rank.

        >>> import numpy as np, augpad
        >>> augpad.Loader(np.zeros((5, 8, 8)), batch_size=2, shuffle=False).batch_size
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
        >>> loader = augpad.Loader(np.zeros((2, 8, 8)), batch_size=2, shuffle=False)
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
        >>> loader = augpad.Loader(np.zeros((4, 8, 8)), batch_size=2, shuffle=True)
        >>> loader.set_epoch(3)
        >>> loader.state_dict()["epoch"]
        3
        """
        number, start = as_count(epoch, "epoch"), self._passes.next_start()
        batch = start.batch if number == start.epoch else 0
        self._passes = Traversals(Progress(number, batch, 0), is_chosen=True)

    def _configuration(self) -> dict[str, object]:
        return configuration(self._order, self._ranks()[1], self._seed)

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's settings and its position in the epoch, ready for JSON.

        >>> import numpy as np, augpad
        >>> loader = augpad.Loader(np.zeros((6, 8, 8)), batch_size=2, shuffle=True)
        >>> _ = next(iter(loader))
        >>> loader.state_dict()["batch"]
        1
        """
        return write_state(self._configuration(), self._passes.progress())

    def load_state_dict(self, state: Mapping[str, object]) -> None:
        """Make the next pass go on where a state was taken.

        Args:
            state: What `state_dict` returned, on any rank. A loader made without `seed` takes the
                state's seed.

        >>> import numpy as np, augpad
        >>> images = np.zeros((6, 8, 8))
        >>> first, second = (augpad.Loader(images, batch_size=2, shuffle=True) for _ in range(2))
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
        self._passes = Traversals(progress, is_chosen=True)
        # States that were taken before the first pass hold each rank's own seed.
        self._seed_is_shared |= process_group() is None

    _kind = "Loader"
    _own_attributes = (
        *[f"_{name}" for name in _SETTINGS],
        "_source",
        "_order",
        "_batches",
        "_passes",
    )
    _from_format_1 = staticmethod(loader_state)

    def _state(self) -> dict[str, Any]:
        return {name: getattr(self, f"_{name}") for name in _SETTINGS} | {
            "order": self._order._asdict(),
            "start": tuple(self._passes.start_of_copy()),
            "is_chosen": self._passes.is_chosen,
        }

    def _restore(
        self, order: dict[str, Any], start: tuple[int, ...], is_chosen: bool, **settings: Any
    ) -> None:
        vars(self).update({f"_{name}": settings[name] for name in _SETTINGS})
        self._order, self._passes = SampleOrder(**order), Traversals(Progress(*start), is_chosen)


def _check_repeats(order: SampleOrder, stages: Stages, dataset: Dataset) -> None:
    size, repeats = order.batch_size, order.repeats
    if size < (least := stages.mixes * repeats):
        others = "another" if stages.mixes == 2 else f"{stages.mixes - 1} others"
        raise ValueError(
            f"The transform mixes each sample with {others} of its batch, but with "
            f"batch_size={size} and repeats={repeats} a sample would be mixed with itself. Pass a "
            f"batch_size of {least} or more" + (", or fewer repeats." if repeats > 1 else ".")
        )
    if isinstance(dataset, AugmentedDataset) and order.repeats_samples:
        raise ValueError(
            "Got an AugmentedDataset, and repeats, weights or indices that give a sample more than "
            "once, so its repeats would have the same draw. Pass the Loader the data set that it "
            "wraps, and its transform as transform=."
        )


def _as_device(device: "torch.device | str | int") -> "torch.device":
    import torch

    return torch.device(device)
