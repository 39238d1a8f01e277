"""`AugmentedDataset`: keyed draws for torch's own DataLoader."""

import functools
import inspect
import operator
import os
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, SupportsIndex, cast

from ..arrays._threads import loader_worker
from ..batch._layout import Layout
from ..expr._draws import mix
from ..expr._streams import Seeding, Stream, as_word, global_word
from ..run._stage import is_own
from ..steps._compose import Compose
from ..steps._transform import Transform
from ..storage._format_1 import dataset_state
from ..storage._pickles import Stored
from ._keys import MAX_SAMPLES
from ._order import as_count
from ._repeats import READERS, Repeat, RepeatCounter, RepeatSampler, number_repeats_for_workers
from ._sources import Dataset

if TYPE_CHECKING:
    import ctypes

_UNSET = -1
_INSTANCES: "weakref.WeakValueDictionary[int, AugmentedDataset]" = weakref.WeakValueDictionary()


class AugmentedDataset(Stored):
    """Wrap a map-style data set, and call `transform(item, key=(epoch, index))` on each item.

    The draws then depend on the seed, the epoch and the index alone, whatever the workers. Until
    `set_epoch` is first called they are new at each access, so the augmentation still varies if you
    forget to call it. If a `DataLoader`'s pass repeats an index, each repeat has a draw of its own.

    Args:
        dataset: Anything with a length and integer indices.
        transform: The transform. It gets the whole item, such as `(image, label)`.
        seed: An int that fixes the draws. By default one is drawn from the global generator.

    >>> import numpy as np, augpad
    >>> items = [(np.arange(64).reshape(8, 8), "label")]
    >>> dataset = augpad.AugmentedDataset(items, augpad.PadCrop(2))
    >>> dataset.set_epoch(0)
    >>> np.array_equal(dataset[0][0], dataset[0][0])
    True
    """

    def __init__(
        self,
        dataset: Dataset,
        transform: Callable[..., object],
        *,
        seed: SupportsIndex | None = None,
    ) -> None:
        if not (hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")):
            raise TypeError(
                f"Got a {type(dataset).__name__}, but expected a data set with a length and "
                "integer indices."
            )
        self._dataset = dataset
        self._seed = global_word() if seed is None else as_word(seed, "seed")
        self._transform: Callable[..., object] = Compose([transform], seed=self._seed)
        if _is_foreign_with_key(transform):
            self._transform = transform
        self._fresh = Stream(self._seed)
        self._owner = os.getpid()  # the process whose epoch `_epoch` is
        self._start(_shared_integer(_UNSET))

    def _start(self, epoch: "ctypes.c_longlong") -> None:
        self._epoch, self._repeats = epoch, RepeatCounter()
        self._run = self._transform
        if _is_foreign_with_key(self._transform):
            self._run = functools.partial(Seeding(self._fresh, self._seed).lend_seed, self._run)
        else:
            cast(Transform, self._transform)._pipeline.expect(Layout(is_item=True))
        _INSTANCES[id(self)] = self

    def _own_epoch(self) -> None:
        """Stop sharing the epoch with a parent process, unless this is one of its workers."""
        if self._owner != os.getpid() and not loader_worker():
            self._epoch, self._owner = _shared_integer(self._epoch.value), os.getpid()

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """Set the epoch, in running workers too. Call it before each pass.

        Args:
            epoch: The epoch's number, from 0.

        >>> import augpad
        >>> augpad.AugmentedDataset([], augpad.PadCrop(2)).set_epoch(3)
        """
        self._own_epoch()
        self._epoch.value = as_count(epoch, "epoch")

    def wrap_sampler(
        self, sampler: Iterable[SupportsIndex | Iterable[SupportsIndex]]
    ) -> RepeatSampler:
        """Return a sampler of the same indices, under which each repeat of one has its own draw.

        That holds across ranks too, and outside a `DataLoader`. Its `set_epoch` sets the epoch of
        both this data set and the sampler.

        Args:
            sampler: A sampler or a batch sampler, such as `WeightedRandomSampler`.

        >>> import numpy as np, augpad
        >>> dataset = augpad.AugmentedDataset([np.arange(81).reshape(9, 9)], augpad.PadCrop(4))
        >>> dataset.set_epoch(0)
        >>> first, second = (dataset[index] for index in dataset.wrap_sampler([0, 0]))
        >>> np.array_equal(first, second)
        False
        """
        if not isinstance(sampler, Iterable):
            raise TypeError(f"Expected a sampler or a list of indices, but got {sampler!r}.")
        return RepeatSampler(sampler, self.set_epoch)

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: SupportsIndex) -> Any:
        place, epoch = index if type(index) is int else operator.index(index), self._epoch.value
        item = self._dataset[place]
        if place < 0:
            place += len(self)
        if epoch == _UNSET:
            # Mixed, as a stream's words count up, and alternating flips read the parity.
            epoch = mix(self._fresh.next_word(), 0) >> 1
        elif type(index) is Repeat:
            place += index.number * MAX_SAMPLES  # as a Loader keys its repeats
        else:
            try:
                caller = sys._getframe(1)
            except ValueError:  # native code has called, on a thread of its own
                caller = None
            if caller and caller.f_code.co_name in READERS:
                place += self._repeats.count(place, caller) * MAX_SAMPLES
        return self._run(item, key=(epoch, place))

    _kind = "AugmentedDataset"
    _own_attributes = (
        *("_dataset", "_transform", "_seed", "_fresh", "_epoch"),
        *("_owner", "_repeats", "_run"),
    )
    _from_format_1 = staticmethod(dataset_state)

    def _state(self) -> dict[str, Any]:
        from multiprocessing.context import get_spawning_popen

        self._own_epoch()
        state = {"dataset": self._dataset, "transform": self._transform}
        state |= {"seed": self._seed, "fresh": self._fresh}
        if not get_spawning_popen():
            return state | {"epoch": self._epoch.value}
        number_repeats_for_workers(self)
        return state | {"epoch": self._epoch, "owner": self._owner}  # a worker shares the epoch

    def _restore(
        self, dataset: Dataset, transform: Any, seed: int, fresh: Stream, epoch: Any, owner: int = 0
    ) -> None:
        self._dataset, self._transform, self._seed, self._fresh = dataset, transform, seed, fresh
        self._owner = owner or os.getpid()
        self._start(epoch if owner else _shared_integer(epoch))


def _before_fork() -> None:
    """Workers that are about to start must follow this process's epoch, and not its parent's."""
    for dataset in list(_INSTANCES.values()):
        dataset._own_epoch()
        number_repeats_for_workers(dataset)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)


def _is_foreign_with_key(transform: Callable[..., object]) -> bool:
    if is_own(transform):
        return False
    try:
        return "key" in inspect.signature(transform).parameters
    except ValueError:  # a built-in without a signature
        return False


def _shared_integer(value: int) -> "ctypes.c_longlong":
    """One that DataLoader workers see change, whether they were forked or spawned."""
    from multiprocessing.sharedctypes import RawValue  # slow to import, and seldom needed

    return RawValue("q", value)
