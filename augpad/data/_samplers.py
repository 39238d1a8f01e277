"""A `Loader`'s `sampler` and `batch_sampler`, which frameworks expect of any loader."""

from collections.abc import Iterator
from typing import Protocol, SupportsIndex

from ._jobs import Job
from ._keys import indices_of
from ._trainers import Collator


class _Ordered(Protocol):
    """What these need of their `Loader`."""

    @property
    def batch_size(self) -> int | None: ...

    @property
    def drop_last(self) -> bool: ...

    @property
    def _collator(self) -> Collator: ...

    def _next_pass_from(self, batch: int) -> Iterator[object]: ...

    def _sample_count(self) -> int: ...

    def _jobs_of_next_epoch(self, with_dropped: bool) -> Iterator[Job]: ...

    def __len__(self) -> int: ...

    def set_epoch(self, epoch: SupportsIndex) -> None: ...


class _View:
    def __init__(self, loader: _Ordered) -> None:
        self._loader = loader

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """The same as the loader's `set_epoch`."""
        self._loader.set_epoch(epoch)


class Sampler(_View):
    """The indices that this rank is dealt in the loader's next epoch. Reading starts no pass."""

    def __len__(self) -> int:
        return self._loader._sample_count()

    def __iter__(self) -> Iterator[int]:
        for job in self._loader._jobs_of_next_epoch(with_dropped=True):
            yield from indices_of(job.keys).tolist()


class BatchSampler(_View):
    """The same indices, as a list for each batch."""

    @property
    def sampler(self) -> Sampler:
        return Sampler(self._loader)

    @property
    def batch_size(self) -> int | None:
        return self._loader.batch_size

    @property
    def drop_last(self) -> bool:
        return self._loader.drop_last

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[list[int]]:
        loader = self._loader
        jobs = loader._jobs_of_next_epoch(with_dropped=False)
        batches = (indices_of(job.keys).tolist() for job in jobs)
        return loader._collator.following(batches, loader._next_pass_from)
