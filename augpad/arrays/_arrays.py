"""Picks a value's back end. A library counts only if the program has imported it already."""

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..support._cache import Cache
from ..support._imports import imported
from ._backend import ARRAY_API, MASKED, NUMPY, Backend
from ._types import Array, Host, Order
from ._uploaded import UPLOADED, Uploaded

if TYPE_CHECKING:
    from ._jax import Jax
    from ._torch import Torch

_BY_TYPE: Cache[Backend] = Cache(256)


def backend_of(value: object) -> Backend:
    return _BY_TYPE.get(type(value)) or _BY_TYPE.keep(type(value), _pick_backend(value))


def _pick_backend(value: object) -> Backend:
    if isinstance(value, (np.ndarray, np.generic)):
        return MASKED if is_masked(value) else UPLOADED if isinstance(value, Uploaded) else NUMPY
    if is_tensor(value):
        from ._torch import TORCH

        return TORCH
    return jax_backend() if is_jax(value) or is_tracer(value) else ARRAY_API


@functools.cache
def torch_backend() -> "Torch":
    """For what makes tensors of other arrays. An import statement would cost a microsecond."""
    from ._torch import TORCH

    return TORCH


@functools.cache
def jax_backend() -> "Jax":
    from ._jax import JAX

    return JAX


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


def dynamo_is_tracing() -> bool:
    """Whether torch.compile is reading this code rather than running it."""
    torch = sys.modules.get("torch")
    try:
        return torch is not None and torch.compiler.is_dynamo_compiling()
    except AttributeError:  # before torch 2.3, or while another thread imports it
        return False


def is_being_compiled(value: object) -> bool:
    """Whether it is a tensor that torch.compile is tracing. torch 2.3 cannot trace `backend_of`."""
    return dynamo_is_tracing() and is_tensor(value)


def untraced(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function, outside the graph if torch.compile is tracing."""
    return leave_graph(function, *arguments) if dynamo_is_tracing() else function(*arguments)


def leave_graph(function: Callable[..., Any], *arguments: Any) -> Any:
    """For a function that finds itself traced, and has itself called again outside the graph.

    `untraced` would not do. torch.compile may run that as it is and trace the function again,
    and the two would then call each other for ever.
    """
    from ._eager import run_outside_graph

    return run_outside_graph(function, *arguments)


# The back ends' most used methods, as functions ---------------------------------------------------


def namespace(array: Array) -> Any:
    return np if type(array) is np.ndarray else backend_of(array).namespace(array)


def device_of(array: Array) -> Any:
    return backend_of(array).device(array)


def upload(values: Array, like: Array, dtype: Any = None) -> Array:
    return backend_of(like).upload(values, like, dtype)


def constant(values: Host, like: Array, dtype: Any = None) -> Array:
    return backend_of(like).constant(values, like, dtype)


def to_host(array: Array) -> Host:
    return backend_of(array).to_host(array)


def is_readable(array: Array) -> bool:
    return backend_of(array).is_readable(array)


def require(holds: Array, message: str) -> None:
    backend_of(holds).require(holds, message)


def memory_order(array: Array) -> Order:
    return backend_of(array).memory_order(array)


def in_order(array: Array, order: Order) -> Array:
    return backend_of(array).in_order(array, order)


def select(condition: Array, chosen: Array, otherwise: Array) -> Array:
    """`where`, also for the dtypes that a library can only move."""
    xp = namespace(otherwise)
    return backend_of(otherwise).moved(lambda a, b: xp.where(condition, a, b), chosen, otherwise)


def widest(like: Array, dtype: np.dtype[Any]) -> Any:
    """A NumPy dtype as `like`'s library has it, halved where 64 bits are off, as in JAX or MPS."""
    xp = namespace(like)
    if xp is np:
        return dtype
    if dtype.kind in "fc" and backend_of(like).lacks_float64(like):
        return xp.float32 if dtype.kind == "f" else xp.complex64
    return xp.result_type(getattr(xp, dtype.name))


def flipped(array: Array, axis: int) -> Array:
    if type(array) is np.ndarray:  # np.flip takes ten times as long to make the same view
        return array[(*[slice(None)] * (axis % array.ndim), slice(None, None, -1))]
    return namespace(array).flip(array, axis=axis)
