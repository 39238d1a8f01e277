"""`Loader`: epochs, ranks and resuming."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from ..core._streams import as_word, global_word, process_group
from ..support._arguments import as_int
from ..support._arrays import as_array
from ..transforms._arguments import as_flag
from ..transforms._stored import FORMAT, check_format
from ._batches import Batches
from ._order import MAX_SAMPLES, share, share_size, shuffled


def as_count(value: Any, name: str, least: int = 0) -> int:
    number = as_word(value, name)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, but got {number}.")
    return number


class _Position(NamedTuple):
    epoch: int
    batch: int  # how many of the epoch's batches have been handed out


class Loader:
    """Iterate `(images, *arrays)` batches from arrays, tensors or memory maps.

    Each batch is gathered, augmented and normalised in one pass, with no worker processes. Axis 0
    holds the samples. The transform's `inputs` says which arrays are masks or further images.
    With `ToTensor` or `device` every output is a tensor, and on a GPU the transform runs there.

    Each pass, finished or abandoned, is the next epoch. A sample's draws depend on the seed, the
    epoch and its index alone. `rank` and `world_size` default to `torch.distributed`'s at first
    use, and `batch_size` is per rank. Without `seed`, rank 0 draws one from the global generator.

    >>> import numpy as np
    >>> from augpad import Loader, PadCrop
    >>> images, labels = np.zeros((10, 32, 32, 3), np.uint8), np.arange(10)
    >>> [x.shape for x, y in Loader(images, labels, batch_size=6, transform=PadCrop(4))]
    [(6, 32, 32, 3), (4, 32, 32, 3)]
    """

    def __init__(
        self,
        images: Any,
        *arrays: Any,
        batch_size: SupportsIndex,
        transform: Callable[..., Any] | None = None,
        shuffle: bool = True,
        drop_last: bool = False,
        seed: SupportsIndex | None = None,
        device: Any = None,
        rank: SupportsIndex | None = None,
        world_size: SupportsIndex | None = None,
    ) -> None:
        try:
            self._arrays = [as_array(array) for array in (images, *arrays)]
        except ValueError as error:
            raise ValueError(
                "Got a list whose items differ in shape. For such images use AugmentedDataset, and "
                "for such targets an array of dtype object."
            ) from error
        shapes = [tuple(array.shape) for array in self._arrays]
        if len(shapes[0]) < 3 or len({shape[:1] for shape in shapes}) > 1:
            raise ValueError(
                f"Got arrays of shapes {shapes}. The images need three or more axes, and every "
                "array the same length. For a data set of separate items, use AugmentedDataset."
            )
        self._samples = shapes[0][0]
        if self._samples > MAX_SAMPLES:
            raise ValueError(f"Got {self._samples} samples, but the limit is 2**32.")
        self._batch_size = as_count(batch_size, "batch_size", 1)
        self._shuffle, self._drop_last = (
            as_flag(shuffle, "shuffle"),
            as_flag(drop_last, "drop_last"),
        )
        self._transform = transform
        self._device = device if device is None else _as_device(device)
        self._rank = None if rank is None else as_count(rank, "rank")
        self._world_size = None if world_size is None else as_count(world_size, "world_size", 1)
        if rank is not None and world_size is not None:
            self._ranks()
        self._given_seed = None if seed is None else as_word(seed, "seed")
        self._seed_is_shared = seed is not None
        self._use_seed(global_word() if self._given_seed is None else self._given_seed)
        self._next = _Position(0, 0)  # where the next pass starts
        self._reached = self._next  # what a checkpoint stores

    def _use_seed(self, seed: int) -> None:
        self._seed = seed
        self._batches = Batches(self._arrays, self._transform, seed, self._device)

    def _ranks(self) -> tuple[int, int]:
        group, rank, world_size = process_group(), self._rank, self._world_size
        if group is None and rank is None and (world_size or 1) > 1:
            raise ValueError(
                f"Got world_size={world_size} without torch.distributed. Pass rank too."
            )
        rank = (group.get_rank() if group else 0) if rank is None else rank
        world_size = world_size or (group.get_world_size() if group else 1)
        if rank >= world_size:
            raise ValueError(f"rank={rank} must be less than world_size={world_size}.")
        return rank, world_size

    def _settle(self) -> tuple[int, int]:
        """At the first pass: fix the ranks, and agree on a seed."""
        self._rank, self._world_size = ranks = self._ranks()
        if not self._seed_is_shared and ranks[1] > 1:
            group = process_group()
            if group is None or group.get_world_size() != ranks[1]:
                raise ValueError(
                    f"{ranks[1]} ranks must shuffle alike, but they are not torch.distributed's "
                    "whole group, so cannot agree on a seed. Pass the same seed to each."
                )
            seeds = [self._seed]
            group.broadcast_object_list(seeds, src=0)
            self._use_seed(seeds[0])
        self._seed_is_shared = True
        return ranks

    def __len__(self) -> int:
        samples = share_size(self._samples, self._ranks()[1], self._drop_last)
        return share_size(samples, self._batch_size, self._drop_last)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        # A generator, so that a pass begins at its first batch: frameworks call iter() to probe.
        rank, world_size = self._settle()
        epoch, first = self._reached = self._next
        mine = self._next = _Position(epoch + 1, 0)
        if self._shuffle:
            order = shuffled(self._samples, self._seed, epoch)
        else:
            order = np.arange(self._samples, dtype=np.int64)
        order, size, count = (
            share(order, rank, world_size, self._drop_last),
            self._batch_size,
            len(self),
        )
        batches = self._batches
        for index in range(first, count):
            batch = batches.make(order[index * size : (index + 1) * size], epoch)
            if self._next is mine:  # and no later pass, restore or set_epoch has taken over
                self._reached = _Position(epoch, index + 1)
            yield batch
        if self._next is mine:
            self._reached = mine

    @property
    def sampler(self) -> "Loader":
        """The loader itself, for frameworks that call `loader.sampler.set_epoch`.

        >>> import numpy as np, augpad
        >>> augpad.Loader(np.zeros((4, 8, 8)), batch_size=2).sampler.set_epoch(3)
        """
        return self

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """Make the next pass this epoch. A position that was restored within it is kept.

        >>> import numpy as np, augpad
        >>> loader = augpad.Loader(np.zeros((4, 8, 8)), batch_size=2)
        >>> loader.set_epoch(3)
        >>> loader.state_dict()["epoch"]
        3
        """
        number = as_count(epoch, "epoch")
        self._next = self._reached = _Position(
            number, self._next.batch * (number == self._next.epoch)
        )

    def _configuration(self) -> dict[str, Any]:
        return {
            "samples": self._samples,
            "batch_size": self._batch_size,
            "shuffle": self._shuffle,
            "drop_last": self._drop_last,
            "world_size": self._ranks()[1],
            "seed": self._seed,
        }

    def state_dict(self) -> dict[str, Any]:
        """The configuration and the next batch's place, ready for JSON.

        >>> import numpy as np, augpad
        >>> loader = augpad.Loader(np.zeros((6, 8, 8)), batch_size=2)
        >>> _ = next(iter(loader))
        >>> loader.state_dict()["batch"]
        1
        """
        return {"format": FORMAT, **self._configuration(), **self._reached._asdict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on where `state` was taken. A loader with no `seed` adopts its.

        >>> import numpy as np, augpad
        >>> first, second = (augpad.Loader(np.zeros((6, 8, 8)), batch_size=2) for _ in range(2))
        >>> _ = next(iter(first))
        >>> second.load_state_dict(first.state_dict())
        >>> len(list(second))
        2
        """
        if not isinstance(state, Mapping) or "format" not in state:
            raise ValueError(f"Expected what Loader.state_dict() returns, but got {state!r}.")
        check_format(state["format"], "Loader state")
        own = self._configuration()
        stored = {name: state.get(name) for name in own}
        if self._given_seed is None:
            own["seed"] = stored["seed"]
        if stored != own:
            raise ValueError(
                f"The state is of a Loader with {stored}, but this one has {own}. Make them equal, "
                "or start at an epoch's beginning with set_epoch."
            )
        position = _Position(*[as_count(state.get(name), name) for name in _Position._fields])
        if position.batch > len(self):
            raise ValueError(f"The state is at batch {position.batch}, but there are {len(self)}.")
        self._use_seed(as_int(stored["seed"], "seed"))
        self._next = self._reached = position
        # States that were taken before the first pass hold each rank's own seed.
        self._seed_is_shared |= process_group() is None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_batches"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._use_seed(self._seed)


def _as_device(device: Any) -> Any:
    import torch

    return torch.device(device)
