"""Transforms under torch.compile, which imports this module while it traces.

Dynamo records a segment's call as it stands. The tracer after it runs that call on fake tensors,
so the graph holds the draw and the gathers, and none of the planning.
"""

from typing import Any

import torch

from ._layout import Layout
from ._leaves import Parts
from ._streams import BY_HANDLE


@torch.compiler.allow_in_graph
def run_in_graph(handle: str, call: Any, key: Any, layout: tuple[Any, ...]) -> list[torch.Tensor]:
    """Return the results of the call's leaves, as a graph cannot return a structure."""
    segment = BY_HANDLE[handle]
    result, _ = segment.run(_thawed(call), key, Layout(*layout))
    return [leaf.value for leaf in Parts(result, segment.inputs).leaves if leaf.kind == "tensor"]


def _thawed(value: Any) -> Any:
    """A graph holds its lists and dicts as immutable subclasses."""
    if isinstance(value, dict):
        return {name: _thawed(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_thawed, value))
    return value
