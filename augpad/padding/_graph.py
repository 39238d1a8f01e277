"""The functions under torch.compile, which imports this module while it traces.

Dynamo records the call below as it stands. The tracer after it then runs the call on fake
tensors, which take the portable executor, so the graph holds gathers and none of the planning.
"""

from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ..expr._streams import BY_HANDLE


@torch.compiler.allow_in_graph
def run_in_graph(
    name: str, tensor: torch.Tensor, numbers: tuple[Any, ...], arguments: tuple[Any, ...], out: Any
) -> Any:
    both = tree_map_only(torch.SymInt, int, (numbers, arguments))
    numbers, arguments = tree_map_only(torch.SymFloat, float, both)
    return BY_HANDLE[name].run(tensor, numbers, arguments, out)
