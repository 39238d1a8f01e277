"""Reads the image columns of a Hugging Face data set as files, and not as PIL images."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from ..arrays._images import is_read_natively
from ..support._cache import cached_property
from ..support._imports import imported
from ._files import read_whole
from ._open_image import MODES, IndexSlots


class ImageColumns:
    def __init__(self, dataset: Any, features: dict[str, Any]) -> None:
        self._dataset, self._features, self._slots = dataset, features, IndexSlots()

    @staticmethod
    def of(dataset: Any) -> "ImageColumns | None":
        """None for any other data set, or one that decodes no image."""
        datasets = imported("datasets")
        if type(dataset) is not getattr(datasets, "Dataset", None):
            return None
        features = {
            name: feature
            for name, feature in dataset.features.items()
            if type(feature) is datasets.Image and feature.decode
        }
        return ImageColumns(dataset, features) if features else None

    @cached_property
    def _undecoded(self) -> Any:
        dataset = self._dataset.with_format(None)
        for name, feature in self._features.items():
            dataset = dataset.cast_column(name, type(feature)(decode=False))
        return dataset

    def are_formatted(self) -> bool:
        """Whether the data set has a format or a transform, which may be set at any time."""
        form = self._dataset.format
        return form["type"] is not None or form["columns"] != self._dataset.column_names

    def read(self, indices: Sequence[int], all_files: bool) -> Iterator[dict[str, Any]]:
        """The items, with lazy images for RGB JPEGs, which have the pixels of the PIL images.

        With `all_files` every image is lazy. JPEGs are then RGB, so that photos stack.
        """
        for index, item in zip(indices, self._undecoded.__getitems__(list(indices)), strict=True):
            for name in self._features:
                if item[name] is not None:
                    item[name] = self._image(item[name], name, index, all_files)
            yield item

    def _image(self, file: dict[str, Any], column: str, index: int, all_files: bool) -> object:
        from ._encoded import OWN, EncodedImage, ImageOptions

        feature, content, path = self._features[column], file["bytes"], file["path"]
        if content is None and path and os.path.isfile(path):
            content = read_whole(path)
        is_jpeg = content is not None and content.startswith(b"\xff\xd8")
        modes = MODES if all_files else ("RGB",)
        if content is not None and (all_files or is_jpeg) and feature.mode in (None, *modes):
            options = ImageOptions(feature.mode or (None if all_files and is_jpeg else OWN))
            name = path or f"{column!r} of row {index}"
            image = EncodedImage(content, name, options, self._slots[column, index])
            if all_files or (is_read_natively(image) and image.ndim == 3):
                return image
        if not is_jpeg:
            return feature.decode_example(file)
        from ._cut_jpegs import without_end_marker

        picture = feature.decode_example({"bytes": without_end_marker(content), "path": path})
        if file["bytes"] is None and hasattr(picture, "filename"):
            picture.filename = path  # as when the data set opens the path itself
        return picture
