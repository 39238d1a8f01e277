"""The functions under torch.compile, which imports this module while it traces.

Dynamo records the call below as it stands. The tracer after it then runs the call on fake
tensors, which take the portable executor, so the graph holds gathers and none of the planning.
"""

from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ._jobs import REGISTRY


@torch.compiler.allow_in_graph
def run_in_graph(name: str, tensor: torch.Tensor, arguments: tuple[Any, ...], out: Any) -> Any:
    arguments = tree_map_only(torch.SymInt, int, arguments)
    return REGISTRY[name].run(tensor, tree_map_only(torch.SymFloat, float, arguments), out)
