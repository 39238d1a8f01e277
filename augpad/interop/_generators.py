"""The generators that other libraries draw from, and how a seed takes them over for a while."""

import hashlib
import os
import random
import struct
import sys
import threading
from collections.abc import Sequence
from typing import Any, Protocol

from ..arrays._arrays import is_tensor
from ..arrays._types import Array


class Generator(Protocol):
    """A source of draws, under the method names of `torch.Generator`."""

    def manual_seed(self, seed: int, /) -> object: ...

    def get_state(self) -> Any: ...

    def set_state(self, state: Any, /) -> object: ...


class _PythonGenerator:
    manual_seed = staticmethod(random.seed)
    get_state = staticmethod(random.getstate)
    set_state = staticmethod(random.setstate)


PYTHON_GENERATOR = _PythonGenerator()


class Lock:
    """Keeps two threads from seeding one generator at a time."""

    held = threading.RLock()

    @classmethod
    def renew(cls) -> None:
        cls.held = threading.RLock()


if hasattr(os, "register_at_fork"):  # a child has none of the threads that could release it
    os.register_at_fork(after_in_child=Lock.renew)


def with_device(generators: tuple[Generator, ...], image: Array) -> tuple[Generator, ...]:
    """Adds the generator of the image's GPU, from which torchvision draws its noise."""
    if generators and is_tensor(image) and image.is_cuda:
        return (*generators, sys.modules["torch"].cuda.default_generators[image.device.index])
    return generators


def word_for(parts: Sequence[int]) -> int:
    """A 63-bit word that depends on every part. Keyed results rest on it: it must not change."""
    data = struct.pack(f"<{len(parts)}Q", *[part & (2**64 - 1) for part in parts])
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little") >> 1
