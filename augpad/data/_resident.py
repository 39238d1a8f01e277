"""Keeps a `Loader`'s arrays on a GPU, so that a batch needs only its indices uploaded."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..arrays._arrays import backend_of, is_array, torch_backend
from ..arrays._types import Array, Host

if TYPE_CHECKING:
    import torch

_MOST_SHARE = 0.1  # of the GPU's free memory
_WORDS_IN_BLOCK = 4096


class Resident:
    """The user may change the arrays between two passes, so each pass first looks for that."""

    def __init__(self, arrays: Sequence[Array], device: "torch.device") -> None:
        self._arrays, self._device = arrays, device
        self._copies: dict[int, tuple[bytes, Array]] = {}  # by position, with a checksum

    @staticmethod
    def if_small(arrays: Sequence[Array], device: "torch.device") -> "Resident | None":
        """Each array must be on the device already, or in dense memory of the host."""
        import torch

        device = torch_backend().with_index(device)
        absent = [_dense_bytes(each) for each in arrays if getattr(each, "device", None) != device]
        if any(own is None for own in absent):
            return None
        size = sum(len(own) for own in absent if own is not None)
        is_small = not absent or size < _MOST_SHARE * torch.cuda.mem_get_info(device)[0]
        return Resident(arrays, device) if is_small else None

    def up_to_date(self) -> list[Array]:
        return [self._copy_of(position, array) for position, array in enumerate(self._arrays)]

    def _copy_of(self, position: int, array: Array) -> Array:
        import torch

        if (memory := _dense_bytes(array)) is None:
            return array
        checksum = _checksum(memory)
        if self._copies.get(position, (None,))[0] != checksum:
            self._copies.pop(position, None)
            # Not through pinned memory, of which torch would keep as much as the array has.
            if isinstance(array, np.ndarray):
                copy = torch.tensor(array, device=self._device).contiguous()
            else:
                copy = array.to(self._device)
            self._copies[position] = checksum, copy
        return self._copies[position][1]


def _dense_bytes(array: Array) -> Host | None:
    memory = backend_of(array).memory(array) if is_array(array) else None
    if memory is None or memory.dtype.char not in "?bBhHiIlefd" or not memory.dtype.isnative:
        return None
    memory = memory.transpose(np.argsort(memory.strides)[::-1])
    return memory.reshape(-1).view(np.uint8) if memory.flags.c_contiguous else None


@functools.cache
def _weights() -> Host:
    return np.random.default_rng(0).integers(2**64, size=_WORDS_IN_BLOCK, dtype=np.uint64) | 1


def _checksum(memory: Host) -> bytes:
    """A weighted sum of each block's words. The standard library's hashes are several times slower.

    The weights are odd, so a change of any one word shows, and random, so moving words shows too.
    """
    whole = len(memory) - len(memory) % (8 * _WORDS_IN_BLOCK)
    blocks = memory[:whole].view(np.uint64).reshape(-1, _WORDS_IN_BLOCK)
    return (blocks @ _weights()).tobytes() + memory[whole:].tobytes()
