"""PIL images as arrays and back, with their mode, palette and `info`."""

import functools
import sys
from typing import Any

import numpy as np

from ..engine._arrays import Host


def is_pil(value: object) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


@functools.cache
def _pixel(mode: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    from PIL import ImageMode

    description = ImageMode.getmode(mode)
    bands = len(description.bands)
    return (bands,) if bands > 1 else (), np.dtype(description.typestr)


def describe(image: Any) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape and dtype of the image as an array."""
    channels, dtype = _pixel(image.mode)
    width, height = image.size
    return (height, width, *channels), dtype


def read(image: Any) -> Host:
    if image.mode == "1":  # whose true pixels are bytes of 255, which is no proper bool
        return np.asarray(image).view(np.uint8) != 0
    data = image.tobytes()  # first, as loading may change the size
    return np.ndarray(*describe(image), data)


def write(pixels: Host, model: Any) -> Any:
    mode, size = model.mode, (pixels.shape[1], pixels.shape[0])
    packing = "1;8" if mode == "1" else mode
    image = sys.modules["PIL.Image"].frombytes(mode, size, pixels, "raw", packing)
    if mode in ("P", "PA") and model.palette:
        image.putpalette(bytes(model.getpalette(model.palette.mode)), model.palette.mode)
    image.info = model.info.copy()
    return image
