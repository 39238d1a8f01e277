"""The last that happens to a batch, in the training process: pinning it, and moving it."""

import copy
import warnings
from collections.abc import Mapping, MutableMapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays._arrays import backend_of, is_array, is_masked, torch_backend
from ..batch._parts import refilled
from ..support._warnings import AugpadWarning

if TYPE_CHECKING:
    import torch


def as_tensor(value: Any) -> Any:
    """Anything but an array of numbers stays as it is."""
    if is_masked(value):
        raise TypeError("A tensor cannot hold a masked array's mask. Call .filled() first.")
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        return torch_backend().from_array(np.ascontiguousarray(value))
    return value


def on_device(value: Any, device: "torch.device") -> Any:
    if isinstance(value, np.ndarray) or is_array(value):
        value = as_tensor(value)
        return backend_of(value).to_device(value, device)
    if hasattr(type(value), "to"):  # a `collate_fn`'s own class
        return value.to(device)
    return _map_parts(on_device, value, device)


def pinned(value: Any) -> Any:
    return value.pin_memory() if hasattr(type(value), "pin_memory") else _map_parts(pinned, value)


def _map_parts(function: Any, value: Any, *arguments: object) -> Any:
    if not isinstance(value, (tuple, list, Mapping)):
        return value
    if isinstance(value, MutableMapping):  # which keeps its class, as a tokeniser's result must
        mapped = copy.copy(value)
        mapped.update({name: function(part, *arguments) for name, part in value.items()})
        return mapped
    parts = value.values() if isinstance(value, Mapping) else value
    return refilled(value, [function(part, *arguments) for part in parts])


def can_pin() -> bool:
    import torch

    if not (has_gpu := torch.cuda.is_available()):
        message = "pin_memory=True has no effect, as there is no CUDA device."
        warnings.warn(message, AugpadWarning, stacklevel=1)
    return has_gpu
