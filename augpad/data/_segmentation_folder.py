"""`SegmentationFolder`: a data set of photos, each with a picture of its classes."""

import os
from collections.abc import Iterable
from typing import Any

from ..arrays._images import LazyImage
from ._annotated import AnnotatedPhotos, Annotations, Location, absolute, as_table, folded
from ._files import read_whole
from ._listing import EXTENSIONS, files_under


class SegmentationFolder(AnnotatedPhotos):
    """A data set of dicts with an `image` and its `mask`, both lazy, and paired by their names.

    A mask is a palette, grey or 16-bit picture, and keeps its values in the shape HW. A file
    without a partner is an error, and so is a mask of another size than its photo.

    Args:
        images: The folder of the photos, which may have subfolders.
        masks: That of the masks, which have the same names but for their endings.
        stems: The names to use, without their endings, such as the lines of a split's list. By
            default all are used.
        mode: A Pillow mode for the photos, as for `ImageFolder`.
        exif: Whether each file is turned upright by its own EXIF orientation, as viewers show it.
            Pass `False` if the masks were drawn on the photos as they are stored.

    >>> import os, tempfile, augpad
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as images, tempfile.TemporaryDirectory() as masks:
    ...     Image.new("RGB", (80, 60)).save(os.path.join(images, "tom.jpg"))
    ...     Image.new("L", (80, 60), 8).save(os.path.join(masks, "tom.png"))
    ...     item = augpad.SegmentationFolder(images, masks)[0]
    >>> item["image"].shape, item["mask"].shape, int(item["mask"][0, 0])
    ((60, 80, 3), (60, 80), 8)
    """

    _kind = "SegmentationFolder"

    def __init__(
        self,
        images: Location,
        masks: Location,
        *,
        stems: Iterable[str] | None = None,
        mode: str | None = None,
        exif: bool = True,
    ) -> None:
        if isinstance(stems, (str, bytes, os.PathLike)):
            raise TypeError(f"stems must be a list of names, but got {stems!r}.")
        names = None if stems is None else list(map(str, stems))
        super().__init__(mode, exif, images=absolute(images), masks=absolute(masks), stems=names)

    def _read(self) -> Annotations:
        folders = self._arguments["images"], self._arguments["masks"]
        if folders[0] == folders[1]:
            raise ValueError(f"Got {folders[0]} for both. Keep the masks in a folder of their own.")
        photos, masks = _by_stem(*folders), _by_stem(*folders[::-1])
        stems = self._arguments["stems"]
        stems = [*(photos | masks)] if stems is None else [_as_key(x) for x in stems if x.strip()]
        if not stems:
            cause = "stems has no names" if photos else f"{folders[0]} has no photos"
            raise FileNotFoundError(f"Found no pairs, as {cause}.")
        for stem in stems:
            for files, folder in zip((photos, masks), folders, strict=True):
                if stem not in files:
                    (partner, *_) = photos.get(stem) or masks.get(stem) or [f"The stem {stem!r}"]
                    raise FileNotFoundError(
                        f"{partner} has no file of the same name in {folder}. Add it, or pass "
                        "stems= with the names of the pairs to use."
                    )
                if len(files[stem]) > 1:
                    raise ValueError(f"{' and '.join(files[stem])} have one name. Keep only one.")
        pairs = {"photos": photos, "masks": masks}
        return Annotations(
            {n: as_table([x[stem][0] for stem in stems]) for n, x in pairs.items()}, {}
        )

    def _item(self, index: int, image: LazyImage) -> dict[str, Any]:
        path = os.fsdecode(self._annotations.tables["masks"][index])
        mask = _read_mask(path, self._arguments["exif"])
        if mask.shape != image.shape[:2]:
            raise self._other_size(index, image, mask.shape, f"The mask {path}")
        return {"image": image, "mask": mask}

    def __repr__(self) -> str:
        return f"<SegmentationFolder of {len(self)} photos at {self._arguments['images']}>"


def _as_key(stem: str) -> str:
    return folded(stem.lstrip("\ufeff").strip().replace("\\", "/"))


def _by_stem(folder: str, other: str) -> dict[str, list[str]]:
    """The files of one folder, but for those of the other if that lies inside it."""
    found: dict[str, list[str]] = {}
    start, other = os.path.join(folder, ""), os.path.join(other, "")
    for path in files_under(folder, EXTENSIONS):
        if not (path.startswith(other) and other.startswith(start)):
            found.setdefault(_as_key(os.path.splitext(path[len(start) :])[0]), []).append(path)
    return found


def _read_mask(path: str, exif: bool) -> Any:
    from ._encoded import EncodedImage, ImageOptions

    mask = EncodedImage(read_whole(path), path, ImageOptions(exif=exif, is_map=True))
    if mask._is_jpeg():
        raise ValueError(
            f"The mask {path} is a JPEG, whose compression makes up classes along each edge. Make "
            "the masks again, as PNG files."
        )
    if mask.ndim == 2:
        return mask
    if ((pixels := mask[...]) != pixels[..., :1]).any():
        raise ValueError(
            f"The mask {path} has colours, which are no classes. Give each colour its index, and "
            "save it as a palette or a grey picture."
        )
    return pixels[..., 0].copy()
