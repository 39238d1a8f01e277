"""`Loader`: its arguments, its public attributes, and its state."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

from numpy.typing import ArrayLike

from ..expr._streams import as_word, global_word, process_group
from ..steps._arguments import as_flag
from ..storage._format_1 import loader_state
from ..storage._pickles import Stored
from ._jobs import Position
from ._loader_arguments import checked_on_error, checked_order, checked_split, kind_of_order
from ._loader_parts import LoaderParts
from ._order import SampleOrder, as_count
from ._passes import Progress, Traversals
from ._randomness import is_known_to_draw
from ._samplers import BatchSampler, Sampler
from ._sources import Streamed
from ._state import configuration, read_progress, read_state, write_progress, write_state

if TYPE_CHECKING:
    import torch

_FIXED = {*SampleOrder._fields, "dataset", "sampler", "batch_sampler", "seed", "rank", "world_size"}
_FIXED |= {"device", "prefetch", "num_workers", "pin_memory", "split", "collate_fn", "on_error"}
# The attributes that a pickle holds as they are, with what older pickles leave out.
_ADDED_SETTINGS = {
    **{"sampler": None, "split": None, "collate": None, "skips": False},
    **{"num_workers": 0, "pin_memory": False},
}
_SETTINGS = (
    *("arrays", "transform", "device", "rank", "world_size", "prefetch"),
    *("given_seed", "seed", "seed_is_shared", *_ADDED_SETTINGS),
)


class Loader(LoaderParts, Stored):
    """Iterate over augmented batches of arrays, a folder of photos, any data set, or a stream.

    Each pass over the loader is a new epoch, even if the one before was left early. A sample's
    draws depend on the seed, the epoch and its index alone. If the images come out as tensors,
    every numeric output is a tensor.

    Args:
        images: An array, tensor or memory map with the samples on axis 0. Or a map-style data set
            or a list, whose items are images, tuples or dicts, of any sizes. Or a stream of such
            items: an iterable, or a generator function. An image or a mask may be a file's bytes
            or `os.PathLike`. A batch has the structure of an item, and items that are bare images
            give `(images,)`. Entries whose shapes differ stay a list.
        *arrays: Labels or other targets, which follow the images in each batch. The transform's
            `inputs` says which are masks, boxes or further images.
        batch_size: Samples in a batch, on each rank. Only a `batch_sampler` needs none.
        transform: The transform, such as a `Compose`. Without one, the samples are only batched.
        shuffle: Whether each epoch has an order of its own. It may be left out if the transform
            has a step that is known to draw, or if `weights` are given, and is then `True`. A
            stream or a sampler keeps its own order.
        drop_last: Whether to leave out a last batch that is smaller.
        seed: An int that fixes the order and the draws. All ranks need the same. By default rank 0
            draws one from the global generator.
        device: The torch device that batches are moved to. A GPU does a part of the work.
        rank: This process's number in distributed training. By default it is read from
            `torch.distributed`, at the first pass.
        world_size: The number of ranks, by default read like `rank`. Pass 1 for a loader that one
            rank runs alone.
        indices: Use these samples only. They keep the draws that they have in the whole data.
        weights: Draw the samples with replacement, in proportion to these. Give one for each sample
            of the whole data, even with `indices`.
        repeats: How many times in a row each sample comes, each time with a draw of its own.
        even: Whether all ranks get equally many batches, for which a few samples are repeated. With
            `False` the ranks together see each sample exactly once, as evaluation needs.
        prefetch: How many batches are made ahead. It changes no result. By default 2 for streams,
            `ImageFolder`, `Shards` and Hugging Face's images, and 2 for each worker process.
            Otherwise 0, as a data set may not be thread-safe.
        sampler: An iterable of indices, which gives the order. Its `set_epoch` is called at each
            pass.
        batch_sampler: The same, with a list of indices for each batch.
        split: Needed for a stream or a sampler on several ranks. `True` deals it out among them.
            `False` says that it is already this rank's own.
        collate_fn: A function that gets the list of transformed samples, and returns the batch.
        num_workers: How many of torch's worker processes read the data and run the transform. If
            neither runs Python code, that many threads do. It changes no result.
        pin_memory: Whether the batch's tensors are pinned, for a faster copy to a GPU.
        on_error: With `"skip"`, another sample takes an unreadable one's place, and `skipped` lists
            it. With `even=False` it is left out, and a stream gives its next.

    >>> import numpy as np
    >>> from augpad import Loader, PadCrop, RandomCrop
    >>> images, labels = np.zeros((10, 32, 32, 3), np.uint8), np.arange(10)
    >>> [x.shape for x, y in Loader(images, labels, batch_size=6, transform=PadCrop(4))]
    [(6, 32, 32, 3), (4, 32, 32, 3)]
    >>> items = [{"image": np.zeros((40 + n, 50, 3)), "label": n} for n in range(4)]
    >>> [b["image"].shape for b in Loader(items, batch_size=4, transform=RandomCrop(32))]
    [(4, 32, 32, 3)]
    """

    prefetch_factor = None  # for the `DataLoader` that Accelerate builds: see `collate_fn`

    def __init__(
        self,
        images: object,
        *arrays: object,
        batch_size: SupportsIndex | None = None,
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
        sampler: Iterable[SupportsIndex] | None = None,
        batch_sampler: Iterable[Iterable[SupportsIndex]] | None = None,
        split: bool | None = None,
        collate_fn: Callable[[list[Any]], object] | None = None,
        num_workers: SupportsIndex = 0,
        pin_memory: bool = False,
        on_error: Literal["raise", "skip"] = "raise",
    ) -> None:
        self._arrays, self._transform = [images, *arrays], transform
        kind = kind_of_order(isinstance(self._source, Streamed), sampler, batch_sampler)
        self._order = checked_order(
            *(kind, len(self._source), batch_size, shuffle, drop_last),
            *(indices, weights, repeats, even),
        )
        self._sampler = batch_sampler if sampler is None else sampler
        self._split, self._skips = checked_split(split, kind), checked_on_error(on_error)
        if not (collate_fn is None or callable(collate_fn)):
            raise TypeError(f"collate_fn must be a function, but got {collate_fn!r}.")
        self._collate, self._pin_memory = collate_fn, as_flag(pin_memory, "pin_memory")
        self._num_workers = as_count(num_workers, "num_workers")
        self._prefetch = None if prefetch is None else as_count(prefetch, "prefetch")
        self._device = None if device is None else _as_device(device)
        self._rank = None if rank is None else as_count(rank, "rank")
        self._world_size = None if world_size is None else as_count(world_size, "world_size", 1)
        if self._feed and (process_group() or None not in (rank, world_size)):
            self._feed.is_shared(self._ranks()[1])
        elif rank is not None and world_size is not None:
            self._ranks()
        self._given_seed = None if seed is None else as_word(seed, "seed")
        self._seed = global_word() if self._given_seed is None else self._given_seed
        self._seed_is_shared = False
        self._passes = Traversals(Progress(0), is_chosen=False)
        self._batches = self._batches_for(transform, self._seed)
        needs_shuffle = shuffle is None and kind == "own" and weights is None
        if needs_shuffle and not is_known_to_draw(transform):
            raise ValueError(
                "Got no shuffle=, and no step of the transform is known to draw, so this Loader "
                "may be for training or for evaluation. Pass shuffle=True for a new order in each "
                "epoch, or shuffle=False to keep the order of the data."
            )

    def __len__(self) -> int:
        return self._order_in_use.batch_count(*self._ranks())

    def __iter__(self) -> Iterator[Any]:
        chosen = self._feed.epoch_set_directly() if self._feed else None
        if chosen is not None and not self._passes.is_chosen:
            self.set_epoch(chosen)
        # The pass begins at its first batch, as frameworks call iter() to probe.
        return self._run_pass(self._passes.peek_to_undo())

    def _next_pass_from(self, batch: int) -> Iterator[object]:
        self.set_epoch(self._passes.next_start().epoch, batch=batch)
        return iter(self)

    @property
    def dataset(self) -> Any:
        """The data set or the stream; or for arrays, one whose items are tuples of their rows.

        >>> import numpy as np, augpad
        >>> len(augpad.Loader(np.zeros((5, 8, 8)), batch_size=2, shuffle=False).dataset)
        5
        """
        return self._arrays[0] if isinstance(self._source, Streamed) else self._source.dataset

    @property
    def batch_size(self) -> int | None:
        """Samples in a batch, on each rank. It is None with a `batch_sampler`.

        >>> import numpy as np, augpad
        >>> augpad.Loader(np.zeros((5, 8, 8)), batch_size=2, shuffle=False).batch_size
        2
        """
        return self._order.batch_size or None

    @property
    def drop_last(self) -> bool:
        """Whether a last batch that is smaller is left out.

        >>> import numpy as np, augpad
        >>> augpad.Loader(np.zeros((5, 8, 8)), batch_size=2, shuffle=False).drop_last
        False
        """
        return self._order.drop_last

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
    def collate_fn(self) -> Callable[[list[Any]], object]:
        """With this, a `DataLoader` of `dataset` and `batch_sampler` gives the loader's batches.

        Accelerate's `skip_first_batches` builds one. It reads each sample a second time.

        >>> import numpy as np, augpad
        >>> loader = augpad.Loader(np.zeros((5, 8, 8)), batch_size=2, shuffle=False)
        >>> for indices in loader.batch_sampler:
        ...     (images,) = loader.collate_fn([loader.dataset[index] for index in indices])
        >>> images.shape
        (1, 8, 8)
        """
        return self._collator

    @property
    def skipped(self) -> list[int]:
        """The indices of the samples that this rank has skipped. Each has the error as `cause`.

        For a stream they are the places in the latest pass.

        >>> import numpy as np, warnings, augpad
        >>> items = [np.zeros((8, 8, 3), np.uint8), b"not a photo"]
        >>> loader = augpad.Loader(items, batch_size=2, shuffle=False, on_error="skip")
        >>> with warnings.catch_warnings(action="ignore"):
        ...     [len(images) for (images,) in loader], loader.skipped
        ([2], [1])
        >>> loader.skipped[0].cause[:38]
        'OSError: Cannot read these 11 bytes as'
        """
        return list(self._skip_record.samples)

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

    def set_epoch(self, epoch: SupportsIndex, *, batch: SupportsIndex | None = None) -> None:
        """Choose where the next pass starts.

        Args:
            epoch: The epoch's number, from 0. If `load_state_dict` has restored a position in this
                epoch, the position is kept.
            batch: How many of the epoch's batches to leave out, whatever has been restored.

        >>> import numpy as np, augpad
        >>> loader = augpad.Loader(np.zeros((4, 8, 8)), batch_size=2, shuffle=True)
        >>> loader.set_epoch(3)
        >>> loader.state_dict()["epoch"]
        3
        """
        position = None
        if batch is not None:
            done = as_count(batch, "batch")
            position = Position(done, done * self._order.batch_size)
        self._passes = self._passes.at(as_count(epoch, "epoch"), position)

    def _configuration(self) -> dict[str, object]:
        return configuration(self._order, self._kind_of_order, self._ranks()[1], self._seed)

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's settings and its position in the epoch, ready for JSON.

        >>> import numpy as np, augpad
        >>> loader = augpad.Loader(np.zeros((6, 8, 8)), batch_size=2, shuffle=True)
        >>> _ = next(iter(loader))
        >>> loader.state_dict()["batch"]
        1
        """
        progress = self._passes.progress()
        position = self._order_in_use.resumed(progress.position, *self._ranks())
        return write_state(self._configuration(), progress._replace(position=position))

    def load_state_dict(self, state: Mapping[str, object]) -> None:
        """Make the next pass go on where a state was taken.

        Args:
            state: What `state_dict` returned, on any rank. It may be from another `batch_size` or
                `world_size`. A loader made without `seed` takes the state's seed.

        >>> import numpy as np, augpad
        >>> images = np.zeros((6, 8, 8))
        >>> first, second = (augpad.Loader(images, batch_size=2, shuffle=True) for _ in range(2))
        >>> _ = next(iter(first))
        >>> second.load_state_dict(first.state_dict())
        >>> len(list(second))
        2
        """
        own = self._configuration()
        seed, progress = read_state(state, own, self._order, self._given_seed is None)
        self._order_in_use.resumed(progress.position, *self._ranks())  # which may refuse it
        if self._feed:
            self._feed.trust_marks()
        self._use_seed(seed)
        self._passes = Traversals(progress, is_chosen=True)
        # States that were taken before the first pass hold each rank's own seed.
        self._seed_is_shared |= process_group() is None

    _kind = "Loader"
    _own_attributes = (
        *[f"_{name}" for name in _SETTINGS],
        *("_source", "_order", "_feed", "_batches", "_passes", "_skip_record", "_collator"),
    )
    _from_format_1 = staticmethod(loader_state)

    def _state(self) -> dict[str, Any]:
        return {name: getattr(self, f"_{name}") for name in _SETTINGS} | {
            "order": self._order._asdict(),
            "start": write_progress(self._passes.start_of_copy(), self._order.batch_size),
            "is_chosen": self._passes.is_chosen,
        }

    def _restore(self, order: dict[str, Any], start: Any, is_chosen: bool, **settings: Any) -> None:
        vars(self).update({f"_{name}": (_ADDED_SETTINGS | settings)[name] for name in _SETTINGS})
        if isinstance(start, tuple):  # from before a position counted samples
            start = dict(zip(("epoch", "batch", "skipped"), start, strict=True))
            start["world_size"] = self._world_size or 0
        self._order = SampleOrder(**order)
        self._passes = Traversals(read_progress(start, self._order.batch_size), is_chosen)


def _as_device(device: "torch.device | str | int") -> "torch.device":
    import torch

    return torch.device(device)
