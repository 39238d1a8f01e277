"""Makes torchvision's code draw from a generator of its own, in this thread alone."""

from collections.abc import Callable
from typing import Any

import torch

_DRAWING = {
    *(torch.multinomial, torch.rand, torch.randint, torch.randn, torch.randperm),
    *(torch.Tensor.normal_, torch.Tensor.uniform_, torch._sample_dirichlet),
}


class OwnGenerator(torch.overrides.TorchFunctionMode):
    """A context. To seed the global generator and set it back would repeat other threads' draws."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        positional: tuple[Any, ...] = (),
        named: dict[str, Any] | None = None,
    ) -> Any:
        named = named or {}
        if function is torch.randn_like:  # which takes no generator in an older torch
            function, positional = torch.Tensor.normal_, (torch.empty_like(*positional, **named),)
            named = {}
        if function in _DRAWING and _device_of(positional, named).type == "cpu":
            named = {**named, "generator": self._generator}
        return function(*positional, **named)


def _device_of(positional: tuple[Any, ...], named: dict[str, Any]) -> torch.device:
    if positional and isinstance(positional[0], torch.Tensor):
        return positional[0].device
    return torch.empty(0, device=named.get("device")).device
