"""Noise that depends on a key and on a place alone, so any part can be made without the rest.

csrc/pixels/noise.h defines the same. A value is one of a table's equally likely quantiles.
"""

import functools
from typing import TypeAlias

import numpy as np

from ..arrays._types import Array, Host
from ..expr._draws import Block, threefry
from ..expr._symbols import Number
from ._indexing import Indexing

QUANTILES = 4096
NoiseKey: TypeAlias = tuple[Number, Number]  # two words of 32 bits


@functools.cache
def quantiles(distribution: str) -> Host:
    """As float32, of the standard "normal" distribution, or the "uniform" one from -1 to 1."""
    shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
    if distribution == "uniform":
        return (2 * shares - 1).astype(np.float32)
    from statistics import NormalDist  # here, to keep `import augpad` quick

    normal = np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float)
    # Rounded, as the last digits depend on the C library's logarithm.
    return (np.round(normal * 2**16) / 2**16).astype(np.float32)


def key_words(key: NoiseKey, indexing: Indexing, rank: int) -> Block:
    """Plain ints, or arrays of this rank that have the samples first."""
    low, high = (indexing.along_samples(word, rank) for word in key)
    return low, high


def picks_at(key: Block, places: Array) -> Array:
    """Which quantile each place takes. One block of Threefry serves four places, 16 bits each."""
    blocks = places >> 2
    low, high = threefry(key, (blocks & (2**32 - 1), blocks >> 32))
    return ((low | high << 32) >> (places & 3) * 16) & (QUANTILES - 1)
