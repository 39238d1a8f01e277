"""Transforms under torch.compile and other tracers, which import this module while they trace.

Dynamo records a segment's call as it stands. The tracer after it runs that call on fake tensors,
so the graph holds the draw and the gathers, and none of the planning.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from ..expressions._code import Code
from ..expressions._draws import Key, Sampler, signed
from ._layout import Layout
from ._leaves import Parts
from ._program import Program
from ._streams import BY_HANDLE, Stream


@torch.compiler.allow_in_graph
def run_in_graph(handle: str, call: Any, key: Any, layout: tuple[Any, ...]) -> list[torch.Tensor]:
    """Return the results of the call's leaves, as a graph cannot return a structure."""
    segment = BY_HANDLE[handle]
    result, _ = segment.run(_thawed(call), key, Layout(*layout))
    return [leaf.value for leaf in Parts(result, segment.inputs).leaves]


def _thawed(value: Any) -> Any:
    """A graph holds its lists and dicts as immutable subclasses."""
    if isinstance(value, dict):
        return {name: _thawed(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_thawed, value))
    return value


def word_in_graph(stream: Stream | None, like: torch.Tensor) -> torch.Tensor:
    """A word that is new each time the graph runs."""
    if stream:
        return _next_word(stream.handle, like.detach())
    low, high = torch.randint(2**31, (2,), device="cpu")
    return low | high << 32


# `anchor` is unused: with constants alone as arguments, TorchScript would fold the call.
@torch.library.custom_op("augpad::next_word", mutates_args=())
def _next_word(handle: str, anchor: torch.Tensor) -> torch.Tensor:
    return torch.tensor(signed(BY_HANDLE[handle].next_word()), device="cpu")


@_next_word.register_fake
def _(handle: str, anchor: torch.Tensor) -> torch.Tensor:
    return torch.empty((), dtype=torch.int64, device="cpu")


# Without an effect, the compiler would merge two calls into one.
_next_word.register_effect(torch.library.EffectType.ORDERED)  # type: ignore[attr-defined]


def draw_in_graph(
    program: Program,
    inputs: Sequence[int],
    words: list[Any],
    key: Key,
    numbered: bool,
    samples: int,
) -> torch.Tensor:
    """The draw as one opaque operation. Spelled out, it takes a compiler half a minute."""

    def as_tensor(value: Any) -> torch.Tensor:
        if isinstance(value, (int, torch.SymInt)):
            return torch.full((), signed(value), dtype=torch.int64, device="cpu")
        return value if isinstance(value, torch.Tensor) else torch.tensor(value, device="cpu")

    if not program.draws:
        return torch.zeros((0, samples), dtype=torch.int64, device="cpu")
    tensors, code = [as_tensor(value) for value in (*words, *key)], program.sampler.code
    inputs = [n if type(n) is int else 0 for n in inputs]  # no draw depends on an open batch length
    rows = program.draws, bool(program.checks)
    return _draw(
        tensors,
        len(words),
        inputs,
        code.instructions,
        code.draws,
        code.outputs,
        *rows,
        numbered,
        samples,
    )


@torch.library.custom_op("augpad::choices", mutates_args=())
def _draw(
    values: Sequence[torch.Tensor],
    words: int,
    inputs: Sequence[int],
    instructions: Sequence[int],
    draws: Sequence[int],
    outputs: Sequence[int],
    rows: int,
    has_checks: bool,
    numbered: bool,
    samples: int,
) -> torch.Tensor:
    sampler = _sampler(tuple(instructions), tuple(draws), tuple(outputs))
    drawn = [int(word) for word in values[:words]]
    table = torch.as_tensor(sampler.draw(inputs, drawn, tuple(values[words:]), numbered, samples))
    if has_checks:
        torch._assert_async(
            table[-1].all(), "A drawn size does not suit a later step of the transform."
        )
    return table[:rows].clone() if has_checks else table


@_draw.register_fake
def _(values: Sequence[torch.Tensor], *rest: Any) -> torch.Tensor:
    rows, samples = rest[-4], rest[-1]
    device = next((value.device for value in values if not value.is_cpu), "cpu")
    return torch.empty((rows, samples), dtype=torch.int64, device=device)


@_draw.register_vmap
def _(info: Any, in_dims: Any, values: Sequence[torch.Tensor], *rest: Any) -> tuple[Any, int]:
    pairs = list(zip(values, in_dims[0], strict=True))
    each = [[v if d is None else v.select(d, i) for v, d in pairs] for i in range(info.batch_size)]
    return torch.stack([_draw(own, *rest) for own in each]), 0


@functools.lru_cache(256)
def _sampler(
    instructions: tuple[int, ...], draws: tuple[int, ...], outputs: tuple[int, ...]
) -> Sampler:
    return Sampler(Code(list(instructions), list(draws), [], list(outputs)))
