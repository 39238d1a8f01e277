"""Transforms under torch.compile and other tracers, which import this module while they trace.

Dynamo records a segment's call as it stands. The tracer after it runs that call on fake tensors,
so the graph holds the draw and the gathers, and none of the planning.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from ._draws import Draw, Key, Sampler, signed
from ._inputs import take_apart
from ._streams import BY_HANDLE, Stream


@torch.compiler.allow_in_graph
def run_in_graph(handle: str, call: Any, layout: str | None, key: Any) -> list[torch.Tensor]:
    """Return the results of the call's leaves, as a graph cannot return a structure."""
    segment = BY_HANDLE[handle]
    result = segment.run(_thawed(call), layout, key)
    return [leaf.value for leaf in take_apart(result, segment.inputs)[0]]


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
    sampler: Sampler, words: list[Any], key: Key, numbered: bool, samples: int
) -> torch.Tensor:
    """The draw as one opaque operation. Spelled out, it takes a compiler half a minute."""

    def as_tensor(value: Any) -> torch.Tensor:
        if isinstance(value, (int, torch.SymInt)):
            return torch.full((), signed(value), dtype=torch.int64, device="cpu")
        return value if isinstance(value, torch.Tensor) else torch.tensor(value, device="cpu")

    if not sampler.draws:
        return torch.zeros((samples, 0), dtype=torch.int64, device="cpu")
    fields = [int(field) for draw in sampler.draws for field in draw]
    tensors = [as_tensor(value) for value in (*words, *key)]
    return _draw(tensors, len(words), fields, numbered, samples)


@torch.library.custom_op("augpad::draw", mutates_args=())
def _draw(
    values: Sequence[torch.Tensor], words: int, fields: Sequence[int], numbered: bool, samples: int
) -> torch.Tensor:
    drawn = [int(word) for word in values[:words]]
    choices = _sampler(tuple(fields)).draw(drawn, tuple(values[words:]), numbered, samples)
    return choices if isinstance(choices, torch.Tensor) else torch.from_numpy(choices)


@_draw.register_fake
def _(
    values: Sequence[torch.Tensor], words: int, fields: Sequence[int], numbered: bool, samples: int
) -> torch.Tensor:
    device = next((value.device for value in values if not value.is_cpu), "cpu")
    return torch.empty(
        (samples, len(fields) // len(Draw._fields)), dtype=torch.int64, device=device
    )


@_draw.register_vmap
def _(info: Any, in_dims: Any, values: Sequence[torch.Tensor], *rest: Any) -> tuple[Any, int]:
    pairs = list(zip(values, in_dims[0], strict=True))
    each = [[v if d is None else v.select(d, i) for v, d in pairs] for i in range(info.batch_size)]
    return torch.stack([_draw(own, *rest) for own in each]), 0


@functools.lru_cache(256)
def _sampler(fields: tuple[int, ...]) -> Sampler:
    rows = [fields[at : at + len(Draw._fields)] for at in range(0, len(fields), len(Draw._fields))]
    return Sampler([Draw._make([*row[:-1], bool(row[-1])]) for row in rows])
