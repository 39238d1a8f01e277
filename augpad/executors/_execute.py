"""Picks the executor for one pass on one array."""

import dataclasses
import functools
import os
from types import ModuleType

import numpy as np

from ..expressions._symbols import is_constant
from ..expressions._values import Values
from ..support import _native
from ..support._arrays import Array, Host, is_masked, is_tensor, upload
from . import _portable
from ._gather import GatherPass
from ._pass import Pass, check_size


@functools.cache
def tensors() -> ModuleType:
    """The module that imports torch. An import statement would cost a microsecond a call."""
    from . import _tensors

    return _tensors


def host_view(array: Array, values: Values) -> Host | None:
    """The memory that the kernels would read, if they can serve this array and these draws."""
    if _native.kernels is None:
        if isinstance(array, np.ndarray) or (is_tensor(array) and array.is_cpu):
            _native.warn_of_slow_call()
        return None
    if not values.are_on_host:
        return None
    if isinstance(array, np.ndarray):
        return None if is_masked(array) else np.asarray(array)
    looked = tensors().look(array) if is_tensor(array) else None
    return looked and looked[1]


def execute(pass_: Pass, array: Array, values: Values, indices: Host | None = None) -> Array:
    """`indices` picks a batched pass's samples from a longer source."""
    if is_constant(pass_.when, 1):
        return _execute(pass_, array, values, indices)
    array = picked(array, indices)
    when = _portable.Indexing(array, values).per_sample(pass_.when)
    if getattr(when, "ndim", 0) == 0:
        return _execute(pass_, array, values, None) if when else array
    result = _portable.select(when != 0, _execute(pass_, array, values, None), array)
    # NumPy's `where` drops the byte order.
    return result.astype(array.dtype, copy=False) if isinstance(result, np.ndarray) else result


def _execute(pass_: Pass, array: Array, values: Values, indices: Host | None) -> Array:
    check_size([values(length) for length in pass_.shape], pass_.dtype)
    host = host_view(array, values)
    if host is not None and pass_.compiled:
        result = pass_.compiled.run(host, values.inputs, values.choices, indices, None)
        as_tensor = is_tensor(array) or pass_.to_tensor
        return tensors().wrapper(pass_.dtype)(result) if as_tensor else result
    if is_tensor(array):
        array = tensors().pinned(array, _axes_read_by_position(pass_, values))
    if not isinstance(pass_, GatherPass):
        if is_masked(array):
            raise TypeError("Only pads, crops and flips take masked arrays. Call .filled() first.")
        return _portable.in_order(pass_.run(picked(array, indices), values), pass_.order)
    if host is not None and pass_.geometry.compiled:  # a rare conversion
        return _portable.finish(pass_, _execute(pass_.geometry, array, values, indices), values)
    if is_tensor(array):
        return _gather_tensor(pass_, array, values, indices)
    array = picked(array, indices)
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
    if indices is None:
        return array
    if not is_tensor(array):
        return array[indices]
    return tensors().moved(lambda own: own[upload(indices, array)], array)


def _gather_tensor(pass_: GatherPass, tensor: Array, values: Values, indices: Host | None) -> Array:
    torch_side = tensors()
    if torch_side.has_own_gradient(tensor):
        moved = torch_side.WithAdjoint.apply(
            picked(tensor, indices), pass_.geometry, values, execute
        )
        return _portable.finish(pass_, moved, values)
    if tensor.is_cuda and os.environ.get("AUGPAD_TRITON") == "1":
        from . import _triton

        if not torch_side.is_recorded(tensor) and _triton.serves(pass_, tensor, values):
            return _triton.run(pass_, tensor, values, indices)
    return _portable.finish(
        pass_, torch_side.gather(pass_, picked(tensor, indices), values), values
    )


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
