"""A kernel's first run on a device: on a small, made-up input, beside the host."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import torch

from ..arrays._torch import TORCH
from ..arrays._types import Host, host_dtype, storage_dtype
from ..expr._values import Values
from ._kernel import Kernel, Launching, Workload

if TYPE_CHECKING:
    from ._driver import LoadedKernel

# Runs the route on a tensor of the CPU. It raises a `ValueError` for sizes that do not go together.
OnHost: TypeAlias = Callable[[torch.Tensor, Values], torch.Tensor]

_MOST_SAMPLES, _MOST_ELEMENTS = 64, 2**22
_LONGEST_KEPT = 16


def agrees(
    kernel: Kernel,
    loaded: "LoadedKernel",
    on_host: OnHost,
    source: torch.Tensor,
    values: Values,
    load: Workload,
    way: Launching,
) -> bool:
    """The call's own first draws are used, but not its pixels, which may all be 0 in a warm-up."""
    shape = [n for axis, n in enumerate(source.shape) if axis != kernel.sample_axis]
    elements = max(math.prod(shape), load.elements)
    samples = max(min(load.table.shape[1], _MOST_SAMPLES, _MOST_ELEMENTS // elements), 1)
    choices = None if values.choices is None else values.choices[:, :samples]
    given = Values(values.inputs, choices, values.batched)

    def prepared(own: Values, lengths: list[int]) -> tuple[torch.Tensor, torch.Tensor, Workload]:
        if (own_load := kernel.workload_of(own.inputs, choices, samples)) is None:
            raise ValueError("These sizes do not suit the kernel.")
        axis = kernel.sample_axis
        image = _made_up(
            lengths if axis < 0 else [*lengths[:axis], samples, *lengths[axis:]], source.dtype
        )
        return image, on_host(image, own), own_load

    small = None
    if elements > _MOST_ELEMENTS:
        with contextlib.suppress(ValueError, IndexError):  # the draws may not suit smaller sizes
            small = prepared(*_shrunk(kernel, given, shape))
    image, expected, load = small or prepared(given, shape)
    picks = None
    if way.picks_samples:
        picks = np.arange(samples)[::-1]
        image = TORCH.take(image, torch.from_numpy(picks.copy()), kernel.sample_axis)
    result = kernel.run(loaded, TORCH.to_device(image, source.device), load, picks, way.in_blocks)
    return _is_same(result.cpu(), expected, [each.form.is_exact for each in kernel.passes])


def _shrunk(kernel: Kernel, values: Values, shape: list[int]) -> tuple[Values, list[int]]:
    """The inputs and the source's shape, with small numbers in the same order for the large."""
    lengths = {abs(x) for x in (*values.inputs, *shape) if isinstance(x, int)}
    longer = sorted(length for length in lengths if length > _LONGEST_KEPT)
    new = {old: min(old, _LONGEST_KEPT + 1 + 2 * rank) for rank, old in enumerate(longer)}
    new |= {-old: -length for old, length in new.items()}
    inputs = [new.get(x, x) if isinstance(x, int) else x for x in values.inputs]
    smaller = Values(inputs, values.choices, values.batched)
    derived = kernel.passes[0].form.source_shape
    return smaller, list(map(smaller, derived or [new.get(length, length) for length in shape]))


def _made_up(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """Dark, and short of black and white, so that stretching or equalising it changes it."""
    rng, host = np.random.default_rng(0), host_dtype(dtype)
    shares: Host = np.asarray(rng.random(shape, np.float32) ** 2 * 0.8 + 0.1)
    if dtype.is_floating_point and dtype.itemsize > 1:
        return torch.from_numpy(shares).to(dtype)
    if host.kind == "b":
        return torch.from_numpy(shares > 0.3)
    if host.kind in "iu":
        return torch.from_numpy((shares * np.iinfo(host).max).astype(host))
    bits = np.frombuffer(bytearray(rng.bytes(shares.size * dtype.itemsize)), storage_dtype(dtype))
    return TORCH.from_host(bits.reshape(shape), dtype)  # of a dtype that can only be moved


def _is_same(result: torch.Tensor, expected: torch.Tensor, are_exact: list[bool]) -> bool:
    is_exact = all(are_exact)
    if result.shape != expected.shape:
        return False
    if not (result.is_floating_point() and result.element_size() > 1) and is_exact:
        return _bytes_of(result) == _bytes_of(expected)
    ours, theirs = TORCH.to_host(result), TORCH.to_host(expected)
    if is_exact:
        return np.array_equal(ours, theirs, equal_nan=True)
    tolerance = max(torch.finfo(result.dtype).eps, 1e-5) if result.is_floating_point() else 0
    are_close = np.isclose(ours, theirs, tolerance, tolerance, equal_nan=True)
    # Another last bit of a sum can move a rare value past a later pass's threshold.
    return bool(are_close.mean() >= (1 if all(are_exact[:-1]) else 0.999))


def _bytes_of(tensor: torch.Tensor) -> bytes:
    memory = TORCH.memory(tensor)
    assert memory is not None
    return memory.tobytes()
