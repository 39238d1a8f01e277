"""Reads files of more than 8 bits to a value. Importing this imports Pillow."""

from typing import Any

import numpy as np
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

from ..arrays._types import Host

WHITE = 65535
_PNG_DEPTH_AT = 24  # the place of the bit depth in every PNG file
_MIN_IS_WHITE, _SEPARATE_PLANES = 0, 2  # values of TIFF tags


def is_deep_grey(image: Image.Image) -> bool:
    # These two formats have 16 bits at most, though Pillow may open them as 32-bit.
    return image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM"))


def is_deep_colour(image: ImageFile.ImageFile, content: bytes) -> bool:
    """Whether Pillow would drop the low bytes of this file, which it has not loaded yet."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        return content[_PNG_DEPTH_AT] > 8
    return _stored_white(image) > 255


def tags(image: Image.Image) -> Any:
    return getattr(image, "tag_v2", {})


def ppm_white(image: ImageFile.ImageFile) -> int | None:
    """The greatest value in the header of a PPM or PGM file that is not loaded yet.

    Pillow keeps it only as an argument for its decoder, and only if the decoder has to scale.
    """
    if image.format != "PPM" or image.mode == "1":
        return None
    decoder, _, _, arguments = image.tile[0]
    return arguments[-1] if decoder != "raw" and isinstance(arguments, tuple) else None


def _stored_white(image: ImageFile.ImageFile) -> int:
    """The greatest value that a TIFF or PPM file can hold. For other formats it is 255."""
    if image.format == "PPM":
        return max(ppm_white(image) or 255, 255)
    return 2 ** max(tags(image).get(Tag.BitsPerSample, (8,))) - 1


def check_planes(image: ImageFile.ImageFile, keeps_depth: bool) -> None:
    """Refuse a TIFF of 16-bit planes, of which the readers would make stripes without an error."""
    if tags(image).get(Tag.PlanarConfiguration) != _SEPARATE_PLANES:
        return
    is_compressed = image.info["compression"] != "raw"  # then Pillow gets the high bytes right
    is_deep = len(image.getbands()) > 1 and _stored_white(image) > 255
    if is_deep and (keeps_depth or not is_compressed):
        raise ValueError(
            "its 16-bit colours lie in separate planes. Save it with interleaved colours"
            + ', or pass mode="RGB" for its high bytes' * is_compressed
        )


def grey_values(image: ImageFile.ImageFile, stretch: bool = True) -> Host:
    """uint16 in which 0 is black. With `stretch`, a 12-bit TIFF's white becomes 65535."""
    white = _stored_white(image) if image.format == "TIFF" else WHITE
    values = np.asarray(image).astype(np.uint16)
    if tags(image).get(Tag.PhotometricInterpretation) == _MIN_IS_WHITE:
        values = white - values  # which Pillow does only up to 8 bits
    return _stretched(values, white) if stretch else values


def colour_bands(image: ImageFile.ImageFile, content: bytes) -> list[Host]:
    """Red, green, blue and any alpha, as uint16. A TIFF is upright, as Pillow's is."""
    try:
        import cv2
    except ImportError as error:
        raise ImportError(
            "augpad needs OpenCV to read all 16 bits of a colour file. Install "
            'opencv-python-headless, or pass mode="RGB" to keep only the high 8 bits.'
        ) from error
    pixels: Host | None = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype != np.uint16:
        raise ValueError("OpenCV cannot decode its 16-bit colours")
    pixels = _stretched(pixels, WHITE if image.format == "PNG" else _stored_white(image))
    return [pixels[..., band] for band in (2, 1, 0, 3)[: len(image.mode)]]


def _stretched(values: Host, white: int) -> Host:
    if white == WHITE:
        return values
    return np.rint(np.minimum(values, white) * (WHITE / white)).astype(np.uint16)
