"""The dict that `Loader.state_dict` returns.

Format 2 adds entries, each of which is left out while it has its default. A state that needs none
of them is written as format 1, so that it opens in every release, and no other does so by mistake.
"""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core._streams import as_word
from ._order import Order, as_count

_DEFAULTS = {"indices": None, "weights": None, "repeats": 1, "even": True, "skipped": 0}


class Progress(NamedTuple):
    epoch: int
    batch: int  # how many of the epoch's batches have been handed out
    skipped: int  # how many of the following epochs other passes have used up meanwhile


def configuration(order: Order, world_size: int, seed: int) -> dict[str, object]:
    """All that decides the batches, but for the data and the transform."""
    digests = {"indices": _digest(order.indices), "weights": _digest(order.weights)}
    return order._asdict() | digests | {"world_size": world_size, "seed": seed}


def _digest(values: NDArray[np.number] | None) -> str | None:
    if values is None:
        return None
    return hashlib.sha256(values.astype(values.dtype.newbyteorder("<")).data).hexdigest()[:16]


def write_state(own: Mapping[str, object], progress: Progress) -> dict[str, object]:
    state = _without_defaults({**own, **progress._asdict()})
    return {"format": 2 if state.keys() & _DEFAULTS.keys() else 1, **state}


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
        differing = ", ".join([name for name in own if stored[name] != own[name]])
        raise ValueError(
            f"The state was taken from a Loader with {_without_defaults(stored)}, but this one "
            f"has {_without_defaults(own)}. They differ in {differing}. Make them equal, or start "
            "at an epoch's beginning with set_epoch."
        )
    progress = Progress(*[as_count(entries.get(name), name) for name in Progress._fields])
    return as_word(stored["seed"], "seed"), progress


def _without_defaults(entries: Mapping[str, object]) -> dict[str, object]:
    return {
        name: value for name, value in entries.items() if (name, value) not in _DEFAULTS.items()
    }
