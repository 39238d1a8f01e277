"""The route of one sample's polygons, whose number of vertices depends on what is cut off."""

from collections.abc import Sequence
from typing import Any

from ..arrays._arrays import is_readable, to_host
from ..arrays._types import Array, Host
from ..batch._polygons import Rings, read_rings, with_rings
from ..expr._symbols import Number
from ..expr._values import Values
from ..ops._pass import Pass
from ._route import Route


class PolygonRoute(Route):
    """To C++ it is a route without kernels, so that C++ draws, and then calls `run`."""

    __slots__ = ("_on_rings",)

    def __init__(self, passes: Sequence[Pass], guards: Sequence[Number], compiled: bool) -> None:
        super().__init__((), guards, compiled=compiled)
        self._on_rings = Route(passes, compiled=compiled)

    def run(
        self,
        value: Any,
        inputs: Sequence[int],
        choices: Array = None,
        indices: Host | None = None,
        out: Host | None = None,
    ) -> Any:
        if not is_readable(choices):
            raise RuntimeError(
                "A cut changes how many vertices a polygon has, which a trace cannot follow. Put "
                "Rasterize before the part that is traced."
            )
        (rings, _), route = read_rings(value), self._on_rings
        if route.native:
            rings = Rings(*route.native.move_rings(*rings, inputs, to_host(choices)))
        else:
            rings = route.passes[0].run(rings, Values(inputs, to_host(choices)))
        return with_rings(value, rings)
