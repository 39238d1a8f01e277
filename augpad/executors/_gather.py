"""The gather pass: for each output axis, a map from output index to source index or to the fill.

It pads, crops, flips and reorders axes, then converts, then pastes a value over one box.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..expressions._symbols import Number, clamp, is_constant, is_drawn, maximum, minimum, where
from ..expressions._values import Values
from ..support._arrays import Array, DType, Host, dtype_name, host_dtype, storage_dtype
from ..support._cache import cached_property
from . import _portable
from ._pass import SCALARS, NativeForm, Pass, Span

INDEX_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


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
        return _portable.finish(self, _portable.gather(self, array, values), values)

    def sizes(self) -> Sequence[Number]:
        return [size for axis in self.axes for size in (axis.size, axis.first, axis.extent)]

    def absorb(self, gather: "GatherPass") -> None:
        return None  # whatever could join it has joined it already

    def native_form(self) -> NativeForm | None:
        source = host_dtype(self.source_dtype)
        names = dtype_name(self.source_dtype), dtype_name(self.dtype)
        if source.hasobject or (self.conversion and not set(names) <= set(SCALARS)):
            return None
        is_cast = self.conversion and not self.conversion.shift and names[0] != names[1]
        if is_cast and not (source.kind in "biu" and host_dtype(self.dtype).kind in "iu"):
            return None
        order = list(self.order or range(len(self.axes)))[self.batched :]
        parameters: list[Number] = []
        integers: list[int] = []
        for axis in [self.axes[place] for place in order]:
            parameters += axis.first, axis.extent, axis.start, axis.step
            # A map that claims to stay inside still gets a rule, so that a false claim is harmless.
            mode = INDEX_MODES.index(axis.mode or "edge")
            is_varied = is_drawn(axis.start) or is_drawn(axis.step)
            integers += axis.source - (0 <= self.sample_axis < axis.source), mode, is_varied
        channel, shift, scale = self.conversion or Conversion(-1)
        channel = order.index(channel) if len(shift) > 1 else -1
        sides = self.paste.sides if self.paste else ()
        integers += self.conversion is not None, not source.isnative, channel, len(sides)
        for place, start, size in sides:
            integers.append(order.index(place))
            parameters += start, size
        blobs = []
        pasted = self.paste and self.paste.fill
        for fill, dtype in (self.fill, self.source_dtype), (pasted, self.dtype):
            integers += [1 if fill is None else fill.shape[place] for place in order]
            blobs.append(b"" if fill is None else _encoded(fill, dtype, self.order))
        return NativeForm("gather", parameters, list(map(int, integers)), shift + scale, blobs)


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


def _encoded(fill: Host, dtype: DType, order: Sequence[int] | None) -> bytes:
    if isinstance(dtype, np.dtype):
        fill = fill if host_dtype(dtype) is dtype else fill.astype(dtype)
    elif storage_dtype(dtype) != fill.dtype:
        from ._tensors import encode

        fill = encode(fill, dtype)
    return fill.transpose(order).tobytes() if order else fill.tobytes()
