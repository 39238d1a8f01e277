"""The way out of torch.compile, which imports this module while it traces."""

from collections.abc import Callable
from typing import Any

import torch


@torch.compiler.disable
def run_outside_graph(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@torch.compiler.disable
def a_full_graph_needs_torch_2_10(function: Callable[..., Any], *arguments: Any) -> Any:
    """Under `fullgraph=True`, torch's error gives this name."""
    return function(*arguments)


CAN_COMPILE_TRANSFORMS = bool(torch.__version__ >= "2.10.dev0")  # it compares as a version
