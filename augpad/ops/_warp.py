"""Warp: reads each output pixel from where a map takes it. csrc/pixels/warp.h is followed here."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays._arrays import backend_of, constant, namespace, widest
from ..arrays._types import Array, Host, dtype_name, host_dtype, inverse
from ..expr._symbols import Number, is_drawn
from ..expr._values import Values
from ..support._arguments import check_extendable
from ._blending import rounded_like
from ._boundary import source_index
from ._effect import Effect
from ._gather import as_bytes
from ._indexing import Indexing
from ._lowering import Fill, Passes
from ._maps import Map, Pair
from ._moves import Move, Swap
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

    def native_form(self) -> NativeForm | None:
        if host_dtype(self.dtype).hasobject or (self.taps > 1 and not has_kernel_type(self.dtype)):
            return None
        name, parameters = self.map.native_form()
        settings = {"map": name, "taps": self.taps, "mode": self.mode}
        fill = as_bytes(self.fill, self.dtype, None)
        return NativeForm(
            "warp", parameters, settings | {"premultiplies": self.premultiplies, "fill": fill}
        )

    is_local = True

    def narrowed(self, wanted: Spans, source: Extent) -> tuple[Spans, list[Pass]]:
        needed, shape = dict(wanted), lengths_of(wanted, self.shape)
        columns, rows = map(self.letters.index, "WH")
        corner = wanted.get(columns, (0, 0))[0], wanted.get(rows, (0, 0))[0]
        bounds, shifts = self.map.bounds(corner, (shape[columns], shape[rows]), self.taps), []
        for axis, (low, high) in zip((columns, rows), bounds, strict=True):
            needed[axis], shift = covering(low, high, source.shape[axis], self.mode, source.wraps)
            shifts.append(shift)
        part = self.map.shifted(corner, (shifts[0], shifts[1]))
        return needed, [dataclasses.replace(self, map=part, shape=shape)]

    def run(self, array: Array, values: Values) -> Array:
        fill = constant(self.fill, array, array.dtype)
        xp, dtype = namespace(array), host_dtype(array.dtype)
        if self.taps == 1:  # the cast restores the byte order, which NumPy's `where` drops
            moved = backend_of(array).moved(
                functools.partial(self._warp, values=values), array, fill
            )
            return xp.astype(moved, array.dtype, copy=False)
        if dtype == np.uint8 and self.taps == 2 and not self.premultiplies:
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
        """With H and W as one last axis, each tap is one look-up along it."""
        xp, spatial = namespace(array), (self.letters.index("H"), self.letters.index("W"))
        order = (*[axis for axis in range(array.ndim) if axis not in spatial], *spatial)
        array, fill = xp.permute_dims(array, order), xp.permute_dims(fill, order)[..., 0]
        *others, height, width = array.shape
        size = [values(self.shape[axis]) for axis in spatial]
        flat = xp.reshape(array, (*others, height * width))
        if 0 in (*array.shape, *size):
            warped = xp.asarray(xp.broadcast_to(fill, (*others, size[0] * size[1])), copy=True)
        else:
            warped = self._sample(flat, fill, (height, width), size, values)
        return xp.permute_dims(xp.reshape(warped, (*others, *size)), inverse(order))

    def _sample(
        self, flat: Array, fill: Array, source: Sequence[int], size: Sequence[int], values: Values
    ) -> Array:
        xp, last, indexing = namespace(flat), flat.ndim - 1, Indexing(flat, values)
        height, width = source
        x, y = self._find_taps(flat, values, (width, height), size)

        def tap(v: int, u: int) -> Array:
            taken = indexing.take(flat, y.indices[v] * width + x.indices[u], last, self.batched)
            if self.mode != "constant":
                return taken
            return xp.where(indexing.spread(y.outside[v] | x.outside[u], last), fill, taken)

        if self.taps == 1:
            return tap(0, 0)
        across, down = (indexing.spread(axis.fraction, last) for axis in (x, y))
        if flat.dtype == xp.uint8:
            return _blend_bytes(tap, across >> 9, down >> 9)
        if flat.dtype == xp.float32:
            across, down = (xp.astype(bits, xp.float32) * 2.0**-24 for bits in (across, down))
        taps = range(self.taps)
        return _blend([_blend([tap(v, u) for u in taps], across) for v in taps], down)

    def _find_taps(
        self, flat: Array, values: Values, extents: Sequence[int], size: Sequence[int]
    ) -> Iterator[_AxisTaps]:
        on_host = backend_of(flat).lacks_float64(flat)
        indexing = Indexing(flat.new_empty(0, device="cpu") if on_host else flat, values)
        xp = indexing.xp

        def flattened(grid: Array) -> Array:
            row = xp.reshape(grid, (grid.shape[0], size[0] * size[1]))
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
    before: Pair  # the width and the height
    after: Pair
    interpolation: str = "nearest"
    outside: Outside = Outside()  # noqa: RUF009 (a tuple)
    when: Number = 1
    drawn: Mapping[str, Number] = dataclasses.field(default_factory=dict)  # for a plan's `repr`
    is_whole: bool = False  # it only reorders the pixels, so it has no border
    swaps: tuple[tuple[int, int], ...] = ()  # joints that trade places
    planar: bool = False  # the passes around it are faster with the channels outermost

    def effect(self) -> Effect:
        return self.outside.effect(blends=self.interpolation != "nearest")

    def lower(self, passes: Passes) -> None:
        taps = TAPS[self.interpolation] if passes.blends else 1
        if taps > 1 and host_dtype(passes.dtype).kind not in "biuf":
            raise TypeError(
                f"interpolation={self.interpolation!r} needs real numbers, but got dtype "
                f'{dtype_name(passes.dtype)}. Use "nearest".'
            )
        mode, fill = ("edge", 0) if self.is_whole else passes.rule(*self.outside)
        for axis in () if self.is_whole else "HW":
            if not is_drawn(length := passes.axis(axis).size):
                check_extendable(passes.letters.index(axis), length, mode)
        passes.make_source(planar=self.planar, only_moves=taps == 1)
        factor = passes.factors["W"]
        passes.add(
            WarpPass,
            sizes={"W": self.after[0] * factor, "H": self.after[1] * factor},
            planar=self.planar,
            when=self.when,
            map=self.map.at_scale(factor),
            taps=taps,
            mode=mode,
            fill=passes.along_channels(passes.pixel(fill if mode == "constant" else 0)),
            premultiplies=taps > 1 and passes.pil_mode in ("RGBA", "LA"),
        )

    def mirrored(self, passes: Passes) -> Mapping[str, Reading]:
        mode, factor = self.outside.mode, passes.factors["W"]
        if mode not in MIRRORING_MODES:
            return {}
        a, b, c, d, e, f = self.map.at_scale(factor).lines(self.when)
        width, height = self.before
        return {
            "W": Reading((a, b, 0), c, width * factor, mode),
            "H": Reading((d, e, 0), f, height * factor, mode),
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
            )
        ]

    def phrases(self, show: Show) -> Sequence[str]:
        return [f"{name} {show(number)}" for name, number in self.drawn.items()]
