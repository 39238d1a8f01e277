"""An image file as a lazy array. Importing this imports Pillow.

The window decoder takes baseline JPEGs, and Pillow all else. Another mode or a `max_size` wraps
the reader of either.
"""

import copy
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageFile

from ..arrays import _native
from ..arrays._images import UINT8, InMemory, LazyImage, WindowReader
from ..arrays._pil import Window
from ..arrays._types import Host
from ..storage._pickles import reduced
from ._decoding import (
    OWN as OWN,
    ImageOptions as ImageOptions,
    PillowFile,
    may_be_too_large,
    pixel_of,
    pixels_in,
    unreadable,
)
from ._files import Content
from ._shrinking import shrunk
from ._stacking import packed

if TYPE_CHECKING:
    from .._kernels import IndexSlot


class EncodedImage(LazyImage):
    """`index` is a JPEG's index from a pack, or a place to keep one."""

    __slots__ = ("_content", "_has_windows", "_index", "_is_palette", "_name", "_options")

    def __init__(
        self,
        content: Content,
        name: str,
        options: ImageOptions,
        index: "IndexSlot | Content | None" = None,
    ) -> None:
        self._content, self._name, self._options, self._index = content, name, options, index
        self._is_palette = False
        orientation = self._use_window_decoder()
        self._has_windows = orientation is not None
        orientation = orientation or self._use_pillow()
        if options.max_size and max(self.shape[:2]) > options.max_size:
            whole = LazyImage(self.shape, self.dtype, self._reader)
            self.shape, self._reader = shrunk(whole, options, is_turned=orientation >= 5)

    def _use_window_decoder(self) -> int | None:
        """Return the orientation, or None if the file is Pillow's."""
        kernels, content, options = _native.kernels, self._content, self._options
        if kernels is None:
            return None
        if (header := kernels.describe_jpeg(content)) is None:
            if isinstance(self._index, (bytes, memoryview)):
                raise unreadable(self._name, "it does not match its index, so the pack is damaged")
            return None
        height, width, components, orientation = header
        orientation = orientation if options.exif else 1
        if not orientation or may_be_too_large(height * width):
            orientation = PillowFile(bytes(content), self._name, options).orientation
        size = (width, height) if orientation >= 5 else (height, width)
        if options.mode is None or options.mode == "RGB":
            channels, is_direct = 3, not options.deep or options.mode is not None
        else:
            channels = 3 if components == 3 else int(options.mode == "L")
            is_direct = options.mode == OWN or channels == 1
        reader = kernels.jpeg_windows(content, self._name, orientation, channels, self._index)
        if ImageFile.LOAD_TRUNCATED_IMAGES and not _is_sound(reader):
            return None
        if is_direct:
            self.shape, self.dtype, self._reader = (
                (*size, channels) if channels else size,
                UINT8,
                reader,
            )
        else:
            depth, self.dtype = pixel_of(options.mode, is_deep=True)
            self.shape = (*size, *depth)
            self._reader = _Converted(reader, options.mode or "RGB", self.dtype)
        return orientation

    def _use_pillow(self) -> int:
        self._content = bytes(self._content)
        file = PillowFile(self._content, self._name, self._options)
        self.shape, self.dtype, self._is_palette = file.shape, file.dtype, file.is_palette
        self._reader = _Whole(file.decode)
        return file.orientation

    def _with_mode(self, mode: str | None) -> "EncodedImage":
        options = self._options._replace(mode=mode)
        return EncodedImage(self._content, self._name, options, self._index)

    def _copied(self, pixels: Host) -> Host:
        return packed(pixels)

    def _shared(self) -> "EncodedImage":
        other = copy.copy(self)
        other._reader = _Kept(self._reader, self.shape)
        return other

    def __copy__(self) -> "EncodedImage":
        other = object.__new__(EncodedImage)
        for name in (*LazyImage.__slots__, *EncodedImage.__slots__):
            setattr(other, name, getattr(self, name))
        return other

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, from {self._name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"content": bytes(self._content), "name": self._name, **self._options._asdict()}
        return reduced("EncodedImage", state)

    def _restore(self, content: bytes, name: str, **options: Any) -> None:  # type: ignore[override]
        EncodedImage.__init__(self, content, name, ImageOptions(**options))


def opened_beside(content: Content, name: str, slot: "IndexSlot | None") -> EncodedImage:
    """For a file without a role. A grey or a palette one may be a mask, so it keeps its values."""
    image = EncodedImage(content, name, ImageOptions(OWN), slot)
    return image if image.ndim == 2 else image._with_mode(None)


def _is_sound(reader: WindowReader) -> bool:
    try:
        reader.read((0, 0, 0, 0))
    except OSError:
        return False
    return True


class _Converted:
    """Pillow's conversions work pixel by pixel, so they need only the window."""

    def __init__(self, reader: WindowReader, mode: str, dtype: np.dtype[Any]) -> None:
        self._reader, self._mode, self._dtype = reader, mode, dtype

    def read(self, window: Window) -> Host:
        return pixels_in(
            Image.fromarray(self._reader.read(window)).convert(self._mode), 3, self._dtype
        )


class _Whole:
    """For a file that only decodes whole.

    Each thread keeps the last one's pixels while that image lives. So cutting an image into tiles
    decodes it once, and a list of opened images does not fill the memory.
    """

    _last = threading.local()

    def __init__(self, decode: Callable[[], Host]) -> None:
        self._decode = decode

    def read(self, window: Window) -> Host:
        kept = vars(self._last).get("pixels", {})
        if self not in kept:
            kept.clear()
            kept = self._last.pixels = weakref.WeakKeyDictionary({self: InMemory(self._decode())})
        return kept[self].read(window)


class _Kept:
    """Decodes the whole image at the first use, for all the others."""

    def __init__(self, reader: WindowReader, shape: tuple[int, ...]) -> None:
        self._reader = reader
        self._unread: Window | None = 0, shape[0], 0, shape[1]

    def read(self, window: Window) -> Host:
        if self._unread:
            self._reader, self._unread = InMemory(self._reader.read(self._unread)), None
        return self._reader.read(window)
