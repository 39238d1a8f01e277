"""`CocoFolder`: a data set of photos, and a COCO file of their objects."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays._images import LazyImage
from ..arrays._types import Host
from ..batch._boxes import ring_around
from ..batch._fields import CocoKeypoints
from ..ops._draw import outline_of
from ._annotated import Annotations, LabelledPhotos, Location, absolute
from ._coco_file import read_coco


class CocoFolder(LabelledPhotos):
    """A data set of dicts, from a folder of photos and a file of annotations in COCO's format.

    An item has a lazy `image`, its `image_id`, `bboxes` as corners in pixels, and `labels`. If the
    file has them, it also has `polygons`, `keypoints` and `iscrowd`, with a row for each box.
    Photos without objects stay in. An error names the file and the id.

    Args:
        root: The folder from which the file's `file_name`s start.
        annotations: The JSON file.
        background: Whether labels count from 1, as torchvision's detectors need, and not from 0.
            They follow the order of the categories' ids.
        mode: A Pillow mode for the photos, as for `ImageFolder`.
        exif: Whether the coordinates are those of the photo turned upright by its EXIF
            orientation, as viewers show it. Otherwise they and the image are as it is stored.

    >>> import json, pathlib, tempfile, augpad
    >>> from PIL import Image
    >>> coco = {
    ...     "images": [{"id": 5, "file_name": "tom.jpg"}],
    ...     "categories": [{"id": 17, "name": "cat"}],
    ...     "annotations": [{"image_id": 5, "category_id": 17, "bbox": [10, 10, 30, 20]}],
    ... }
    >>> with tempfile.TemporaryDirectory() as root:
    ...     Image.new("RGB", (80, 60)).save(f"{root}/tom.jpg")
    ...     _ = pathlib.Path(root, "cats.json").write_text(json.dumps(coco))
    ...     data = augpad.CocoFolder(root, f"{root}/cats.json")
    ...     item = data[0]
    >>> item["bboxes"].tolist(), item["labels"].tolist(), data.category_ids
    ([[10.0, 10.0, 40.0, 30.0]], [0], [17])
    """

    _kind = "CocoFolder"

    def __init__(
        self,
        root: Location,
        annotations: Location,
        *,
        background: bool = False,
        mode: str | None = None,
        exif: bool = True,
    ) -> None:
        super().__init__(mode, exif, background, root=absolute(root), file=absolute(annotations))

    @property
    def category_ids(self) -> list[int | str | None]:
        """The file's category id for each label, to score predictions. The background's is None.

        >>> import pathlib, tempfile, augpad
        >>> with tempfile.TemporaryDirectory() as root:
        ...     file = pathlib.Path(root, "empty.json")
        ...     _ = file.write_text('{"images": [], "categories": [{"id": 90}, {"id": 7}]}')
        ...     augpad.CocoFolder(root, file, background=True).category_ids
        [None, 7, 90]
        """
        return [None] * self._arguments["background"] + self._annotations.facts["category_ids"]

    def _read(self) -> Annotations:
        return read_coco(self._arguments["file"], self._arguments["root"])

    def _path(self, index: int) -> str:
        path = super()._path(index)
        return self._listings.find(path) or path

    def _named(self, index: int) -> str:
        image_id = self._annotations.tables["image_ids"][index].item()
        return f"the image {image_id!r} in {self._arguments['file']}"

    def _missing(self, index: int) -> str:
        return f"It is the photo of {self._named(index)}, whose file_name starts from root."

    def _item(self, index: int, image: LazyImage) -> dict[str, Any]:
        tables, facts = self._annotations
        stated = tables["sizes"][index].tolist()
        if any(side not in (0, own) for side, own in zip(stated, image.shape, strict=False)):
            raise self._other_size(index, image, stated, f"The size of {self._named(index)}")
        rows = tables["rows"][slice(*tables["row_ends"][index : index + 2])]
        item = self._labelled(image, tables["boxes"][rows], tables["labels"][rows])
        spans = np.stack([tables["ends"][rows], tables["ends"][rows + 1]], axis=-1).tolist()
        if len(tables["vertices"]) or len(tables["runs"]):
            # An object without an outline gets its box, so that no step takes it for empty.
            polygons = [
                self._traced(index, image, tables["runs"][slice(*runs)])
                if runs[0] < runs[1]
                else self._rings(*rings) or [ring_around(box).ravel()]
                for box, (rings, _, runs) in zip(item["bboxes"], spans, strict=True)
            ]
            item["polygons"] = self._polygons(item, polygons)
        if facts["joints"]:
            points = np.zeros((len(rows), 3 * facts["joints"]), np.float32)
            for row, (_, (start, stop), _) in zip(points, spans, strict=True):
                row[: stop - start] = tables["points"][start:stop]
            item["keypoints"] = points.reshape(len(rows), facts["joints"], 3).view(CocoKeypoints)
        if facts["has_crowds"]:
            item["iscrowd"] = tables["crowds"][rows].astype(np.int64)
        return item | {"image_id": tables["image_ids"][index].item()}

    def _rings(self, first: int, stop: int) -> list[Host]:
        tables = self._annotations.tables
        ends = tables["ring_ends"][first : stop + 1].tolist()
        return [tables["vertices"][a:b].copy() for a, b in itertools.pairwise(ends)]

    def _traced(self, index: int, image: LazyImage, stored: Host) -> list[Host]:
        """A run-length mask as an outline, from which `Rasterize` gives the same pixels."""
        *size, is_packed = np.frombuffer(stored[:12].tobytes(), np.uint32).tolist()
        where, runs = f"A run-length mask of {self._named(index)}", stored[12:].tobytes()
        if tuple(size) != image.shape[:2]:
            raise self._other_size(index, image, size, where)
        if is_packed:
            mask = _unpacked(runs, size, where)
        else:
            counts = np.frombuffer(runs, np.uint32)
            mask = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(size[::-1]).T
        ring = outline_of(mask).astype(np.float32).ravel()
        return [ring] if len(ring) else []


def _unpacked(runs: bytes, size: Sequence[int], where: str) -> Host:
    try:
        from pycocotools import mask as coco_masks
    except ModuleNotFoundError as error:
        raise ImportError(f"{where} needs pycocotools. Install it with pip.") from error
    packed: Any = {"size": size, "counts": runs}
    try:
        mask: Host = coco_masks.decode(packed)
        if coco_masks.encode(mask)["counts"] == runs:  # too few runs leave pixels unwritten
            return mask
    except ValueError:
        pass
    raise ValueError(f"{where} has counts that do not add up to its size.")
