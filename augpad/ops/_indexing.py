"""Index arithmetic for the portable forms, in any array library and on any device."""

from typing import Any

import numpy as np

from ..arrays._arrays import backend_of, constant, device_of, namespace, upload
from ..arrays._types import Array, along
from ..expr._symbols import Number
from ..expr._values import Values
from ._regions import Spans


class Indexing:
    """Index arithmetic for one array.

    For a tensor it runs on the tensor's device, inside any trace. With a traced JAX key it runs in
    that trace. For the rest it runs in NumPy, which has the int64 that JAX lacks by default.
    """

    def __init__(self, array: Array, values: Values) -> None:
        self.like, self.values = array, values
        self.on_device = backend_of(array).traces_with_symbols or not values.are_on_host
        self.xp = namespace(array) if self.on_device else np

    def column(self, number: Number, dtype: Any = None) -> Any:
        """A plain number, or an array of shape (samples, 1)."""
        value = self.values(number)
        if getattr(value, "ndim", 0) == 0:
            return value
        return (upload(value, self.like, dtype) if self.on_device else value)[:, None]

    def along_samples(self, number: Number, rank: int) -> Any:
        """The same, as an array of any rank."""
        value = self.column(number)
        has_axes = getattr(value, "ndim", 0) > 0
        return self.xp.reshape(value, (-1,) + (1,) * (rank - 1)) if has_axes else value

    def per_sample(self, number: Number, dtype: Any = None) -> Any:
        """A plain number, or an array of the array's library that broadcasts along its samples."""
        value = self.column(number, dtype)  # cast on the way, as MPS has no float64
        if getattr(value, "ndim", 0) == 0:
            return value
        value = self.to_library(self.xp.reshape(value, (-1,) + (1,) * (self.like.ndim - 1)))
        return value if dtype is None else namespace(value).astype(value, dtype)

    def arange(self, count: int) -> Array:
        return self.xp.arange(count, device=device_of(self.like) if self.on_device else None)

    def spread(self, values: Array, axis: int) -> Array:
        """Turn a row, or one per sample, into an array that broadcasts along `axis`."""
        shape = [1] * self.like.ndim
        if values.ndim == 2:
            shape[0] = values.shape[0]
        shape[axis] = values.shape[-1]
        return self.to_library(self.xp.reshape(values, tuple(shape)))

    def inside(self, box: Spans) -> Array:
        """Flags that broadcast against the array, and are set within the box."""
        inside: Array = True
        for axis, (first, stop) in box.items():
            places = self.arange(self.like.shape[axis])
            within = (places >= self.column(first)) & (places < self.column(stop))
            inside = self.spread(within, axis) & inside
        return inside

    def to_library(self, values: Array) -> Array:
        return values if self.on_device else constant(values, self.like)

    def take(self, array: Array, index: Array, axis: int, per_sample: bool) -> Array:
        backend = backend_of(array)
        if not self.on_device and index.size:  # so that the cost follows the output's size
            least = int(index.min())
            array, index = array[along(axis, least, int(index.max()) + 1)], index - least
        if per_sample and index.ndim == 2:
            return backend.take_along(array, self.spread(index, axis), axis)
        return backend.take(array, self.to_library(self.xp.reshape(index, (-1,))), axis)
