"""Reads one image file whole, with Pillow. Importing this imports Pillow."""

import contextlib
import io
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageMode, UnidentifiedImageError

from ..arrays import _pil
from ..arrays._types import Host
from . import _depth
from ._cut_jpegs import without_end_marker
from ._files import read_whole

_JPEG_START = b"\xff\xd8\xff"
_EXIF_START, _HIDDEN_EXIF_START = b"Exif\0\0", b"Skip\0\0"
_TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_FLAT_RANGE = 4  # in levels: lossy compression makes a flat colour vary this much
_NEARLY_WHITE = 0.94
_MOST_FILES_TRIED = 16  # for one that opens, to learn the depth
OWN = "own"  # as a mode: a file's own values, without an axis C if it has one band
_PNG_METADATA = (b"eXIf", b"Raw profile type exif", b"XML:com.adobe.xmp")


class ImageOptions(NamedTuple):
    """How a file becomes an array. The first three are `open_image`'s options."""

    mode: str | None = None
    exif: bool = True
    max_size: int | None = None
    deep: bool | None = None  # without a mode, whether it is uint16; by default as the file is
    is_map: bool = False  # whether it is read as a mask, a depth or a flow, and not as an image

    @property
    def has_default_mode(self) -> bool:
        return self.mode is None and self.deep is None

    def mode_for(self, own_mode: str) -> str | None:
        """A grey or a palette file keeps its own values as a map."""
        keeps_values = self.is_map and self.has_default_mode and Image.getmodebands(own_mode) == 1
        return OWN if keeps_values else self.mode


class PillowFile:
    """It reads the header at once, and the pixels on request. Errors are OSErrors with its name."""

    def __init__(self, content: bytes, name: str, options: ImageOptions) -> None:
        self._content = content = without_end_marker(content)
        self._name, self._is_map = name, options.is_map
        try:
            opened = _open(content)
            self._mode = mode = options.mode_for(opened.mode)
            may_be_deep = mode == OWN or (mode is None and options.deep is not False)
            self._keeps_depth = may_be_deep and _is_deep(opened, content)
            _depth.check_planes(opened, self._keeps_depth)
            self.orientation = _orientation(opened, content) if options.exif else 1
            stored, dtype = _pil.describe(opened) if _is_turned_tiff(opened) else _header(opened)
        except Exception as error:
            _raise_named(error, name, content)
        self.own_mode = opened.mode
        if mode != OWN:
            channels, dtype = pixel_of(mode, self._keeps_depth or bool(options.deep))
        elif self._keeps_depth:
            channels, dtype = (3,) * (len(stored) > 2), np.dtype(np.uint16)
        else:
            channels = stored[2:]
        size = stored[1::-1] if self.orientation >= 5 else stored[:2]
        self.shape, self.dtype = (*size, *channels), dtype
        self.scale = _draft_scale(opened, options.max_size)  # by which `decode` gives fewer pixels
        self._unused = [opened]  # the first decoding need not read the header again

    @property
    def decoded_shape(self) -> tuple[int, ...]:
        return self.shape[0] // self.scale, self.shape[1] // self.scale, *self.shape[2:]

    def decode(self) -> Host:
        """The pixels, only to be read."""
        try:
            opened = self._take_opened()
            if self.scale > 1:
                opened.draft(None, (opened.width // self.scale, opened.height // self.scale))
            pgm_white = self._is_map and self._mode == OWN and _depth.ppm_white(opened)
            if self._keeps_depth:
                pixels = self._deep_pixels(opened)
            else:
                is_own = self._mode == OWN
                image = opened if is_own else _converted(opened, self._mode, self._is_map)
                pixels = pixels_in(self._upright(image), len(self.shape), self.dtype)
            if pgm_white:  # Pillow has stretched the values, which loses none of them
                pixels = np.rint(pixels * (pgm_white / np.iinfo(self.dtype).max)).astype(self.dtype)
            if pixels.shape != self.decoded_shape:
                raise ValueError(f"its header gives the shape {self.shape}, and not {pixels.shape}")
        except Exception as error:
            _raise_named(error, self._name, self._content)
        return pixels

    def _take_opened(self) -> ImageFile.ImageFile:
        try:
            return self._unused.pop()  # which only one thread can get
        except IndexError:
            return _open(self._content)

    def _deep_pixels(self, opened: ImageFile.ImageFile) -> Host:
        """Pillow has no mode for uint16 RGB, so each band is turned on its own."""
        if _depth.is_deep_grey(opened):
            bands = [_depth.grey_values(opened, stretch=self._mode != OWN)]
        else:
            bands = _depth.colour_bands(opened, self._content)
        if len(bands) == 4 and _lies_in_alpha([(band.min(), band.max()) for band in bands]):
            bands = _on_background(bands, self._is_map)
        bands = [np.asarray(self._upright(Image.fromarray(band))) for band in bands[:3]]
        return bands[0] if len(self.shape) == 2 else np.dstack(bands * (3 // len(bands)))

    def _upright(self, image: Image.Image) -> Image.Image:
        """Not `ImageOps.exif_transpose`, which writes EXIF anew, and fails on odd entries."""
        image.load()
        return image if self.orientation == 1 else image.transpose(_TURNS[self.orientation])


def pixel_of(mode: str | None, is_deep: bool) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The length of axis C, and the dtype, under one of `open_image`'s modes."""
    if mode is None:
        return (3,), np.dtype(np.uint16 if is_deep else np.uint8)
    return (Image.getmodebands(mode),), np.dtype(ImageMode.getmode(mode).typestr)


def pixels_in(image: Image.Image, ndim: int, dtype: np.dtype[Any]) -> Host:
    """Those of an image that nothing else uses. uint16 is scaled up from 8 bits."""
    pixels = _pil.read(image, copy=False)
    pixels = pixels[..., None] if pixels.ndim < ndim else pixels
    return pixels if pixels.dtype == dtype else pixels * np.uint16(_depth.WHITE // 255)


def first_is_deep(paths: Iterable[str]) -> bool:
    """Whether the first of these files that opens has more than 8 bits to a value."""
    for path in itertools.islice(paths, _MOST_FILES_TRIED):
        with contextlib.suppress(Exception):  # it is reported when the file's turn comes
            content = read_whole(path)
            return _is_deep(_open(content), content)
    return False


def header_size(path: str) -> tuple[int, int]:
    """The width and the height, for which only the start of the file is read."""
    with Image.open(path) as image:
        return image.size


def may_be_too_large(pixels: int) -> bool:
    """Whether Pillow would warn of so many, or refuse them."""
    return pixels > (Image.MAX_IMAGE_PIXELS or pixels)


def unreadable(name: str, cause: str) -> OSError:
    return OSError(f"Cannot read {name} as an image: {cause}.")


def _raise_named(error: Exception, name: str, content: bytes) -> NoReturn:
    """Raise an OSError for any of the many kinds that Pillow's readers raise."""
    if isinstance(error, (ImportError, MemoryError)):  # which are not the file's fault
        raise error
    is_unknown = isinstance(error, UnidentifiedImageError)
    cause = _why_unknown(content) if is_unknown else str(error).rstrip(".")
    raise unreadable(name, cause) from error


def _draft_scale(opened: ImageFile.ImageFile, max_size: int | None) -> int:
    """A progressive JPEG decodes faster at a smaller scale, which must leave twice `max_size`.

    The scale must also divide both sides. A partial last pixel would count as a whole one, and so
    move the right and the bottom edge.
    """
    if not (max_size and opened.format == "JPEG" and opened.info.get("progressive")):
        return 1
    most = min(math.gcd(8, *opened.size), max(opened.size) // (2 * max_size))
    return 1 << max(most.bit_length() - 1, 0)


def _is_turned_tiff(opened: ImageFile.ImageFile) -> bool:
    """Pillow turns it as it decodes it, and version 10 knows its size only then."""
    return opened.format == "TIFF" and _depth.tags(opened).get(ExifTags.Base.Orientation, 1) != 1


def _header(opened: ImageFile.ImageFile) -> tuple[tuple[int, ...], np.dtype[Any]]:
    channels, dtype = _pil.pixel(opened.mode)
    return (opened.height, opened.width, *channels), dtype


def _orientation(opened: ImageFile.ImageFile, content: bytes) -> int:
    if opened.format == "TIFF":
        return 1
    if opened.format == "PNG":
        # Metadata may follow a PNG's pixels, and Pillow decodes those to get at it.
        if not any(map(content.__contains__, _PNG_METADATA)):
            return 1
        opened.load()
    try:
        found = opened.getexif().get(ExifTags.Base.Orientation)
        return next((orientation for orientation in _TURNS if orientation == found), 1)
    except Exception:  # a block of junk names no orientation, and does not spoil the pixels
        return 1


def _open(content: bytes) -> ImageFile.ImageFile:
    try:
        opened: ImageFile.ImageFile = Image.open(io.BytesIO(content))
    except (UnidentifiedImageError, UserWarning):  # the second where warnings are errors
        if not content.startswith(_JPEG_START):
            raise
        # Pillow reads a JPEG's resolution from its EXIF block, and gives up on some odd values.
        hidden = content.replace(_EXIF_START, _HIDDEN_EXIF_START, 1)
        opened = Image.open(io.BytesIO(hidden))
        opened.info["exif"] = content[content.find(_EXIF_START) :]
    # One read and one block, as a thread must wait for the GIL again after each.
    opened.decodermaxblock = len(content)
    return opened


def _why_unknown(content: bytes) -> str:
    if content[4:11] == b"ftypavi" and ".avif" not in Image.registered_extensions():
        return "this Pillow lacks AVIF. Install Pillow 11.3 or later, or pass other extensions="
    return "its format is unknown to Pillow" if content else "it is empty"


def _is_deep(opened: ImageFile.ImageFile, content: bytes) -> bool:
    return _depth.is_deep_grey(opened) or _depth.is_deep_colour(opened, content)


def _converted(opened: ImageFile.ImageFile, mode: str | None, is_map: bool) -> Image.Image:
    image: Image.Image = opened
    if image.mode == (mode or "RGB"):
        return image
    if mode == "F":
        if _depth.is_deep_grey(opened):
            image = Image.fromarray(_depth.grey_values(opened, stretch=False))
    elif _depth.is_deep_grey(opened):  # Pillow's own conversion would make all above 255 white
        image = Image.fromarray((_depth.grey_values(opened) >> 8).astype(np.uint8))
    elif _sample_bytes(opened.mode) > 1:
        raise ValueError('its signed or 32-bit values have no set range to scale; pass mode="F"')
    # Pillow warns on any other way out of a palette with transparency.
    is_keyed = image.mode == "P" and "transparency" in image.info
    if is_keyed or (mode is None and image.mode in ("LA", "PA")):
        image = image.convert("RGBA")
    if mode is None and image.mode == "RGBA" and _lies_in_alpha(image.getextrema()):
        bands = list(map(np.asarray, image.split()))
        image = Image.fromarray(np.dstack(_on_background(bands, is_map)))
    return image if image.mode == (mode or "RGB") else image.convert(mode or "RGB")


def _lies_in_alpha(extremes: Sequence[Any]) -> bool:
    """Whether only alpha varies, as in a glyph. It takes each RGBA band's least and greatest."""
    *colours, alpha = [most - least for least, most in extremes]
    return max(colours) <= _FLAT_RANGE < alpha


def _on_background(bands: list[Host], is_map: bool) -> list[Host]:
    """RGBA bands of one flat colour as RGB: laid on white, or on black if white would hide them."""
    if is_map:
        raise ValueError(
            "it is read as a mask or a depth, but only its alpha varies. For those values, pass "
            'open_image(..., mode="RGBA")[..., 3]'
        )
    *colours, alpha = bands
    white = np.iinfo(alpha.dtype).max
    background = 0 if all(band[0, 0] > _NEARLY_WHITE * white for band in colours) else white
    share = alpha / white
    return [np.rint(band * share + background * (1 - share)).astype(band.dtype) for band in colours]


def _sample_bytes(mode: str) -> int:
    return int(ImageMode.getmode(mode).typestr[2:])
