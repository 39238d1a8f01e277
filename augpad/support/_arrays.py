"""What differs between array libraries. A library counts only if it is already imported."""

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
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

_DEVICES_WITHOUT_FLOAT64: tuple[str, ...] = ("mps",)


class _AnyArray(Protocol):
    @property
    def shape(self) -> Any: ...

    def __dlpack_device__(self) -> Any: ...


ArrayT = TypeVar("ArrayT", bound=_AnyArray)  # for signatures where the kind that comes in comes out


def is_tensor(value: object) -> bool:
    # Asked so often that it skips `imported`. The class alone is enough.
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_jax(value: object) -> bool:
    jax = imported("jax")
    return jax is not None and isinstance(value, jax.Array)


def is_tracer(value: object) -> bool:
    """Whether it stands for a JAX array inside `jit`, `vmap`, `grad` or their like."""
    jax = imported("jax")
    return jax is not None and isinstance(value, jax.core.Tracer)


@functools.cache
def jax_side() -> ModuleType:
    """The module that imports JAX."""
    from . import _jax

    return _jax


@functools.cache
def _torch_side() -> ModuleType:
    from . import _uploads

    return _uploads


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
    compiler = getattr(imported("torch"), "compiler", None)
    # Before torch 2.3 there is no way to ask, and arrays must still work.
    return hasattr(compiler, "is_dynamo_compiling") and compiler.is_dynamo_compiling()  # type: ignore[union-attr]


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
    """None for a JAX array that is traced or sharded, as JAX itself places what joins those."""
    if is_jax(array) and (is_tracer(array) or len(array.devices()) > 1):
        return None
    return getattr(array, "device", None)


def lacks_float64(array: Array) -> bool:
    return is_tensor(array) and array.device.type in _DEVICES_WITHOUT_FLOAT64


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


def widest(like: Array, dtype: np.dtype[Any]) -> Any:
    """A NumPy dtype as `like`'s library has it, halved where 64 bits are off, as in JAX or MPS."""
    xp = namespace(like)
    if xp is np:
        return dtype
    if dtype.kind in "fc" and lacks_float64(like):
        return xp.float32 if dtype.kind == "f" else xp.complex64
    return xp.result_type(getattr(xp, dtype.name))


def upload(values: Array, like: Array, dtype: Any = None) -> Array:
    """Put values that change from call to call on `like`'s device, without waiting for it."""
    if is_tensor(like):
        return _torch_side().upload(values, like.device, dtype)
    return namespace(like).asarray(values, dtype=dtype, device=device_of(like))


def constant(values: Host, like: Array, dtype: Any = None) -> Array:
    """As `upload`, but a torch device keeps the result. So never write to it or hand it out."""
    if is_tensor(like):
        return _torch_side().constant(values, like.device, dtype)
    return upload(values, like, dtype)


def is_readable(array: Array) -> bool:
    """Whether `to_host` can fetch its values. A tracer's or a meta tensor's it cannot."""
    return _torch_side().is_readable(array) if is_tensor(array) else not is_tracer(array)


def to_host(array: Array) -> Host:
    """This waits for the array's device."""
    if is_tensor(array):
        return array.numpy(force=True)
    if isinstance(array, np.ndarray) or is_jax(array):
        return np.asarray(array)
    if np.__version__.startswith("2.0."):  # which cannot ask another device for a copy
        return np.from_dlpack(array)
    return np.from_dlpack(array, device="cpu")


def require(holds: Array, message: str) -> None:
    """Raise a `ValueError` unless all hold. A trace or a GPU raises its own error, when it runs."""
    if is_tracer(holds):
        jax_side().require(holds, message)
    elif is_tensor(holds):
        _torch_side().require(holds, message)
    elif not namespace(holds).all(holds):
        raise ValueError(message)


def precision_for(draws: Array) -> contextlib.AbstractContextManager[object]:
    """Within it, arithmetic on these draws has 64 bits."""
    return jax_side().with_64_bits() if is_tracer(draws) else contextlib.nullcontext()


def over_shards(
    function: Callable[[Array, Array], Array], array: Array, draws: Array, shape: Sequence[int]
) -> Array:
    """`function(array, draws)`, whose result has this shape, also where JAX has sharded them."""
    if is_jax(array):
        return jax_side().over_shards(function, array, draws, shape)
    return function(array, draws)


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
