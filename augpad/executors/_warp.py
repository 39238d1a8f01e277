"""The pass that warps. csrc/loops/warp_loops.h defines its arithmetic, which is followed here."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..expressions._symbols import Number, real
from ..expressions._values import Values
from ..support._arrays import (
    Array,
    Host,
    constant,
    dtype_name,
    host_dtype,
    inverse,
    is_tensor,
    lacks_float64,
    namespace,
    widest,
)
from ._blending import narrow
from ._boundary import source_index
from ._execute import tensors
from ._gather import INDEX_MODES, _encoded
from ._pass import NativeForm, Pass, has_kernel_type
from ._portable import Indexing

# (a, b, c, d, e, f) takes the centre of pixel (x, y) to (a x + b y + c, d x + e y + f).
Matrix: TypeAlias = tuple[Number, Number, Number, Number, Number, Number]

TAPS = {"nearest": 1, "bilinear": 2, "bicubic": 4}
_UNIT = 2.0**32
_FAR = 2.0**40


class _AxisTaps(NamedTuple):
    """Along one source axis. Each array is (samples or 1, output pixels)."""

    indices: list[Array]
    outside: list[Array]
    fraction: Array  # a float64, or for narrower arithmetic its first 24 bits as an int32


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class WarpPass(Pass):
    matrix: Matrix  # from the output to the source
    taps: int
    mode: str
    fill: Host  # shaped to broadcast along the channels
    premultiplies: bool  # the last of these uint8 channels is an alpha that weighs the others

    def native_form(self) -> NativeForm | None:
        if host_dtype(self.dtype).hasobject or (self.taps > 1 and not has_kernel_type(self.dtype)):
            return None
        return NativeForm(
            "warp",
            list(map(real, self.matrix)),
            [self.taps, INDEX_MODES.index(self.mode), int(self.premultiplies)],
            blobs=[_encoded(self.fill, self.dtype, None)],
        )

    def run(self, array: Array, values: Values) -> Array:
        fill = constant(self.fill, array, array.dtype)
        if self.taps == 1 and is_tensor(array):
            return tensors().moved(functools.partial(self._warp, values=values), array, fill)
        xp, dtype = namespace(array), host_dtype(array.dtype)
        if self.taps == 1:  # the cast restores the byte order, which NumPy's `where` drops
            return xp.astype(self._warp(array, fill, values), array.dtype, copy=False)
        if dtype == np.uint8 and self.taps == 2 and not self.premultiplies:
            return self._warp(array, fill, values)
        floats = widest(
            array, np.dtype("f4" if dtype.itemsize <= 2 or dtype == np.float32 else "f8")
        )
        wide, fill = xp.astype(array, floats), xp.astype(fill, floats)
        if not self.premultiplies:
            return narrow(self._warp(wide, fill, values), array)
        fill = np.broadcast_to(fill, (1, 1, wide.shape[-1])).copy()
        for pixels in wide, fill:
            pixels[..., :-1] *= pixels[..., -1:]
        warped = self._warp(wide, fill, values)
        alpha = warped[..., -1:]
        warped[..., :-1] = np.where(alpha > 0.5, warped[..., :-1] / np.maximum(alpha, 0.5), 0)
        return narrow(warped, array)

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
        x = self._find_taps(flat, values, self.matrix[:3], width, size)
        y = self._find_taps(flat, values, self.matrix[3:], height, size)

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
        self, flat: Array, values: Values, line: Sequence[Number], extent: int, size: Sequence[int]
    ) -> _AxisTaps:
        on_host = lacks_float64(flat)
        indexing = Indexing(flat.new_empty(0, device="cpu") if on_host else flat, values)
        xp = indexing.xp
        rows, columns = (xp.astype(indexing.arange(length), xp.float64) for length in size)
        zero = xp.reshape(rows[:1], (1, 1))
        per_column, per_row, start = (
            xp.floor((zero + indexing.column(number)) * _UNIT + 0.5) / _UNIT for number in line
        )
        position = (per_column * columns)[:, None, :] + (per_row * rows + start)[:, :, None]
        position = xp.reshape(position, (position.shape[0], size[0] * size[1]))
        position = xp.clip(xp.where(position > -_FAR, position, -_FAR), None, _FAR) + (
            1 - self.taps / 2
        )
        floor = xp.floor(position)
        places = [xp.astype(floor, xp.int64) + tap for tap in range(self.taps)]
        indices = [source_index(xp, place, extent, self.mode) for place in places]
        outside = [(place < 0) | (place >= extent) for place in places]
        fraction = position - floor
        if dtype_name(flat.dtype) != "float64":
            fraction = xp.astype(fraction * 2.0**24, xp.int32)
        if on_host:
            indices, outside = (
                [each.to(flat.device) for each in taps] for taps in (indices, outside)
            )
            fraction = fraction.to(flat.device)
        return _AxisTaps(indices, outside, fraction)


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
