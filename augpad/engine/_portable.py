"""The portable executor: a plan as gathers, in any array library and on any device."""

from typing import Any

import numpy as np

from ._arrays import Array, Host, along, constant, empty, inverse, is_tensor, namespace
from ._boundary import source_index
from ._plan import AxisMap, Plan


class Indexing:
    """Index arithmetic for one array.

    For a tensor it runs on the tensor's device, inside any trace. For the rest it runs in NumPy,
    which has the 64-bit integers that JAX lacks by default.
    """

    def __init__(self, array: Array, choices: Array) -> None:
        self.like = array
        self.on_device = is_tensor(array)
        self.xp = namespace(array) if self.on_device else np
        if self.on_device and isinstance(choices, np.ndarray):
            choices = constant(choices, array)
        elif self.on_device and choices is not None:
            choices = choices.to(array.device, non_blocking=choices.is_cpu)
        self.choices = choices

    def arange(self, count: int) -> Array:
        return self.xp.arange(count, device=self.like.device if self.on_device else None)

    def spread(self, values: Array, axis: int) -> Array:
        """Turn a row, or one per sample, into an array that broadcasts along `axis`."""
        shape = [1] * self.like.ndim
        if values.ndim == 2:
            shape[0] = values.shape[0]
        shape[axis] = values.shape[-1]
        return self.to_library(self.xp.reshape(values, tuple(shape)))

    def to_library(self, values: Array) -> Array:
        return values if self.on_device else constant(values, self.like)

    def take(self, array: Array, index: Array, axis: int, per_sample: bool) -> Array:
        xp = namespace(array)
        if not self.on_device and index.size:  # so that the cost follows the output's size
            least = int(index.min())
            array, index = array[along(axis, least, int(index.max()) + 1)], index - least
        if per_sample and index.ndim == 2:
            shape = (*array.shape[:axis], index.shape[1], *array.shape[axis + 1 :])
            index = xp.broadcast_to(self.spread(index, axis), shape)
            if self.on_device:  # the array API's version would first copy the broadcast index
                return array.gather(axis, index)
            return xp.take_along_axis(array, index, axis=axis)
        if self.on_device:  # and would first look for negative indices
            return array.index_select(axis, index.reshape(-1))
        return xp.take(array, self.to_library(self.xp.reshape(index, (-1,))), axis=axis)


def gather(plan: Plan, array: Array, choices: Array, fill: Array = None) -> Array:
    """Run a plan's geometry. `fill` stands in for the plan's own, in `array`'s library."""
    xp = namespace(array)
    shape = plan.shape
    # For NumPy, allocating first refuses an impossible size before any work is done.
    out = empty(shape, array.dtype, plan.order) if xp is np else None
    if fill is None and plan.fill is not None:
        fill = constant(plan.fill, array, array.dtype)
    result = arranged = _arrange(plan, array)
    if any(axis.size == 0 for axis in plan.axes):
        result = xp.reshape(xp.reshape(arranged, (-1,))[:0], shape)
    elif any(axis.extent == 0 for axis in plan.axes):
        result = arranged = xp.broadcast_to(fill, shape)
    else:
        result = _take_all(plan, arranged, Indexing(arranged, choices), fill)
    if out is not None:
        out[...] = result
        return out
    if is_tensor(result):
        return in_order(result.clone() if result is arranged else result, plan.order)
    return xp.asarray(result, copy=True) if result is arranged else result


def _arrange(plan: Plan, array: Array) -> Array:
    """View the source with the output's axes."""
    xp = namespace(array)
    sources = tuple(axis.source for axis in plan.axes if axis.source >= 0)
    if sources != tuple(range(array.ndim)):
        array = xp.permute_dims(array, sources)
    for place, axis in enumerate(plan.axes):
        if axis.source < 0:
            array = xp.expand_dims(array, axis=place)
    return array


def _take_all(plan: Plan, array: Array, indexing: Indexing, fill: Array) -> Array:
    mapped = [(place, axis) for place, axis in enumerate(plan.axes) if axis.moves]
    outside = None
    # Axes that cannot grow go first, so that no intermediate outgrows both source and output.
    for place, axis in sorted(mapped, key=lambda entry: entry[1].mode is not None):
        positions = _positions(axis, indexing)
        index = axis.first + source_index(indexing.xp, positions, axis.extent, axis.mode)
        array = indexing.take(array, index, place, plan.batched)
        if axis.mode == "constant":
            beyond = indexing.spread((positions < 0) | (positions >= axis.extent), place)
            outside = beyond if outside is None else outside | beyond
    return array if outside is None else namespace(array).where(outside, fill, array)


def _positions(axis: AxisMap, indexing: Indexing) -> Array:
    start, step = axis.place(indexing.choices)
    return start + step * indexing.arange(axis.size)


def in_order(tensor: Array, order: tuple[int, ...] | None) -> Array:
    if order is None:
        return tensor.contiguous()
    return tensor.permute(order).contiguous().permute(inverse(order))


def finish(plan: Plan, array: Array, choices: Array) -> Array:
    """Run a plan's conversion and hole on the result of its geometry."""
    xp = namespace(array)
    if plan.conversion:
        name, axis, shift, scale = plan.conversion
        if name.startswith(("float", "bfloat")):
            # The same steps in the same precision as the kernels, and so the same bits.
            working = name if name in ("float64", "float128") else "float32"
            shape = [-1 if place == axis else 1 for place in range(array.ndim)]
            shifts, scales = (
                constant(np.array(values, working).reshape(shape), array)
                for values in (shift, scale)
            )
            array = (xp.astype(array, getattr(xp, working)) - shifts) * scales
        array = xp.astype(array, getattr(xp, name), copy=False)
    if plan.hole:
        indexing = Indexing(array, choices)
        inside: Any = True
        for place, size, start in plan.hole.spans:
            into = indexing.arange(array.shape[place]) - start.offset
            into = into - start.scale * indexing.choices[:, start.slot : start.slot + 1]
            inside = inside & indexing.spread((into >= 0) & (into < size), place)
        filled = xp.where(inside, constant(plan.hole.fill, array, array.dtype), array)
        array = _like(array, filled) if xp is np else filled
    return in_order(array, plan.order) if is_tensor(array) else array


def _like(model: Host, values: Host) -> Host:
    """`np.where` keeps neither byte order nor memory order, so write its result back."""
    model[...] = values
    return model
