"""An image file as a lazy array. Importing this imports Pillow.

The window decoder takes baseline JPEGs, and Pillow all else. Another mode or a `max_size` wraps
the reader of either.
"""

import copy
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, cast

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
from ._shrinking import Shrunk, shrunk_size
from ._stacking import dense_copy

if TYPE_CHECKING:
    from .._kernels import IndexSlot


class EncodedImage(LazyImage):
    """`index` is a JPEG's index from a pack, or a place to keep one."""

    __slots__ = ("_content", "_has_windows", "_index", "_name", "_options", "_own_mode")

    def __init__(
        self,
        content: Content,
        name: str,
        options: ImageOptions,
        index: "IndexSlot | Content | None" = None,
    ) -> None:
        self._content, self._name, self._options, self._index = content, name, options, index
        self._has_windows = True
        self._awaits_role = self._is_map = options.is_map
        orientation, decoded = self._use_window_decoder() or self._use_pillow()
        if options.max_size and max(self.shape[:2]) > options.max_size:
            size = shrunk_size(self.shape, options.max_size, is_turned=orientation >= 5)
            whole = LazyImage(decoded, self.dtype, self._reader)
            self._reader = Shrunk(whole, size, OWN if options.is_map else options.mode)
            # A map is shrunk without blending. `deep` is set for a folder's, which are all images.
            self._awaits_role |= not self._is_jpeg() and options.deep is None
            self.shape = (*size, *self.shape[2:])

    def _use_window_decoder(self) -> tuple[int, tuple[int, ...]] | None:
        """Return the orientation and the reader's shape, or None if the file is Pillow's."""
        kernels, content, options = _native.kernels, self._content, self._options
        if kernels is None:
            return None
        if (header := kernels.describe_jpeg(content)) is None:
            if self._is_packed():
                raise unreadable(self._name, "it does not match its index, so the pack is damaged")
            return None
        height, width, components, orientation = header
        self._own_mode = "RGB" if components == 3 else "L"
        mode = options.mode_for(self._own_mode)
        orientation = orientation if options.exif else 1
        if not orientation or may_be_too_large(height * width):
            orientation = PillowFile(bytes(content), self._name, options).orientation
        size = (width, height) if orientation >= 5 else (height, width)
        if mode is None or mode == "RGB":
            channels, is_direct = 3, not options.deep or mode is not None
        else:
            channels = 3 if components == 3 else int(mode == "L")
            is_direct = mode == OWN or channels == 1
        reader = kernels.jpeg_reader(content, self._name, orientation, channels, self._index)
        if ImageFile.LOAD_TRUNCATED_IMAGES and not (self._is_packed() or _is_sound(reader)):
            return None
        if is_direct:
            self.shape = (*size, channels) if channels else size
            self.dtype, self._reader = UINT8, reader
        else:
            depth, self.dtype = pixel_of(mode, is_deep=True)
            self.shape = (*size, *depth)
            self._reader = _Converted(reader, mode or "RGB", self.dtype)
        return orientation, self.shape

    def _use_pillow(self) -> tuple[int, tuple[int, ...]]:
        self._content, self._has_windows = bytes(self._content), False
        file = PillowFile(self._content, self._name, self._options)
        self.shape, self.dtype, self._own_mode = file.shape, file.dtype, file.own_mode
        self._reader = _Whole(file.decode)
        # A JPEG is a photo, and a grey one must not make a batch of them take another path.
        if not self._is_jpeg():
            is_converted = self._options.has_default_mode and file.own_mode != "RGB"
            self._awaits_role |= is_converted or self._has_indices()
        return file.orientation, file.decoded_shape

    def _is_packed(self) -> bool:
        """Whether it has a stored index, and so was sound when that was made."""
        return isinstance(self._index, (bytes, memoryview))

    def _is_jpeg(self) -> bool:
        return self._content[:2] == b"\xff\xd8"

    def _has_one_channel_as_map(self) -> bool:
        mode = self._options._replace(is_map=True).mode_for(self._own_mode)
        return Image.getmodebands(self._own_mode if mode == OWN else mode or "RGB") == 1

    def _has_indices(self) -> bool:
        return self._options.mode == OWN and self._own_mode in ("P", "PA")

    def _for_role(self, is_image: bool | None) -> "EncodedImage":
        if is_image is None:
            return self._with(is_map=True) if self._has_one_channel_as_map() else self
        if is_image and self._has_indices():
            return self._with(mode=None, is_map=False)
        return self._with(is_map=not is_image)

    def _with(self, **changes: Any) -> "EncodedImage":
        if (options := self._options._replace(**changes)) == self._options:
            return self
        return EncodedImage(self._content, self._name, options, self._index)

    def _copied(self, pixels: Host) -> Host:
        return dense_copy(pixels)

    def _shared(self) -> "EncodedImage":
        other = copy.copy(self)
        other._reader = _Kept(self._reader, self.shape)
        return other

    def _checked(self) -> "EncodedImage":
        """A JPEG is indexed, which spares its first reading that work. Other files are decoded."""
        is_indexed = self._has_windows and not isinstance(self._reader, Shrunk)
        image = self if is_indexed else self._shared()
        image._reader.read((0, 0, 0, 0))
        return image

    def __copy__(self) -> "EncodedImage":
        other = object.__new__(EncodedImage)
        for name in (*LazyImage.__slots__, *EncodedImage.__slots__):
            setattr(other, name, getattr(self, name))
        return other

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, from {self._name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"content": bytes(self._content), "name": self._name, **self._options._asdict()}
        if self._is_packed():  # the index's checksum covers the file
            state["index"] = bytes(cast(Content, self._index))
        return reduced("EncodedImage", state)

    def _restore(  # type: ignore[override]
        self, content: bytes, name: str, index: bytes | None = None, **options: Any
    ) -> None:
        EncodedImage.__init__(self, content, name, ImageOptions(**options), index)


def is_map_before_photo(first: object, others: Iterable[object]) -> bool:
    """Whether the first of some files without roles is likelier a mask than the image.

    It is if it is read as a map already, and another is not. Or if it has one band and is no JPEG,
    while another has colours.
    """
    if not isinstance(first, EncodedImage):
        return False
    files = [other for other in others if isinstance(other, EncodedImage)]
    if first._is_map:
        return not all(other._is_map for other in files)
    if first._is_jpeg() or first._options.mode not in (None, OWN):
        return False
    has_colours = any(Image.getmodebands(other._own_mode) > 2 for other in files)
    return has_colours and first._has_one_channel_as_map()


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
        pixels = self._reader.read(window)
        if not pixels.size:  # of which Pillow 10.0 makes no image
            return np.empty((*pixels.shape[:2], Image.getmodebands(self._mode)), self._dtype)
        return pixels_in(Image.fromarray(pixels).convert(self._mode), 3, self._dtype)


class _Whole:
    """For a file that only decodes whole.

    Each thread keeps the last one's pixels while that image lives. So cutting an image into tiles
    decodes it once, and a list of opened images does not fill the memory.
    """

    _last = threading.local()  # `reader` is a weak reference to the one that has its pixels

    def __init__(self, decode: Callable[[], Host]) -> None:
        self._decode = decode
        self._pixels: Host | None = None

    def read(self, window: Window) -> Host:
        if (pixels := self._pixels) is None:
            if before := vars(self._last).get("reader", lambda: None)():
                before._pixels = None
            pixels = self._pixels = self._decode()
            self._last.reader = weakref.ref(self)
        return InMemory(pixels).read(window)


class _Kept:
    """Decodes the whole image at the first use, for all the others."""

    def __init__(self, reader: WindowReader, shape: tuple[int, ...]) -> None:
        self._reader = reader
        self._unread: Window | None = 0, shape[0], 0, shape[1]

    def read(self, window: Window) -> Host:
        if self._unread:
            self._reader, self._unread = InMemory(self._reader.read(self._unread)), None
        return self._reader.read(window)
