"""A NumPy array whose values are on a GPU too, and are transformed there.

It is still read as an array, so its axes, fills and results are those that the host would give.
A tensor in its place would be read by the customs of tensors.
"""

from typing import Any

import numpy as np

from ._backend import NumPy
from ._types import Array, Host


class Uploaded(np.ndarray[Any, Any]):
    on_device: Array = None  # a view or a copy of the array has none, and is an ordinary one


def uploaded(array: Host, on_device: Array) -> Uploaded:
    both = array.view(Uploaded)
    both.on_device = on_device
    return both


class OfUploaded(NumPy):
    def memory(self, array: Array) -> Host | None:
        return np.asarray(array) if array.on_device is None else None

    def plain(self, array: Array) -> Array:
        return np.asarray(array) if array.on_device is None else array.on_device


UPLOADED = OfUploaded()
