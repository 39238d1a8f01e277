"""`AugmentedDataset`: keyed draws for torch's own DataLoader."""

import inspect
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

import numpy as np

from ..transforms._draws import mix
from ..transforms._streams import Stream, as_word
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
        self._fresh = Compose([], seed=self._seed)  # for its private stream, and how that pickles
        self._epoch = _shared_integer(_UNSET)

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """Set the epoch, in running workers too. Call it before each pass.

        >>> import augpad
        >>> augpad.AugmentedDataset([], augpad.PadCrop(2)).set_epoch(3)
        """
        self._epoch[0] = as_count(epoch, "epoch")

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: SupportsIndex) -> Any:
        place, epoch = operator.index(index), int(self._epoch[0])
        item = self._dataset[place]
        if epoch == _UNSET:
            stream = self._fresh._stream
            assert isinstance(stream, Stream)
            epoch = mix(stream.next_word(), 0) >> 1
        return self._transform(item, key=(epoch, place + len(self) if place < 0 else place))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A plain copy has lost the shared memory, which only a worker's copy keeps.
        if isinstance(self._epoch, np.ndarray) or not self._epoch.is_shared():
            self._epoch = _shared_integer(int(self._epoch[0]))


def _is_foreign_with_key(transform: Callable[..., Any]) -> bool:
    if isinstance(transform, Transform) and type(transform).__call__ is Transform.__call__:
        return False
    try:
        return "key" in inspect.signature(transform).parameters
    except ValueError:  # a built-in without a signature
        return False


def _shared_integer(value: int) -> Any:
    """One that DataLoader workers see change, whether they were forked or spawned."""
    try:
        import torch
    except ModuleNotFoundError:
        return np.array([value], np.int64)
    return torch.tensor([value], device="cpu").share_memory_()
