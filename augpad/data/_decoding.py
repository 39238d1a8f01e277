"""Reads one image file as an array. Importing this imports Pillow."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageMode, UnidentifiedImageError

from ..arrays import _pil
from ..arrays._types import Host
from . import _depth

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


def decode(path: str, mode: str | None, deep: bool, exif: bool, max_size: int | None) -> Host:
    """Return the file's HWC pixels, only to be read, or raise an OSError that names the file.

    Without a mode they are RGB: uint16 if `deep`, and otherwise uint8.
    """
    content = _content(path)
    try:
        opened = _open(content)
        keeps_depth = deep and _is_deep(opened, content)
        _depth.check_planes(opened, keeps_depth)
        if keeps_depth:
            return _deep_pixels(opened, content, exif, max_size)
        image = _shrunk(_converted(opened, mode), max_size)
        image = _upright(image, opened) if exif else image
    except UnidentifiedImageError:
        raise _unreadable(path, _why_unknown(content)) from None
    except (ImportError, MemoryError):  # which are not the file's fault
        raise
    except Exception as error:  # Pillow's readers raise many kinds
        raise _unreadable(path, str(error).rstrip(".")) from error
    pixels = _pil.read(image, copy=False)
    pixels = pixels if pixels.ndim == 3 else pixels[..., None]
    return pixels * np.uint16(_depth.WHITE // 255) if deep else pixels


def first_is_deep(paths: Iterable[str]) -> bool:
    """Whether the first of these files that opens has more than 8 bits to a value."""
    for path in paths:
        try:
            content = _content(path)
            return _is_deep(_open(content), content)
        except Exception:  # decode() reports it, when the file's turn comes
            continue
    return False


def decoded_bytes(path: str, mode: str | None, deep: bool, max_size: int | None) -> int:
    """About how much memory the pixels take, read from the header; 0 if it is unreadable."""
    try:
        with Image.open(path) as image:
            width, height = image.size
    except Exception:  # decode() reports it, when the file's turn comes
        return 0
    scale = 1 if max_size is None else min(1, max_size / max(width, height))
    pixel_bytes = Image.getmodebands(mode) * _sample_bytes(mode) if mode else 3 * (1 + deep)
    return round(width * height * scale**2) * pixel_bytes


def _content(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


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


def _unreadable(path: str, cause: str) -> OSError:
    return OSError(
        f"Cannot read {path} as an image: {cause}. ImageFolder.verify() lists all such files."
    )


def _is_deep(opened: ImageFile.ImageFile, content: bytes) -> bool:
    return _depth.is_deep_grey(opened) or _depth.is_deep_colour(opened, content)


def _deep_pixels(
    opened: ImageFile.ImageFile, content: bytes, exif: bool, max_size: int | None
) -> Host:
    """uint16 RGB. Pillow has no such mode, so each band is shrunk and turned on its own."""
    is_grey = _depth.is_deep_grey(opened)
    bands = [_depth.grey_values(opened)] if is_grey else _depth.colour_bands(opened, content)
    if len(bands) == 4 and _lies_in_alpha([(band.min(), band.max()) for band in bands]):
        bands = _on_background(bands)
    results = []
    for band in bands[:3]:
        image = Image.fromarray(band)
        if max_size is not None and max(image.size) > max_size:
            floats = np.asarray(_shrunk(image.convert("F"), max_size))
            image = Image.fromarray(np.rint(floats.clip(0, _depth.WHITE)).astype(np.uint16))
        results.append(np.asarray(_upright(image, opened) if exif else image))
    return np.dstack(results * 3 if is_grey else results)


def _converted(opened: ImageFile.ImageFile, mode: str | None) -> Image.Image:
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
        image = Image.fromarray(np.dstack(_on_background(list(map(np.asarray, image.split())))))
    return image if image.mode == (mode or "RGB") else image.convert(mode or "RGB")


def _lies_in_alpha(extremes: Sequence[Any]) -> bool:
    """Whether only alpha varies, as in a glyph. It takes each RGBA band's least and greatest."""
    *colours, alpha = [most - least for least, most in extremes]
    return max(colours) <= _FLAT_RANGE < alpha


def _on_background(bands: list[Host]) -> list[Host]:
    """RGBA bands of one flat colour as RGB: laid on white, or on black if white would hide them."""
    *colours, alpha = bands
    white = np.iinfo(alpha.dtype).max
    background = 0 if all(band[0, 0] > _NEARLY_WHITE * white for band in colours) else white
    share = alpha / white
    return [np.rint(band * share + background * (1 - share)).astype(band.dtype) for band in colours]


def _shrunk(image: Image.Image, max_size: int | None) -> Image.Image:
    if max_size is not None:
        image.thumbnail((max_size, max_size))  # which decodes a large JPEG at a smaller scale
    image.load()
    return image


def _upright(image: Image.Image, opened: ImageFile.ImageFile) -> Image.Image:
    """Not `ImageOps.exif_transpose`, which writes the EXIF block anew and fails on odd entries."""
    if opened.format == "TIFF":  # which was turned as it was decoded
        return image
    try:
        turn = _TURNS.get(opened.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # a block of junk names no orientation, and does not spoil the pixels
        return image
    return image if turn is None else image.transpose(turn)


def _sample_bytes(mode: str) -> int:
    return int(ImageMode.getmode(mode).typestr[2:])
