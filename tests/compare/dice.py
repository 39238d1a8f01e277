"""Random choices and values that are the same on every machine and version."""

import hashlib
import math
import random

import numpy as np

_BYTES = np.frombuffer(hashlib.shake_128(b"augpad").digest(1 << 20), "u1")


class Dice:
    def __init__(self, seed, has_torch):
        self._random = random.Random(seed).random  # the one method that Python keeps stable
        self.has_torch = has_torch

    def chance(self, p):
        return self._random() < p

    def between(self, least, greatest):
        return least + int(self._random() * (greatest - least + 1))

    def pick(self, *options):
        return options[int(self._random() * len(options))]

    def mostly(self, usual, *others, p=0.8):
        return usual if self.chance(p) else self.pick(*others)

    def shuffled(self, items):
        return sorted(items, key=lambda _: self._random())

    def values(self, shape, dtype):
        """Integers over their whole range, and floats whose sums are exact."""
        dtype = np.dtype(dtype)
        count = math.prod(shape) * (dtype.itemsize if dtype.kind in "iuMV" else 1)
        start = self.between(0, 999)  # few, so that recorded pickles compress
        data = _BYTES[start : start + count]
        data = data if len(data) == count else np.resize(data, count)
        if dtype.kind in "iuMV":
            data = data.view(dtype.newbyteorder("<"))
        elif dtype.kind == "b":
            data = data & 1
        elif dtype.kind in "fc":
            data = data / 128 - 0.5
        return data.astype(dtype).reshape(shape)
