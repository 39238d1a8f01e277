"""Lazy arrays, such as zarr's, h5py's and xarray's: those that are read by slicing them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeGuard

import numpy as np
from numpy.typing import DTypeLike

from ..support._imports import imported
from ._arrays import backend_of, is_array, is_masked
from ._types import Array, Host

# Up to this size, a sample is read whole in less time than a call for its window takes.
_BYTES_OF_SMALL_ROW = 2**17


class Sliceable(Protocol):
    @property
    def shape(self) -> Sequence[int]: ...

    @property
    def dtype(self) -> DTypeLike: ...

    def __getitem__(self, index: Any, /) -> Any: ...


def is_lazy(value: Any) -> TypeGuard[Sliceable]:
    """Whether it has a shape, a dtype and slicing, but is no array to compute with."""
    if isinstance(value, (np.ndarray, np.generic)) or not hasattr(type(value), "__getitem__"):
        return False
    if not isinstance(getattr(value, "shape", None), (tuple, list)) or is_array(value):
        return False
    if hasattr(value, "nnz"):  # a sparse matrix, whose slices are sparse too
        return False
    try:
        return value.dtype is not None and np.dtype(value.dtype) is not None
    except (AttributeError, TypeError, ValueError):
        return False


def describe(array: Sliceable) -> tuple[tuple[int, ...], np.dtype[Any]]:
    return tuple(map(int, array.shape)), np.dtype(array.dtype)


def form_of(array: Sliceable) -> tuple[str, tuple[int, ...]]:
    """A tag for what, besides its type, a call's form depends on; and its shape."""
    shape, dtype = describe(array)
    kind = dtype.str if dtype.names is None else str(dtype)
    return f"{kind} {min(shape[-1:], (4,))}", shape  # the last length may decide on a role


def read(array: Sliceable, spans: Mapping[int, Sequence[int]] | None = None) -> Host:
    """All of it, or by axis the first index and the one past the last. It may be a view.

    A span that runs past the end of its axis goes on from the start.
    """
    spans, index = spans or {}, []
    for axis, length in enumerate(map(int, array.shape)):
        first, stop = spans.get(axis, (0, length))
        if stop > length:
            ends = (first, length), (0, stop - length)
            parts = [read(array, {**spans, axis: end}) for end in ends]
            return np.concatenate(parts, axis, dtype=parts[0].dtype)
        index.append(slice(first, stop))
    window = np.asarray(array[tuple(index)])
    shape = tuple([each.stop - each.start for each in index])
    if window.shape != shape:
        raise TypeError(
            f"A slice of the {type(array).__name__} has shape {window.shape}, but should have "
            f"{shape}. It must slice as a NumPy array does; or else pass np.asarray(...) of it."
        )
    return window


def loaded(value: Any) -> Any:
    """A lazy array as a NumPy array of its own, and anything else as it is."""
    if not is_lazy(value):
        return value
    array = read(value)
    return array if array.flags.owndata else array.copy()


def chunk_length(array: Sliceable, axis: int) -> int:
    """How many elements along an axis zarr, h5py or xarray's file hold together, or else 1."""
    chunks = getattr(array, "chunks", None)
    if chunks is None and isinstance(encoding := getattr(array, "encoding", None), dict):
        chunks = encoding.get("chunks") or encoding.get("chunksizes")
    if not isinstance(chunks, tuple) or len(chunks) != len(array.shape):
        return 1
    return chunks[axis] if isinstance(chunks[axis], int) else 1


class Row:
    """`array[index]`, still unread."""

    def __init__(self, array: Sliceable, index: int) -> None:
        self._array, self._slice = array, slice(index, index + 1)
        shape, self.dtype = describe(array)
        self.shape, self.ndim = shape[1:], len(shape) - 1

    def __getitem__(self, index: tuple[slice, ...]) -> Host:
        return np.asarray(self._array[self._slice, *index])[0]


class Picked:
    """`array[indices]`, still unread. The libraries differ in what indices they would take."""

    def __init__(self, array: Sliceable, indices: Host) -> None:
        self._array, self._indices = array, indices
        shape, self.dtype = describe(array)
        self.shape, self.ndim = (len(indices), *shape[1:]), len(shape)

    def __getitem__(self, index: tuple[slice, ...]) -> Host:
        indices, array, rest = self._indices[index[0]], self._array, index[1:]
        if not len(indices):
            return np.asarray(array[slice(0, 0), *rest])
        runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)  # of neighbours
        parts = [np.asarray(array[slice(int(run[0]), int(run[-1]) + 1), *rest]) for run in runs]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, dtype=parts[0].dtype)


def reads_rows_together(array: Any) -> bool:
    """Whether it is zarr's or h5py's, and whole rows in one call are quicker than their windows."""
    kinds = getattr(imported("zarr"), "Array", None), getattr(imported("h5py"), "Dataset", None)
    if type(array) not in kinds:
        return False
    shape, dtype = describe(array)
    is_one_chunk = all(chunk_length(array, n) >= shape[n] for n in range(1, len(shape)))
    return is_one_chunk or math.prod(shape[1:]) * dtype.itemsize <= _BYTES_OF_SMALL_ROW


def take_rows(array: Sliceable, indices: Host) -> Host:
    if not reads_rows_together(array):
        return loaded(Picked(array, indices))
    rising, places = np.unique(indices, return_inverse=True)  # h5py takes no other order
    return np.asarray(getattr(array, "oindex", array)[rising])[places]


def as_array(value: object) -> Array:
    """Leave arrays of other libraries and masked arrays alone; make the rest plain NumPy."""
    if is_masked(value) or (not isinstance(value, np.ndarray) and is_array(value)):
        backend_of(value).check(value)
        return value
    is_only_sliceable = hasattr(value, "dtype") and not hasattr(value, "__array__")
    return np.asarray(loaded(value) if is_only_sliceable else value)
