"""Blocks: what saving as a baseline JPEG and opening that does to an image, without the file.

The integer arithmetic is that of libjpeg, which Pillow uses. csrc/passes/jpeg_pass.cpp has the
same.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..arrays._arrays import backend_of, constant, namespace
from ..arrays._types import Array, Host, along, dtype_name, inverse
from ..expr._symbols import Number, where
from ..expr._values import Values
from ._indexing import Indexing
from ._lowering import Passes
from ._pass import NativeForm, WholePass
from ._value_op import ValueOp

# The steps at quality 50, from annex K of the standard (ITU-T T.81).
_LUMA_STEPS = np.array(
    [
        [16, 11, 10, 16, 24, 40, 51, 61],
        [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56],
        [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77],
        [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101],
        [72, 92, 95, 98, 112, 100, 103, 99],
    ],
    np.int32,
)
_CHROMA_STEPS = np.full((8, 8), 99, np.int32)
_CHROMA_STEPS[:4, :4] = [[17, 18, 24, 47], [18, 21, 26, 66], [24, 26, 56, 99], [47, 66, 99, 99]]

# Cosines times sqrt(2) * 2**13, by frequency and place. The second half mirrors the first.
_HALVES = [
    [8192, 8192, 8192, 8192],
    [11363, 9633, 6437, 2260],
    [10703, 4433, -4433, -10703],
    [9633, -2259, -11362, -6436],
    [8192, -8192, -8192, 8192],
    [6437, -11362, 2261, 9633],
    [4433, -10704, 10704, -4433],
    [2260, -6436, 9633, -11363],
]
_COSINES = np.array(
    [[*row, *[(-1) ** n * x for x in row[::-1]]] for n, row in enumerate(_HALVES)], np.int32
)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class JpegPass(WholePass):
    """Three channels are a colour, with chroma for each 2x2 pixels. Any others are each a grey."""

    percent: Number  # of the standard's steps

    def native_form(self) -> NativeForm:
        tables = np.ravel([_LUMA_STEPS, _CHROMA_STEPS]).tolist()
        return NativeForm("jpeg", {"percent": [self.percent]}, {"tables": tables})

    def run(self, array: Array, values: Values) -> Array:
        xp, last = namespace(array), [self.letters.index(x) for x in "CHW" if x in self.letters]
        if 0 in array.shape:
            return backend_of(array).copy(array)
        order = (*[axis for axis in range(array.ndim) if axis not in last], *last)
        pixels = xp.astype(xp.permute_dims(array, order), xp.int32)
        if len(last) == 3 and pixels.shape[-3] == 3:
            pixels = self._colour([pixels[..., c : c + 1, :, :] for c in range(3)], values)
        else:
            pixels = self._quantised(pixels, _LUMA_STEPS, values)
        return xp.permute_dims(xp.astype(pixels, xp.uint8), inverse(order))

    def _colour(self, rgb: Sequence[Array], values: Values) -> Array:
        (r, g, b), xp, middle = rgb, namespace(rgb[0]), (128 << 16) + 32767
        height, width = r.shape[-2:]
        luma = self._quantised(
            (19595 * r + 38470 * g + 7471 * b + 32768) >> 16, _LUMA_STEPS, values
        )
        chroma = -11059 * r - 21709 * g + 32768 * b, 32768 * r - 27439 * g - 5329 * b
        halved = _halved((xp.concat(chroma, axis=-3) + middle) >> 16)
        halved = self._quantised(halved, _CHROMA_STEPS, values)[..., : (width + 1) // 2]
        both = _doubled(halved, height, width) - 128
        blue, red = both[..., :1, :, :], both[..., 1:, :, :]
        changes = 91881 * red, -22554 * blue - 46802 * red, 116130 * blue
        return xp.clip(luma + ((xp.concat(changes, axis=-3) + 32768) >> 16), 0, 255)

    def _quantised(self, planes: Array, base: Host, values: Values) -> Array:
        """Through the transform and back. Blocks are (..., 8, ..., 8), with rows on axis -3."""
        xp, (*others, height, width) = namespace(planes), planes.shape
        rows, columns = -(-height // 8), -(-width // 8)
        blocks = _extended(planes, 8 * rows, 8 * columns) - 128
        blocks = xp.reshape(blocks, (*others, rows, 8, columns, 8))
        percent = Indexing(blocks, values).per_sample(self.percent, xp.int32)
        steps = xp.clip((constant(base[:, None], blocks) * percent + 50) // 100, 1, 255)
        found = _transformed(_transformed(blocks, _COSINES, -1, 11), _COSINES, -3, 15)
        found = xp.sign(found) * ((xp.abs(found) + 4 * steps) // (8 * steps)) * steps
        blocks = _transformed(_transformed(found, _COSINES.T, -3, 11), _COSINES.T, -1, 18)
        planes = xp.reshape(xp.clip(blocks + 128, 0, 255), (*others, 8 * rows, 8 * columns))
        return planes[..., :height, :width]


def _transformed(blocks: Array, matrix: Host, axis: int, shift: int) -> Array:
    total: Array = 1 << (shift - 1)
    for n in range(8):
        column = constant(matrix[:, n].reshape(8, *[1] * (-1 - axis)).copy(), blocks)
        total = total + blocks[along(blocks.ndim + axis, n, n + 1)] * column
    return total >> shift


def _taken(planes: Array, places: Host, axis: int) -> Array:
    """A place past an edge takes that edge."""
    index = constant(np.clip(places, 0, planes.shape[axis] - 1), planes)
    return namespace(planes).take(planes, index, axis=planes.ndim + axis)


def _extended(planes: Array, height: int, width: int) -> Array:
    return _taken(_taken(planes, np.arange(height), -2), np.arange(width), -1)


def _halved(planes: Array) -> Array:
    """Columns are added up to whole blocks before, and rows after. Odd columns round up."""
    height, width = planes.shape[-2:]
    planes = _extended(planes, height + height % 2, width + -width % 16)
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    biases = constant(np.arange(rows.shape[-1] // 2, dtype=np.int32) % 2 + 1, rows)
    return (rows[..., ::2] + rows[..., 1::2] + biases) >> 2


def _doubled(planes: Array, height: int, width: int) -> Array:
    """Each pixel is 3/4 of the nearest sample and 1/4 of the next, along both axes."""
    is_smooth = planes.shape[-1] > 2  # libjpeg does not smooth a narrower picture
    for axis, length in (-2, height), (-1, width):
        near, is_odd = np.divmod(np.arange(length), 2)
        planes = 3 * _taken(planes, near, axis) + _taken(
            planes, near + (2 * is_odd - 1) * is_smooth, axis
        )
    return (planes + constant((8 - is_odd).astype(np.int32), planes)) >> 4


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Jpeg(ValueOp):
    quality: Number

    suits_gpu = False

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        self.check_numbers(passes)
        if dtype_name(passes.dtype) != "uint8":
            raise TypeError(
                f"{self.step} takes uint8, as a JPEG file holds bytes, but got dtype "
                f"{dtype_name(passes.dtype)}. Put it before ToTensor and Normalize, or convert the "
                "image first."
            )
        passes.make_source()
        percent = where(self.quality < 50, 5000 // self.quality, 200 - 2 * self.quality)
        passes.add(JpegPass, when=self.when, percent=percent)
