"""Transforms under torch.compile, which imports this module while it traces.

Dynamo records a segment's call as it stands. The tracer after it runs that call on fake tensors,
so the graph holds the draw and the gathers, and none of the planning.
"""

from typing import Any

import torch

from ..batch._batch import Batch
from ..batch._layout import Layout
from ..batch._parts import Parts
from ..expr._streams import BY_HANDLE


@torch.compiler.allow_in_graph
def run_in_graph(handle: str, call: Any, key: Any, layout: tuple[Any, ...]) -> list[torch.Tensor]:
    """Return the results of the call's fields, as a graph cannot return a structure."""
    segment = BY_HANDLE[handle]
    result = segment.run(Batch(_thawed(call), Layout(*layout)), key).call
    return [field.value for field in Parts(result, segment.inputs).fields if field.kind == "tensor"]


def _thawed(value: Any) -> Any:
    """A graph holds its lists and dicts as immutable subclasses."""
    if isinstance(value, dict):
        return {name: _thawed(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_thawed, value))
    return value
