"""Tells from an entry's name whether it has a row for each box.

The number of rows proves nothing: `orig_size` has two, and so may the boxes. The words here are in
the singular, as `words_of` gives them.
"""

import enum
import functools
import re

from ..support._names import words_of

_PER_BOX = {
    *("area", "iscrowd", "crowd", "difficult", "difficulty", "truncated", "truncation"),
    *("occluded", "occlusion", "score", "confidence", "num keypoint", "group of", "ignore flag"),
    *("track id", "instance id", "object id", "obj id", "ann id", "annotation id"),
}
_PREFIX = re.compile(r"^((is|gt|box|bbox|object|obj|instance|det|pred|target) )+")
# `classes`, say, may have a row for each box, or may list all that the data set knows.
_MAYBE_PER_BOX = {
    *("attribute", "cat", "category", "class", "cls", "gt", "id", "ignore", "instance", "label"),
    *("name", "obj", "object", "polygon", "pose", "segmentation", "track", "visibility"),
    *(name for name in _PER_BOX if " " not in name),
}
_THE_IMAGE = {"image", "img", "scene", "meta", "metadata", "metainfo", "info"}
_PER_IMAGE = {
    *_THE_IMAGE,
    *("size", "shape", "hw", "wh", "height", "width", "scale", "ratio", "pad", "padding", "offset"),
    *("crop", "file", "filename", "path", "index", "idx", "sample", "frame", "video", "mean"),
    *("std", "camera", "cam", "k", "intrinsic", "extrinsic", "calib", "matrix", "spacing"),
    *("caption", "text", "prompt", "input", "token", "attention"),
    *("neg", "pos", "exhaustive"),  # LVIS lists classes for each image under such names
}
# These give a role, which an empty list does not show.
_ROLES = {"box", "bbox", "mask", "keypoint", "obb"}
_MAP_OF_CLASSES = {"class", "sem", "semantic", "stuff"}


class Rows(enum.Enum):
    PER_BOX = enum.auto()
    MAYBE_PER_BOX = enum.auto()
    NOT_PER_BOX = enum.auto()
    UNKNOWN = enum.auto()


@functools.lru_cache(1024)
def rows_under(name: object) -> Rows:
    words = words_of(name)
    phrase = " ".join(words)
    if phrase in _PER_BOX or _PREFIX.sub("", phrase) in _PER_BOX:
        return Rows.PER_BOX
    is_number_of_class = words[-1:] in (("idx",), ("index",)) and words[0] in _MAYBE_PER_BOX
    if phrase in _ROLES or not (_PER_IMAGE.isdisjoint(words) or is_number_of_class):
        return Rows.NOT_PER_BOX
    return Rows.UNKNOWN if _MAYBE_PER_BOX.isdisjoint(words) else Rows.MAYBE_PER_BOX


@functools.lru_cache(1024)
def is_about_the_image(name: object) -> bool:
    """Whether all under it describes the whole image, as `image_labels` and `meta` do."""
    return not _THE_IMAGE.isdisjoint(words_of(name))


def is_map_of_classes(name: object) -> bool:
    """Whether a mask of this name holds no instances, whatever its leading axes are."""
    return name == "mask" or not _MAP_OF_CLASSES.isdisjoint(words_of(name))
