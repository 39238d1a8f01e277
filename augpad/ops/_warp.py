"""Warp: reads each output pixel from where a map takes it. csrc/pixels/warp.h is followed here."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays._arrays import backend_of, constant, namespace, widest
from ..arrays._types import Array, Host, dtype_name, host_dtype, inverse
from ..cuda._forms import CudaForm
from ..expr._symbols import Number, is_constant, is_drawn
from ..expr._values import Values
from ..support._arguments import check_extendable
from ._blending import rounded_like
from ._boundary import source_index
from ._effect import Effect
from ._gather import as_bytes
from ._indexing import Indexing
from ._lowering import Fill, Passes
from ._maps import Map, Point
from ._moves import Move, Swap, rows_of
from ._op import MIRRORING_MODES, Op, Reading, Show
from ._pass import NativeForm, Pass, has_kernel_type
from ._regions import Extent, Spans, covering, lengths_of
from ._window import Outside

TAPS = {"nearest": 1, "bilinear": 2, "bicubic": 4}


class _AxisTaps(NamedTuple):
    """Along one source axis. Each array is (samples or 1, output pixels)."""

    indices: list[Array]
    outside: list[Array]
    fraction: Array  # a float64, or for narrower arithmetic its first 24 bits as an int32


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class WarpPass(Pass):
    map: Map
    taps: int
    mode: str
    fill: Host  # shaped to broadcast along the channels
    premultiplies: bool  # the last of these uint8 channels is an alpha that weighs the others
    reads_part: bool = False
    outline: str = "blended"  # or "cut" or "faded", as csrc/pixels/warp.h explains

    def native_form(self) -> NativeForm | None:
        if host_dtype(self.dtype).hasobject or (self.taps > 1 and not has_kernel_type(self.dtype)):
            return None
        name, parameters, own = self.map.native_form()
        settings = {
            "map": name,
            "dimensions": len(self.map.axes),
            "taps": self.taps,
            "mode": self.mode,
            "outline": self.outline,
            "premultiplies": self.premultiplies,
            "fill": as_bytes(self.fill, self.dtype, None),
        }
        return NativeForm("warp", parameters, {**own, **settings})

    def cuda_form(self) -> CudaForm | None:
        if self.premultiplies or (form := self.native_form()) is None:
            return None
        return CudaForm("warp", form.parameters, {**form.settings, "zero": bytes(8)})

    is_local = True

    @property
    def takes_window(self) -> bool:
        return self.reads_part

    def narrowed(self, wanted: Spans, source: Extent) -> tuple[Spans, list[Pass]]:
        needed, shape = dict(wanted), lengths_of(wanted, self.shape)
        axes = list(map(self.letters.index, self.map.axes))
        corner = [wanted.get(axis, (0, 0))[0] for axis in axes]
        bounds, shifts = self.map.bounds(corner, [shape[axis] for axis in axes], self.taps), []
        for axis, (low, high) in zip(axes, bounds, strict=True):
            needed[axis], shift = covering(low, high, source.shape[axis], self.mode, source.wraps)
            shifts.append(shift)
        part = self.map.shifted(corner, shifts)
        return needed, [dataclasses.replace(self, map=part, shape=shape)]

    def run(self, array: Array, values: Values) -> Array:
        if self.outline == "blended":
            return self._run(array, self.fill, values)
        xp, inside = namespace(array), self._run(array, np.zeros_like(self.fill), values)
        floats = widest(array, np.dtype(np.float64))
        fill, share = constant(self.fill, array, floats), self._share_inside(array, values)
        faded = rounded_like((xp.astype(inside, floats) - fill) * share + fill, array)
        return xp.where(share == 1, inside, xp.where(share > 0, faded, rounded_like(fill, array)))

    def _share_inside(self, array: Array, values: Values) -> Array:
        """For each output pixel, the share of its blend that comes from inside the source."""
        xp, indexing = namespace(array), Indexing(array, values)
        axes = [self.letters.index(letter) for letter in self.map.axes]
        size = [values(self.shape[axis]) for axis in axes[::-1]]
        share: Array = 1.0
        for (index, fraction), axis in zip(
            self.map.positions(indexing, size, 2), axes, strict=True
        ):
            before, after = ((x >= 0) & (x < array.shape[axis]) for x in (index, index + 1))
            weight = xp.astype(xp.floor(fraction * 2.0**24), xp.float32) * 2.0**-24
            weight = xp.floor(weight + weight) if self.outline == "cut" else weight
            shares = [xp.astype(each, xp.float32) for each in (before, after)]
            share = share * (shares[0] + weight * (shares[1] - shares[0]))
        grid = share if axes[0] > axes[1] else xp.permute_dims(share, (0, 2, 1))
        lengths = {0: grid.shape[0]} | dict(zip(axes[::-1], size, strict=True))
        return indexing.to_library(xp.reshape(grid, [lengths.get(n, 1) for n in range(array.ndim)]))

    def _run(self, array: Array, host_fill: Host, values: Values) -> Array:
        fill = constant(host_fill, array, array.dtype)
        xp, dtype = namespace(array), host_dtype(array.dtype)
        if self.taps == 1:  # the cast restores the byte order, which NumPy's `where` drops
            moved = backend_of(array).moved(
                functools.partial(self._warp, values=values), array, fill
            )
            return xp.astype(moved, array.dtype, copy=False)
        is_bilinear = self.taps == 2 and self.map.axes == "WH"
        if dtype == np.uint8 and is_bilinear and not self.premultiplies:
            return self._warp(array, fill, values)
        floats = widest(
            array, np.dtype("f4" if dtype.itemsize <= 2 or dtype == np.float32 else "f8")
        )
        wide, fill = xp.astype(array, floats), xp.astype(fill, floats)
        if not self.premultiplies:
            return rounded_like(self._warp(wide, fill, values), array)
        fill = np.broadcast_to(fill, (1, 1, wide.shape[-1])).copy()
        for pixels in wide, fill:
            pixels[..., :-1] *= pixels[..., -1:]
        warped = self._warp(wide, fill, values)
        alpha = warped[..., -1:]
        warped[..., :-1] = np.where(alpha > 0.5, warped[..., :-1] / np.maximum(alpha, 0.5), 0)
        return rounded_like(warped, array)

    def _warp(self, array: Array, fill: Array, values: Values) -> Array:
        """With the map's axes as one last axis, each tap is one look-up along it."""
        xp, spatial = namespace(array), list(map(self.letters.index, self.map.axes[::-1]))
        order = (*[axis for axis in range(array.ndim) if axis not in spatial], *spatial)
        array, fill = xp.permute_dims(array, order), xp.permute_dims(fill, order)
        others, source = array.shape[: -len(spatial)], array.shape[-len(spatial) :]
        size = [values(self.shape[axis]) for axis in spatial]
        flat = xp.reshape(array, (*others, math.prod(source)))
        fill = xp.reshape(fill, fill.shape[: flat.ndim])
        if 0 in (*array.shape, *size):
            warped = xp.asarray(xp.broadcast_to(fill, (*others, math.prod(size))), copy=True)
        else:
            warped = self._sample(flat, fill, source[::-1], size, values)
        return xp.permute_dims(xp.reshape(warped, (*others, *size)), inverse(order))

    def _sample(
        self, flat: Array, fill: Array, extents: Sequence[int], size: Sequence[int], values: Values
    ) -> Array:
        xp, last, indexing = namespace(flat), flat.ndim - 1, Indexing(flat, values)
        axes = list(self._find_taps(flat, values, extents, size))

        def tap(*numbers: int) -> Array:
            """The numbers of the tap along each axis, with x last."""
            index: Array = 0
            taps = list(zip(numbers, axes[::-1], extents[::-1], strict=True))
            for number, axis, extent in taps:
                index = index * extent + axis.indices[number]
            taken = indexing.take(flat, index, last, self.batched)
            if self.mode != "constant":
                return taken
            outside = functools.reduce(operator.or_, [axis.outside[n] for n, axis, _ in taps])
            return xp.where(indexing.spread(outside, last), fill, taken)

        if self.taps == 1:
            return tap(*[0] * len(axes))
        fractions = [indexing.spread(axis.fraction, last) for axis in axes]
        if flat.dtype == xp.uint8:
            return _blend_bytes(tap, fractions[0] >> 9, fractions[1] >> 9)
        if flat.dtype == xp.float32:
            fractions = [xp.astype(bits, xp.float32) * 2.0**-24 for bits in fractions]

        def blended(*numbers: int) -> Array:
            if len(numbers) == len(axes):
                return tap(*numbers)
            inner = [blended(*numbers, number) for number in range(self.taps)]
            return _blend(inner, fractions[-1 - len(numbers)])

        return blended()

    def _find_taps(
        self, flat: Array, values: Values, extents: Sequence[int], size: Sequence[int]
    ) -> Iterator[_AxisTaps]:
        on_host = backend_of(flat).lacks_float64(flat)
        indexing = Indexing(flat.new_empty(0, device="cpu") if on_host else flat, values)
        xp = indexing.xp

        def flattened(grid: Array) -> Array:
            row = xp.reshape(grid, (grid.shape[0], math.prod(size)))
            return row.to(flat.device) if on_host else row

        found = self.map.positions(indexing, size, self.taps)
        for (index, fraction), extent in zip(found, extents, strict=True):
            places = [index + tap for tap in range(self.taps)]
            if dtype_name(flat.dtype) == "float64":
                fraction = xp.astype(fraction, xp.float64)
            else:
                fraction = xp.astype(fraction * 2.0**24, xp.int32)
            yield _AxisTaps(
                [flattened(source_index(xp, place, extent, self.mode)) for place in places],
                [flattened((place < 0) | (place >= extent)) for place in places],
                flattened(fraction),
            )


def _blend_bytes(tap: Callable[[int, int], Array], across: Array, down: Array) -> Array:
    xp = namespace(across)

    def blend(a: Array, b: Array, weight: Array) -> Array:
        return a + (((b - a) * weight + 2**14) >> 15)

    def row(v: int) -> Array:
        return blend(
            xp.astype(tap(v, 0), xp.int32) << 6, xp.astype(tap(v, 1), xp.int32) << 6, across
        )

    return xp.astype((blend(row(0), row(1), down) + 32) >> 6, xp.uint8)


def _blend(taps: Sequence[Array], fraction: Array) -> Array:
    xp, base = namespace(fraction), taps[len(taps) // 2 - 1]
    with np.errstate(invalid="ignore", over="ignore"):
        if len(taps) == 2:
            rise = taps[1] - base
        else:
            left, right = taps[1] - taps[0], taps[3] - taps[2]
            cubed = left + right
            rise = (taps[2] - taps[0]) + fraction * (fraction * cubed - (left + cubed))
        blended = base + fraction * rise
    return xp.where(xp.isnan(blended) & ((fraction == 0) | xp.isinf(base)), base, blended)


@dataclasses.dataclass(frozen=True, eq=False)
class Warp(Op):
    """Each output pixel is read from where the map takes it. It is skipped unless `when`."""

    map: Map
    before: Point  # the lengths of the map's axes
    after: Point
    interpolation: str = "nearest"
    outside: Outside = Outside()  # noqa: RUF009 (a tuple)
    when: Number = 1
    drawn: Mapping[str, Number] = dataclasses.field(default_factory=dict)  # for a plan's `repr`
    is_whole: bool = False  # it only reorders the pixels, so it has no border
    swaps: tuple[tuple[int, int], ...] = ()  # joints that trade places
    planar: bool = False  # the passes around it are faster with the channels outermost
    reads_part: bool = False  # most of the source is expected to stay out of view
    like: str | None = None  # as the steps' argument, or "pillow" for its outline on tensors too

    @property
    def suits_gpu(self) -> bool:
        return all(is_constant(a - b, 0) for a, b in zip(self.after, self.before, strict=True))

    def effect(self) -> Effect:
        effect = self.outside.effect(blends=self.interpolation != "nearest")
        return effect._replace(reshapes=self.is_whole)

    def lower(self, passes: Passes) -> None:
        taps = TAPS[self.interpolation] if passes.blends else 1
        if taps > 1 and host_dtype(passes.dtype).kind not in "biuf":
            raise TypeError(
                f"interpolation={self.interpolation!r} needs real numbers, but got dtype "
                f'{dtype_name(passes.dtype)}. Use "nearest".'
            )
        mode, fill = ("edge", 0) if self.is_whole else passes.rule(*self.outside)
        for axis in () if self.is_whole else self.map.axes[::-1]:
            if not is_drawn(length := passes.axis(axis).size):
                check_extendable(passes.letters.index(axis), length, mode)
        premultiplies, outline = taps > 1 and passes.pil_mode in ("RGBA", "LA"), "blended"
        if self.like and taps > 1 and mode == "constant" and passes.is_image and not premultiplies:
            is_pillows = self.like == "pillow" or not passes.makes_tensor
            outline = "cut" if is_pillows else "blended" if fill is None else "faded"
        passes.make_source(planar=self.planar, only_moves=taps == 1)
        factors = [passes.factors[axis] for axis in self.map.axes]
        lengths = zip(self.map.axes, self.after, factors, strict=True)
        passes.add(
            WarpPass,
            sizes={axis: length * factor for axis, length, factor in lengths},
            planar=self.planar,
            when=self.when,
            map=self.map.at_scale(factors),
            reads_part=self.reads_part,
            taps=taps,
            mode="edge" if outline == "cut" else mode,
            outline=outline,
            fill=passes.along_channels(passes.pixel(fill if mode == "constant" else 0)),
            premultiplies=premultiplies,
        )

    def mirrored(self, passes: Passes) -> Mapping[str, Reading]:
        mode, factors = self.outside.mode, [passes.factors[axis] for axis in self.map.axes]
        if mode not in MIRRORING_MODES:
            return {}
        rows = rows_of(self.map.at_scale(factors).lines(self.when))
        return {
            axis: Reading((*slopes, 0)[:3], start, length * factor, mode)
            for axis, (*slopes, start), length, factor in zip(
                self.map.axes, rows, self.before, factors, strict=True
            )
        }

    def moves(self) -> Sequence[Move]:
        move = self.map.move(self.when)
        return [move, Swap(self.swaps, self.when)] if self.swaps else [move]

    def inverse(self, fill: Fill) -> Sequence[Op]:
        return [
            dataclasses.replace(
                self,
                map=self.map.inverted(),
                before=self.after,
                after=self.before,
                outside=Outside("constant", fill, fill),
                reads_part=False,
                like=None,
            )
        ]

    def phrases(self, show: Show) -> Sequence[str]:
        return [f"{name} {show(number)}" for name, number in self.drawn.items()]
