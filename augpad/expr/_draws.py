"""Turns one word per call into every draw of that call, with Threefry-2x32-20.

The state starts as the word, and is replaced by the encryption under it of each part of the key.
A draw is the encryption of (salt, position) under the last state. Keyed results are a promise
across releases, so none of this may change. csrc/code.cpp does the same, faster.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..arrays import _native
from ..arrays._arrays import (
    backend_of,
    constant,
    device_of,
    is_tracer,
    jax_backend,
    namespace,
    to_host,
    upload,
)
from ..arrays._types import Array
from ..support._cache import cached_property
from ._code import Code, Draw, draws_of, outputs_of, without_key
from ._symbols import Expr, Number, is_drawn
from ._values import Values

MAX_COUNT = 2**32
_LOW = 2**32 - 1
_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)

Key: TypeAlias = tuple[Any, ...]  # ints, or int64 arrays with a value per sample
Block: TypeAlias = tuple[Any, Any]  # two 32-bit words, as ints or in int64 arrays


def threefry(key: Block, block: Block) -> Block:
    """Written in operators alone, so that it serves ints, arrays and tensors."""
    if any(type(word) is not int and is_tracer(word) for word in (*key, *block)):
        return jax_backend().threefry(key, block)
    keys = key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA
    a, b = (block[0] + keys[0]) & _LOW, (block[1] + keys[1]) & _LOW
    for group in range(1, 6):
        for bits in _ROTATIONS[1 - group % 2]:
            a = (a + b) & _LOW
            b = (((b << bits) & _LOW) | (b >> (32 - bits))) ^ a
        a, b = (a + keys[group % 3]) & _LOW, (b + keys[(group + 1) % 3] + group) & _LOW
    return a, b


def halves(word: Any) -> Block:
    return word & _LOW, (word >> 32) & _LOW


def signed(word: Any) -> Any:
    """An int's low 64 bits as an int64. Anything else, such as a traced symbol, is one already."""
    return (word + 2**63) % 2**64 - 2**63 if type(word) is int else word


def mix(word: int, *parts: int) -> int:
    """A word that depends on every bit of the arguments."""
    state = halves(word)
    for part in parts:
        state = threefry(state, halves(part))
    return state[0] | state[1] << 32


def drawn(draw: Draw, count: Number) -> Expr:
    """A count outside 1 to 2**32 is clamped."""
    return Expr("draw", (count,), data=draw)


class Drawer:
    """Fills a table with a row for each output that depends on a draw, and a column per sample."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.native = _native.kernels.Code(*code) if _native.kernels else None

    @cached_property
    def rows(self) -> list[Number]:
        return [output for output in outputs_of(self.code) if is_drawn(output)]

    @cached_property
    def unkeyed(self) -> "Drawer":
        """For a call without a key, in which a sample's number may still stand in for one."""
        return Drawer(without_key(self.code))

    def draw(
        self, inputs: Sequence[int], words: Sequence[int], key: Key, numbered: bool, samples: int
    ) -> Array:
        """`numbered` adds each sample's index to the key. A key on a device is used there."""
        like = next((part for part in key if _stays(part)), None)
        key = tuple([part if _stays(part) else on_host(part) for part in key])
        if like is None and self.native:
            return self.native.draw(inputs, words, key, numbered, samples)
        like = np.empty(0) if like is None else like
        drawer = self if key else self.unkeyed
        with backend_of(like).full_precision(like):
            return drawer.draw_beside(like, inputs, words, key, numbered, samples)

    def draw_beside(
        self,
        like: Array,
        inputs: Sequence[int],
        words: Sequence[Any],
        key: Key,
        numbered: bool,
        samples: int,
    ) -> Array:
        """In array operations, in the library and on the device of `like`."""
        xp, device = namespace(like), device_of(like)
        zeros = xp.zeros((1, samples), dtype=xp.int64, device=device)
        if not self.rows:
            return zeros[:0]
        parts = [_as_row(part, zeros) for part in key]
        if numbered:
            parts.append(xp.arange(samples, device=device))
        words = [_as_row(word, zeros) for word in words]
        values = _Drawing(inputs, zeros, draws_of(self.code), words, parts)
        return xp.concat([zeros + values(row) for row in self.rows])


class _Drawing(Values):
    """Makes the draws beside `like`. One run of the cipher serves all that share a state."""

    def __init__(
        self,
        inputs: Sequence[int],
        like: Array,
        draws: Sequence[Draw],
        words: Sequence[Any],
        parts: list[Any],
    ) -> None:
        super().__init__(inputs, like, batched=True)
        self._parts, self._bits = parts, dict[Draw, Block]()
        for source, alternate in sorted({(draw.source, draw.alternate) for draw in draws}):
            own = [draw for draw in draws if (draw.source, draw.alternate) == (source, alternate)]
            state = halves(words[source])
            for part in [0, *parts[1:]] if alternate else parts:
                state = threefry(state, halves(part))
            counters = constant(np.array([[[draw.salt], [draw.position]] for draw in own]), like)
            low, high = threefry(state, (counters[:, 0], counters[:, 1]))
            self._bits |= {draw: (low[row], high[row]) for row, draw in enumerate(own)}

    def _choice(self, node: Expr, count: Any) -> Array:
        xp, draw = namespace(self.choices), node.data
        low, high = self._bits[draw]
        if draw.is_chance:
            places = MAX_COUNT
        elif is_drawn(node.operands[0]):
            places = xp.clip(count, 1, MAX_COUNT)
        else:
            places = min(max(count, 1), MAX_COUNT)
        choice = ((high >> 1) * places + ((low >> 1) * places >> 31)) >> 31
        if draw.is_chance:
            choice = xp.astype(choice < count, xp.int64)
        return choice ^ (self._parts[0] & 1) if draw.alternate else choice


def _stays(part: Any) -> bool:
    return type(part) is not int and backend_of(part).draws_in_place(part)


def on_host(part: Any) -> Any:
    """A part of a key as an int, or as a NumPy array with a value per sample."""
    if is_tracer(part):
        raise TypeError(
            "Got a traced key, but this draw is made in Python: plans, your own steps, other "
            "libraries' and choices that hold them have no traced form. Pass a plain int as the "
            "key, or make the call outside jit, vmap and scan."
        )
    if type(part) is int or part.ndim == 0:
        return int(part)
    return np.ascontiguousarray(to_host(part))


def _as_row(part: Any, like: Array) -> Any:
    """An int stays one."""
    if type(part) is int:
        return part
    row = jax_backend().unsharded(part).astype(np.int64) if is_tracer(part) else upload(part, like)
    return row.reshape(-1)
