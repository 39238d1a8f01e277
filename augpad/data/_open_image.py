"""`open_image`, and what data sets of files share with it. None of this imports Pillow."""

import os
from collections.abc import Hashable
from typing import TYPE_CHECKING, BinaryIO, SupportsIndex

from ..arrays import _native
from ..arrays._images import LazyImage
from ..steps._arguments import as_flag
from ._files import read_whole
from ._order import as_count

if TYPE_CHECKING:
    from .._kernels import IndexSlot

MODES = ("RGB", "RGBA", "L", "LA", "CMYK", "YCbCr", "HSV", "F")
_MOST_SLOTS = 2**21  # each takes about 100 bytes, besides the index that it holds


def open_image(
    source: "str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO",
    *,
    mode: str | None = None,
    exif: bool = True,
    max_size: SupportsIndex | None = None,
) -> LazyImage:
    """Open an image file as a lazy HWC array, which decodes only the window that is used.

    It has `shape` and `dtype` at once, and decodes when it is sliced, transformed or given to
    `np.asarray`. The pixels are Pillow's. A damaged file raises an `OSError` with its path.

    Args:
        source: A path, the file's bytes, or a binary file, which is read from its position to its
            end. The bytes are kept in memory, so the file may then be closed or changed.
        mode: By default RGB: uint16 if the file has more than 8 bits, and otherwise uint8. Or a
            Pillow mode, as for `ImageFolder`.
        exif: Whether to turn the photo upright by its EXIF orientation.
        max_size: A limit on the longer side, in pixels. A larger image is shrunk as it is decoded.

    >>> import io, augpad
    >>> from PIL import Image
    >>> file = io.BytesIO()
    >>> Image.new("RGB", (640, 480), "white").save(file, "JPEG")
    >>> photo = augpad.open_image(file.getvalue())
    >>> photo.shape, photo[100:110, 200:220].shape, augpad.RandomResizedCrop(224)(photo).shape
    ((480, 640, 3), (10, 20, 3), (224, 224, 3))
    """
    from ._encoded import EncodedImage, ImageOptions

    options = ImageOptions(*checked_options(mode, exif, max_size))
    return EncodedImage(*content_and_name(source), options)


def content_and_name(source: object) -> tuple[bytes, str]:
    if isinstance(source, (str, os.PathLike)):
        path = os.path.expanduser(os.fsdecode(source))
        return read_whole(path), path
    content = source.read() if hasattr(source, "read") else source
    if not isinstance(content, (bytes, bytearray, memoryview)):
        raise TypeError(
            f"Got a {type(source).__name__}, but expected a path, bytes, or a binary file."
        )
    name = getattr(source, "name", None)
    return bytes(content), name if isinstance(name, str) else f"these {len(content)} bytes"


def checked_options(
    mode: str | None, exif: bool, max_size: SupportsIndex | None
) -> tuple[str | None, bool, int | None]:
    if mode is not None and mode not in MODES:
        raise ValueError(f"mode must be None or in {MODES}, but got {mode!r}.")
    limit = None if max_size is None else as_count(max_size, "max_size", 1)
    return mode and str(mode), as_flag(exif, "exif"), limit


class IndexSlots(dict[Hashable, "IndexSlot | None"]):
    """Where a data set keeps its JPEGs' indices. An index knows the bytes that it was made from."""

    def __missing__(self, key: Hashable) -> "IndexSlot | None":
        if _native.kernels is None or len(self) >= _MOST_SLOTS:
            return None
        return self.setdefault(key, _native.kernels.IndexSlot())
