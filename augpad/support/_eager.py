"""The way out of torch.compile, which imports this module while it traces."""

from collections.abc import Callable
from typing import Any

import torch


@torch.compiler.disable
def run_outside_graph(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)
