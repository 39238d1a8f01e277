"""`max_size`: an image that is resized as it is read. Importing this imports Pillow."""

import math

import numpy as np
from PIL import Image

from ..arrays._images import LazyImage
from ..arrays._pil import Window
from ..arrays._types import Host
from ..steps._compose import Compose
from ..steps._pads import Pad
from ..steps._resizes import Resize
from ._decoding import OWN


def size_within(height: int, width: int, limit: int) -> tuple[int, int]:
    """The size, with the longer side at the limit, whose ratio of width to height is nearest."""
    is_wide = width > height
    exact = limit * min(height, width) / max(height, width)
    lengths = max(math.floor(exact), 1), math.ceil(exact)
    sizes = [(length, limit) if is_wide else (limit, length) for length in lengths]
    return min(sizes, key=lambda size: abs(size[1] / size[0] - width / height))


def shrunk_size(shape: tuple[int, ...], limit: int, is_turned: bool) -> tuple[int, ...]:
    """It is chosen before the turn, so that `exif` only swaps its sides."""
    step = -1 if is_turned else 1
    height, width = shape[:2][::step]
    return size_within(height, width, limit)[::step]


class Shrunk:
    """A reader that resizes only the window."""

    def __init__(self, whole: LazyImage, size: tuple[int, ...], mode: str | None) -> None:
        self._whole, self._size, self._mode = whole, size, mode

    def read(self, window: Window) -> Host:
        top, bottom, left, right = window
        if top == bottom or left == right:  # a damaged file must still raise
            return self._whole[:0, :0].reshape(bottom - top, right - left, *self._whole.shape[2:])
        height, width = self._size
        resize = Resize(self._size, "nearest" if self._mode == OWN else "bicubic")
        crop = Pad((-left, -top, right - width, bottom - height))
        steps = Compose([resize, crop], inputs=("image",))
        if self._mode in ("RGBA", "LA"):  # only in a PIL image does alpha weigh the colours
            return np.asarray(steps(Image.fromarray(self._whole[...])))
        return steps(self._whole)
