"""Runs a function's arguments as a job, which is prepared once per arguments and shape."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeAlias

import numpy as np

from . import _native
from ._arrays import (
    Array,
    as_array,
    dynamo_is_tracing,
    host_dtype,
    is_tensor,
    memory_order,
    untraced,
)
from ._cache import Cache
from ._execute import execute, tensors
from ._out import check_out, dense_order
from ._plan import Plan, check_size


class Procedure(Protocol):
    """A job that is more than a plan. It may take the offer of `out`, and returns the output."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __call__(self, array: Array, out: Array, /) -> Array: ...


Job: TypeAlias = Plan | Procedure
Order: TypeAlias = tuple[int, ...] | None

_NO_ARRAY = np.empty(())
_fingerprint: Callable[[Any, Any], Hashable | None] = (
    _native.kernels.fingerprint if _native.kernels else lambda array, arguments: None
)

REGISTRY: dict[str, "Jobs"] = {}


class Jobs:
    """One function's jobs. `prepare(shape, host dtype, memory order, *arguments)` makes one."""

    def __init__(self, prepare: Callable[..., Job]) -> None:
        self.name = prepare.__name__
        self._prepare = prepare
        self._jobs: Cache[Job] = Cache(1024)
        self._kernels: Cache[Callable[..., Any]] = Cache(1024)
        REGISTRY[self.name] = self

    def run(self, array: Any, arguments: tuple[Any, ...], out: Array = None) -> Array:
        if type(array) is np.ndarray and out is None:
            key = _fingerprint(array, arguments)
            kernel = self._kernels.get(key)
            if kernel is not None:
                return kernel(array, None, None, None)
            return untraced(self._run_and_keep, key, array, arguments)
        if dynamo_is_tracing() and is_tensor(array):
            from ._graph import run_in_graph

            return run_in_graph(self.name, array, arguments, out)
        return untraced(self._run_any, array, arguments, out)

    def _run_and_keep(
        self, key: Hashable | None, array: Array, arguments: tuple[Any, ...]
    ) -> Array:
        job = self._job(key, array, memory_order(array), arguments)
        result = perform(job, array, None)
        if type(job) is Plan and job.kernel:
            self._kernels.keep(key, job.kernel.kernel.run)
        return result

    def _run_any(self, array: Any, arguments: tuple[Any, ...], out: Array) -> Array:
        array = as_array(array)
        offer = tensors().as_host(out) if is_tensor(out) and is_tensor(array) else out
        offered_order = dense_order(offer)
        order = memory_order(array) if offered_order is None else offered_order
        # A symbolic length has no fingerprint, so its job is not kept.
        described = tuple(array.shape), str(array.dtype), order, arguments
        like = array if type(array) is np.ndarray else _NO_ARRAY
        job = self._job(_fingerprint(like, described), array, order, arguments)
        if out is None:
            return perform(job, array, None)

        check_out(out, array, job.shape)
        host = tensors().as_host(array) if is_tensor(array) else array
        if offered_order is None or host is None or (is_tensor(out) and not _owns(out, offer)):
            out[...] = perform(job, array, None)
        elif (result := perform(job, host, offer)) is not offer:
            offer[...] = result
        return out

    def _job(
        self, key: Hashable | None, array: Array, order: Order, arguments: tuple[Any, ...]
    ) -> Job:
        job = self._jobs.get(key)
        if job is None:
            dtype = host_dtype(array.dtype)
            job = self._prepare(_shape_of(array), dtype, order, *arguments)
            check_size(job.shape, dtype.itemsize)
            self._jobs.keep(key, job)
        return job


def _shape_of(array: Array) -> tuple[int, ...]:
    # torch.jit.trace reports lengths as tensors.
    return tuple([int(n) if is_tensor(n) else n for n in array.shape])


def _owns(tensor: Array, view: Array) -> bool:
    """Whether writing to `view` writes to `tensor`; if so, tell autograd that it changes."""
    if tensor.data_ptr() != view.ctypes.data:
        return False
    tensors().torch.autograd.graph.increment_version(tensor)
    return True


def perform(job: Job, array: Array, out: Array) -> Array:
    return execute(job, array, None, None, out) if isinstance(job, Plan) else job(array, out)
