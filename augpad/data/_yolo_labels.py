"""Reads YOLO's label files into tables, whose coordinates are fractions of a photo's size."""

import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays._types import Host
from ..support._progress import with_progress
from ._annotated import Annotations, as_table, read_text
from ._yolo_files import MOST_CLASSES, YoloFiles


class _LabelRows:
    """All the files' rows: their classes, and the numbers after those."""

    def __init__(self, paths: Sequence[str | None]) -> None:
        self._paths = paths
        numbers, ends, lines = array.array("f"), array.array("q", [0]), array.array("q")
        row_ends = array.array("q", [0])
        for path in with_progress(paths, "Reading labels", "file", len(paths)):
            for line, text in enumerate(read_text(path).splitlines() if path else (), 1):
                if words := text.split():
                    try:
                        numbers.fromlist(list(map(float, words)))
                    except ValueError:
                        raise ValueError(
                            f"Line {line} of {path} must be numbers with spaces between them, but "
                            f"is {text!r:.80}."
                        ) from None
                    ends.append(len(numbers))
                    lines.append(line)
            row_ends.append(len(lines))
        starts = np.asarray(ends)[:-1]
        self._lines, self.row_ends = lines, np.asarray(row_ends)
        self.classes, self.numbers = np.asarray(numbers)[starts], np.delete(numbers, starts)
        self.ends = np.asarray(ends) - np.arange(len(ends))
        self.lengths = np.diff(self.ends)

    def check(self, is_wrong: Any, fault: str) -> None:
        if is_wrong.any():
            row = int(is_wrong.argmax())
            path = self._paths[int(np.searchsorted(self.row_ends, row, "right")) - 1]
            details = {"count": self.lengths[row] + 1, "label": f"{self.classes[row]:g}"}
            raise ValueError(f"Line {self._lines[row]} of {path} {fault.format(**details)}")

    def columns(self, rows: Host, start: int, count: int) -> Host:
        return self.numbers[self.ends[:-1][rows, None] + np.arange(start, start + count)]


def read_yolo_labels(files: YoloFiles) -> Annotations:
    rows = _LabelRows(files.labels)
    count = MOST_CLASSES if files.classes is None else len(files.classes)
    is_class = (rows.classes >= 0) & (rows.classes < count) & (rows.classes.round() == rows.classes)
    rows.check(~is_class, f"has the class {{label}}, but expected one from 0 to {count - 1}.")
    tables = _poses(rows, *files.points) if files.points else _outlines(rows)
    boxes = tables["boxes"]
    rows.check((boxes[:, 2:] < boxes[:, :2]).any(axis=1), "has a negative width or height.")
    labels = rows.classes.astype(np.int64)
    tables |= {"photos": as_table(files.photos), "labels": labels, "row_ends": rows.row_ends}
    classes = files.classes or list(map(str, range(labels.max(initial=-1) + 1)))
    return Annotations(tables, {"classes": classes, "swaps": files.swaps})


def _check_fractions(rows: _LabelRows, places: Host) -> None:
    """A shape may reach past the photo's edge, but not by the photo's whole size."""
    is_fraction = ((places > -1) & (places < 2)).all(axis=tuple(range(1, places.ndim)))
    rows.check(
        ~is_fraction,
        "has coordinates that are no fractions of the photo's size. If they are pixels, divide "
        "them by it. If the row has keypoints, give their kpt_shape in the YAML file.",
    )


def _corners(boxes: Host) -> Host:
    centres, halves = boxes[:, :2].astype(np.float64), boxes[:, 2:] / 2
    return np.hstack([centres - halves, centres + halves])


def _outlines(rows: _LabelRows) -> dict[str, Host]:
    """For rows that are boxes, polygons or the four corners of rotated boxes."""
    lengths = rows.lengths
    rows.check(
        (lengths < 4) | (lengths % 2 == 1),
        "has {count} numbers. Expected a class and then a box's four, or three or more pairs x, y. "
        "Keypoints need their kpt_shape in the YAML file, and a score is not taken.",
    )
    vertices, ends = rows.numbers.reshape(-1, 2), rows.ends // 2
    hulls = np.hstack([end.reduceat(vertices, ends[:-1]) for end in (np.minimum, np.maximum)])
    _check_fractions(rows, hulls)
    boxes, is_box = hulls.astype(np.float64), lengths == 4
    boxes[is_box] = _corners(rows.columns(is_box, 0, 4))
    if is_box.all():
        return {"boxes": boxes}
    # Four corners may be a rotated box or a polygon, and are right as either.
    rotated = {"obb": vertices.reshape(-1, 8)} if (lengths == 8).all() else {}
    return {"boxes": boxes, "vertices": vertices, "vertex_ends": ends, **rotated}


def _poses(rows: _LabelRows, joints: int, width: int) -> dict[str, Host]:
    has_points = rows.lengths == 4 + joints * width
    rows.check(
        ~has_points & (rows.lengths != 4),
        f"has {{count}} numbers, but a class, a box and the kpt_shape make {5 + joints * width}.",
    )
    boxes = rows.columns(np.arange(len(has_points)), 0, 4)
    _check_fractions(rows, boxes)
    points = np.zeros((len(boxes), joints, 3), np.float32)
    points[has_points, :, :width] = rows.columns(has_points, 4, joints * width).reshape(
        -1, joints, width
    )
    if width == 2:  # a point that is not labelled is then 0, 0, or negative
        points[..., 2] = 2 * (points.any(axis=2) & ~(points < 0).any(axis=2))
    points[~(points[..., 2] > 0)] = 0
    _check_fractions(rows, points[..., :2])
    return {"boxes": _corners(boxes), "points": points}
