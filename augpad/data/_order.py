"""Which samples a rank sees in an epoch, and in what order."""

import zlib

import numpy as np

from ..expressions._code import Draw, compile_code
from ..expressions._draws import Sampler, drawn
from ..support._arrays import Host

MAX_SAMPLES = 2**32
_SORT_KEYS = Sampler(
    compile_code([drawn(Draw(0, 0, zlib.crc32(b"Loader"), 0), 2**31)], (), draws=True)
)


def shuffled(samples: int, seed: int, epoch: int) -> Host:
    """Sorts by keyed draws. NumPy's own shuffle may change between releases, and spoil a resume."""
    index = np.arange(samples, dtype=np.int64)
    tagged = _SORT_KEYS.draw((), [seed], (epoch, index), False, samples)[0] << 32 | index
    tagged.sort()
    return tagged & (MAX_SAMPLES - 1)


def share_size(samples: int, world_size: int, drop_last: bool) -> int:
    return samples // world_size if drop_last else -(-samples // world_size)


def share(order: Host, rank: int, world_size: int, drop_last: bool) -> Host:
    """Deal the samples round, and repeat or leave out a few so that all ranks get equally many."""
    total = share_size(len(order), world_size, drop_last) * world_size
    dealt = order[:total] if total <= len(order) else np.resize(order, total)
    return np.ascontiguousarray(dealt[rank::world_size])
