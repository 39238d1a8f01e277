"""The dict that `Loader.state_dict` returns."""

import base64
import copy
import hashlib
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..expr._streams import as_word
from ._dealing import Leg
from ._history import IndexHistory
from ._jobs import Mark, Position
from ._keys import Integers
from ._order import SampleOrder, as_count
from ._passes import Progress

_FORMAT = 3
# What an older state leaves out: format 2 added the first row, and format 3 the second.
_DEFAULTS: dict[str, object] = {
    **{"indices": None, "weights": None, "repeats": 1, "even": True, "skipped": 0},
    **{"order": "own", "offset": 0, "earlier": [], "marks": []},
}
_MAY_CHANGE = ("batch_size", "world_size")
_OTHER_FILES = (
    " If the data is an ImageFolder, it may list other types of files than it did then: choose "
    "them with extensions=."
)


def configuration(order: SampleOrder, kind: str, world_size: int, seed: int) -> dict[str, object]:
    """All that decides the batches, but for the data and the transform."""
    digests = {"indices": _digest(order.indices), "weights": _digest(order.weights)}
    return order._asdict() | digests | {"order": kind, "world_size": world_size, "seed": seed}


def _digest(values: NDArray[np.number] | None) -> str | None:
    if values is None:
        return None
    little_endian = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    return hashlib.sha256(little_endian.data).hexdigest()[:16]


def write_state(own: Mapping[str, Any], progress: Progress) -> dict[str, object]:
    return {"format": _FORMAT, **own, **write_progress(progress, own["batch_size"])}


def write_progress(progress: Progress, batch_size: int) -> dict[str, Any]:
    """Each rank has seen `batch * batch_size + offset` samples since the `earlier` legs."""
    epoch, (batch, seen, world_size, earlier, marks), skipped = progress
    return {
        **{"epoch": epoch, "batch": batch, "skipped": skipped, "world_size": world_size},
        **{"offset": seen - batch * batch_size, "earlier": [list(leg) for leg in earlier]},
        "marks": [mark and _write_mark(mark) for mark in marks],
    }


def _write_mark(mark: Mark) -> dict[str, object]:
    entries = mark._asdict() | copy.deepcopy({"state": mark.state, "openings": [*mark.openings]})
    if mark.history:
        history = mark.history.folded()
        gaps = np.diff(history.indices, prepend=0)  # which pack better than the indices
        entries |= {"history": _packed(gaps), "counts": _packed(history.counts)}
    return entries


def _read_mark(stored: Mapping[str, Any]) -> Mark:
    entries = copy.deepcopy(dict(stored))
    counts = _unpacked(entries.pop("counts")) if "counts" in entries else 1
    if gaps := entries["history"]:
        entries["history"] = IndexHistory(np.cumsum(_unpacked(gaps)), counts)
    return Mark(**entries)


def _packed(numbers: Integers | int) -> str:
    return base64.b64encode(zlib.compress(np.asarray(numbers, "<u4").data)).decode()


def _unpacked(text: str) -> Integers:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4").astype(np.int64)


def read_progress(stored: Mapping[str, Any], batch_size: int) -> Progress:
    entries = {**_DEFAULTS, **stored}
    epoch, batch, skipped = (as_count(entries.get(n), n) for n in ("epoch", "batch", "skipped"))
    position = Position(
        batch,
        as_count(batch * batch_size + entries["offset"], "the number of samples seen"),
        as_count(entries.get("world_size"), "world_size"),
        tuple([Leg(*leg) for leg in entries["earlier"]]),
        tuple([mark and _read_mark(mark) for mark in entries["marks"]]),
    )
    return Progress(epoch, position, skipped)


def read_state(
    state: Mapping[str, Any], own: Mapping[str, object], order: SampleOrder, takes_seed: bool
) -> tuple[int, Progress]:
    """Check the state against a loader's own configuration, and return its seed and progress."""
    if not isinstance(state, Mapping) or "format" not in state:
        raise ValueError(f"Expected what Loader.state_dict() returns, but got {state!r}.")
    if state["format"] not in range(1, _FORMAT + 1):
        raise ValueError(
            f"This Loader state has format {state['format']!r}, but this augpad opens formats 1 "
            f"to {_FORMAT}. If a newer release stored it, upgrade."
        )
    stored = {name: state.get(name, _DEFAULTS.get(name)) for name in own}
    size = as_count(stored["batch_size"], "batch_size", int(stored["order"] != "batch_sampler"))
    progress, is_own = read_progress(state, size), own["order"] == "own"
    position, free = progress.position, {*_MAY_CHANGE, *["seed"] * takes_seed}
    if position.batch and not (is_own or position.marks):  # set_epoch has chosen a batch
        free -= {*_MAY_CHANGE}
    if differing := [name for name in own if stored[name] != own[name] and name not in free]:
        then, now = (", ".join(f"{n}={each[n]!r}" for n in differing) for each in (stored, own))
        raise ValueError(
            f"The state was taken from a Loader with {then}, but this one has {now}. Make them "
            "equal, or start at an epoch's beginning with set_epoch."
            + (_OTHER_FILES if "samples" in differing else "")
        )
    if is_own:  # no rank has more batches than the first
        most = order._replace(batch_size=size).batch_count(0, position.world_size or 1)
        if position.batch > most:
            raise ValueError(
                f"The state is at batch {position.batch}, but an epoch of this Loader has only "
                f"{most} batches. Check that the state is from this Loader."
            )
    return as_word(stored["seed"], "seed"), progress
