"""Brings the pickles of format 1, which version 0.1 wrote, up to the newest format."""

from typing import Any, NamedTuple

import numpy as np

from ._pickles import FORMAT, check_format, restore

# A Loader's private attributes. The first release lacked those that have a default here.
_ORDER = dict.fromkeys(["samples", "batch_size", "shuffle", "drop_last", "indices", "weights"])
_ORDER |= {"repeats": 1, "even": True}
_ATTRIBUTES = (
    *("arrays", "transform", "device", "rank", "world_size", "prefetch"),
    *("given_seed", "seed", "seed_is_shared"),
)


def restore_transform(
    version: int,
    name: str,
    arguments: dict[str, Any],
    counters: dict[str, int] | None,
    subclass: type | None,
) -> Any:
    check_format(version, "transform", 1)
    return restore(FORMAT, name, {"arguments": arguments, "counters": counters}, subclass)


# torch.load(weights_only=True) allows a function by this name, as that is the name in the file.
restore_transform.__module__ = "augpad.transforms._stored"


def restore_plan(version: int, transform: Any, stored: list[dict[str, Any]], is_list: bool) -> Any:
    """Format 1 has a table of draws without labels, in the order in which the steps made them."""
    check_format(version, "plan", 1)
    samples = [
        {
            "frame": {name: sample[name] for name in ("layout", "kind", "sizes", "samples")},
            "draws": [np.array(rows, np.int64).T.tolist() for rows in sample["choices"]],
        }
        for sample in stored
    ]
    state = {"transform": transform, "samples": samples, "is_list": is_list}
    return restore(FORMAT, "Plan", state, None)


def Stream(seed: Any, calls: int = 0, rank: int = 0) -> Any:
    return restore(FORMAT, "Stream", {"seed": seed, "calls": calls, "rank": rank}, None)


def loader_state(attributes: dict[str, Any]) -> dict[str, Any]:
    """Takes a Loader's own entries out of `attributes`, and leaves those of a subclass."""
    state = {name: attributes.pop(f"_{name}", None) for name in _ATTRIBUTES}
    order = {name: attributes.pop(f"_{name}", default) for name, default in _ORDER.items()}
    start = (*attributes.pop("_next"), attributes.pop("_skipped", 0))
    attributes.pop("_reached", None)
    return state | {
        "order": order,
        "start": start,
        "is_chosen": attributes.pop("_is_chosen", False),
    }


def dataset_state(attributes: dict[str, Any]) -> dict[str, Any]:
    """The same for an AugmentedDataset."""
    attributes.pop("_owner", None)
    names = "dataset", "transform", "seed", "fresh", "epoch"
    return {name: attributes.pop(f"_{name}") for name in names}


def folder_state(attributes: dict[str, Any]) -> dict[str, Any]:
    """The same for an ImageFolder, whose public attributes keep their names."""
    attributes.pop("targets", None)
    state = {name: attributes.pop(f"_{name}") for name in ("mode", "exif", "max_size")}
    state |= {"samples": attributes.pop("samples"), "caches": attributes.pop("_cache") is not None}
    return state | {"deep": False, "base": ""}


class _Position(NamedTuple):
    """A Loader's place in its passes."""

    epoch: int
    batch: int
