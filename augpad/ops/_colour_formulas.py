"""The adjustments of colours in array operations.

They take the same steps, in the same precision, as csrc/loops/colour_loops.cpp.
"""

import enum
import math
from collections.abc import Callable

import numpy as np

from ..arrays._arrays import device_of, widest
from ..arrays._types import Array, along, inverse
from ..expr._symbols import Number, floor, look_up
from ._levels import Levels


class Adjustment(enum.IntEnum):
    """A draw may pick one by its number. The kernels know them by their names."""

    NONE = 0
    BRIGHTNESS = 1  # the amount is a factor, as for the next two
    CONTRAST = 2
    SATURATION = 3
    HUE = 4  # the amount is a share of a turn, from -0.5 to 0.5
    GREY = 5
    INVERT = 6
    SOLARIZE = 7  # the amount is the threshold
    POSTERIZE = 8  # the amount is the number of bits
    AUTOCONTRAST = 9
    EQUALIZE = 10


def _channels(levels: Levels) -> list[Array]:
    """Red, green and blue, or the grey alone, each with the axis C kept."""
    if "C" not in levels.letters:
        return [levels.pixels]
    axis = levels.letters.index("C")
    return [levels.pixels[along(axis, c, c + 1)] for c in range(levels.pixels.shape[axis])]


def _grey(levels: Levels, amount: Number = 0) -> Array:
    channels = _channels(levels)
    if len(channels) == 1:
        return levels.pixels
    grey = channels[0] * 0.2989 + channels[1] * 0.587 + channels[2] * 0.114
    return levels.xp.floor(grey) if levels.is_integer else grey


def _brightness(levels: Levels, factor: Number) -> Array:
    return levels.clamped(levels.pixels * levels.parameter(factor))


def _away_from(base: Array, levels: Levels, factor: Number) -> Array:
    return levels.clamped((levels.pixels - base) * levels.parameter(factor) + base)


def _contrast(levels: Levels, factor: Number) -> Array:
    xp, grey, axes = levels.xp, _grey(levels), levels.axes("HW")
    wide = widest(grey, np.dtype(np.float64))
    total = xp.sum(xp.astype(grey, wide), axis=axes, keepdims=True)
    mean = total / math.prod([grey.shape[axis] for axis in axes])
    return _away_from(xp.astype(mean, levels.real), levels, factor)


def _saturation(levels: Levels, factor: Number) -> Array:
    return (
        _away_from(_grey(levels), levels, factor) if len(_channels(levels)) > 1 else levels.pixels
    )


def _hue(levels: Levels, turns: Number) -> Array:
    """Hues are measured in units of the chroma, of which six make a turn."""
    xp, channels = levels.xp, _channels(levels)
    if len(channels) == 1:
        return levels.pixels
    r, g, b = channels
    high, low = xp.maximum(xp.maximum(r, g), b), xp.minimum(xp.minimum(r, g), b)
    chroma = high - low
    two = chroma + chroma
    three = two + chroma
    old = xp.where(high == r, g - b, xp.where(high == g, (b - r) + two, (r - g) - two))
    hue = old + chroma * levels.parameter(6 * turns)
    from_own = xp.concat([hue, hue - two, hue + two], axis=levels.letters.index("C"))
    from_opposite = xp.abs(xp.abs(from_own) - three)
    level = (low - chroma) + xp.minimum(from_opposite, (three + three) - from_opposite)
    turned = xp.maximum(low, xp.minimum(high, level))
    return turned * _HUE_STRETCH[levels.white] if levels.is_integer else levels.clamped(turned)


# Integers are scaled by this much before they are truncated, as torchvision does.
_HUE_STRETCH = {
    white: float((np.float32(white) + np.float32(nearly_one)) / np.float32(white))
    for white, nearly_one in ((255, 0.999), (65535, 0.99))
}


def _invert(levels: Levels, amount: Number = 0) -> Array:
    return levels.white - levels.pixels


def _solarize(levels: Levels, threshold: Number) -> Array:
    is_bright = levels.pixels >= levels.parameter(threshold)
    return levels.xp.where(is_bright, _invert(levels), levels.pixels)


def _posterize(levels: Levels, bits: Number) -> Array:
    xp, count = levels.xp, look_up([2.0**n for n in range(9)], floor(bits))
    step = levels.parameter((levels.white + levels.is_integer) / count)
    level = levels.clamped(xp.floor(levels.pixels / step), 0, 255)
    last = levels.parameter(count - 1)
    return xp.where(level > last, last, level) * step


def _autocontrast(levels: Levels, amount: Number) -> Array:
    xp, pixels, white = levels.xp, levels.pixels, float(levels.white)
    axes = levels.axes("HW")
    lowest = xp.min(pixels, axis=axes, keepdims=True)
    highest = xp.max(pixels, axis=axes, keepdims=True)
    is_flat = lowest == highest
    low, span = xp.where(is_flat, 0.0, lowest), xp.where(is_flat, white, highest - lowest)
    if not levels.is_integer:
        return levels.clamped((pixels - low) / span)
    # The small addition keeps a whole result from being truncated to the one below.
    return (pixels - low) * (xp.full_like(span, white) / span) + white * 2**-21


def _equalize(levels: Levels, amount: Number) -> Array:
    """Pillow's rule, on 256 bins. The array API cannot scatter, so a sort does the counting."""
    xp, axes = levels.xp, levels.axes("HW")
    order = (*[axis for axis in range(len(levels.letters)) if axis not in axes], *axes)
    moved = xp.permute_dims(levels.pixels, order)
    count = math.prod([levels.pixels.shape[axis] for axis in axes])
    planes = xp.reshape(moved, (-1, count))
    bin_width = (levels.white + 1) // 256
    scaled = planes / bin_width if levels.is_integer else planes * 255.999
    bins = xp.astype(xp.where(scaled > 0, levels.clamped(scaled, 0, 255), 0.0), xp.int32)
    # Each plane gets a range of 256 keys, so that one sorted row serves them all.
    keys = xp.reshape(
        xp.arange(planes.shape[0] * 256, dtype=xp.int32, device=device_of(bins)), (-1, 256)
    )
    own = xp.reshape(bins + keys[:, :1], (-1,))
    below = xp.reshape(
        xp.searchsorted(xp.sort(own, stable=False), xp.reshape(keys, (-1,))), (-1, 256)
    )
    below = below - below[:, :1]
    step = xp.max(xp.where(below < count, below, 0), axis=1, keepdims=True) // 255
    table = (below + step // 2) // xp.where(step > 0, step, 1)
    table = levels.clamped(xp.astype(table, levels.real), 0, 255)
    table = xp.reshape(table * (bin_width if levels.is_integer else 1 / 255), (-1,))
    equalized = xp.where(step > 0, xp.reshape(xp.take(table, own), planes.shape), planes)
    return xp.permute_dims(xp.reshape(equalized, moved.shape), inverse(order))


FORMULAS: dict[Adjustment, Callable[[Levels, Number], Array]] = {
    Adjustment.BRIGHTNESS: _brightness,
    Adjustment.CONTRAST: _contrast,
    Adjustment.SATURATION: _saturation,
    Adjustment.HUE: _hue,
    Adjustment.GREY: _grey,
    Adjustment.INVERT: _invert,
    Adjustment.SOLARIZE: _solarize,
    Adjustment.POSTERIZE: _posterize,
    Adjustment.AUTOCONTRAST: _autocontrast,
    Adjustment.EQUALIZE: _equalize,
}
