"""A `Loader`'s `sampler` and `batch_sampler`, which frameworks expect of any loader."""

from collections.abc import Iterator
from typing import Protocol, SupportsIndex

from ._order import Integers, SampleOrder, indices_of


class _Ordered(Protocol):
    """What these need of their `Loader`."""

    _order: SampleOrder

    @property
    def batch_size(self) -> int: ...

    def _ranks(self) -> tuple[int, int]: ...

    def _keys_of_next_pass(self) -> Integers: ...

    def __len__(self) -> int: ...

    def set_epoch(self, epoch: SupportsIndex) -> None: ...


class Sampler:
    """The indices that this rank is dealt in the loader's next epoch. Reading starts no pass."""

    def __init__(self, loader: _Ordered) -> None:
        self._loader = loader

    def __len__(self) -> int:
        return self._loader._order.sample_count(*self._loader._ranks())

    def __iter__(self) -> Iterator[int]:
        yield from indices_of(self._loader._keys_of_next_pass()).tolist()

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """The same as the loader's `set_epoch`."""
        self._loader.set_epoch(epoch)


class BatchSampler:
    """The same indices, as a list for each batch."""

    def __init__(self, loader: _Ordered) -> None:
        self._loader, self.sampler = loader, Sampler(loader)

    @property
    def batch_size(self) -> int:
        return self._loader.batch_size

    @property
    def drop_last(self) -> bool:
        return self._loader._order.drop_last

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[list[int]]:
        indices, size = list(self.sampler), self.batch_size
        for number in range(len(self)):
            yield indices[number * size : (number + 1) * size]
