"""A `Loader`'s own order: which samples a rank sees in an epoch, and under which keys."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..expr._streams import as_word
from ._dealing import Leg, Unseen, part_count
from ._jobs import Job, PassContext, Position
from ._keys import MAX_SAMPLES, Integers, times_before
from ._shuffling import WeightedDraws, WeightedOrder, shuffled

_PLACES_AT_ONCE = 2**16  # of all ranks together


class SampleOrder(NamedTuple):
    """The `Loader` arguments that decide the order, and the number of samples in the data."""

    samples: int  # 0 for a stream
    batch_size: int  # 0 with a batch sampler
    shuffle: bool
    drop_last: bool
    indices: Integers | None = None
    weights: NDArray[np.float64] | None = None
    repeats: int = 1
    even: bool = True

    @property
    def is_of_stream(self) -> bool:
        return not self.samples

    @property
    def is_of_batch_sampler(self) -> bool:
        return not self.batch_size

    @property
    def is_random(self) -> bool:
        return self.shuffle or self.weights is not None

    @property
    def repeats_samples(self) -> bool:
        """Whether an epoch may hold a sample more than once."""
        is_listed_twice = self.indices is not None and times_before(self.indices).any()
        return self.repeats > 1 or self.weights is not None or bool(is_listed_twice)

    def allowed(self) -> Integers | range:
        """The samples that an epoch may hold."""
        if self.weights is None:
            return range(self.samples) if self.indices is None else self.indices
        if self.indices is None:
            return np.flatnonzero(self.weights)
        return self.indices[self.weights[self.indices] > 0]

    def _unseen(self, earlier: tuple[Leg, ...]) -> Unseen:
        chosen = self.samples if self.indices is None else len(self.indices)
        return Unseen(chosen, self.repeats, earlier)

    def sample_count(self, rank: int, world_size: int, earlier: tuple[Leg, ...] = ()) -> int:
        """How many samples a rank is dealt, with their repeats."""
        return self._unseen(earlier).share(rank, world_size, self.even, self.drop_last)

    def batch_count(self, rank: int, world_size: int) -> int:
        return part_count(self.sample_count(rank, world_size), self.batch_size, self.drop_last)

    def resumed(self, position: Position, rank: int, world_size: int) -> Position:
        seen, earlier = position.seen, position.earlier
        if seen and position.world_size not in (0, world_size):
            seen, earlier = 0, (*earlier, Leg(position.world_size, seen))
        left = max(self.sample_count(0, world_size, earlier) - seen, 0)  # rank 0 has the most
        batch = self.batch_count(0, world_size) - part_count(left, self.batch_size, self.drop_last)
        return Position(batch, seen, world_size, earlier)

    def advanced(
        self, context: PassContext, position: Position, job: Job | None
    ) -> Position | None:
        return job and position.after_batch(self.batch_size)

    def report(self, context: PassContext, position: Position, error: Exception) -> None:
        """No other rank waits for this one."""

    def jobs(self, context: PassContext, start: Position) -> Iterator[Job]:
        size, least = self.batch_size, self.batch_size if self.drop_last else 1
        for keys in self.keys(context, start):
            for first in range(0, len(keys) - least + 1, size):
                yield Job(keys[first : first + size])

    def keys(self, context: PassContext, start: Position) -> Iterable[Integers]:
        """The rest of a rank's order, in pieces of whole batches."""
        unseen, ranks = self._unseen(start.earlier), (context.rank, context.world_size)
        count = self.sample_count(*ranks, start.earlier)
        order = self._whole(context.seed, context.epoch)
        step = part_count(_PLACES_AT_ONCE, self.batch_size * context.world_size) * self.batch_size

        def piece(first: int) -> Integers:
            places = unseen.places(first, min(first + step, count), *ranks)
            samples = places // self.repeats if self.repeats > 1 else places
            keys = samples if order is None else order[samples]
            return keys + places % self.repeats * MAX_SAMPLES if self.repeats > 1 else keys

        pieces = map(piece, range(start.seen, count, step))
        # A rank keeps its share alone, and lets go of the whole order.
        return list(pieces) if context.world_size > 1 and isinstance(order, np.ndarray) else pieces

    def _whole(self, seed: int, epoch: int) -> Integers | WeightedOrder | None:
        """The keys of all ranks, without their repeats. None stands for 0, 1, 2 and so on."""
        indices, weights = self.indices, self.weights
        if weights is not None:
            weights = weights if indices is None else weights[indices]
            draws = WeightedDraws(weights, seed, epoch)
            if self.shuffle:
                return WeightedOrder(draws, self.samples, indices, self.repeats)
            places = draws.sorted_between(0, len(weights))
            order = places if indices is None else indices[places]
        elif indices is None:
            return shuffled(self.samples, seed, epoch) if self.shuffle else None
        else:
            order = indices[shuffled(len(indices), seed, epoch)] if self.shuffle else indices
        return order + times_before(order) * self.repeats * MAX_SAMPLES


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
