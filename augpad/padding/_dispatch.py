"""Prepares a function's work once for its arguments, with sizes as symbols, and runs it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from ..arrays import _native
from ..arrays._arrays import backend_of, is_array, is_being_compiled, memory_order, untraced
from ..arrays._lazy import as_array
from ..arrays._types import Array, Host, Order
from ..expr._streams import BY_HANDLE
from ..expr._symbols import Expr, Number, input_symbols
from ..expr._values import Trace, Values, find_variant, keep_variant
from ..ops._gather import GatherPass
from ..ops._pass import check_size
from ..run._route import Route
from ..support._cache import Cache
from ._out import check_out, dense_order


class Procedure(Protocol):
    """Work that is more than one gather. `run` returns the output, which may be `out` or new."""

    @property
    def shape(self) -> tuple[Number, ...]: ...

    def run(self, array: Array, values: Values, out: Array, /) -> Array: ...


Work: TypeAlias = GatherPass | Procedure


class _Prepared:
    """Work for all the sizes that pass its guards. csrc/python/functions.cpp reads `native`."""

    __slots__ = ("guards", "native", "route", "work")

    def __init__(self, work: Work, guards: Sequence[Number], array: Array, compiled: bool) -> None:
        self.work, self.guards = work, guards
        passes, backend = [work] if isinstance(work, GatherPass) else [], backend_of(array)
        finish = backend.wrapper(array.dtype, backend.pixel_class(array))
        self.route = Route(passes, guards, finish=finish, compiled=compiled)
        self.native = self.route.native

    def run(self, array: Array, values: Values, out: Array = None) -> Array:
        if self.route.passes:
            return self.route.run(array, values.inputs, None, None, out)
        shape = tuple(map(values, self.work.shape))
        return backend_of(array).over_shards(
            lambda own, _: perform(self.work, own, values, out), array, None, shape
        )

    def run_procedure(self, array: Host, inputs: Sequence[int]) -> Host | None:
        """What C++ calls once it has found this work, and no kernel in it."""
        work = self.work
        return None if isinstance(work, GatherPass) else work.run(array, Values(inputs), None)


class Dispatcher:
    """One function's cache. `prepare(shape, dtype, memory order, *numbers, *arguments)` fills it.

    The shape reaches `prepare` as symbols, and so do the integers in `numbers`, such as widths.
    """

    def __init__(self, prepare: Callable[..., Work]) -> None:
        self.name, self._prepare = prepare.__name__, prepare
        self._prepared: Cache[list[_Prepared]] = Cache(256)
        self._state = self._prepared, self._prepared.recent
        BY_HANDLE[self.name] = self

    def run(
        self, array: Any, numbers: tuple[Any, ...], arguments: tuple[Any, ...], out: Array = None
    ) -> Array:
        kernels = _native.kernels
        if type(array) is np.ndarray:
            result = kernels and kernels.apply(self._state, array, numbers, arguments, out, None)
            if result is not None:
                return result
        elif is_being_compiled(array):
            from ._graph import run_in_graph

            return run_in_graph(self.name, array, numbers, arguments, out)
        elif (backend := backend_of(array)).traces_with_symbols:
            if kernels and out is None and (host := backend.memory(array)) is not None:
                kind = type(array), array.dtype
                result = kernels.apply(self._state, host, numbers, arguments, None, kind)
                if result is not None:
                    return result
        elif type(array := as_array(array)) is np.ndarray:  # such as a list, or a memory map
            return self.run(array, numbers, arguments, out)
        return untraced(self._run_any, as_array(array), numbers, arguments, out)

    def _run_any(
        self, array: Array, numbers: tuple[Any, ...], arguments: tuple[Any, ...], out: Array
    ) -> Array:
        backend = backend_of(array)
        offer = backend.as_host(out) if backend_of(out) is backend else None
        offered_order = dense_order(offer) if getattr(offer, "ndim", -1) == array.ndim else None
        order = memory_order(array) if offered_order is None else offered_order
        order = None if order == tuple(range(array.ndim)) else order
        prepared, inputs = self._find(array, order, numbers, arguments)
        values = Values(inputs)
        shape = tuple(map(values, prepared.work.shape))
        check_size(shape, array.dtype)
        if out is None:
            return prepared.run(array, values)

        check_out(out, array, shape)
        host = backend.as_host(array)
        if (
            offer is None
            or offered_order is None
            or host is None
            or not backend.is_written_through(out, offer)
        ):
            out[...] = prepared.run(array, values)
        elif (result := prepared.run(host, values, offer)) is not offer:
            offer[...] = result
        return out

    def _find(
        self, array: Array, order: Order, numbers: tuple[Any, ...], arguments: tuple[Any, ...]
    ) -> tuple[_Prepared, Sequence[int]]:
        # torch.jit.trace reports lengths as tensors.
        shape = tuple([int(n) if is_array(n) else n for n in array.shape])
        kind = array.dtype if type(array) is np.ndarray else (type(array), array.dtype)
        kernels, is_plain = _native.kernels, all(type(length) is int for length in shape)
        key = is_plain and kernels and kernels.fingerprint(numbers, arguments, len(shape), order)
        if not key:
            work = self._prepare(shape, array.dtype, order, *numbers, *arguments)
            return _Prepared(work, (), array, compiled=False), ()
        text, integers = key
        inputs = (*shape, *integers)
        variants = self._prepared.get((text, kind)) or self._prepared.keep((text, kind), [])
        if not (prepared := find_variant(variants, inputs)):
            symbolic = _with_symbols(numbers, iter(input_symbols(len(shape), len(integers))))
            with Trace(Values(inputs)) as trace:
                lengths = input_symbols(0, len(shape))
                work = self._prepare(lengths, array.dtype, order, *symbolic, *arguments)
            prepared = keep_variant(variants, _Prepared(work, trace.guards, array, compiled=True))
        return prepared, inputs


def _with_symbols(value: Any, symbols: Iterator[Expr]) -> Any:
    """Replace the integers that the fingerprint has taken out."""
    if type(value) is int or (
        isinstance(value, np.integer) and not isinstance(value, np.timedelta64)
    ):
        return next(symbols)
    if type(value) in (tuple, list):
        return type(value)([_with_symbols(item, symbols) for item in value])
    if type(value) is np.ndarray and value.ndim == 1 and value.dtype == np.int64:
        return [next(symbols) for _ in value]
    return value


def perform(work: Work, array: Array, values: Values, out: Array = None) -> Array:
    if isinstance(work, GatherPass):
        return _Prepared(work, (), array, compiled=False).run(array, values, out)
    return work.run(array, values, out)
