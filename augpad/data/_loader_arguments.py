"""Checks the `Loader`'s arguments that depend on one another."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from ..steps._arguments import as_flag
from ._augmented_dataset import AugmentedDataset
from ._keys import MAX_SAMPLES
from ._order import SampleOrder, as_count, as_indices, as_weights
from ._stages import Stages


def kind_of_order(is_stream: bool, sampler: object, batch_sampler: object) -> str:
    """Where the order comes from: "own", "stream", "sampler" or "batch_sampler"."""
    given = {"sampler": sampler, "batch_sampler": batch_sampler}
    kinds = ["stream"] * is_stream + [name for name in given if given[name] is not None]
    if len(kinds) > 1:
        raise ValueError(f"Got a {kinds[0]} and a {kinds[1]}, but only one can give the order.")
    for name, value in given.items():
        if not (value is None or isinstance(value, Iterable)) or isinstance(value, (str, bytes)):
            raise TypeError(f"{name} must be iterable, but got {value!r}.")
    return kinds[0] if kinds else "own"


def checked_order(
    kind: str,
    samples: int,
    batch_size: object,
    shuffle: bool | None,
    drop_last: bool,
    indices: ArrayLike | None,
    weights: ArrayLike | None,
    repeats: object,
    even: bool,
) -> SampleOrder:
    if samples > MAX_SAMPLES:
        raise ValueError(f"Got {samples} samples, but the limit is 2**32.")
    shuffles = kind == "own" if shuffle is None else as_flag(shuffle, "shuffle")
    drop_last, times = as_flag(drop_last, "drop_last"), as_count(repeats, "repeats", 1)
    given = {"shuffle=True": shuffles, "indices": indices is not None}
    given["weights"] = weights is not None
    if kind == "batch_sampler":
        given |= {
            "batch_size": batch_size is not None,
            "drop_last": drop_last,
            "repeats": times > 1,
        }
    elif batch_size is None:
        raise TypeError("A Loader needs batch_size=, or else a batch_sampler.")
    if kind != "own" and (name := next(filter(given.get, given), None)):
        raise ValueError(
            f"Got a {kind} and {name}, but a {kind} decides that itself. Leave it out."
        )
    size = 0 if batch_size is None else as_count(batch_size, "batch_size", 1)
    if kind != "own" and size % times:
        raise ValueError(
            f"With a {kind}, batch_size={size} must be a multiple of repeats={times}, so that a "
            "sample's repeats lie in one batch."
        )
    chosen = None if indices is None else as_indices(indices, samples)
    chances = None if weights is None else as_weights(weights, samples, chosen)
    return SampleOrder(
        samples, size, shuffles, drop_last, chosen, chances, times, as_flag(even, "even")
    )


def checked_split(split: bool | None, kind: str) -> bool | None:
    split = None if split is None else as_flag(split, "split")
    if kind == "own" and split is False:
        raise ValueError(
            "Got split=False, which is for a stream or a sampler. If each rank has a data set of "
            "its own, pass world_size=1."
        )
    return split


def checked_on_error(on_error: object) -> bool:
    """Whether unreadable samples are skipped."""
    if on_error not in ("raise", "skip"):
        raise ValueError(f"on_error must be 'raise' or 'skip', but got {on_error!r}.")
    return on_error == "skip"


def check_repeats(order: SampleOrder, kind: str, stages: Stages, dataset: Any) -> None:
    size, repeats = order.batch_size, order.repeats
    if 0 < size < (least := stages.mixes * repeats):
        others = "another" if stages.mixes == 2 else f"{stages.mixes - 1} others"
        raise ValueError(
            f"The transform mixes each sample with {others} of its batch, but with "
            f"batch_size={size} and repeats={repeats} a sample would be mixed with itself. Pass a "
            f"batch_size of {least} or more" + (", or fewer repeats." if repeats > 1 else ".")
        )
    if isinstance(dataset, AugmentedDataset) and (kind != "own" or order.repeats_samples):
        raise ValueError(
            "Got an AugmentedDataset, and repeats, weights, indices or a sampler that may give a "
            "sample more than once, so its repeats would have the same draw. Pass the Loader the "
            "data set that it wraps, and its transform as transform=."
        )
