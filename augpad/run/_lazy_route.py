"""The route of a lazy array: it reads each sample's window, and runs the passes on that."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..arrays import _lazy
from ..arrays._types import Array, Host
from ..expr._symbols import Number, is_drawn
from ..expr._values import Values
from ..ops._pass import Pass
from ..ops._regions import Spans
from ._execute import execute
from ._route import Route, joined

# Gives the route for an array, the dtype that its slices turn out to have, and the inputs.
Retype: TypeAlias = Callable[[_lazy.Sliceable, np.dtype[Any], Sequence[int]], Route]


class _OtherDtype(Exception):
    """The slices are not of the declared dtype, as when a file's integers are scaled."""


class LazyRoute(Route):
    """To C++ it is a route without kernels, so that C++ draws, and then calls `run`."""

    __slots__ = ("_in_memory", "_retype", "_spans")

    def __init__(
        self,
        passes: Sequence[Pass],
        guards: Sequence[Number],
        retype: Retype,
        compiled: bool,
        spans: Spans | None = None,
        **options: Any,
    ) -> None:
        super().__init__((), guards, compiled=compiled)
        self._in_memory = Route(passes, compiled=compiled, **options)
        self._spans, self._retype = spans or {}, retype

    def run(
        self,
        value: Any,
        inputs: Sequence[int],
        choices: Array = None,
        indices: Host | None = None,
        out: Host | None = None,
    ) -> Any:
        value = value if indices is None else _lazy.Picked(value, indices)
        try:
            return self._run(value, inputs, choices)
        except _OtherDtype as found:
            dtype = found.args[0]
        route = self._retype(value, dtype, inputs)
        assert isinstance(route, LazyRoute)
        try:
            return route._run(value, inputs, choices)
        except _OtherDtype as found:
            raise TypeError(
                f"Slices of one array had the dtypes {dtype} and {found.args[0]}, but expected one."
            ) from None

    def _run(self, array: _lazy.Sliceable, inputs: Sequence[int], choices: Host) -> Array:
        route, first = self._in_memory, self._in_memory.passes[0]
        if not (first.batched and any(is_drawn(n) for span in self._spans.values() for n in span)):
            window = self._read(array, self._window(Values(inputs, choices)))
            return route.run(window, inputs, choices)
        native = route.native if route.native and route.native.has_passes else None
        together = [each for each in route.passes if each.batched]
        results = []
        for sample in range(choices.shape[1]):
            own = Values(inputs, choices[:, sample : sample + 1])
            result = self._read(
                array, self._window(own) | {first.sample_axis: (sample, sample + 1)}
            )
            if native:
                result = native.run(result, inputs, own.choices, None, None)
            else:
                for each in together:
                    result = execute(each, result, own)
            results.append(result)
        batch = joined(results, together[-1].order)
        if native:
            return route.finish(batch) if route.finish else batch
        for each in route.passes[len(together) :]:
            batch = execute(each, batch, own)
        return batch.as_subclass(route.cls) if route.cls else batch

    def _window(self, values: Values) -> dict[int, tuple[int, int]]:
        return {axis: (values(first), values(stop)) for axis, (first, stop) in self._spans.items()}

    def _read(self, array: _lazy.Sliceable, window: dict[int, tuple[int, int]]) -> Host:
        pixels = _lazy.read(array, window)
        if pixels.dtype != self._in_memory.passes[0].source_dtype:
            raise _OtherDtype(pixels.dtype)
        return pixels
