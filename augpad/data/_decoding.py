"""Reads one image file with Pillow. Importing this imports Pillow."""

import io

import numpy as np
from PIL import Image, ImageFile, ImageMode, ImageOps, UnidentifiedImageError


def decode(path: str, mode: str, exif: bool, max_size: int | None) -> Image.Image:
    """Return the file's pixels in this mode, or raise an OSError that names the file."""
    # One read and one block, as a thread must wait for the GIL again after each.
    with open(path, "rb", buffering=0) as file:
        content = file.readall()
    try:
        opened: ImageFile.ImageFile = Image.open(io.BytesIO(content))
        opened.decodermaxblock = len(content)
        image = _converted(opened, mode)
        if max_size is not None:
            image.thumbnail((max_size, max_size))  # which decodes a large JPEG at a smaller scale
        image.load()
        if exif:
            ImageOps.exif_transpose(image, in_place=True)
    except UnidentifiedImageError:
        cause = "its format is unknown to Pillow" if content else "it is empty"
        raise _unreadable(path, cause) from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's readers raise many kinds
        raise _unreadable(path, str(error).rstrip(".")) from error
    return image


def _unreadable(path: str, cause: str) -> OSError:
    return OSError(
        f"Cannot read {path} as an image: {cause}. ImageFolder.verify() lists all such files."
    )


def _converted(image: Image.Image, mode: str) -> Image.Image:
    if image.mode == mode:
        return image
    if _sample_bytes(image.mode) > 1 == _sample_bytes(mode):
        image = _high_bytes(image)
    elif image.mode == "P" and "transparency" in image.info:
        image = image.convert("RGBA")  # Pillow warns on any other way out of such a palette
    return image.convert(mode)


def _high_bytes(image: Image.Image) -> Image.Image:
    """16-bit grey as 8-bit. Pillow's own conversion would make all above 255 white."""
    # These two formats have 16 bits at most, though Pillow may open them as 32-bit.
    if _sample_bytes(image.mode) > 2 and image.format not in ("PNG", "PPM"):
        raise ValueError('its 32-bit values have no set range to scale to 8 bits; pass mode="F"')
    narrow = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    narrow.info = {name: value for name, value in image.info.items() if name != "transparency"}
    return narrow


def _sample_bytes(mode: str) -> int:
    return int(ImageMode.getmode(mode).typestr[2:])


def decoded_bytes(path: str, mode: str, max_size: int | None) -> int:
    """About how much memory the pixels take, read from the header; 0 if it is unreadable."""
    try:
        with Image.open(path) as image:
            width, height = image.size
    except Exception:  # decode() reports it, when the file's turn comes
        return 0
    scale = 1 if max_size is None else min(1, max_size / max(width, height))
    return round(width * height * scale**2) * Image.getmodebands(mode) * _sample_bytes(mode)
