"""`AugmentedDataset`: keyed draws for torch's own DataLoader."""

import inspect
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

from ..core._streams import Stream, as_word
from ..expressions._draws import mix
from ..transforms._transform import Compose, Transform
from ._loader import as_count

_UNSET = -1


class AugmentedDataset:
    """Wrap a map-style data set, and call `transform(item, key=(epoch, index))` on each item.

    The draws then depend on the seed, the epoch and the index alone, whatever the workers. Until
    `set_epoch` is first called they are fresh each time, so forgetting it freezes nothing.

    >>> import numpy as np, augpad
    >>> items = [(np.arange(64).reshape(8, 8), "label")]
    >>> dataset = augpad.AugmentedDataset(items, augpad.PadCrop(2))
    >>> dataset.set_epoch(0)
    >>> np.array_equal(dataset[0][0], dataset[0][0])
    True
    """

    def __init__(
        self, dataset: Any, transform: Callable[..., Any], *, seed: SupportsIndex = 0
    ) -> None:
        if not (hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")):
            raise TypeError(
                f"A {type(dataset).__name__} is not a data set with a length and indices."
            )
        self._dataset = dataset
        self._seed = as_word(seed, "seed")
        self._transform: Callable[..., Any] = Compose([transform], seed=self._seed)
        if _is_foreign_with_key(transform):
            self._transform = transform
        self._fresh = Stream(self._seed)
        self._epoch = _shared_integer(_UNSET)

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """Set the epoch, in running workers too. Call it before each pass.

        >>> import augpad
        >>> augpad.AugmentedDataset([], augpad.PadCrop(2)).set_epoch(3)
        """
        self._epoch.value = as_count(epoch, "epoch")

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: SupportsIndex) -> Any:
        place, epoch = operator.index(index), self._epoch.value
        item = self._dataset[place]
        if epoch == _UNSET:
            # Mixed, as a stream's words count up, and alternating flips read the parity.
            epoch = mix(self._fresh.next_word(), 0) >> 1
        return self._transform(item, key=(epoch, place + len(self) if place < 0 else place))

    def __getstate__(self) -> dict[str, Any]:
        from multiprocessing.context import get_spawning_popen

        # A worker that is being spawned shares the epoch. Any other copy gets its own.
        return vars(self) | ({} if get_spawning_popen() else {"_epoch": self._epoch.value})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self._epoch, int):
            self._epoch = _shared_integer(self._epoch)


def _is_foreign_with_key(transform: Callable[..., Any]) -> bool:
    if isinstance(transform, Transform) and type(transform).__call__ is Transform.__call__:
        return False
    try:
        return "key" in inspect.signature(transform).parameters
    except ValueError:  # a built-in without a signature
        return False


def _shared_integer(value: int) -> Any:
    """One that DataLoader workers see change, whether they were forked or spawned."""
    from multiprocessing.sharedctypes import RawValue  # slow to import, and seldom needed

    return RawValue("q", value)
