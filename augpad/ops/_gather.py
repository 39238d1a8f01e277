"""The gather pass: for each output axis, a map from output index to source index or to the fill.

It pads, crops, flips and reorders axes, then converts, then pastes a value over one box.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays._arrays import (
    backend_of,
    constant,
    in_order,
    is_tracer,
    namespace,
    select,
    torch_backend,
)
from ..arrays._types import (
    SCALARS,
    Array,
    DType,
    Host,
    dtype_name,
    empty,
    host_dtype,
    storage_dtype,
)
from ..cuda._forms import CudaForm
from ..expr._symbols import (
    Number,
    clamp,
    input_symbols,
    is_constant,
    is_drawn,
    maximum,
    minimum,
    where,
)
from ..expr._values import Values
from ..support._cache import cached_property
from ._boundary import source_index
from ._indexing import Indexing
from ._pass import NativeForm, Pass
from ._regions import Extent, Span, Spans, covering, lengths_of

INDEX_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")
# Settings that would only tell apart a GPU's kernels that do the same.
_FOR_HOST = "drawn", "converts", "is_swapped", "is_view", "is_copy"


class AxisMap(NamedTuple):
    """Output index i lies at position `start + step * i`, where position 0 is index `first`."""

    source: int  # the source's axis, or -1 for a new one
    size: Number
    first: Number
    extent: Number  # how many source elements, from `first` on, the boundary rule sees
    mode: str | None = None  # None if no position leaves the source
    start: Number = 0
    step: Number = 1  # or -1
    moves: bool = False  # if not, the output is the whole of the source's axis

    def shifted(self, offset: Number, size: Number) -> "AxisMap":
        """The window of `size` that starts at `offset` in this map's output."""
        return self._replace(size=size, start=self.start + self.step * offset, moves=True)

    def mirrored(self, when: Number = 1) -> "AxisMap":
        start = self.start + when * (self.step * (self.size - 1))
        return self._replace(start=start, step=self.step * (1 - 2 * when), moves=True)

    def span(self) -> Span:
        """The positions that are read. The boundary rule gives the same on these alone."""
        if self.mode is None and is_constant(self.step, 1):
            return self.start, self.start + self.size
        end, last = self.start + self.step * (self.size - 1), self.extent - 1
        low, high = minimum(self.start, end), maximum(self.start, end)
        if self.mode in ("reflect", "symmetric"):
            low, high = minimum(low, 2 * last - high), maximum(high, -low)
        elif self.mode == "wrap":
            overhangs = maximum(low < 0, high > last)
            low, high = where(overhangs, 0, low), where(overhangs, last, high)
        return maximum(minimum(low, last), 0), clamp(high + 1, minimum(1, self.extent), self.extent)


def unmoved(source: int, length: Number) -> AxisMap:
    return AxisMap(source, length, 0, length)


class Conversion(NamedTuple):
    """Each element becomes `(x - shift[c]) * scale[c]`, where c is its index along `axis`."""

    axis: int
    shift: tuple[float, ...] = ()  # one in all, or one per channel; or none, for a plain cast
    scale: tuple[float, ...] = ()


class Paste(NamedTuple):
    """A box of the output that is overwritten last. It is clipped to the output."""

    sides: tuple[tuple[int, Number, Number], ...]  # axis, start and size
    fill: Host


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class GatherPass(Pass):
    """Fills have the output's rank and broadcast against it."""

    axes: tuple[AxisMap, ...]
    fill: Host | None = None
    conversion: Conversion | None = None
    paste: Paste | None = None
    is_view: bool = False  # it only crops, and the next kernel may read that window where it lies

    @property
    def keeps_axes(self) -> bool:
        return [axis.source for axis in self.axes] == list(range(len(self.axes)))

    @property
    def only_crops(self) -> bool:
        is_plain = self.keeps_axes and not (self.conversion or self.paste or self.to_tensor)
        return is_plain and all(
            axis.mode is None and is_constant(axis.step, 1) for axis in self.axes
        )

    @property
    def only_copies(self) -> bool:
        return self.only_crops and not any(axis.moves for axis in self.axes)

    @property
    def sample_axis(self) -> int:
        return self.axes[0].source if self.batched else -1

    @cached_property
    def geometry(self) -> "GatherPass":
        """The part that only moves elements."""
        plain = {"conversion": None, "paste": None, "to_tensor": False}
        return dataclasses.replace(self, dtype=self.source_dtype, **plain)  # type: ignore[arg-type]

    def run(self, array: Array, values: Values) -> Array:
        return converted(self, _moved(self, array, values), values)

    def sizes(self) -> Sequence[Number]:
        return [size for axis in self.axes for size in (axis.size, axis.first, axis.extent)]

    def absorb(self, gather: "GatherPass") -> None:
        return None  # ops join a gather while it is open, so nothing is left to absorb

    is_local = True

    @property
    def takes_window(self) -> bool:
        return any(axis.moves for axis in self.axes)

    def computes_all_before(self, following: Pass) -> bool:
        return False  # it only copies, and takes the windows itself

    def narrowed(self, wanted: Spans, source: Extent) -> tuple[Spans, list[Pass]]:
        needed, axes = {}, list(self.axes)
        for place, axis in enumerate(axes):
            if place in wanted:
                axis = axis.shifted(wanted[place][0], wanted[place][1] - wanted[place][0])
            is_all = axis.mode is None and is_constant(axis.size - source.shape[axis.source], 0)
            if not axis.moves or is_all:
                continue
            low = axis.start
            if not is_constant(axis.step, 1):
                low += minimum(axis.step, 0) * (axis.size - 1)
            wraps = source.wraps and is_constant(axis.extent - source.shape[axis.source], 0)
            (first, stop), shift = covering(low, low + axis.size - 1, axis.extent, axis.mode, wraps)
            needed[axis.source] = axis.first + first, axis.first + stop
            axes[place] = axis._replace(first=0, extent=stop - first, start=axis.start - shift)
        paste = self.paste
        if paste:
            sides = [(a, start - wanted.get(a, (0, 0))[0], size) for a, start, size in paste.sides]
            paste = paste._replace(sides=tuple(sides))
        shape = lengths_of(wanted, self.shape)
        return needed, [dataclasses.replace(self, axes=tuple(axes), shape=shape, paste=paste)]

    def native_form(self) -> NativeForm | None:
        source = host_dtype(self.source_dtype)
        names = dtype_name(self.source_dtype), dtype_name(self.dtype)
        if source.hasobject or (self.conversion and not set(names) <= set(SCALARS)):
            return None
        is_cast = self.conversion and not self.conversion.shift and names[0] != names[1]
        if is_cast and not (source.kind in "biu" and host_dtype(self.dtype).kind in "iu"):
            return None
        order = list(self.order or range(len(self.axes)))[self.batched :]
        axes = [self.axes[place] for place in order]
        channel, shift, scale = self.conversion or Conversion(-1)
        sides = self.paste.sides if self.paste else ()
        parameters = {
            "firsts": [axis.first for axis in axes],
            "extents": [axis.extent for axis in axes],
            "starts_and_steps": [number for axis in axes for number in (axis.start, axis.step)],
            "box_starts_and_sizes": [number for side in sides for number in side[1:]],
        }
        settings: dict[str, Any] = {
            "sources": [axis.source - (0 <= self.sample_axis < axis.source) for axis in axes],
            # A map that claims to stay inside still gets a rule, so that a false claim is harmless.
            "modes": [axis.mode or "edge" for axis in axes],
            "drawn": [is_drawn(axis.start) or is_drawn(axis.step) for axis in axes],
            "converts": self.conversion is not None,
            "is_swapped": not source.isnative,
            "channel_axis": order.index(channel) if len(shift) > 1 else -1,
            "shift": shift,
            "scale": scale,
            "box_axes": [order.index(place) for place, _, _ in sides],
            "is_view": self.is_view,
            "is_copy": self.only_copies,
        }
        pasted = self.paste and self.paste.fill
        for name, fill, dtype in (
            ("fill", self.fill, self.source_dtype),
            ("pasted", pasted, self.dtype),
        ):
            settings[name] = b"" if fill is None else as_bytes(fill, dtype, self.order)
            settings[f"{name}_shape"] = [
                1 if fill is None else fill.shape[place] for place in order
            ]
        return NativeForm("gather", parameters, settings)

    def cuda_form(self) -> CudaForm | None:
        if (form := self.native_form()) is None:
            return None
        axes = [self.axes[place] for place in self.order or range(len(self.axes))][self.batched :]
        settings = {name: form.settings[name] for name in form.settings if name not in _FOR_HOST}
        settings["moves"] = [axis.moves for axis in axes]
        settings["fill"] = settings["fill"] or bytes(storage_dtype(self.source_dtype).itemsize)
        extended = [axis for axis in axes if axis.moves and axis.mode != "constant"]
        has_source = math.prod([maximum(axis.extent > 0, axis.size == 0) for axis in extended])
        return CudaForm("gather", form.parameters, settings, has_source, is_view=self.is_view)


def gather_pass(axes: Sequence[AxisMap], dtype: DType, **fields: object) -> GatherPass:
    """One that keeps the dtype, and whose axes have no meaning."""
    shape, letters = tuple([axis.size for axis in axes]), "." * len(axes)
    return GatherPass(
        axes=tuple(axes),
        letters=letters,
        shape=shape,
        source_dtype=dtype,
        dtype=dtype,
        **fields,  # type: ignore[arg-type]
    )


def view_pass(spans: Spans, whole: Sequence[Number], dtype: DType, **fields: object) -> GatherPass:
    """One that crops these spans out of an array of shape `whole`."""
    axes = list(itertools.starmap(unmoved, enumerate(whole)))
    for axis, (first, stop) in spans.items():
        axes[axis] = axes[axis].shifted(first, stop - first)
    return gather_pass(axes, dtype, is_view=True, **fields)


def as_bytes(fill: Host, dtype: DType, order: Sequence[int] | None) -> bytes:
    if isinstance(dtype, np.dtype):
        fill = fill if host_dtype(dtype) is dtype else fill.astype(dtype)
    elif storage_dtype(dtype) != fill.dtype:
        fill = torch_backend().encode(fill, dtype)
    return fill.transpose(order).tobytes() if order else fill.tobytes()


# The portable form --------------------------------------------------------------------------------


def _moved(pass_: GatherPass, array: Array, values: Values) -> Array:
    """Move the elements."""
    fills = [] if pass_.fill is None else [constant(pass_.fill, array, array.dtype)]
    return backend_of(array).moved(
        lambda own, *fill: _gather(pass_, own, values, *fill), array, *fills
    )


def _gather(pass_: GatherPass, array: Array, values: Values, fill: Array = None) -> Array:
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
    if any(length == 0 for length in shape):
        result = xp.reshape(xp.reshape(arranged, (-1,))[:0], shape)
    elif any(axis.moves and values(axis.extent) == 0 for axis in pass_.axes):
        result = arranged = xp.broadcast_to(fill, shape)
    else:
        result = _take_all(pass_, arranged, Indexing(arranged, values), fill)
    if out is not None:
        out[...] = result
        return out
    return in_order(backend_of(array).copy(result) if result is arranged else result, pass_.order)


def _arrange(pass_: GatherPass, array: Array) -> Array:
    """View the source with the output's axes."""
    xp = namespace(array)
    sources = tuple(axis.source for axis in pass_.axes if axis.source >= 0)
    if sources != tuple(range(array.ndim)):
        array = xp.permute_dims(array, sources)
    for place, axis in enumerate(pass_.axes):
        if axis.source < 0:
            array = xp.expand_dims(array, axis=place)
    return array


def _take_all(pass_: GatherPass, array: Array, indexing: Indexing, fill: Array) -> Array:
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


def converted(pass_: GatherPass, array: Array, values: Values) -> Array:
    """Convert and paste, once the elements have been moved."""
    if pass_.to_tensor and backend_of(array) is not torch_backend():
        if is_tracer(array):
            raise TypeError(
                "ToTensor makes torch tensors, which a JAX trace cannot hold. Leave it out: "
                "Normalize alone scales integers to float32."
            )
        array = torch_backend().from_array(array)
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


def dense_copy(array: Host) -> Host:
    """In C order. NumPy's own copy is far slower on planar memory."""
    route = _copying(array.ndim, array.dtype).compiled
    return route.run(array, array.shape, None, None, None) if route else array.copy()


@functools.lru_cache(64)
def _copying(ndim: int, dtype: DType) -> GatherPass:
    return gather_pass(list(itertools.starmap(unmoved, enumerate(input_symbols(0, ndim)))), dtype)
