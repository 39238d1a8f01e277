"""Decides how each picture of an item is packed, and encodes it. Importing this imports Pillow."""

import io
import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..arrays import _native, _pil
from ..arrays._arrays import is_masked
from ..arrays._images import LazyImage
from ..arrays._lazy import loaded
from ..arrays._types import Host
from ..batch._batch import Batch
from ..batch._fields import PIXEL_ROLES, Field, Roles, reference
from ..batch._layout import Layout, frame_of, guess
from ..batch._parts import Parts, refilled
from ..steps._compose import Compose
from ..steps._resizes import Resize
from ..support._warnings import AugpadWarning
from ._decoding import may_be_too_large
from ._encoded import OWN, EncodedImage, ImageOptions
from ._item_files import may_be_image
from ._records import PackedFile, PackedPixels
from ._shrinking import size_within
from ._stacking import without_pil

DEFAULT_QUALITY = 90  # for a JPEG that is shrunk
_MOST_JPEG_SIDE = 65500
# As arrays, these would pass for grey, RGB or RGBA.
_MODES_OF_OTHER_COLOURS = ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB")
_ITEM = Layout(is_item=True)


class Packing(NamedTuple):
    """`pack`'s options."""

    inputs: Roles | None
    max_size: int | None
    quality: int | None
    raw: bool

    def packed(self, entries: tuple[Any, ...]) -> tuple[Any, ...]:
        """With a `PackedFile` or `PackedPixels` for each picture."""
        parts, quality = self._parts(entries), self.quality
        if self.max_size and (size := self._smaller_size(parts.fields, self.max_size)):
            if all(_is_jpeg(field.value) for field in parts.fields if field.role == "image"):
                quality = quality or DEFAULT_QUALITY
            resize = Compose([Resize(size, "bicubic")], inputs=self.inputs)
            parts = self._parts(resize._pipeline.run(Batch(parts.rebuild(), _ITEM), None).call)
        for field in parts.fields:
            if field.role in PIXEL_ROLES and _is_picture(field):
                field.value = self._picture(field.value, quality if field.role == "image" else None)
        return self._with_other_pictures(parts.rebuild())

    def _parts(self, entries: Any) -> Parts:
        parts = Batch(entries, _ITEM).take(self.inputs)
        for field in parts.fields:
            mode = field.value.mode if field.kind == "pil" else self._mode_at_stake(field.value)
            if field.role == "image" and mode in _MODES_OF_OTHER_COLOURS:
                if mode == "P" and not field.declared and any(x.undecided for x in parts.fields):
                    raise _undecided(field)
                if field.kind == "pil":
                    field.value = field.value.convert("RGBA").convert("RGB")
                else:
                    field.value = field.value._with(mode=None, is_map=False)
                field.describe()
        return parts

    def _mode_at_stake(self, file: object) -> str | None:
        """A file's own mode, if it is read in that mode or if packing would lose its indices."""
        if not isinstance(file, EncodedImage):
            return None
        own, options = file._own_mode, file._options
        loses_indices = (self.raw or self.quality) and own == "P" and options.has_default_mode
        return own if loses_indices or options.mode_for(own) == OWN else None

    def check_first(self, entries: tuple[Any, ...]) -> None:
        """Say so at once if a pack would hold only the names of pictures."""
        if (self.max_size or self.quality or self.raw) and not self._parts(entries).fields:
            raise ValueError(
                "Found no image in the first item, so max_size, quality and raw would do nothing. "
                "To have a file opened, give its name as a pathlib.Path."
            )
        for path in _paths_in(entries):
            if may_be_image(path):
                warnings.warn(
                    f"The pack will hold the path {path}, and not that file, as it has no role. To "
                    "pack the file, give it a role in inputs. If you mean its name, pass a str.",
                    AugpadWarning,
                    stacklevel=1,
                )

    def _smaller_size(self, fields: list[Field], limit: int) -> tuple[int, int] | None:
        for field in fields:
            if field.undecided:
                raise _undecided(field)
        if (image := reference(fields)) is None:
            return None
        sizes = frame_of(image, _ITEM).sizes
        height, width = int(sizes["H"]), int(sizes["W"])
        return size_within(height, width, limit) if max(height, width) > limit else None

    def _picture(self, image: Any, quality: int | None) -> object:
        is_encoded = isinstance(image, EncodedImage)
        if is_encoded and not self.raw and not (quality and _suits_jpeg(image)):
            return _own_bytes(image)
        pixels = without_pil(image)
        return PackedPixels(pixels) if self.raw else _encoded(pixels, quality)

    def _with_other_pictures(self, value: Any) -> Any:
        """Those that have no role stay as they are, whatever the options."""
        if isinstance(value, (PackedFile, PackedPixels)):
            return value
        if isinstance(value, (tuple, list, Mapping)):
            parts = value.values() if isinstance(value, Mapping) else value
            return refilled(value, [self._with_other_pictures(part) for part in parts])
        is_picture = isinstance(value, LazyImage) or _pil.is_pil(value)
        return self._picture(value, None) if is_picture else loaded(value)


def _undecided(field: Field) -> ValueError:
    roles = '("image", "mask")' if field.name is None else f'{{"{field.name}": "mask"}}'
    return ValueError(
        f"Cannot tell whether the {field} is an image or a mask, and they are packed in different "
        f'ways. Give its role, "image" or "mask", as in inputs={roles}.'
    )


def _paths_in(value: Any) -> Iterator[os.PathLike[str]]:
    if isinstance(value, os.PathLike):
        yield value
    elif isinstance(value, (tuple, list, Mapping)):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _paths_in(part)


def _is_picture(field: Field) -> bool:
    """Whether it can come back as a lazy image. Tensors, clips and volumes are stored as arrays."""
    if field.kind == "pil" or isinstance(field.value, LazyImage):
        return True
    is_plain = isinstance(field.value, np.ndarray) and not is_masked(field.value)
    is_plain = is_plain and field.dtype.kind in "biuf" and all(field.shape)
    layouts = ("HW",) if field.role == "masks" else ("HW", "HWC")
    return is_plain and guess("array", field.shape) in layouts


def _is_jpeg(image: Any) -> bool:
    if isinstance(image, EncodedImage):
        return image._is_jpeg()
    return getattr(image, "format", None) == "JPEG"


def _suits_jpeg(image: Host | LazyImage) -> bool:
    fits = max(image.shape[:2]) <= _MOST_JPEG_SIDE
    return fits and image.dtype == np.uint8 and image.shape[2:] in ((), (1,), (3,))


def _encoded(pixels: Host, quality: int | None) -> PackedFile | PackedPixels:
    """As a JPEG, or else losslessly: as a PNG where that holds these pixels."""
    channels = pixels.shape[2:]
    is_png = channels in ((), (1,), (2,), (3,), (4,)) if pixels.dtype == np.uint8 else False
    is_png |= pixels.dtype == np.uint16 and not channels
    if not is_png or may_be_too_large(pixels.shape[0] * pixels.shape[1]):
        return PackedPixels(pixels)
    picture, file = Image.fromarray(pixels[..., 0] if channels == (1,) else pixels), io.BytesIO()
    if quality and _suits_jpeg(pixels):
        picture.save(file, "JPEG", quality=quality, optimize=True)
    else:
        picture.save(file, "PNG", compress_level=3)  # 6 takes twice as long, to save a twentieth
    content, options = file.getvalue(), ImageOptions("L" if channels == (1,) else OWN)
    return PackedFile(content, _index_of(content, "an image") or b"", options)


def _own_bytes(image: EncodedImage) -> PackedFile:
    """It reads all of the file, so that damage shows now, and not in the middle of training."""
    content = bytes(image._content)
    index = _index_of(content, image._name) if image._has_windows else None
    if index is None or image._is_packed():  # the second, to check the old checksum
        image[:1, :1]
    return PackedFile(content, index or b"", image._options)


def _index_of(content: bytes, name: str) -> bytes | None:
    kernels = _native.kernels
    return kernels.jpeg_index(content, name) if kernels and kernels.describe_jpeg(content) else None
