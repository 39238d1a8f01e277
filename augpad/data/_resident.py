"""Keeps a `Loader`'s arrays on a GPU, so that a batch needs only its indices uploaded."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import _native
from ..arrays._arrays import backend_of, is_array, torch_backend
from ..arrays._types import Array, Host, suits_torch

if TYPE_CHECKING:
    import torch

_MOST_SHARE = 0.1  # of the GPU's free memory


class Resident:
    """The user may change the arrays between two passes, so each pass first looks for that."""

    def __init__(self, arrays: Sequence[Array], device: "torch.device") -> None:
        self._arrays, self._device = arrays, device
        self._copies: dict[int, tuple[int | None, Array]] = {}  # by position, with a checksum

    @staticmethod
    def if_small(arrays: Sequence[Array], device: "torch.device") -> "Resident | None":
        """Each array must be on the device already, or in dense memory of the host."""
        import torch

        device = torch_backend().with_index(device)
        absent = [_dense_memory(each) for each in arrays if not _is_on(device, each)]
        sizes = [memory.nbytes for memory in absent if memory is not None]
        if len(sizes) < len(absent) or _native.kernels is None:
            return None
        is_small = not sizes or sum(sizes) < _MOST_SHARE * torch.cuda.mem_get_info(device)[0]
        return Resident(arrays, device) if is_small else None

    def up_to_date(self) -> list[Array]:
        return [self._copy_of(position, array) for position, array in enumerate(self._arrays)]

    def _copy_of(self, position: int, array: Array) -> Array:
        import torch

        if _is_on(self._device, array):
            return array
        assert _native.kernels
        memory = _dense_memory(array)  # a tensor shows none under a profiling mode, for example
        checksum = None if memory is None else _native.kernels.checksum(memory)
        if checksum is None or checksum != self._copies.get(position, (None,))[0]:
            self._copies.pop(position, None)
            # Not through pinned memory, of which torch would keep as much as the array has.
            if isinstance(array, np.ndarray):
                copy = torch.tensor(array, device=self._device).contiguous()
            else:
                copy = array.to(self._device)
            self._copies[position] = checksum, copy
        return self._copies[position][1]


def _is_on(device: "torch.device", array: Array) -> bool:
    return getattr(array, "device", None) == device


def _dense_memory(array: Array) -> Host | None:
    """A view with the axes in their order in memory, if that has no gaps."""
    memory = backend_of(array).memory(array) if is_array(array) else None
    if memory is None or not suits_torch(memory):
        return None
    memory = memory.transpose(np.argsort(memory.strides)[::-1])
    return memory if memory.flags.c_contiguous else None
