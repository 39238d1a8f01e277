"""A route: the passes that one input goes through, and how it gets to them and back."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays._arrays import backend_of, in_order, is_readable, jax_backend
from ..arrays._backend import Backend
from ..arrays._images import read_window
from ..arrays._types import Array, DType, Host, Order, empty
from ..batch._samples import RAGGED_BATCH
from ..expr._symbols import Number, input_symbols, is_drawn
from ..expr._values import Values
from ..ops._gather import GatherPass, gather_pass, unmoved
from ..ops._on_cuda import run_on_cuda
from ..ops._pass import Pass, compile_route, host_view, is_ragged
from ._execute import execute, picked

if TYPE_CHECKING:
    from .._kernels import Route as NativeRoute


class Route:
    """Holds for any sizes that pass its guards.

    `window` is given for a PIL or a lazy image: the top, bottom, left and right of what is read.
    `finish` takes the kernels' output, and gives a tensor.
    `cls` is the `tv_tensors` class that the result has, if it is not the input's.
    `write` takes the output and the input, and gives a PIL image. Without passes, it takes the
    window in place of an output.
    `slot` is given for a search: the first row of the choices that its result replaces.
    `for_kernels` are passes with the same result, which suit only the kernels.
    `listed_coordinates` is given for a table in lists: how many of its columns hold coordinates.
    With `keeps_integers`, its ints stay ints.
    """

    __slots__ = (
        "cls",
        "finish",
        "for_kernels",
        "guards",
        "native",
        "passes",
        "slot",
        "window",
        "write",
    )

    def __init__(
        self,
        passes: Sequence[Pass],
        guards: Sequence[Number] = (),
        *,
        window: Sequence[Number] = (),
        finish: Callable[[Host], Any] | None = None,
        cls: type | None = None,
        write: Callable[[Any, Any], Any] | None = None,
        slot: int = -1,
        compiled: bool = True,
        for_kernels: Sequence[Pass] = (),
        listed_coordinates: int = 0,
        keeps_integers: bool = False,
    ) -> None:
        self.passes, self.guards, self.window, self.slot = passes, guards, window, slot
        self.finish, self.cls, self.write = finish, cls, write
        self.for_kernels = for_kernels or passes
        self.native: NativeRoute | None = (
            compile_route(self.for_kernels, guards, window) if compiled else None
        )
        if self.native:
            self.native.set_endings(finish, write, listed_coordinates, keeps_integers)

    def run(
        self,
        value: Any,
        inputs: Sequence[int],
        choices: Array = None,
        indices: Host | None = None,
        out: Host | None = None,
    ) -> Any:
        """`choices` has a row per draw and a column per sample. `indices` picks the samples first.

        `out` is an offer of memory. It is returned, as it is, if the kernels have written to it.
        """
        values = Values(inputs, choices, bool(self.passes) and self.passes[0].batched)
        if self.write and not self.passes:
            return self.write(tuple(map(values, self.window)), value)
        array = read_window(value, tuple(map(values, self.window))) if self.window else value
        host = host_view(array, values)
        if host is not None and self.native and self.native.has_passes:
            result: Array = self.native.run(host, inputs, choices, indices, out)
            if self.finish and result is not out:
                result = self.finish(result)
        else:
            backend = backend_of(array)
            cls = self.cls or backend.pixel_class(array)
            is_table = backend.kind(array) in ("BoundingBoxes", "KeyPoints")  # whose class is read
            array = array if is_table else backend.plain(array)
            has_kernels = self.native and self.native.has_passes
            result = run_on_cuda(self.for_kernels, array, values, indices) if has_kernels else None
            if result is None:
                result = self._run_portably(array, values, indices)
            result = backend_of(result).with_class(result, cls)
        return self.write(result, value) if self.write and result is not out else result

    def _run_portably(self, array: Array, values: Values, indices: Host | None) -> Array:
        if is_ragged(self.passes) and not (values.are_on_host or is_readable(values.choices)):
            return self._run_on_host_later(array, values)
        lengths = self.passes[-1].shape if self.passes else ()
        shape = [-1 if is_drawn(length) else values(length) for length in lengths]

        def run(own: Array, choices: Array) -> Array:
            return self._run_passes(own, Values(values.inputs, choices, values.batched), indices)

        with backend_of(values.choices).full_precision(values.choices):
            return backend_of(array).over_shards(run, array, values.choices, shape)

    def _run_on_host_later(self, array: Array, values: Values) -> Array:
        """A trace needs the size of each step's result, so passes with drawn sizes are one step."""
        if backend_of(array).traces_with_symbols:
            from ._operators import run_as_operator

            return run_as_operator(self.passes, array, values)
        last, inputs = self.passes[-1], values.inputs
        if any(map(is_drawn, last.shape)):
            raise TypeError(
                "The size of this transform's output is drawn, but under a traced key JAX must "
                "know it. End with a crop or resize to one size, or pass a plain int as the key."
            )
        return jax_backend().call_on_host(
            lambda array, choices: self.run(array, inputs, choices),
            array,
            values.choices,
            tuple(map(values, last.shape)),
            last.dtype,
        )

    def _run_passes(self, array: Array, values: Values, indices: Host | None) -> Array:
        passes = self.passes
        if is_ragged(passes) and not values.batched:
            values = values.of_sample(0)
        elif is_ragged(passes):
            together = [each for each in passes if each.batched]
            array = _one_by_one(together, picked(array, indices), values)
            passes, values, indices = passes[len(together) :], values.of_sample(0), None
        source = array
        for each in passes:
            is_copy = isinstance(each, GatherPass) and each.only_copies
            if is_copy and array is not source and not isinstance(array, np.ndarray):
                array = in_order(array, each.order)  # the passes that applied have made new memory
            else:
                array, indices = execute(each, array, values, indices), None
        return array


def _one_by_one(passes: Sequence[Pass], batch: Array, values: Values) -> Array:
    """For sizes that depend on the draws."""
    before, results = (slice(None),) * passes[0].sample_axis, []
    for sample in range(values.choices.shape[1]):
        array, own = batch[(*before, slice(sample, sample + 1), ...)], values.of_sample(sample)
        for each in passes:
            array = execute(each, array, own)
        results.append(array)
    return joined(results, passes[-1].order)


def joined(batches: Sequence[Array], order: Order) -> Array:
    """One batch, of those that each hold a sample."""
    if len({tuple(batch.shape) for batch in batches}) != 1:
        raise ValueError(RAGGED_BATCH if batches else "An empty batch has no drawn size.")
    first = batches[0]
    if type(first) is np.ndarray:
        out = empty((len(batches), *first.shape[1:]), first.dtype, order)
        return np.concatenate(batches, out=out)
    return in_order(backend_of(first).concat(batches), order)


def take_samples(array: Array, indices: Host) -> Array:
    """`array[indices]` in dense memory, and faster."""
    if array.ndim < 2:
        return picked(array, indices)
    backend = backend_of(array)
    order = backend.memory_order(array) if backend.channels_first else None
    route = _copying(backend, array.ndim, array.dtype, order, backend.pixel_class(array))
    return route.run(array, (len(indices), *array.shape[1:]), None, indices)


@functools.lru_cache(64)
def _copying(backend: Backend, ndim: int, dtype: DType, order: Order, cls: type | None) -> Route:
    axes = [unmoved(axis, length) for axis, length in enumerate(input_symbols(0, ndim))]
    finish = backend.wrapper(dtype, cls)
    return Route([gather_pass(axes, dtype, order=order, batched=True)], finish=finish)
