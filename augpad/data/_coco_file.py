"""Reads a COCO annotations file into tables."""

import array
import itertools
import json
import os
import re
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ..arrays._types import Host
from ._annotated import Annotations, as_table
from ._files import read_whole

# pycocotools reads past the end of any other text, whose last number would not be finished.
_PACKED_RUNS = re.compile(r"[0-o]*[0-O]")
_SIDE = re.compile(r"(?<![a-z])(left|l(?![a-z]))")
_WORD_START = re.compile(r"(?<=[A-Za-z])(?=[A-Z][a-z])")


class _Objects:
    """Takes each annotation as soon as it is parsed, so its numbers never pile up as objects."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.ids: list[object] = []
        self.photos: list[object] = []
        self.categories: list[object] = []
        self.boxes, self.crowds = array.array("d"), array.array("b")
        self.vertices, self.ring_ends = array.array("f"), array.array("q", [0])
        self.points, self.runs = array.array("f"), bytearray()
        self.ends = array.array("q", [0, 0, 0])  # of each one's rings, points and runs
        self.has_crowds = False

    def add(self, entry: dict[str, Any]) -> object:
        """Return the annotation's number, or any other dict as it is."""
        if "image_id" not in entry or "category_id" not in entry:
            return entry
        self.ids.append(entry.get("id"))
        self.photos.append(entry["image_id"])
        self.categories.append(entry["category_id"])
        name = "segmentation"
        try:
            start = len(self.vertices)
            if outline := entry.get(name):
                self._add_runs(outline) if type(outline) is dict else self._add_rings(outline)
            name = "bbox"
            x, y, width, height = map(float, entry.get(name) or _box_around(self.vertices[start:]))
            self.boxes.extend((x, y, x + width, y + height))
            name = "keypoints"
            if points := entry.get(name):
                self.points.fromlist(points)
            name = "iscrowd"
            self.crowds.append(int(entry.get(name) or 0))
            self.has_crowds |= name in entry
        except (TypeError, ValueError, LookupError, OverflowError):
            self.refuse(
                len(self.ids) - 1, f"has the {name} {entry.get(name)!r:.80}. {_FORMS[name]}"
            )
        self.ends.extend((len(self.ring_ends) - 1, len(self.points), len(self.runs)))
        return len(self.ids) - 1

    def _add_rings(self, rings: list[Any]) -> None:
        if type(rings[0]) is not list or _are_pairs(rings):  # one ring, without a list around it
            rings = [rings]
        for ring in rings:
            if ring and type(ring[0]) is list:
                if not _are_pairs(ring):
                    raise ValueError
                ring = list(itertools.chain(*ring))
            if len(ring) % 2:
                raise ValueError
            if len(ring) > 4:  # fewer than three vertices enclose nothing
                self.vertices.fromlist(ring)
                self.ring_ends.append(len(self.vertices))

    def _add_runs(self, mask: dict[str, Any]) -> None:
        """As uint32: the height, the width, whether the runs are packed in a text, and the runs."""
        (height, width), counts = mask["size"], mask["counts"]
        is_packed = isinstance(counts, str)
        if counts and not (
            _PACKED_RUNS.fullmatch(counts) if is_packed else sum(counts) == height * width
        ):
            raise ValueError
        if counts:
            self.runs += array.array("I", [height, width, is_packed])
            self.runs += counts.encode() if is_packed else array.array("I", counts)

    def refuse(self, row: int, fault: str) -> NoReturn:
        name = f"number {row + 1}" if self.ids[row] is None else repr(self.ids[row])
        raise ValueError(f"The annotation {name} in {self._path} {fault}") from None

    def check(self, is_wrong: Any, fault: str) -> None:
        if is_wrong.any():
            self.refuse(int(is_wrong.argmax()), fault)


_FORMS = {
    "segmentation": "It must be a list of rings of numbers x1, y1, x2, y2, ..., or have a size, "
    "and counts that add up to it.",
    "bbox": "It must be x, y, width and height.",
    "keypoints": "They must be a flat list of x, y and visibility, for each joint of the category.",
    "iscrowd": "It must be 0 or 1.",
}


def _are_pairs(rows: list[Any]) -> bool:
    return len(rows[0]) == 2 and type(rows[0][0]) is not list and set(map(len, rows)) == {2}


def _box_around(ring: Sequence[float]) -> tuple[float, ...]:
    xs, ys = ring[::2], ring[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def read_coco(path: str, root: str) -> Annotations:
    objects = _Objects(path)
    try:
        document = json.loads(read_whole(path), object_hook=objects.add)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}.") from None
    photos = _entries(document, "images", ("id", "file_name"), path)
    categories = sorted(_entries(document, "categories", ("id",), path), key=_by_id)
    tables = _photo_tables(photos, path, root) | _object_tables(objects)

    rows = document.get("annotations") or []
    if wrong := [row for row in rows if type(row) is not int]:
        raise ValueError(
            f"Each annotation in {path} needs an image_id and a category_id, but one is "
            f"{wrong[0]!r:.200}."
        )
    if len(rows) != len(objects.ids):
        raise ValueError(f"{path} has objects with an image_id outside its 'annotations'.")
    owners = _numbers_of(objects.photos, photos, "image", objects, path)
    tables["labels"] = _numbers_of(objects.categories, categories, "category", objects, path)
    _check_joints(objects, tables, categories)
    _check_pixels(tables, path)
    tables["rows"] = np.argsort(owners, kind="stable")
    tables["row_ends"] = np.searchsorted(owners, np.arange(len(photos) + 1), sorter=tables["rows"])
    facts = {
        "classes": [str(each.get("name") or each["id"]) for each in categories],
        "category_ids": [each["id"] for each in categories],
        "swaps": _swaps(categories),
        "joints": int(np.diff(tables["ends"][:, 1]).max(initial=0)) // 3,
        "has_crowds": objects.has_crowds,
    }
    return Annotations(tables, facts)


def _entries(document: Any, name: str, keys: tuple[str, ...], path: str) -> list[dict[str, Any]]:
    entries = document.get(name) if isinstance(document, dict) else None
    if not isinstance(entries, list):
        raise ValueError(f"{path} has no list {name!r}, so it is no file of COCO annotations.")
    for entry in entries:
        if not (isinstance(entry, dict) and all(type(entry.get(x)) in _ID_TYPES for x in keys)):
            raise ValueError(
                f"Each of the {name} in {path} needs its {' and '.join(keys)}, but one is "
                f"{entry!r:.200}."
            )
    return entries


_ID_TYPES = (int, str, float)


def _as_number(identifier: Any) -> Any:
    is_digits = isinstance(identifier, str) and identifier.isdecimal() and len(identifier) < 100
    return int(identifier) if is_digits else identifier


def _by_id(entry: dict[str, Any]) -> tuple[bool, Any]:
    return isinstance(number := _as_number(entry["id"]), str), number


def _numbers_of(
    wanted: list[Any], entries: list[dict[str, Any]], kind: str, objects: _Objects, path: str
) -> Host:
    """The place of each id among the entries. The text "7" also stands for the number, and back."""
    places: dict[object, int] = {}
    for place, entry in enumerate(entries):
        if places.setdefault(entry["id"], place) != place:
            raise ValueError(f"{path} has more than one {kind} with the id {entry['id']!r}.")
    spelled = {other: n for x, n in places.items() for other in (str(x), _as_number(x))}
    places = spelled | places
    try:
        return np.fromiter(map(places.__getitem__, wanted), np.int64, len(wanted))
    except (KeyError, TypeError):
        row = next(n for n, x in enumerate(wanted) if type(x) not in _ID_TYPES or x not in places)
        objects.refuse(row, f"has the {kind}_id {wanted[row]!r:.80}, but there is no such {kind}.")


def _photo_tables(photos: list[dict[str, Any]], path: str, root: str) -> dict[str, Host]:
    sizes = array.array("q")
    for photo in photos:
        try:
            sizes.extend([int(float(photo.get(side) or 0)) for side in ("height", "width")])
        except (TypeError, ValueError, OverflowError):
            raise ValueError(
                f"The height and width of the image {photo['id']!r} in {path} must be numbers."
            ) from None
    names = [str(photo["file_name"]).replace("\\", "/") for photo in photos]
    ids = [photo["id"] for photo in photos]
    ids = [int(x) if type(x) is float and x.is_integer() else x for x in ids]  # as pandas writes
    are_numbers = all(type(x) is int and abs(x) < 2**63 for x in ids)
    return {
        "photos": as_table([os.path.join(root, name) for name in names]),
        "image_ids": np.array(ids, np.int64 if are_numbers else str),
        "sizes": np.array(sizes).reshape(-1, 2),
    }


def _object_tables(objects: _Objects) -> dict[str, Host]:
    ends, ring_ends = np.asarray(objects.ends).reshape(-1, 3), np.asarray(objects.ring_ends)
    vertices, points = np.asarray(objects.vertices), np.asarray(objects.points)
    boxes = np.asarray(objects.boxes).reshape(-1, 4)
    is_box = (abs(boxes) < 2**31).all(axis=1) & (boxes[:, 2:] >= boxes[:, :2]).all(axis=1)
    objects.check(~is_box, "has a bbox that is not finite, or has a negative width or height.")
    for name, numbers, own_ends in (
        ("segmentation", vertices, ring_ends[ends[:, 0]]),
        ("keypoints", points, ends[:, 1]),
    ):
        if not (is_finite := np.isfinite(numbers)).all():
            row = np.searchsorted(own_ends, is_finite.argmin(), "right") - 1
            objects.refuse(int(row), f"has a number in its {name} that is not finite.")
    return {
        "boxes": boxes.astype(np.float32),
        "crowds": np.asarray(objects.crowds),
        "ends": ends,
        "ring_ends": ring_ends,
        "vertices": vertices,
        "points": points,
        "runs": np.frombuffer(objects.runs, np.uint8),
    }


def _check_joints(
    objects: _Objects, tables: dict[str, Host], categories: list[dict[str, Any]]
) -> None:
    named = [len(x) if isinstance(x := each.get("keypoints"), list) else 0 for each in categories]
    counts, wanted = np.diff(tables["ends"][:, 1]), 3 * np.array(named, int)[tables["labels"]]
    is_wrong = (counts % 3 != 0) | ((counts != wanted) & (counts > 0) & (wanted > 0))
    objects.check(is_wrong, f"has a wrong number of keypoints. {_FORMS['keypoints']}")


def _check_pixels(tables: dict[str, Host], path: str) -> None:
    boxes = tables["boxes"]
    if boxes.max(initial=0) < 2 and (boxes % 1).any():
        raise ValueError(
            f"No bbox in {path} reaches the third pixel, so they seem to be fractions. COCO's are "
            "in pixels: multiply them by the photo's width and height."
        )


def _swaps(categories: list[dict[str, Any]]) -> list[tuple[int, int]] | None:
    """From names such as "left_eye" or "LEye". None if the categories with joints disagree."""
    found = set()
    for category in categories:
        if isinstance(names := category.get("keypoints"), list) and names:
            names = [_WORD_START.sub("_", str(name)).lower() for name in names]
            others = [_SIDE.sub(lambda x: "right" if x[0] == "left" else "r", n) for n in names]
            pairs = [(n, names.index(x)) for n, x in enumerate(others) if x in names]
            found.add(tuple([pair for pair in pairs if pair[0] != pair[1]]))
    return None if len(found) > 1 else list(*found)
