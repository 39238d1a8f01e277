"""Which samples a rank sees in an epoch, in what order, and under which keys.

An order is an array of keys. A key's low 32 bits are the sample's index, and the rest count how
often the epoch has had that sample before, so that each repeat gets a draw of its own.
"""

import functools
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..expr._code import Draw, compile_code
from ..expr._draws import Drawer, drawn
from ..expr._streams import as_word

MAX_SAMPLES = 2**32
Integers = NDArray[np.int64]


class SampleOrder(NamedTuple):
    """The `Loader` arguments that decide the order, and the number of samples in the data."""

    samples: int
    batch_size: int
    shuffle: bool
    drop_last: bool
    indices: Integers | None = None
    weights: NDArray[np.float64] | None = None
    repeats: int = 1
    even: bool = True

    @property
    def is_random(self) -> bool:
        return self.shuffle or self.weights is not None

    @property
    def repeats_samples(self) -> bool:
        """Whether an epoch may hold a sample more than once."""
        is_listed_twice = self.indices is not None and _times_before(self.indices).any()
        return self.repeats > 1 or self.weights is not None or bool(is_listed_twice)

    def sample_count(self, rank: int, world_size: int) -> int:
        """How many samples a rank is dealt, with their repeats."""
        chosen = self.samples if self.indices is None else len(self.indices)
        if self.even:
            return _parts(chosen, world_size, self.drop_last) * self.repeats
        return len(range(rank, chosen, world_size)) * self.repeats

    def batch_count(self, rank: int, world_size: int) -> int:
        return _parts(self.sample_count(rank, world_size), self.batch_size, self.drop_last)

    def keys(self, seed: int, epoch: int, rank: int, world_size: int) -> Integers:
        """A rank's order for an epoch."""
        order = np.arange(self.samples, dtype=np.int64) if self.indices is None else self.indices
        if self.weights is not None:
            places = _weighted(self.weights[order], seed, epoch)
            order = order[places if self.shuffle else np.sort(places)]
        elif self.shuffle:
            places = _shuffled(len(order), seed, epoch)
            order = places if self.indices is None else order[places]
        if self.weights is not None or self.indices is not None:
            order = order + _times_before(order) * self.repeats * MAX_SAMPLES
        if self.even:  # repeat a few samples, or leave a few out
            total = _parts(len(order), world_size, self.drop_last) * world_size
            order = order[:total] if total <= len(order) else np.resize(order, total)
        # Repeated after dealing, so that a sample's repeats are neighbours on one rank.
        repeats = np.arange(self.repeats, dtype=np.int64) * MAX_SAMPLES
        return (order[rank::world_size, None] + repeats).ravel()


def indices_of(keys: Integers) -> Integers:
    return keys & (MAX_SAMPLES - 1)


def _parts(count: int, size: int, drop_last: bool) -> int:
    return count // size if drop_last else -(-count // size)


def _draw(counter: int, bits: int, seed: int, epoch: int, places: Integers) -> Integers:
    return _sampler(counter, bits).draw((), [seed], (epoch, places), False, len(places))[0]


@functools.cache
def _sampler(counter: int, bits: int) -> Drawer:
    draw = Draw(0, 0, zlib.crc32(b"Loader"), counter)
    return Drawer(compile_code([drawn(draw, 2**bits)], (), draws=True))


def _shuffled(count: int, seed: int, epoch: int) -> Integers:
    """Sorts by keyed draws. NumPy's own shuffle may change between releases, and spoil a resume."""
    places = np.arange(count, dtype=np.int64)
    tagged = _draw(0, 31, seed, epoch, places) << 32 | places
    tagged.sort()
    return indices_of(tagged)


def _weighted(weights: NDArray[np.float64], seed: int, epoch: int) -> Integers:
    """As many places as there are weights, drawn with replacement."""
    places = np.arange(len(weights), dtype=np.int64)
    high, low = _draw(1, 27, seed, epoch, places), _draw(2, 26, seed, epoch, places)
    ends = np.cumsum(weights / weights.max())
    return np.searchsorted(ends, (high << 26 | low) * 2.0**-53 * ends[-1], side="right")


def _times_before(order: Integers) -> Integers:
    """For each entry, how many earlier ones are equal to it."""
    by_value = np.argsort(order, kind="stable")
    values, times = order[by_value], np.empty_like(order)
    times[by_value] = np.arange(len(order)) - np.searchsorted(values, values)
    return times


def as_count(value: object, name: str, least: int = 0) -> int:
    number = as_word(value, name)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, but got {number}.")
    return number


def as_indices(indices: ArrayLike, samples: int) -> Integers:
    values = _as_vector(indices, "indices")
    if not len(values):
        raise ValueError("indices is empty. Give at least one, or None for all samples.")
    if values.dtype.kind not in "iu":
        raise TypeError(
            f"indices must be integers, but got {values.dtype}. For a boolean mask, pass "
            "np.flatnonzero(mask)."
        )
    if len(outside := values[(values < 0) | (values >= samples)]):
        raise ValueError(
            f"indices has {outside[0]}, which is out of range for {samples} samples. Each must be "
            f"from 0 to {samples - 1}."
        )
    return values.astype(np.int64)


def as_weights(weights: ArrayLike, samples: int, indices: Integers | None) -> NDArray[np.float64]:
    values = _as_vector(weights, "weights")
    if values.dtype.kind not in "biuf":
        raise TypeError(f"weights must be real numbers, but got {values.dtype}.")
    if len(values) != samples:
        raise ValueError(
            f"Got {len(values)} weights for {samples} samples. Give one for each sample of the "
            "whole data, even if you pass indices. If these are the weights of classes, pass "
            "weights[labels]."
        )
    values = values.astype(np.float64)
    if len(bad := np.flatnonzero(~np.isfinite(values) | (values < 0))):
        raise ValueError(
            f"weights must be finite and not negative, but weight {bad[0]} is {values[bad[0]]}."
        )
    if not (values if indices is None else values[indices]).any():
        raise ValueError(
            "Every sample that could be drawn has the weight 0. Make at least one positive."
        )
    return values


def _as_vector(values: ArrayLike, name: str) -> NDArray[np.number]:
    # tolist() also reads a tensor that is on a GPU or needs gradients.
    if hasattr(values, "tolist") and not isinstance(values, np.ndarray):
        values = values.tolist()
    vector = np.asarray(values)
    if vector.ndim != 1:
        raise ValueError(
            f"{name} must be a list or an array of one axis, but got a {type(values).__name__} of "
            f"shape {vector.shape}."
        )
    return vector
