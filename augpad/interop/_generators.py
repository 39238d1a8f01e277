"""The generators that other libraries draw from, and how a seed takes them over for a while."""

import contextlib
import hashlib
import os
import random
import struct
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from ..arrays._arrays import is_tensor
from ..arrays._types import Array
from ..support._imports import imported


class Generator(Protocol):
    """A source of draws, under the method names of `torch.Generator`."""

    def manual_seed(self, seed: int, /) -> object: ...

    def get_state(self) -> Any: ...

    def set_state(self, state: Any, /) -> object: ...


class _PythonGenerator:
    manual_seed = staticmethod(random.seed)
    get_state = staticmethod(random.getstate)
    set_state = staticmethod(random.setstate)


class _NumpyGenerator:
    def __init__(self) -> None:
        self.get_state, self.set_state = np.random.get_state, np.random.set_state

    def manual_seed(self, seed: int) -> None:
        np.random.seed(divmod(seed, 2**32))


PYTHON_GENERATOR = _PythonGenerator()


class Lock:
    """Keeps two threads from seeding one generator at a time."""

    held = threading.RLock()

    @classmethod
    def renew(cls) -> None:
        cls.held = threading.RLock()


if hasattr(os, "register_at_fork"):  # a child has none of the threads that could release it
    os.register_at_fork(after_in_child=Lock.renew)


@contextlib.contextmanager
def all_seeded(word: int) -> Iterator[None]:
    """Seed the global generators of Python, NumPy and torch, and put them back afterwards."""
    torch = imported("torch")
    generators: list[Any] = [PYTHON_GENERATOR, _NumpyGenerator()]
    with Lock.held, contextlib.ExitStack() as afterwards:
        for generator in [*generators, torch.default_generator] if torch else generators:
            afterwards.callback(generator.set_state, generator.get_state())
            generator.manual_seed(word)
        yield


def with_device(generators: tuple[Generator, ...], image: Array) -> tuple[Generator, ...]:
    """Adds the generator of the image's GPU, from which torchvision draws its noise."""
    if generators and is_tensor(image) and image.is_cuda:
        return (*generators, sys.modules["torch"].cuda.default_generators[image.device.index])
    return generators


def word_for(parts: Sequence[int]) -> int:
    """A 63-bit word that depends on every part. Keyed results rest on it: it must not change."""
    data = struct.pack(f"<{len(parts)}Q", *[part & (2**64 - 1) for part in parts])
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little") >> 1
