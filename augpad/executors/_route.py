"""A route: the passes that one input goes through, and how it gets to them and back."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..expressions._symbols import Number, input_symbols, is_drawn
from ..expressions._values import Values
from ..support import _pil
from ..support._arrays import (
    Array,
    DType,
    Host,
    Order,
    empty,
    is_masked,
    is_readable,
    is_tensor,
    jax_side,
    memory_order,
    namespace,
    over_shards,
    precision_for,
)
from ._execute import execute, host_view, picked, tensors
from ._gather import gather_pass, unmoved
from ._pass import Pass, compile_route, is_ragged
from ._portable import in_order

if TYPE_CHECKING:
    from .._kernels import Route as NativeRoute

RAGGED_BATCH = (
    "The samples of this batch would come out in different sizes, so they cannot stay stacked. "
    "Pass them as a list, with a layout that has N, or end with a crop or resize to one size."
)


class Route:
    """Holds for any sizes that pass its guards.

    `window` is given for a PIL image: the top, bottom, left and right of what the passes read.
    `finish` takes the kernels' output, and gives a tensor.
    `cls` is the `tv_tensors` class that the result has, if it is not the input's.
    `write` takes the output and the input, and gives a PIL image. Without passes, it takes the
    window in place of an output.
    `slot` is given for a search: the first row of the choices that its result replaces.
    """

    __slots__ = ("cls", "finish", "guards", "native", "passes", "slot", "window", "write")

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
    ) -> None:
        self.passes, self.guards, self.window, self.slot = passes, guards, window, slot
        self.finish, self.cls, self.write = finish, cls, write
        self.native: NativeRoute | None = (
            compile_route(passes, guards, window) if compiled else None
        )
        if self.native:
            self.native.set_endings(finish, write)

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
        array = _pil.read(value, tuple(map(values, self.window))) if self.window else value
        host = host_view(array, values)
        if host is not None and self.native and self.native.has_passes:
            result = self.native.run(host, inputs, choices, indices, out)
            if self.finish and result is not out:
                result = self.finish(result)
        else:
            cls = self.cls or (tensors().pixel_class(array) if is_tensor(array) else None)
            array = tensors().as_plain(array) if is_tensor(array) else array
            result = self._run_portably(array, values, indices)
            result = result.as_subclass(cls) if cls else result
        return self.write(result, value) if self.write and result is not out else result

    def _run_portably(self, array: Array, values: Values, indices: Host | None) -> Array:
        if is_ragged(self.passes) and not (values.are_on_host or is_readable(values.choices)):
            return self._run_on_host_later(array, values)
        lengths = self.passes[-1].shape if self.passes else ()
        shape = [-1 if is_drawn(length) else values(length) for length in lengths]

        def run(own: Array, choices: Array) -> Array:
            return self._run_passes(own, Values(values.inputs, choices, values.batched), indices)

        with precision_for(values.choices):
            return over_shards(run, array, values.choices, shape)

    def _run_on_host_later(self, array: Array, values: Values) -> Array:
        """A trace needs the size of each step's result, so passes with drawn sizes are one step."""
        if is_tensor(array):
            from ._operators import run_as_operator

            return run_as_operator(self.passes, array, values)
        last, inputs = self.passes[-1], values.inputs
        if any(map(is_drawn, last.shape)):
            raise TypeError(
                "The size of this transform's output is drawn, but under a traced key JAX must "
                "know it. End with a crop or resize to one size, or pass a plain int as the key."
            )
        return jax_side().on_host(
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
        for each in passes:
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
    if is_tensor(first):
        return in_order(tensors().moved(lambda *own: namespace(first).concat(own), *batches), order)
    join = np.ma.concatenate if is_masked(first) else namespace(first).concat
    return in_order(join(batches), order)


def take_samples(array: Array, indices: Host) -> Array:
    """`array[indices]` in dense memory, and faster."""
    if array.ndim < 2:
        return picked(array, indices)
    is_torch = is_tensor(array)
    cls = tensors().pixel_class(array) if is_torch else None
    route = _copying(array.ndim, array.dtype, memory_order(array) if is_torch else None, cls)
    return route.run(array, (len(indices), *array.shape[1:]), None, indices)


@functools.lru_cache(64)
def _copying(ndim: int, dtype: DType, order: Order, cls: type | None) -> Route:
    axes = [unmoved(axis, length) for axis, length in enumerate(input_symbols(0, ndim))]
    finish = None if isinstance(dtype, np.dtype) else tensors().wrapper(dtype, cls)
    return Route([gather_pass(axes, dtype, order=order, batched=True)], finish=finish)
