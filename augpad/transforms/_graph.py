"""Transforms under torch.compile, which imports this module while it traces.

Dynamo records a segment's call as it stands. The tracer after it runs that call on fake tensors,
so the graph holds the draw and the gathers, and none of the planning.
"""

from typing import Any

import torch

from ._streams import BY_HANDLE, Stream


@torch.compiler.allow_in_graph
def run_in_graph(handle: str, call: Any, layout: str | None, key: Any) -> Any:
    return BY_HANDLE[handle].run(call, layout, key)


@torch.library.custom_op("augpad::next_word", mutates_args=())
def _next_word(handle: str) -> torch.Tensor:
    word = BY_HANDLE[handle].next_word()
    return torch.tensor([(word + 2**63) % 2**64 - 2**63], device="cpu")


@_next_word.register_fake
def _(handle: str) -> torch.Tensor:
    return torch.empty(1, dtype=torch.int64, device="cpu")


# Without an effect, the compiler would merge two calls into one.
_next_word.register_effect(torch.library.EffectType.ORDERED)


def word_in_graph(stream: Stream | None, like: torch.Tensor) -> torch.Tensor:
    """A word that is new each time the graph runs."""
    if stream:
        return _next_word(stream.handle)
    low, high = torch.randint(2**31, (2, 1), device=like.device)
    return low | high << 32
