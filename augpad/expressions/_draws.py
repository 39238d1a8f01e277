"""Turns one word per call into every draw of that call, with Threefry-2x32-20.

The state starts as the word, and is replaced by the encryption under it of each part of the key.
A draw is the encryption of (salt, position) under the last state. Keyed results are a promise
across releases, so none of this may change. csrc/code.cpp does the same, faster.
"""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..support import _native
from ..support._arrays import Array, constant, is_tensor, namespace
from ._code import Code, Draw, outputs_of
from ._symbols import Expr, Number, is_drawn
from ._values import Values

MAX_COUNT = 2**32
_LOW = 2**32 - 1
_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)

Key: TypeAlias = tuple[Any, ...]  # ints, or int64 arrays with a value per sample
Block: TypeAlias = tuple[Any, Any]  # two 32-bit words, as ints or in int64 arrays


def threefry(key: Block, block: Block) -> Block:
    """Written in operators alone, so that it serves ints, arrays and tensors."""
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


class Sampler:
    """Fills a table with a row for each output that depends on a draw, and a column per sample."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.native = _native.kernels.Code(*code) if _native.kernels else None

    @functools.cached_property
    def rows(self) -> list[Number]:
        return [output for output in outputs_of(self.code) if is_drawn(output)]

    def draw(
        self, inputs: Sequence[int], words: Sequence[int], key: Key, numbered: bool, samples: int
    ) -> Array:
        """`numbered` adds each sample's index to the key. A key on a device is used there."""
        like = next((part for part in key if is_tensor(part) and not part.is_cpu), None)
        if like is None:
            key, like = tuple(map(on_host, key)), np.empty(0)
            if self.native:
                return self.native.draw(inputs, words, key, numbered, samples)
        xp = namespace(like)
        table = xp.zeros((len(self.rows), samples), dtype=xp.int64, device=like.device)
        parts = [_as_row(part, like) for part in key]
        if numbered:
            parts.append(xp.arange(samples, device=like.device))
        values = _Drawing(inputs, table, words, parts)
        for index, row in enumerate(self.rows):
            table[index] = values(row)
        return table


class _Drawing(Values):
    """Makes each draw in array operations, on the device of the table."""

    def __init__(
        self, inputs: Sequence[int], table: Array, words: Sequence[int], parts: list[Array]
    ) -> None:
        super().__init__(inputs, table, batched=True)
        self._words, self._parts = words, parts
        self._states: dict[tuple[int, bool], Block] = {}

    def _choice(self, node: Expr, count: Any) -> Array:
        _, source, salt, position, threshold, alternate = node.data
        xp, parts = namespace(self.choices), self._parts
        if (source, alternate) not in self._states:
            state = halves(_as_row(self._words[source], self.choices))
            for part in [0, *parts[1:]] if alternate else parts:
                state = threefry(state, halves(part))
            self._states[source, alternate] = state
        low, high = threefry(self._states[source, alternate], (salt, position))
        count = xp.clip(self._as_array(count), 1, MAX_COUNT)
        choice = ((high >> 1) * count + ((low >> 1) * count >> 31)) >> 31
        if threshold >= 0:
            choice = xp.astype(choice < threshold, xp.int64)
        return choice ^ (parts[0] & 1) if alternate else choice


def on_host(part: Any) -> Any:
    """A part of a key as an int, or as a NumPy array with a value per sample."""
    if type(part) is int or part.ndim == 0:
        return int(part)
    return np.ascontiguousarray(part.numpy()) if is_tensor(part) else part


def _as_row(part: Any, like: Array) -> Array:
    if is_tensor(part):
        return part.to(like.device, non_blocking=True).reshape(-1)
    return constant(np.array(signed(part), np.int64).reshape(-1), like)
