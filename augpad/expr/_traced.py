"""Draws under torch's tracers, made so that they are new each time the graph runs.

A graph that may be saved spells its draws out in torch's own operators, and so loads anywhere.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from ..arrays._arrays import backend_of
from ..arrays._torch_devices import HAS_OPERATORS, is_recording, needs_operators
from ._code import Code
from ._draws import Drawer, Key, mix, signed
from ._streams import BY_HANDLE, Stream


def word_in_graph(stream: Stream | None, like: torch.Tensor) -> torch.Tensor | int:
    if stream is None:
        low, high = torch.randint(2**31, (2,), device="cpu")
        return low | high << 32
    if not is_recording():
        return _for_each_lane(stream.next_word())
    if torch._C._is_tracing():
        return SeededStreamCannotBeSaved.apply(like.detach(), stream)
    needs_operators("Exporting a transform with seed=", "leave seed= out, or pass key=")
    if type(stream.seed) is int:
        return _next_word(
            stream.handle, signed(stream.seed), stream.counters()["calls"], like.detach()
        )
    if torch.compiler.is_exporting():
        raise RuntimeError(
            f"An exported program cannot hold seed={stream.seed!r}. Give the transform an int as "
            "its seed, or none."
        )
    return _next_word(stream.handle, 0, 0, like.detach())


def _for_each_lane(word: torch.Tensor | int) -> torch.Tensor | int:
    """A seeded word follows the `randomness` of each enclosing `torch.vmap`, as torch's own do."""
    functorch = torch._C._functorch
    for layer in functorch.get_interpreter_stack() or ():
        if layer.key() != functorch.TransformType.Vmap:
            continue
        vmap = functorch.CVmapInterpreterPtr(layer)
        if vmap.randomness() == functorch.RandomnessType.Different:
            lanes = torch.arange(vmap.batchSize(), device="cpu") * signed(mix(0, layer.level()) | 1)
            word = functorch._add_batch_dim(lanes, 0, layer.level()) + (
                signed(word) if type(word) is int else word
            )
        elif vmap.randomness() == functorch.RandomnessType.Error:
            raise RuntimeError(
                'A transform with seed= drew inside torch.vmap, whose randomness is "error". Pass '
                'torch.vmap randomness="different" for a draw for each entry, or randomness="same" '
                "for one draw that all share."
            )
    return word


class SeededStreamCannotBeSaved(torch.autograd.Function):
    """torch.jit runs a Python function, but refuses to save one, and its error gives this name."""

    @staticmethod
    def forward(ctx: Any, anchor: torch.Tensor, stream: Stream) -> torch.Tensor:
        return torch.full((), signed(stream.next_word()), dtype=torch.int64, device="cpu")


_loaded_streams: dict[str, Stream] = {}


def _word_of(handle: str, seed: int, calls: int, anchor: torch.Tensor) -> torch.Tensor:
    """A loaded program goes on from where its stream was when it was exported, as a pickle does.

    `anchor` is unused: with constants alone as arguments, a compiler would fold the call.
    """
    stream = BY_HANDLE.get(handle) or _loaded_streams.get(handle)
    if stream is None:
        stream = _loaded_streams[handle] = Stream(seed, calls)
    return torch.tensor(signed(stream.next_word()), device="cpu")


def draw_in_graph(
    drawer: Drawer,
    inputs: Sequence[int],
    words: list[Any],
    key: Key,
    numbered: bool,
    samples: int,
) -> torch.Tensor:
    """As `Drawer.draw`."""
    tensors, code = [_as_tensor(value) for value in (*words, *key)], drawer.code
    inputs = [n if type(n) is int else 0 for n in inputs]  # no draw depends on an open batch length
    may_be_saved = not HAS_OPERATORS or torch.compiler.is_exporting() or torch._C._is_tracing()
    if drawer.rows and not may_be_saved:  # spelled out, it takes a compiler much longer
        lists = code.instructions, code.draws, code.outputs
        return _draw(tensors, len(words), inputs, *lists, numbered, len(drawer.rows), samples)
    like = next((each for each in tensors if not each.is_cpu), torch.empty(0, device="cpu"))
    words, key = tensors[: len(words)], tuple(tensors[len(words) :])
    return drawer.draw_beside(like, inputs, words, key, numbered, samples)


def _as_tensor(value: Any) -> torch.Tensor:
    if isinstance(value, (int, torch.SymInt)):
        return torch.full((), signed(value), dtype=torch.int64, device="cpu")
    if not isinstance(value, torch.Tensor):
        return torch.tensor(value, device="cpu")
    return value.cpu() if backend_of(value).lacks_float64(value) else value


def _choices(
    values: Sequence[torch.Tensor],
    words: int,
    inputs: Sequence[int],
    instructions: Sequence[int],
    draws: Sequence[int],
    outputs: Sequence[int],
    numbered: bool,
    rows: int,
    samples: int,
) -> torch.Tensor:
    drawer = _drawer_of(tuple(instructions), tuple(draws), tuple(outputs))
    drawn = [int(word) for word in values[:words]]
    return torch.as_tensor(drawer.draw(inputs, drawn, tuple(values[words:]), numbered, samples))


def _fake_choices(values: Sequence[torch.Tensor], *rest: Any) -> torch.Tensor:
    device = next((value.device for value in values if not value.is_cpu), "cpu")
    return torch.empty(rest[-2:], dtype=torch.int64, device=device)


def _mapped_choices(
    info: Any, in_dims: Any, values: Sequence[torch.Tensor], *rest: Any
) -> tuple[torch.Tensor, int]:
    pairs = list(zip(values, in_dims[0], strict=True))
    each = [[v if d is None else v.select(d, i) for v, d in pairs] for i in range(info.batch_size)]
    return torch.stack([_draw(own, *rest) for own in each]), 0


@functools.lru_cache(256)
def _drawer_of(
    instructions: tuple[int, ...], draws: tuple[int, ...], outputs: tuple[int, ...]
) -> Drawer:
    return Drawer(Code(list(instructions), list(draws), [], list(outputs)))


if HAS_OPERATORS:
    # Exported programs name this one, so it keeps its name and its arguments.
    _next_word = torch.library.custom_op("augpad::next_word", _word_of, mutates_args=())
    _next_word.register_fake(lambda *_: torch.empty((), dtype=torch.int64, device="cpu"))
    # Without an effect, the compiler would merge two calls into one.
    _next_word.register_effect(torch.library.EffectType.ORDERED)  # type: ignore[attr-defined]

    _draw = torch.library.custom_op("augpad::choices", _choices, mutates_args=())
    _draw.register_fake(_fake_choices)
    _draw.register_vmap(_mapped_choices)
