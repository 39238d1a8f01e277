"""The dict that `Loader.state_dict` returns."""

import hashlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ..expr._streams import as_word
from ._order import SampleOrder, as_count
from ._passes import Progress

# What a stored state may leave out: format 1 had none of these entries.
_DEFAULTS = {"indices": None, "weights": None, "repeats": 1, "even": True, "skipped": 0}
_OTHER_FILES = (
    " If the data is an ImageFolder, it may list other types of files than it did then: choose "
    "them with extensions=."
)


def configuration(order: SampleOrder, world_size: int, seed: int) -> dict[str, object]:
    """All that decides the batches, but for the data and the transform."""
    digests = {"indices": _digest(order.indices), "weights": _digest(order.weights)}
    return order._asdict() | digests | {"world_size": world_size, "seed": seed}


def _digest(values: NDArray[np.number] | None) -> str | None:
    if values is None:
        return None
    return hashlib.sha256(values.astype(values.dtype.newbyteorder("<")).data).hexdigest()[:16]


def write_state(own: Mapping[str, object], progress: Progress) -> dict[str, object]:
    return {"format": 2, **own, **progress._asdict()}


def read_state(
    state: Mapping[str, object], own: Mapping[str, object], takes_seed: bool
) -> tuple[int, Progress]:
    """Check the state against a loader's own configuration, and return its seed and progress."""
    if not isinstance(state, Mapping) or "format" not in state:
        raise ValueError(f"Expected what Loader.state_dict() returns, but got {state!r}.")
    if state["format"] not in (1, 2):
        raise ValueError(
            f"This Loader state has format {state['format']!r}, but this augpad opens formats 1 "
            "and 2. If a newer release stored it, upgrade."
        )
    entries = {**_DEFAULTS, **state}
    stored = {name: entries.get(name) for name in own}
    if takes_seed:
        own = {**own, "seed": stored["seed"]}
    if stored != own:
        differing = [name for name in own if stored[name] != own[name]]
        then, now = (", ".join(f"{n}={each[n]!r}" for n in differing) for each in (stored, own))
        raise ValueError(
            f"The state was taken from a Loader with {then}, but this one has {now}. Make them "
            "equal, or start at an epoch's beginning with set_epoch."
            + (_OTHER_FILES if "samples" in differing else "")
        )
    progress = Progress(*[as_count(entries.get(name), name) for name in Progress._fields])
    return as_word(stored["seed"], "seed"), progress
