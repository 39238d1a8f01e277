"""Resample: resizes a window, and gives any part of the result, mirrored or converted."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import _pil
from ..arrays._arrays import device_of, namespace, torch_backend
from ..arrays._types import Array, dtype_name, host_dtype
from ..cuda._forms import CudaForm
from ..expr._symbols import Number, clamp, is_constant, is_drawn, maximum, minimum, where
from ..expr._values import Values
from ._blending import MAX_STRIP_TAPS, blend, blend_in_turns, take_nearest
from ._effect import Effect
from ._gather import Conversion, GatherPass, unmoved
from ._lowering import Fill, Passes
from ._moves import Move, Scale, Shift
from ._op import Op, Reading, Show
from ._pass import NativeForm, Pass, has_kernel_type, is_ragged
from ._regions import Extent, Span, Spans, lengths_of
from ._taps import FILTERS, Scaling, Weights
from ._window import Outside, Window

MAX_SIDE = 2**30  # so that products of two lengths fit in 64 bits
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
    nearest_rule: str = "centre"  # or another that `Scaling.nearest_by` knows
    turns: str = "none"  # of the axes, as `blend_in_turns` takes them

    def run(self, array: Array, values: Values) -> Array:
        scalings = {
            self._source_of(axis): self._evaluated(axis, values)
            for axis in "DHW"
            if axis in self.scalings
        }
        kernel = Weights(self.interpolation, self.antialias)
        if 0 in array.shape:
            sizes = {axis: scaling.outputs.shape[1] for axis, scaling in scalings.items()}
            shape = tuple([sizes.get(axis, length) for axis, length in enumerate(array.shape)])
            array = namespace(array).reshape(array, shape)
        elif self.interpolation == "nearest":
            array = take_nearest(array, scalings, self.nearest_rule)
        elif self.turns != "none":
            array = blend_in_turns(array, scalings, kernel, self.turns)
        else:
            # At its own size a picture keeps even the colours of its clear pixels.
            weighs = self.premultiply and any(
                (scaling.length != scaling.resized).any() for scaling in scalings.values()
            )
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
        _, shift, scale = self.conversion or Conversion(-1)
        settings = {
            "filter": self.interpolation,
            "antialias": self.antialias,
            "premultiply": self.premultiply,
            "nearest_rule": self.nearest_rule,
            "turns": self.turns,
            "sources": [max(source - self.batched, -1) for source in self.sources[self.batched :]],
            "shift": shift,
            "scale": scale,
        }
        return NativeForm("resample", self.scalings, settings)

    def cuda_form(self) -> CudaForm | None:
        form, is_nearest = self.native_form(), self.interpolation == "nearest"
        if form is None or self.premultiply or self.nearest_rule == "pillow":
            return None
        kind = "box" if is_nearest else self.interpolation
        suits: Number = 1
        for _, n, m, _, _ in self.scalings.values():
            suits *= (minimum(n, m) > 0) * (maximum(n, m) <= MAX_SIDE)
            if self.antialias and not is_nearest:  # wider filters would not fit a block's memory
                diameter = max(2 * FILTERS.index(kind), 1)
                suits *= maximum(n <= MAX_STRIP_TAPS, diameter * n < (MAX_STRIP_TAPS - 1) * m)
        settings = {**form.settings, "filter": kind, "is_nearest": is_nearest}
        return CudaForm("resample", form.parameters, settings, suits)

    is_local = True

    @property
    def takes_window(self) -> bool:
        return not all(is_constant(scaling.first, 0) for scaling in self.scalings.values())

    may_skip_source = True

    def computes_all_before(self, following: Pass) -> bool:
        """Before a gather, `trimmed` has cut this pass down to the pixels that are kept."""
        return not (isinstance(following, GatherPass) and is_constant(self.when, 1))

    def narrowed(self, wanted: Spans, source: Extent) -> tuple[Spans, list[Pass]]:
        needed, scalings, shape = {}, {}, lengths_of(wanted, self.shape)
        # Another library's nearest pixel is at least among those that an antialiased line blends.
        is_own = self.nearest_rule == "centre"
        reading = (self.interpolation, self.antialias) if is_own else ("bilinear", True)
        for letter, scaling in self.scalings.items():
            place = self.letters.index(letter)
            offset = wanted.get(place, (0, 0))[0]
            scaling = scaling._replace(start=scaling.start + scaling.step * offset)
            first, stop = _span_blended(scaling, shape[place], *reading)
            needed[self.sources[place]] = scaling.first + first, scaling.first + stop
            scalings[letter] = scaling._replace(first=-first)
        return needed, [dataclasses.replace(self, scalings=scalings, shape=shape)]

    def absorb(self, gather: GatherPass) -> Pass | None:
        conversion = gather.conversion
        if not is_constant(self.when, 1) or gather.paste or any(axis.mode for axis in gather.axes):
            return None
        if self.conversion and not gather.keeps_axes:  # a conversion names its axis by number
            return None
        if conversion and not (
            conversion.shift
            and not self.conversion
            and self.nearest_rule == "centre"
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
        if not is_constant(self.when, 1):  # a sample that skips the pass keeps all its pixels
            return self, gather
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


def _span_blended(scaling: AxisScaling, count: Number, interpolation: str, antialias: bool) -> Span:
    """The pixels of a window that `count` outputs blend. `_taps.Weights` has the arithmetic."""
    _, n, m, start, step = scaling
    if is_constant(count - m, 0):
        return 0, n
    half = maximum(n, m) if antialias and interpolation != "nearest" else m
    reach = half
    if interpolation not in ("nearest", "box"):
        reach = where(n == m, half, 2 * half * FILTERS.index(interpolation))
    low = minimum(start, start + step * (count - 1))
    first = clamp(((2 * low + 1) * n - reach + m) // (2 * m), 0, n)
    stop = clamp(((2 * (low + count) - 1) * n + reach + m) // (2 * m), first, n)
    return first, where(count == 0, first, stop)


class Stretch(NamedTuple):
    """Of an axis of `whole` pixels, the `length` from `first` on become `resized`."""

    whole: Number
    first: Number
    length: Number
    resized: Number


@dataclass(frozen=True, eq=False)
class Resample(Op):
    axes: Mapping[str, Stretch]  # every spatial one
    interpolation: str
    antialias: bool
    when: Number = 1  # if it is 0, the stretches change nothing
    like: str | None = None  # as the steps' argument

    def effect(self) -> Effect:
        return Effect(moves=True, reshapes=True, blends="nearest" not in self.interpolation)

    def lower(self, passes: Passes) -> None:
        interpolation = self.interpolation.removesuffix("-exact") if passes.blends else "nearest"
        if interpolation != "nearest" and host_dtype(passes.dtype).kind not in "biuf":
            raise TypeError(
                f"Resizing blends real numbers, but got dtype {dtype_name(passes.dtype)}. Use "
                'interpolation="nearest", or pass the input as a mask.'
            )
        # An earlier resizing saves more by taking the crop than this one would.
        follows_resizing = bool(passes.done) and isinstance(passes.done[-1], ResamplePass)
        spans = passes.make_source(
            takes_crop=is_constant(self.when, 1) and not follows_resizing,
            only_moves=interpolation == "nearest",
        )
        scalings = {}
        for axis, stretch in self.axes.items():
            _, first, length, resized = (number * passes.factors[axis] for number in stretch)
            scalings[axis] = AxisScaling(spans[axis][0] + first, length, resized)
        passes.add(
            ResamplePass,
            sizes={axis: scaling.resized for axis, scaling in scalings.items()},
            when=self.when,
            scalings=scalings,
            interpolation=interpolation,
            antialias=self.antialias or bool(self.like and passes.pil_mode),
            premultiply=passes.pil_mode in ("RGBA", "LA"),
            sources=tuple(range(len(passes.letters))),
            nearest_rule=self._nearest_rule(passes) if interpolation == "nearest" else "centre",
            turns=self._turns(passes) if interpolation in ("bicubic", "lanczos") else "none",
        )

    def _nearest_rule(self, passes: Passes) -> str:
        is_typed_tensor = passes.makes_tensor and torch_backend().is_pixel_class(passes.cls)
        is_torchvisions = passes.is_image or passes.pil_mode or is_typed_tensor
        if not (self.like and is_torchvisions and len(self.axes) == 2):
            return "centre"
        if not passes.makes_tensor:
            return "pillow"
        return "torch_exact" if self.interpolation == "nearest-exact" else "torch"

    def _turns(self, passes: Passes) -> str:
        """Only filters that overshoot show the difference."""
        is_plain = len(self.axes) == 2 and passes.pil_mode not in ("RGBA", "LA")
        if not (self.like and is_plain and dtype_name(passes.dtype) == "uint8"):
            return "none"
        if passes.makes_tensor:  # which torchvision's first version resizes as floats
            return "width_first" if self.like == "torchvision.v2" else "none"
        return "width_first" if _pil.is_older_than(13) else "cheaper_first"

    def moves(self) -> Sequence[Move]:
        return [
            move
            for axis, (_, first, length, resized) in self.axes.items()
            for move in (Shift(axis, first), Scale(axis, length, resized))
        ]

    def mirrored(self, passes: Passes) -> Mapping[str, Reading]:
        return {}  # it has no border

    def inverse(self, fill: Fill) -> Sequence[Op]:
        back = {axis: Stretch(s.resized, 0, s.resized, s.length) for axis, s in self.axes.items()}
        outside = Outside("constant", fill, fill)
        borders = [
            Window(axis, length, whole, -first, length - whole, 0, outside)
            for axis, (whole, first, length, _) in self.axes.items()
        ]
        return [dataclasses.replace(self, axes=back), *borders]

    def phrases(self, show: Show) -> Sequence[str]:
        phrases = []
        for axis, (_, first, length, resized) in self.axes.items():
            if not is_constant(first, 0):
                phrases.append(f"{axis} offset {show(first)}")
            phrases.append(f"{axis} {show(length)} resized to {show(resized)}")
        return phrases
