"""A kernel's first run on a device: on a small, made-up input, beside the host."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import torch

from ..arrays._torch import TORCH
from ..arrays._types import Host, host_dtype, storage_dtype
from ..expr._values import Values
from ._kernel import Kernel, Workload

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
) -> bool:
    """The call's own first draws are used, but not its pixels, which may all be 0 in a warm-up."""
    shape = [n for axis, n in enumerate(source.shape) if axis != kernel.sample_axis]
    elements = max(math.prod(shape), load.elements)
    samples = max(min(load.table.shape[1], _MOST_SAMPLES, _MOST_ELEMENTS // elements), 1)
    choices = None if values.choices is None else values.choices[:, :samples]
    for inputs, lengths in _sizes_to_try(kernel, values.inputs, shape, elements > _MOST_ELEMENTS):
        if kernel.sample_axis >= 0:
            lengths.insert(kernel.sample_axis, samples)
        try:
            own = kernel.workload_of(inputs, choices, samples)
            image = _made_up(lengths, source.dtype)
            expected = own and on_host(image, Values(inputs, choices, kernel.sample_axis >= 0))
        except ValueError:
            if inputs is values.inputs:
                raise
            continue
        if own and expected is not None:
            moved = TORCH.to_device(image, source.device)
            is_exact = all(each.form.is_exact for each in kernel.passes)
            return all(
                _is_same(kernel.run(loaded, moved, own, None, in_blocks).cpu(), expected, is_exact)
                for in_blocks in {False, kernel.fits_blocks(own)}
            )
    raise AssertionError("The call's own sizes suit the kernel.")


def _sizes_to_try(
    kernel: Kernel, inputs: Sequence[int], shape: list[int], is_large: bool
) -> Iterator[tuple[Sequence[int], list[int]]]:
    """First smaller numbers in the same order, though they may not suit the draws."""
    if is_large:
        lengths = {abs(x) for x in (*inputs, *shape) if isinstance(x, int)}
        longer = sorted(length for length in lengths if length > _LONGEST_KEPT)
        new = {old: min(old, _LONGEST_KEPT + 1 + 2 * rank) for rank, old in enumerate(longer)}
        new |= {-old: -length for old, length in new.items()}
        smaller = [new.get(x, x) if isinstance(x, int) else x for x in inputs]
        derived = kernel.passes[0].form.source_shape
        yield smaller, list(map(Values(smaller), derived or [new.get(n, n) for n in shape]))
    yield inputs, shape


def _made_up(shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """Dark, and short of black and white, so that stretching or equalising it changes it."""
    rng, host = np.random.default_rng(0), host_dtype(dtype)
    shares: Host = np.asarray(rng.random(shape, np.float32) ** 2 * 0.8 + 0.1)
    if dtype.is_floating_point and dtype.itemsize > 1:
        return torch.from_numpy(shares).to(dtype)
    if host.kind in "iub":
        return torch.from_numpy(
            (shares * np.iinfo(host).max).astype(host) if host.kind != "b" else shares > 0.3
        )
    bits = np.frombuffer(bytearray(rng.bytes(shares.size * dtype.itemsize)), storage_dtype(dtype))
    return TORCH.from_host(bits.reshape(shape), dtype)  # of a dtype that can only be moved


def _is_same(result: torch.Tensor, expected: torch.Tensor, is_exact: bool) -> bool:
    if result.shape != expected.shape:
        return False
    if not (result.is_floating_point() and result.element_size() > 1) and is_exact:
        return _bytes_of(result) == _bytes_of(expected)
    ours, theirs = TORCH.to_host(result), TORCH.to_host(expected)
    if is_exact:
        return np.array_equal(ours, theirs, equal_nan=True)
    # Another last bit of a sum can move a value past a later threshold, but only a rare one.
    tolerance = max(torch.finfo(result.dtype).eps, 1e-5) if result.is_floating_point() else 0
    return bool(np.isclose(ours, theirs, tolerance, tolerance, equal_nan=True).mean() > 0.99)


def _bytes_of(tensor: torch.Tensor) -> bytes:
    memory = TORCH.memory(tensor)
    assert memory is not None
    return memory.tobytes()
