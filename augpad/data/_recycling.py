"""Uses the memory of a batch again, once the program has let go of all of it.

The system hands out large blocks as new pages, and clearing those takes a third as long as the
ImageNet recipe does.
"""

import collections
import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays._types import Host, empty, inverse

_LEAST_BYTES = 4 << 20  # malloc reuses smaller blocks by itself
_MOST_SPARE = 2
_CACHE_LINE = 64


class _Loan(weakref.ref[Host]):
    """Watches an array that lies in `block`."""

    block: Host
    __hash__, __eq__ = object.__hash__, object.__eq__  # in place of the array's


class Recycler:
    """Its spare blocks go when it does."""

    def __init__(self) -> None:
        self._spare: collections.deque[_Loan] = collections.deque(maxlen=_MOST_SPARE)
        self._loans: dict[_Loan, _Loan] = {}

    def __del__(self) -> None:
        self._loans.clear()

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any], order: Sequence[int]) -> Host:
        size = math.prod(shape) * dtype.itemsize
        if size < _LEAST_BYTES or dtype.hasobject:
            return empty(shape, dtype, order)
        block = self._take(size + _CACHE_LINE)
        start = -block.ctypes.data % _CACHE_LINE
        # Its base is no array, so every view of it, and every tensor, refers to this one.
        lent = np.frombuffer(block[start : start + size].data, dtype)
        # Two callbacks that run no Python code. Ctrl-C inside one would be lost, and the block too.
        loan = _Loan(lent, self._spare.append)
        loan.block, self._loans[_Loan(lent, self._loans.pop)] = block, loan
        return lent.reshape([shape[axis] for axis in order]).transpose(inverse(order))

    def _take(self, size: int) -> Host:
        for _ in range(_MOST_SPARE):
            try:
                loan = self._spare.popleft()
            except IndexError:
                break
            if size <= len(loan.block) < 2 * size:
                return loan.block
            self._spare.append(loan)  # it may be another column's
        return np.empty(size, np.uint8)
