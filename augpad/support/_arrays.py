"""What differs between array libraries. A library counts only if it is already imported."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._imports import imported

if TYPE_CHECKING:
    import torch

Array: TypeAlias = Any  # of any library
Host: TypeAlias = NDArray[Any]
DType: TypeAlias = "np.dtype[Any] | torch.dtype"
Order: TypeAlias = tuple[int, ...] | None  # of axes in memory, outermost first; None for C order


class _AnyArray(Protocol):
    @property
    def shape(self) -> Any: ...

    def __dlpack_device__(self) -> Any: ...


ArrayT = TypeVar("ArrayT", bound=_AnyArray)  # for signatures where the kind that comes in comes out


def is_tensor(value: object) -> bool:
    # Asked so often that it skips `imported`. The class alone is enough.
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_masked(value: object) -> bool:
    masked = imported("numpy.ma")
    return masked is not None and isinstance(value, masked.MaskedArray)


def is_array(value: object) -> bool:
    if isinstance(value, np.ndarray) or is_tensor(value):
        return True
    if not hasattr(value, "shape") or isinstance(value, np.generic):
        return False
    import array_api_compat

    return array_api_compat.is_array_api_obj(value)


def as_array(value: object) -> Array:
    """Leave arrays of other libraries and masked arrays alone; make the rest plain NumPy."""
    if is_tensor(value):
        check_dense(value)
        return value
    if is_masked(value) or (not isinstance(value, np.ndarray) and is_array(value)):
        return value
    if hasattr(value, "dtype") and not hasattr(value, "__array__"):
        from ._lazy import loaded

        value = loaded(value)
    return np.asarray(value)


def check_dense(tensor: Array) -> None:
    if tensor.is_nested:
        cause, remedy = "nested", "Call .unbind() and pass the parts"
    elif tensor.is_quantized:
        cause, remedy = "quantised", "Call .dequantize() or .int_repr() first"
    elif tensor.layout is not sys.modules["torch"].strided:
        cause, remedy = f"sparse or otherwise not strided ({tensor.layout})", "Call .to_dense()"
    else:
        return
    raise TypeError(f"Got a tensor that is {cause}, but augpad takes dense tensors. {remedy}.")


def dynamo_is_tracing() -> bool:
    """Whether torch.compile is reading this code rather than running it."""
    torch = imported("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


def untraced(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function, outside the graph if torch.compile is tracing."""
    if not dynamo_is_tracing():
        return function(*arguments)
    from ._eager import run_outside_graph

    return run_outside_graph(function, *arguments)


def namespace(array: Array) -> Any:
    if isinstance(array, np.ndarray):
        return np
    import array_api_compat

    return array_api_compat.array_namespace(array)


def device_of(array: Array) -> Any:
    return getattr(array, "device", None)  # a JAX tracer has none


def dtype_name(dtype: object) -> str:
    return dtype.name if isinstance(dtype, np.dtype) else str(dtype).rpartition(".")[2]


def host_dtype(dtype: object) -> np.dtype[Any]:
    """The NumPy dtype that holds this one's values: itself, or a wider one for bfloat16 and kin."""
    if isinstance(dtype, np.dtype):
        return dtype
    name = dtype_name(dtype)
    if name.startswith(("bfloat", "float8")):
        return np.dtype(np.float32)
    return np.dtype("complex64" if name == "complex32" else name)


def storage_dtype(dtype: object) -> np.dtype[Any]:
    """The NumPy dtype that holds this one's bits: itself, or an integer for bfloat16 and kin."""
    host = host_dtype(dtype)
    itemsize = getattr(dtype, "itemsize", host.itemsize)
    return host if host.itemsize == itemsize else np.dtype(f"i{itemsize}")


def widest(xp: Any, dtype: np.dtype[Any]) -> Any:
    """`xp`'s version of a NumPy dtype, halved where 64 bits are off, as in JAX by default."""
    if xp is np:
        return dtype
    return xp.result_type(getattr(xp, dtype.name))


def constant(values: Host, like: Array, dtype: Any = None) -> Array:
    """Put host values on `like`'s device without waiting for it."""
    if is_tensor(like):
        tensor = sys.modules["torch"].tensor(np.asarray(values, order="C"), device="cpu")
        return tensor.to(like.device, dtype, non_blocking=True)
    return namespace(like).asarray(values, dtype=dtype, device=device_of(like))


def along(axis: int, start: int | None, stop: int | None) -> tuple[Any, ...]:
    """The index that slices one axis."""
    return (*[slice(None)] * axis, slice(start, stop), ...)


def flipped(array: Array, axis: int) -> Array:
    if type(array) is np.ndarray:  # np.flip takes ten times as long to make the same view
        return array[(*[slice(None)] * (axis % array.ndim), slice(None, None, -1))]
    return namespace(array).flip(array, axis=axis)


def inverse(order: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def memory_order(array: Array) -> Order:
    """Axes from outermost to innermost, for Fortran arrays and channels-last tensors."""
    if isinstance(array, np.ndarray):
        return tuple(reversed(range(array.ndim))) if array.flags.fnc else None
    if is_tensor(array) and array.ndim in (4, 5) and not array.is_contiguous():
        order = (0, *range(2, array.ndim), 1)
        if array.permute(order).is_contiguous():
            return order
    return None


def empty(shape: Sequence[int], dtype: np.dtype[Any], order: Sequence[int] | None) -> Host:
    if order is None:
        return np.empty(shape, dtype)
    return np.empty([shape[axis] for axis in order], dtype).transpose(inverse(order))
