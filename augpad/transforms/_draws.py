"""Turns one word per call into every draw of that call, with Threefry-2x32-20.

The state starts as the word, and is replaced by the encryption under it of each part of the key.
A draw is the encryption of (salt, position) under the last state. Keyed results are a promise
across releases, so none of this may change. csrc/sampler.cpp does the same, faster.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..engine import _native
from ..engine._arrays import Array, constant, is_tensor, namespace

MAX_COUNT = 2**32
_LOW = 2**32 - 1
_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)

Key: TypeAlias = tuple[Any, ...]  # ints, or int64 arrays with a value per sample
Block: TypeAlias = tuple[Any, Any]  # two 32-bit words, as ints or in int64 arrays


class Draw(NamedTuple):
    """A uniform integer below `count`; or with a threshold, 1 if that integer is below it."""

    source: int  # which of the call's words it comes from
    salt: int
    position: int
    count: int  # type: ignore[assignment]
    threshold: int = -1
    alternate: bool = False  # the key's first part only switches the outcome, by its parity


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


class Sampler:
    """Fills a table of choices: a row per sample, and a column per draw."""

    def __init__(self, draws: Sequence[Draw]) -> None:
        self.draws = draws
        self.alternates = any(draw.alternate for draw in draws)
        self.native = _native.kernels and _native.kernels.Sampler(draws)

    def check(self, key: Key) -> None:
        if self.alternates and len(key) != 2:
            raise ValueError(
                "alternate=True needs to know the epoch and the sample. Call with "
                "key=(epoch, index), as Loader and AugmentedDataset do."
            )

    def draw(self, words: list[int], key: Key, numbered: bool, samples: int) -> Array:
        """`numbered` adds each sample's index to the key. A key on a device is used there."""
        for part in key:
            if type(part) is not int and is_tensor(part) and not part.is_cpu:
                return self._portable(words, key, numbered, samples, part)
        key = tuple([part if type(part) is int else _on_host(part) for part in key])
        if self.native:
            return self.native.draw(words, key, numbered, samples)
        return self._portable(words, key, numbered, samples, np.empty(0))

    def _portable(
        self, words: list[int], key: Key, numbered: bool, samples: int, like: Array
    ) -> Array:
        xp = namespace(like)
        table = xp.zeros((samples, len(self.draws)), dtype=xp.int64, device=like.device)
        if not self.draws:
            return table
        rows = [(signed(words[draw.source]), *draw[1:]) for draw in self.draws]
        word, salt, position, count, threshold, alternate = (
            constant(np.array(column, np.int64), like) for column in zip(*rows, strict=True)
        )
        parts = [_column(part, like) for part in key]
        if numbered:
            parts.append(xp.arange(samples, device=like.device)[:, None])
        parity = parts[0] & alternate if self.alternates else 0
        if self.alternates:
            parts[0] = parts[0] * (1 - alternate)

        state = halves(word)
        for part in parts:
            state = threefry(state, halves(part))
        low, high = threefry(state, (salt, position))
        choice = ((high >> 1) * count + ((low >> 1) * count >> 31)) >> 31
        return table + (xp.where(threshold < 0, choice, (choice < threshold) * 1) ^ parity)


def _on_host(part: Array) -> Any:
    if part.ndim == 0:
        return int(part)
    return np.ascontiguousarray(part.numpy()) if is_tensor(part) else part


def _column(part: Any, like: Array) -> Array:
    if is_tensor(part):
        return part.to(like.device, non_blocking=True).reshape(-1, 1)
    return constant(np.array(signed(part), np.int64).reshape(-1, 1), like)
