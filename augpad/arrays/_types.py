"""The types, dtypes and orders of axes that all array libraries share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Array: TypeAlias = Any  # of any library
Host: TypeAlias = NDArray[Any]
DType: TypeAlias = "np.dtype[Any] | torch.dtype"
Order: TypeAlias = tuple[int, ...] | None  # of axes in memory, outermost first; None for C order

# The dtypes that the kernels can compute with. Any other they can only move.
SCALARS = (
    *("bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"),
    *("float16", "bfloat16", "float32", "float64"),
)


class _AnyArray(Protocol):
    @property
    def shape(self) -> Any: ...

    def __dlpack_device__(self) -> Any: ...


ArrayT = TypeVar("ArrayT", bound=_AnyArray)  # for signatures where the kind that comes in comes out


def dtype_name(dtype: object) -> str:
    return dtype.name if isinstance(dtype, np.dtype) else str(dtype).rpartition(".")[2]


def host_dtype(dtype: object) -> np.dtype[Any]:
    """The NumPy dtype that holds this one's values: itself, or a wider one for bfloat16 and kin."""
    if isinstance(dtype, np.dtype) and dtype.isbuiltin != 2:  # 2 is an added one, such as JAX's
        return dtype
    name = dtype_name(dtype)
    if name.startswith(("bfloat", "float8")):
        return np.dtype(np.float32)
    if isinstance(dtype, np.dtype):
        return dtype
    return np.dtype("complex64" if name == "complex32" else name)


def storage_dtype(dtype: object) -> np.dtype[Any]:
    """The NumPy dtype that holds this one's bits: itself, or an integer for bfloat16 and kin."""
    host = dtype if isinstance(dtype, np.dtype) else host_dtype(dtype)
    itemsize = getattr(dtype, "itemsize", host.itemsize)
    return host if host.itemsize == itemsize else np.dtype(f"i{itemsize}")


def suits_torch(array: Host) -> bool:
    """Whether a tensor can have its dtype and its strides."""
    is_common = array.dtype.char in "?bBhHiIlefd" and array.dtype.isnative
    return is_common and min(array.strides, default=0) >= 0


def along(axis: int, start: int | None, stop: int | None) -> tuple[Any, ...]:
    """The index that slices one axis."""
    return (*[slice(None)] * axis, slice(start, stop), ...)


def inverse(order: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def empty(shape: Sequence[int], dtype: np.dtype[Any], order: Sequence[int] | None) -> Host:
    if order is None:
        return np.empty(shape, dtype)
    return np.empty([shape[axis] for axis in order], dtype).transpose(inverse(order))
