"""Picks the executor for one pass on one array."""

import dataclasses
import functools

import numpy as np

from ..arrays._arrays import backend_of, in_order, is_masked, select, torch_backend, upload
from ..arrays._types import Array, Host
from ..expr._symbols import is_constant
from ..expr._values import Values
from ..ops._adjoint import adjoint
from ..ops._gather import GatherPass, converted
from ..ops._indexing import Indexing
from ..ops._on_cuda import run_on_cuda
from ..ops._pass import Pass, check_size, host_view


def execute(pass_: Pass, array: Array, values: Values, indices: Host | None = None) -> Array:
    """`indices` picks a batched pass's samples from a longer source."""
    if is_constant(pass_.when, 1):
        return _execute(pass_, array, values, indices)
    array = picked(array, indices)
    when = Indexing(array, values).per_sample(pass_.when)
    if getattr(when, "ndim", 0) == 0:
        return _execute(pass_, array, values, None) if when else array
    result = select(when != 0, _execute(pass_, array, values, None), array)
    # NumPy's `where` drops the byte order.
    return result.astype(array.dtype, copy=False) if isinstance(result, np.ndarray) else result


def _execute(pass_: Pass, array: Array, values: Values, indices: Host | None) -> Array:
    check_size([values(length) for length in pass_.shape], pass_.dtype)
    backend, host = backend_of(array), host_view(array, values)
    if host is not None and pass_.compiled:
        result = pass_.compiled.run(host, values.inputs, values.choices, indices, None)
        return (torch_backend() if pass_.to_tensor else backend).from_host(result, pass_.dtype)
    # A pass with chains runs in parts, the last of which would not skip the samples that others do.
    if not pass_.chains and (result := run_on_cuda([pass_], array, values, indices)) is not None:
        return result
    array = backend.pin_lengths(array, _axes_read_by_position(pass_, values))
    if not isinstance(pass_, GatherPass):
        if is_masked(array):
            raise TypeError("Only pads, crops and flips take masked arrays. Call .filled() first.")
        array = picked(array, indices)
        ends = [
            functools.reduce(lambda x, each: execute(each, x, values), own, array)
            for own in pass_.chains
        ]
        return in_order(pass_.run(array, values, *ends), pass_.order)
    moves = pass_.geometry
    if host is not None and moves.compiled:  # a rare conversion
        return converted(pass_, _execute(moves, array, values, indices), values)
    array = picked(array, indices)
    if backend.takes_adjoint(array):
        shape = tuple(array.shape)
        moved = backend.with_adjoint(
            array,
            lambda source: execute(moves, source, values),
            lambda gradient: adjoint(moves, gradient, values, shape),
        )
        return converted(pass_, moved, values)
    if is_masked(array):
        return _gather_masked(pass_, array, values)
    return pass_.run(np.asarray(array) if isinstance(array, np.ndarray) else array, values)


def _axes_read_by_position(pass_: Pass, values: Values) -> list[int]:
    has_draws = values.choices is not None and len(values.choices) > 0
    samples = [pass_.sample_axis] if pass_.batched and has_draws else []
    if isinstance(pass_, GatherPass):
        return samples + [axis.source for axis in pass_.axes if axis.moves]
    return samples + [axis for axis, letter in enumerate(pass_.letters) if letter in "DHW"]


def picked(array: Array, indices: Host | None) -> Array:
    return array if indices is None else backend_of(array).take(array, upload(indices, array), 0)


def _gather_masked(pass_: GatherPass, array: Array, values: Values) -> Array:
    if pass_.to_tensor:
        raise TypeError("A tensor cannot hold a masked array's mask. Call .filled() first.")
    mask = np.ma.getmaskarray(array)
    unmasked = np.zeros((1,) * len(pass_.axes), mask.dtype)
    for_mask = dataclasses.replace(
        pass_,
        source_dtype=mask.dtype,
        dtype=mask.dtype,
        fill=unmasked,
        conversion=None,
        paste=pass_.paste and pass_.paste._replace(fill=unmasked),
    )
    return remask(array, execute(pass_, array.data, values), execute(for_mask, mask, values))


def remask(model: Array, data: Host, mask: Host) -> Array:
    fill_value = model.fill_value if data.dtype == model.dtype else None
    return np.ma.MaskedArray(data, mask, fill_value=fill_value, hard_mask=model.hardmask)
