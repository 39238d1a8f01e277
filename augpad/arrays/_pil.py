"""PIL images as arrays and back, with their mode, palette and `info`."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..support._imports import imported
from . import _native
from ._types import Host

Window: TypeAlias = tuple[int, ...]  # top, bottom, left, right

# Modes whose memory Pillow's Arrow export shows as `tobytes` gives it: bytes per pixel, per band.
_EXPORTED = {
    **dict.fromkeys(("L", "P"), (1, 1)),
    **dict.fromkeys(("RGB", "RGBA", "RGBX", "RGBa", "CMYK", "YCbCr", "HSV", "I", "F"), (4, 1)),
    **dict.fromkeys(("LA", "La", "PA"), (4, 3)),
}


def is_pil(value: object) -> bool:
    module = imported("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def is_older_than(version: int) -> bool:
    """False if Pillow is not installed."""
    if importlib.util.find_spec("PIL") is None:
        return False
    return int(importlib.import_module("PIL").__version__.partition(".")[0]) < version


def image_class() -> type:
    return sys.modules["PIL.Image"].Image


@functools.cache
def pixel(mode: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    from PIL import ImageMode

    description = ImageMode.getmode(mode)
    bands = len(description.bands)
    return (bands,) if bands > 1 else (), np.dtype(description.typestr)


def describe(image: Any) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape and dtype of the image as an array."""
    if image.format == "TIFF":  # Pillow 10 turns it upright only when it loads
        image.load()
    channels, dtype = pixel(image.mode)
    width, height = image.size
    return (height, width, *channels), dtype


def form_of(image: Any) -> tuple[str, tuple[int, ...]]:
    """The mode and the shape. A file is loaded first, as that may change both."""
    if type(image) is not sys.modules["PIL.Image"].Image:
        image.load()
    mode, (width, height) = image.mode, image.size
    return mode, (height, width, *pixel(mode)[0])


def read(image: Any, window: Window | None = None, copy: bool = True) -> Host:
    """The pixels of a loaded image, or only those of a window, read-only.

    `copy=False` is for an image that nothing will change again.
    """
    top, bottom, left, right = window or (0, image.height, 0, image.width)
    is_cropped = copy or window or image.readonly  # the export of one that maps a buffer crashes
    part = image.im.crop((left, top, right, bottom)) if is_cropped else image.im
    mode, kernels = part.mode, _native.kernels
    channels, dtype = pixel(mode)
    shape = (bottom - top, right - left, *channels)
    has_dense_rows = sys.modules["PIL.Image"].core.get_alignment() == 1
    if kernels and mode in _EXPORTED and has_dense_rows and bottom > top and right > left:
        try:
            return kernels.view_arrow(part.__arrow_c_array__(), shape, dtype, *_EXPORTED[mode])
        except (AttributeError, ValueError):  # before Pillow 11.2, or in several blocks of memory
            pass
    if mode == "1":  # whose true pixels are bytes of 255, which is no proper bool
        return np.asarray(image._new(part)).view(np.uint8) != 0
    return np.ndarray(shape, dtype, image._new(part).tobytes())


def crop(window: Window, image: Any) -> Any:
    top, bottom, left, right = window
    image.load()  # which also gives the pixels a palette that was set since
    return image._new(image.im.crop((left, top, right, bottom)))


def writer(mode: str) -> Callable[[Host, Any], Any]:
    """What makes an image of this mode from pixels, with the palette and `info` of a model."""
    return functools.partial(_write, mode)


def _write(mode: str, pixels: Host, model: Any) -> Any:
    size, packing = (pixels.shape[1], pixels.shape[0]), "1;8" if mode == "1" else mode
    pixels = pixels.astype(pixel(mode)[1], copy=False)  # kernels give native byte order
    image = sys.modules["PIL.Image"].new(mode, size, None)  # not filled first
    image.frombytes(pixels, "raw", packing)
    if mode in ("P", "PA") and model.palette:
        image.putpalette(bytes(model.getpalette(model.palette.mode)), model.palette.mode)
    image.info = model.info.copy()
    return image
