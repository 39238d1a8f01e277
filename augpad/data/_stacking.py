"""Copies samples, and stacks a list of them into one array where they allow it."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..arrays import _lazy, _pil
from ..arrays._arrays import backend_of, is_array
from ..arrays._backend import NUMPY
from ..arrays._images import LazyImage
from ..arrays._types import Array, Host
from ..batch._parts import refilled
from ..run._route import take_samples

_UNCHANGING = {int, float, str, bytes, type(None)}


def shape_of(value: object) -> tuple[int, ...]:
    """That of an array or a PIL image, and () for anything else."""
    return _pil.describe(value)[0] if _pil.is_pil(value) else tuple(getattr(value, "shape", ()))


def are_plain(values: Iterable[object]) -> bool:
    """Whether all are Python's own numbers or strings, which no step moves."""
    return {int, float, str}.issuperset(map(type, values))


def dense_copy(pixels: Host) -> Host:
    """NumPy's own copy is slow on Pillow's memory, where three channels take four bytes."""
    return take_samples(pixels[None], np.zeros(1, np.int64))[0]


def pixels_of(picture: object) -> Host:
    _pil.form_of(picture)
    return _pil.read(picture)


def copied(value: Any) -> object:
    """A sample that a step may change in place, without harm to the data set."""
    if type(value) is np.ndarray and value.ndim > 2:
        return dense_copy(value)
    if isinstance(value, np.ndarray) or _pil.is_pil(value):
        return value.copy()
    return backend_of(value).copy(value) if is_array(value) else _lazy.loaded(value)


class Snapshots:
    """Copies a data set's items, as the next may come in the same buffer, dict or list."""

    def __init__(self, most_values: int) -> None:
        self._most_values = most_values
        self.values = 0  # in all the arrays so far
        self.borrowed: set[int] = set()  # the ids of those that were too large to copy

    def of(self, item: Any) -> Any:
        kind = type(item)
        if kind is tuple:
            return tuple([x if type(x) is int else self.of(x) for x in item])
        if kind is not np.ndarray:
            if kind in _UNCHANGING or isinstance(item, LazyImage):
                return item
            if isinstance(item, (tuple, list, dict)):
                return refilled(
                    item, [*map(self.of, item.values() if isinstance(item, dict) else item)]
                )
        size = item.size if kind is np.ndarray else math.prod(shape_of(item))
        self.values += size
        if size <= self._most_values and kind is np.ndarray:
            return item.copy("K")
        if size <= self._most_values and not _lazy.is_lazy(item):
            return copied(item)
        self.borrowed.add(id(item))
        return item


def without_pil(value: Any) -> Any:
    """With NumPy arrays in place of PIL images, and of lazy arrays too."""
    if type(value) is list:
        return [without_pil(entry) for entry in value]
    return dense_copy(pixels_of(value)) if _pil.is_pil(value) else _lazy.loaded(value)


def stacked(samples: Array | list[Any]) -> Array | list[Any]:
    """One array of the samples if they are numbers, or arrays of one shape and dtype."""
    if not isinstance(samples, list):
        return samples
    samples = list(samples)
    if all(isinstance(sample, (numbers.Number, np.bool_)) for sample in samples):
        return np.array(samples)
    arrays = without_pil(samples)
    first = arrays[0]
    backend = backend_of(first)
    if not (isinstance(first, np.ndarray) or backend.channels_first):
        return samples
    if any(type(array) is not type(first) or not _match(array, first) for array in arrays):
        return samples
    if backend is NUMPY:
        return np.array(arrays, order="C")
    if backend.channels_first and first.ndim in (3, 4) and first.stride(0) == 1 < len(first):
        channels_last = backend.stack([sample.movedim(0, -1) for sample in arrays])
        return backend.wrap_like(channels_last.movedim(-1, 1), first)
    return backend.wrap_like(backend.stack(arrays), first)


def _match(one: Array, other: Array) -> bool:
    if isinstance(one, np.ndarray):
        return one.shape == other.shape and np.can_cast(one.dtype, other.dtype, "equiv")
    return (one.shape, one.dtype) == (other.shape, other.dtype)
