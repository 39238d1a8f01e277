"""`YoloFolder`: a data set of photos with a text file of labels each."""

import itertools
from typing import Any

import numpy as np

from ..arrays._images import LazyImage
from ..batch._boxes import ring_around
from ..batch._fields import CocoKeypoints
from ._annotated import Annotations, LabelledPhotos, Listings, Location, absolute
from ._yolo_files import find_yolo_files
from ._yolo_labels import read_yolo_labels


class YoloFolder(LabelledPhotos):
    """A data set of dicts, from photos and label files in YOLO's format.

    An item has a lazy `image`, `bboxes` as corners in pixels, and `labels`. If the rows have them,
    it also has `polygons`, `obb` or `keypoints`, in pixels too. A photo whose label file is empty
    or missing has no objects. An error names the file and the line.

    Args:
        root_or_yaml: The data set's YAML file, or the folder that holds it. Without one, the photos
            are in `images/<split>` or `<split>/images`.
        split: The entry of the YAML file that gives the photos: a folder, a text file that lists
            them, or several of those.
        background: Whether labels count from 1, as torchvision's detectors need, and not from 0.
        mode: A Pillow mode for the photos, as for `ImageFolder`.
        exif: Whether the coordinates are those of the photo turned upright by its EXIF
            orientation, as viewers show it. Otherwise they and the image are as it is stored.

    >>> import pathlib, tempfile, augpad
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as root:
    ...     for kind in "images", "labels":
    ...         pathlib.Path(root, kind, "train").mkdir(parents=True)
    ...     Image.new("RGB", (80, 60)).save(f"{root}/images/train/tom.jpg")
    ...     _ = pathlib.Path(root, "labels/train/tom.txt").write_text("3 0.5 0.5 0.25 0.5")
    ...     item = augpad.YoloFolder(root)[0]
    >>> item["bboxes"].tolist(), item["labels"].tolist()
    ([[30.0, 15.0, 50.0, 45.0]], [3])
    """

    _kind = "YoloFolder"

    def __init__(
        self,
        root_or_yaml: Location,
        split: str = "train",
        *,
        background: bool = False,
        mode: str | None = None,
        exif: bool = True,
    ) -> None:
        if not isinstance(split, str):
            raise TypeError(f'split must be a name such as "train", but got {split!r}.')
        super().__init__(mode, exif, background, location=absolute(root_or_yaml), split=split)

    def _read(self) -> Annotations:
        location, split = self._arguments["location"], self._arguments["split"]
        return read_yolo_labels(find_yolo_files(location, split, Listings()))

    def _item(self, index: int, image: LazyImage) -> dict[str, Any]:
        tables, size = self._annotations.tables, image.shape[1::-1]
        first, stop = tables["row_ends"][index : index + 2].tolist()
        rows = slice(first, stop)
        item = self._labelled(image, tables["boxes"][rows] * (size * 2), tables["labels"][rows])
        if "vertices" in tables:
            ends = tables["vertex_ends"][first : stop + 1].tolist()
            vertices = tables["vertices"][ends[0] : ends[-1]] * np.array(size, np.float32)
            spans = itertools.pairwise([end - ends[0] for end in ends])
            # A row that is a box gets that as its outline, so that no step takes it for empty.
            polygons = [
                vertices[a:b] if b - a > 2 else ring_around(box)
                for box, (a, b) in zip(item["bboxes"], spans, strict=True)
            ]
            item["polygons"] = self._polygons(item, polygons)
        if "obb" in tables:
            item["obb"] = tables["obb"][rows] * np.array(size * 4, np.float32)
        if "points" in tables:
            points = tables["points"][rows] * np.array((*size, 1), np.float32)
            item["keypoints"] = points.view(CocoKeypoints)
        return item
