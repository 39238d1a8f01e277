"""Reads the image columns of a Hugging Face data set or stream as files, and not as PIL images."""

import enum
import os
from collections.abc import Iterator, Sequence
from typing import Any

from ..arrays._images import is_read_natively
from ..support._cache import cached_property
from ..support._imports import imported
from ._files import read_whole
from ._open_image import MODES, IndexSlots

# A smaller file takes longer in Python than in its decoder, so threads would wait for the GIL.
_BYTES_FOR_THREADS = 2**13
_DECODING_STAGES = "Mapped", "Filtered", "Formatted"


class ImagesAs(enum.Enum):
    """What the caller can take in place of another library's PIL images."""

    PIL = enum.auto()
    RGB_FILES = enum.auto()  # lazy images for RGB JPEGs, which have the pixels of the PIL images
    FILES = enum.auto()  # for all. JPEGs are then RGB, so that photos stack.


def is_formatted(dataset: Any) -> bool:
    """Whether the data set has a format or a transform, which may be set at any time."""
    form = dataset.format
    return form["type"] is not None or form["columns"] != dataset.column_names


def is_hugging_face_stream(value: object) -> bool:
    return type(value) is getattr(imported("datasets"), "IterableDataset", None)


def loses_samples_in_state(stream: Any) -> bool:
    """A shuffled stream's leaves out the samples that wait in its buffer.

    In datasets 4.0, so does a mapped stream's with the rest of its Arrow table.
    """
    is_old = int(imported("datasets").__version__.split(".")[0]) < 5
    return _has_stage(stream, "Buffer") or (is_old and _has_stage(stream, *_DECODING_STAGES))


def copy_of_stream(stream: Any) -> Any:
    """One that `copy.copy` makes would share the original's `__dict__`."""
    copied = object.__new__(type(stream))
    vars(copied).update(vars(stream))
    return copied


def undecoded_stream(stream: Any) -> Any:
    undecoded = _undecoded(stream, _images_of_stream(stream))
    undecoded._starting_state_dict = stream._starting_state_dict  # which casting leaves behind
    return undecoded


def forget_loaded_states(wrapper: object) -> None:
    """A stream inside a class of the user's would go back to its loaded state in every pass."""
    for stream in filter(is_hugging_face_stream, getattr(wrapper, "__dict__", {}).values()):
        stream._starting_state_dict = None


def _has_stage(stream: Any, *kinds: str) -> bool:
    return any(kind in name for name in _stages_of(stream._ex_iterable) for kind in kinds)


def _stages_of(stage: Any) -> Iterator[str]:
    """The class names in a stream's private chain of iterables."""
    yield type(stage).__name__
    inner = [getattr(stage, "ex_iterable", None), *getattr(stage, "ex_iterables", ())]
    for each in inner:
        yield from () if each is None else _stages_of(each)


def _images_of(dataset: Any) -> dict[str, Any]:
    image, features = imported("datasets").Image, dataset.features or {}
    return {name: each for name, each in features.items() if type(each) is image and each.decode}


def _images_of_stream(stream: Any) -> dict[str, Any]:
    """Empty if a format, `map` or `filter` has decoded them, as they would then be encoded anew."""
    decodes = stream._formatting or _has_stage(stream, *_DECODING_STAGES)
    return {} if decodes else _images_of(stream)


def _undecoded(dataset: Any, features: dict[str, Any]) -> Any:
    for name, feature in features.items():
        dataset = dataset.cast_column(name, type(feature)(decode=False))
    return dataset


class ImageColumns:
    """`dataset` is None for a stream, whose places hold other files in each epoch."""

    def __init__(self, dataset: Any, features: dict[str, Any]) -> None:
        self._dataset, self._features, self._slots = dataset, features, IndexSlots()

    @staticmethod
    def of(dataset: Any) -> "ImageColumns | None":
        """None for any other data set, or one that decodes no image."""
        is_known = type(dataset) is getattr(imported("datasets"), "Dataset", None)
        features = _images_of(dataset) if is_known else None
        return ImageColumns(dataset, features) if features else None

    @staticmethod
    def of_stream(stream: object) -> "ImageColumns | None":
        features = _images_of_stream(stream) if is_hugging_face_stream(stream) else None
        return ImageColumns(None, features) if features else None

    @cached_property
    def _undecoded(self) -> Any:
        return _undecoded(self._dataset.with_format(None), self._features)

    @cached_property
    def are_large(self) -> bool:
        """As far as the first row shows. A file that is only named counts as large."""
        files = filter(None, map(self._undecoded[0].get, self._features))
        return any(x["bytes"] is None or len(x["bytes"]) >= _BYTES_FOR_THREADS for x in files)

    def read(self, indices: Sequence[int], images: ImagesAs) -> Iterator[dict[str, Any]]:
        for index, item in zip(indices, self._undecoded.__getitems__(list(indices)), strict=True):
            yield self.opened(item, index, images)

    def opened(self, item: dict[str, Any], index: int, images: ImagesAs) -> dict[str, Any]:
        files = [name for name in self._features if type(item[name]) is dict]
        return item | {name: self._image(item[name], name, index, images) for name in files}

    def _image(self, file: dict[str, Any], column: str, index: int, images: ImagesAs) -> object:
        from ._encoded import OWN, EncodedImage, ImageOptions

        feature, content, path = self._features[column], file["bytes"], file["path"]
        if images is ImagesAs.PIL:
            return feature.decode_example(file)
        all_files = images is ImagesAs.FILES
        if content is None and path and os.path.isfile(path):
            content = read_whole(path)
        is_jpeg = content is not None and content.startswith(b"\xff\xd8")
        modes = MODES if all_files else ("RGB",)
        if content is not None and (all_files or is_jpeg) and feature.mode in (None, *modes):
            options = ImageOptions(feature.mode or (None if all_files and is_jpeg else OWN))
            name = path or f"{column!r} of row {index}"
            slot = None if self._dataset is None else self._slots[column, index]
            image = EncodedImage(content, name, options, slot)
            if all_files or (is_read_natively(image) and image.ndim == 3):
                return image
        if not is_jpeg:
            return feature.decode_example(file)
        from ._cut_jpegs import without_end_marker

        picture = feature.decode_example({"bytes": without_end_marker(content), "path": path})
        if file["bytes"] is None and hasattr(picture, "filename"):
            picture.filename = path  # as when the data set opens the path itself
        return picture
