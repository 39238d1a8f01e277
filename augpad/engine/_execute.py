"""Picks the executor for an array."""

import functools
import sys
from types import ModuleType

import numpy as np

from . import _native, _portable
from ._arrays import Array, Host, is_masked, is_tensor
from ._plan import Plan


@functools.cache
def tensors() -> ModuleType:
    """The module that imports torch. An import statement would cost a microsecond a call."""
    from . import _tensors

    return _tensors


def execute(
    plan: Plan,
    array: Array,
    choices: Array = None,
    indices: Host | None = None,
    out: Host | None = None,
) -> Array:
    """Run a plan and return the output.

    `choices` has a row per sample. `indices` picks a batched plan's samples from a longer source.
    `out` is an offer of dense memory in the plan's order, which only the native executor takes.
    """
    if type(array) is np.ndarray:
        complete = False
        if _native.serves(array):
            result, complete = _native.run(plan, array, choices, indices, out)
        else:
            picked = array if indices is None else array[indices]
            result = _portable.gather(plan, picked, choices)
        if plan.to_tensor:
            result = tensors().from_array(result, plan if complete else None)
        return result if complete else _portable.finish(plan, result, choices)
    if is_tensor(array):
        return tensors().execute(plan, array, choices, indices)
    if isinstance(array, np.ndarray) and not is_masked(array):
        return execute(plan, np.asarray(array), choices, indices, out)
    if indices is not None:
        array = array[indices]
    if is_masked(array):
        return _execute_masked(plan, array, choices)
    result = _portable.gather(plan, array, choices)
    if plan.to_tensor:
        result = sys.modules["torch"].from_dlpack(result)
    return _portable.finish(plan, result, choices)


def _execute_masked(plan: Plan, array: Array, choices: Host | None) -> Array:
    if plan.to_tensor:
        raise TypeError("A tensor cannot hold a masked array's mask. Call .filled() first.")
    mask = np.ma.getmaskarray(array)
    unmasked = np.zeros((1,) * len(plan.axes), mask.dtype)
    mask_plan = Plan(
        plan.axes,
        order=plan.order,
        batched=plan.batched,
        fill=unmasked,
        hole=plan.hole and plan.hole._replace(fill=unmasked),
    )
    return remask(array, execute(plan, array.data, choices), execute(mask_plan, mask, choices))


def remask(model: Array, data: Host, mask: Host) -> Array:
    fill_value = model.fill_value if data.dtype == model.dtype else None
    return np.ma.MaskedArray(data, mask, fill_value=fill_value, hard_mask=model.hardmask)
