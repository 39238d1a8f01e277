"""The portable form of a gather, in any array library and on any device."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..expressions._symbols import Number
from ..expressions._values import Values
from ..support._arrays import (
    Array,
    Order,
    along,
    constant,
    device_of,
    dtype_name,
    empty,
    inverse,
    is_tensor,
    is_tracer,
    namespace,
    upload,
)
from ._boundary import source_index

if TYPE_CHECKING:
    from ._gather import GatherPass


class Indexing:
    """Index arithmetic for one array.

    For a tensor it runs on the tensor's device, inside any trace. With a traced JAX key it runs in
    that trace. For the rest it runs in NumPy, which has the int64 that JAX lacks by default.
    """

    def __init__(self, array: Array, values: Values) -> None:
        self.like, self.values = array, values
        self.on_device = is_tensor(array) or not values.are_on_host
        self.xp = namespace(array) if self.on_device else np

    def column(self, number: Number, dtype: Any = None) -> Any:
        """A plain number, or an array of shape (samples, 1)."""
        value = self.values(number)
        if getattr(value, "ndim", 0) == 0:
            return value
        return (upload(value, self.like, dtype) if self.on_device else value)[:, None]

    def per_sample(self, number: Number, dtype: Any = None) -> Any:
        """A plain number, or an array of the array's library that broadcasts along its samples."""
        value = self.column(number, dtype)  # cast on the way, as MPS has no float64
        if getattr(value, "ndim", 0) == 0:
            return value
        value = self.to_library(self.xp.reshape(value, (-1,) + (1,) * (self.like.ndim - 1)))
        return value if dtype is None else namespace(value).astype(value, dtype)

    def arange(self, count: int) -> Array:
        return self.xp.arange(count, device=device_of(self.like) if self.on_device else None)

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
            if is_tensor(array):  # the array API's version would first copy the broadcast index
                return array.gather(axis, self.spread(index, axis).expand(shape))
            return xp.take_along_axis(array, self.spread(index, axis), axis=axis)
        if is_tensor(array):  # and would first look for negative indices
            return array.index_select(axis, index.reshape(-1))
        return xp.take(array, self.to_library(self.xp.reshape(index, (-1,))), axis=axis)


def gather(pass_: "GatherPass", array: Array, values: Values, fill: Array = None) -> Array:
    """Move the elements. `fill` stands in for the pass's own, in `array`'s library."""
    xp = namespace(array)
    result = arranged = _arrange(pass_, array)
    shape = tuple(
        [
            values(axis.size) if axis.moves else n
            for axis, n in zip(pass_.axes, arranged.shape, strict=True)
        ]
    )
    # For NumPy, allocating first refuses an impossible size before any work is done.
    out = empty(shape, array.dtype, pass_.order) if xp is np else None
    if fill is None and pass_.fill is not None:
        fill = constant(pass_.fill, array, array.dtype)
    if any(length == 0 for length in shape):
        result = xp.reshape(xp.reshape(arranged, (-1,))[:0], shape)
    elif any(axis.moves and values(axis.extent) == 0 for axis in pass_.axes):
        result = arranged = xp.broadcast_to(fill, shape)
    else:
        result = _take_all(pass_, arranged, Indexing(arranged, values), fill)
    if out is not None:
        out[...] = result
        return out
    if is_tensor(result):
        return in_order(result.clone() if result is arranged else result, pass_.order)
    return xp.asarray(result, copy=True) if result is arranged else result


def _arrange(pass_: "GatherPass", array: Array) -> Array:
    """View the source with the output's axes."""
    xp = namespace(array)
    sources = tuple(axis.source for axis in pass_.axes if axis.source >= 0)
    if sources != tuple(range(array.ndim)):
        array = xp.permute_dims(array, sources)
    for place, axis in enumerate(pass_.axes):
        if axis.source < 0:
            array = xp.expand_dims(array, axis=place)
    return array


def _take_all(pass_: "GatherPass", array: Array, indexing: Indexing, fill: Array) -> Array:
    mapped = [(place, axis) for place, axis in enumerate(pass_.axes) if axis.moves]
    outside = None
    # Axes that cannot grow go first, so that no intermediate outgrows both source and output.
    for place, axis in sorted(mapped, key=lambda entry: entry[1].mode is not None):
        size, first, extent = map(indexing.values, (axis.size, axis.first, axis.extent))
        positions = indexing.column(axis.start) + indexing.column(axis.step) * indexing.arange(size)
        index = first + source_index(indexing.xp, positions, extent, axis.mode)
        array = indexing.take(array, index, place, pass_.batched)
        if axis.mode == "constant":
            beyond = indexing.spread((positions < 0) | (positions >= extent), place)
            outside = beyond if outside is None else outside | beyond
    return array if outside is None else namespace(array).where(outside, fill, array)


def select(condition: Array, chosen: Array, otherwise: Array) -> Array:
    """`where`, also for the dtypes that torch can only move."""
    if not is_tensor(otherwise):
        return namespace(otherwise).where(condition, chosen, otherwise)
    from ._tensors import moved

    return moved(lambda a, b: a.where(condition, b), chosen, otherwise)


def in_order(array: Array, order: Order) -> Array:
    """The same values in dense memory, for the libraries whose arrays have a memory order."""
    if is_tensor(array) and order:
        return array.permute(order).contiguous().permute(inverse(order))
    if is_tensor(array):  # `contiguous` alone would drop a tv_tensors class
        return array if array.is_contiguous() else array.contiguous()
    if type(array) is not np.ndarray:
        return array
    if order is None:
        return np.asarray(array, order="C")
    return np.asarray(array.transpose(order), order="C").transpose(inverse(order))


def finish(pass_: "GatherPass", array: Array, values: Values) -> Array:
    """Convert and paste, once the elements have been moved."""
    if pass_.to_tensor and not is_tensor(array):
        if is_tracer(array):
            raise TypeError(
                "ToTensor makes torch tensors, which a JAX trace cannot hold. Leave it out: "
                "Normalize alone scales integers to float32."
            )
        from ._tensors import from_array

        array = from_array(array)
    xp = namespace(array)
    if pass_.conversion:
        name, (axis, shift, scale) = dtype_name(pass_.dtype), pass_.conversion
        if shift:
            # The same steps in the same precision as the kernels, and so the same bits.
            working = name if name in ("float64", "float128") else "float32"
            shape = [-1 if place == axis else 1 for place in range(array.ndim)]
            shifts, scales = (
                constant(np.array(numbers, working).reshape(shape), array)
                for numbers in (shift, scale)
            )
            array = (xp.astype(array, getattr(xp, working)) - shifts) * scales
        array = xp.astype(array, getattr(xp, name, pass_.dtype), copy=False)
    if pass_.paste:
        indexing = Indexing(array, values)
        inside: Any = True
        for place, start, size in pass_.paste.sides:
            into = indexing.arange(array.shape[place]) - indexing.column(start)
            inside = inside & indexing.spread((into >= 0) & (into < indexing.column(size)), place)
        pasted = select(inside, constant(pass_.paste.fill, array, array.dtype), array)
        if xp is np:  # whose `where` keeps neither byte order nor memory order
            array[...] = pasted
        else:
            array = pasted
    return in_order(array, pass_.order)
