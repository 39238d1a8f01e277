"""The colour steps and filters as the textbooks give them, on one HWC picture, in float64."""

import numpy as np


def white_of(image):
    return np.iinfo(image.dtype).max if image.dtype.kind == "u" else 1


def _stored(values, image):
    values = np.clip(values, 0, white_of(image))
    return (np.floor(values + 1e-9) if image.dtype.kind == "u" else values).astype(image.dtype)


def _grey(image):
    if image.shape[2] == 1:
        return image.astype("f8")
    grey = (image.astype("f8") @ [0.2989, 0.587, 0.114])[..., None]
    return np.floor(grey + 1e-9) if image.dtype.kind == "u" else grey


def _blend(image, other, factor):
    return _stored(factor * image.astype("f8") + (1 - factor) * other, image)


def brightness(image, factor):
    return _blend(image, 0, factor)


def contrast(image, factor):
    return _blend(image, _grey(image).mean(), factor)


def saturation(image, factor):
    return _blend(image, _grey(image), factor)


def hue(image, turns):
    if image.shape[2] == 1:
        return image
    rgb = image.astype("f8")
    high, chroma = rgb.max(2, keepdims=True), np.ptp(rgb, 2, keepdims=True)
    top = rgb.argmax(2)[..., None]
    after, before = (np.take_along_axis(rgb, (top + n) % 3, 2) for n in (1, 2))
    sixths = 2 * top + (after - before) / np.where(chroma, chroma, 1) + 6 * turns
    k = (sixths + np.array([5, 3, 1])) % 6
    turned = high - chroma * np.clip(np.minimum(k, 4 - k), 0, 1)
    return _stored(turned + 0.5 * (image.dtype.kind == "u"), image)


def grey(image, channels=None):
    return _stored(np.repeat(_grey(image), channels or image.shape[2], 2), image)


def invert(image):
    return (white_of(image) - image.astype("f8")).astype(image.dtype)


def solarize(image, threshold):
    return np.where(image.astype("f8") >= threshold, invert(image), image)


def posterize(image, bits):
    step = (white_of(image) + (image.dtype.kind == "u")) / 2**bits
    return _stored(np.minimum(image.astype("f8") // step, 2**bits - 1) * step, image)


def autocontrast(image):
    values = image.astype("f8")
    low, span = values.min((0, 1)), np.ptp(values, (0, 1))
    stretched = (values - low) * white_of(image) / np.where(span, span, 1)
    return _stored(np.where(span, stretched, values), image)


def equalize(image):
    result, is_integer = image.copy(), image.dtype.kind == "u"
    width = (white_of(image) + 1) // 256
    for channel in np.moveaxis(result, 2, 0):
        working = channel.astype(np.promote_types(image.dtype, "f4"))
        bins = (channel // width if is_integer else working * 255.999).astype(int)
        counts = np.bincount(bins.ravel())
        if step := counts[:-1].sum() // 255:
            table = np.minimum((np.cumsum(counts) - counts + step // 2) // step, 255)
            channel[...] = table[bins] * (width if is_integer else 1 / 255)
    return result


def _convolved(image, kernel):
    widths = [(n // 2, n // 2) for n in kernel.shape]
    padded = np.pad(image.astype("f8"), [*widths, (0, 0)], "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape, (0, 1))
    result = np.einsum("hwcij,ij", windows, kernel / kernel.sum()).transpose(1, 2, 0)
    return np.round(result) if image.dtype.kind == "u" else result


def sharpen(image, factor):
    smooth = _convolved(image, np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]]))
    result = image.copy()
    result[1:-1, 1:-1] = _blend(image, smooth, factor)[1:-1, 1:-1]
    return result


def blur(image, width, height, sigma):
    y, x = np.ogrid[-(height // 2) : height // 2 + 1, -(width // 2) : width // 2 + 1]
    return _convolved(image, np.exp(-(x * x + y * y) / (2 * sigma**2))).astype(image.dtype)


def assert_close(result, expected):
    """Within one level for integers, and a few roundings for floats."""
    assert result.shape == expected.shape
    assert result.dtype.name == expected.dtype.name
    floats = {"float16": 1e-3, "float32": 1e-5, "float64": 1e-9}
    tolerance = floats.get(expected.dtype.name, 1)
    np.testing.assert_allclose(result.astype("f8"), expected.astype("f8"), 0, tolerance)
