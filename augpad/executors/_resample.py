"""The resample pass: resizes a window, and gives any part of the result, mirrored or converted."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..expressions._symbols import Number, is_drawn
from ..expressions._values import Values
from ..support._arrays import Array, device_of, dtype_name, host_dtype, namespace
from ._blending import blend, take_nearest
from ._gather import Conversion, GatherPass, unmoved
from ._pass import NativeForm, Pass, has_kernel_type, is_ragged
from ._taps import FILTERS, Kernel, Scaling

MAX_LENGTH = 2**30  # so that products of two lengths fit in 64 bits
# The conversions that the kernel can do as it writes.
_CONVERTS_FROM = ("uint8", "uint16", "int16", "float32")
_CONVERTS_TO = ("float16", "bfloat16", "float32")


class AxisScaling(NamedTuple):
    """Output index i is index `start + step * i` of the window, once that is `resized` long."""

    first: Number
    length: Number
    resized: Number
    start: Number = 0
    step: Number = 1  # or -1


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ResamplePass(Pass):
    scalings: Mapping[str, AxisScaling]  # by letter
    interpolation: str
    antialias: bool
    premultiply: bool  # the last channel is an alpha that weighs the others
    sources: tuple[int, ...]  # for each axis, the source's, or -1 for a new one
    conversion: Conversion | None = None

    def run(self, array: Array, values: Values) -> Array:
        scalings = {
            self._source_of(axis): self._evaluated(axis, values)
            for axis in "DHW"
            if axis in self.scalings
        }
        if 0 in array.shape:
            sizes = {axis: scaling.outputs.shape[1] for axis, scaling in scalings.items()}
            shape = tuple([sizes.get(axis, length) for axis, length in enumerate(array.shape)])
            array = namespace(array).reshape(array, shape)
        elif self.interpolation == "nearest":
            array = take_nearest(array, scalings)
        else:
            # At its own size a picture keeps even the colours of its clear pixels.
            weighs = self.premultiply and any(
                (scaling.length != scaling.resized).any() for scaling in scalings.values()
            )
            kernel = Kernel(self.interpolation, self.antialias)
            array = blend(array, scalings, kernel, self._source_of("C") if weighs else None)
        rest = GatherPass(
            axes=tuple(map(unmoved, self.sources, self.shape)),
            letters=self.letters,
            shape=self.shape,
            source_dtype=self.source_dtype,
            dtype=self.dtype,
            order=self.order,
            conversion=self.conversion,
            to_tensor=self.to_tensor,
        )
        return array if rest.only_copies else rest.run(array, values)

    def _source_of(self, letter: str) -> int:
        return self.sources[self.letters.index(letter)]

    def _evaluated(self, letter: str, values: Values) -> Scaling:
        """In NumPy, unless it rests on draws that are on a device or in a trace."""
        varies = any(map(is_drawn, self.scalings[letter]))
        like = values.choices if varies and not values.are_on_host else np.empty(0)
        xp, device = namespace(like), device_of(like)
        zero = xp.zeros((1, 1), dtype=xp.int64, device=device)
        first, length, resized, start, step = [
            (zero + values(number)).T for number in self.scalings[letter]
        ]
        size = values(self.shape[self.letters.index(letter)])
        outputs = start + step * xp.arange(size, device=device)
        return Scaling(first, length, resized, outputs, varies)

    def native_form(self) -> NativeForm | None:
        is_nearest = self.interpolation == "nearest"
        can_copy = is_nearest and not host_dtype(self.source_dtype).hasobject
        if not (can_copy or has_kernel_type(self.source_dtype)):
            return None
        parameters = [number for axis in "HWD" for number in self.scalings.get(axis, ())]
        integers = [-1 if is_nearest else FILTERS.index(self.interpolation)]
        integers += int(self.antialias), int(self.premultiply)
        integers += [max(source - self.batched, -1) for source in self.sources[self.batched :]]
        _, shift, scale = self.conversion or Conversion(-1)
        return NativeForm("resample", parameters, integers, shift + scale)

    def absorb(self, gather: GatherPass) -> Pass | None:
        conversion = gather.conversion
        if gather.paste or any(axis.mode for axis in gather.axes):
            return None
        if self.conversion and not gather.keeps_axes:  # which has the number of its axis
            return None
        if conversion and not (
            conversion.shift
            and not self.conversion
            and has_kernel_type(self.dtype)
            and dtype_name(self.dtype) in _CONVERTS_FROM
            and dtype_name(gather.dtype) in _CONVERTS_TO
        ):
            return None
        return dataclasses.replace(
            self.trimmed(gather)[0],
            letters=gather.letters,
            shape=gather.shape,
            dtype=gather.dtype,
            order=gather.order,
            sources=tuple([-1 if a.source < 0 else self.sources[a.source] for a in gather.axes]),
            conversion=conversion or self.conversion,
            to_tensor=self.to_tensor or gather.to_tensor,
        )

    def trimmed(self, gather: GatherPass) -> tuple["ResamplePass", GatherPass]:
        scalings, shape, axes = dict(self.scalings), list(self.shape), list(gather.axes)
        for place, (letter, axis) in enumerate(zip(gather.letters, gather.axes, strict=True)):
            if not axis.moves:
                continue
            if axis.mode is None:
                start, step, size = axis.first + axis.start, axis.step, axis.size
                axes[place] = unmoved(axis.source, size)
            else:
                low, high = axis.span()
                if is_drawn(high - low) and not is_ragged([self]):  # which would split a batch
                    low, high = 0, axis.extent
                start, step, size = axis.first + low, 1, high - low
                axes[place] = axis._replace(first=0, extent=size, start=axis.start - low)
            old = scalings[letter]
            scalings[letter] = old._replace(
                start=old.start + old.step * start, step=old.step * step
            )
            shape[axis.source] = size
        return (
            dataclasses.replace(self, scalings=scalings, shape=tuple(shape)),
            dataclasses.replace(gather, axes=tuple(axes)),
        )
