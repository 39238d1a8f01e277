"""Finds boxes and points that have no role, or whose numbers plainly do not fit their role."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays._arrays import is_array, namespace, to_host
from ..arrays._types import Host
from ._fields import BOX_ROLES, FOREIGN_FORMATS, OUTLINE_ROLES, TV_ROLES, Field, reference
from ._layout import Frame, Layout
from ._parts import Parts, table_widths
from ._polygons import read_rings
from ._roles import named_role
from ._samples import sample_list

_LEAST_SIDE = 5  # of an image in which numbers below 1 are plainly not pixels
_FRACTION_SLACK = 0.05  # by which a box in fractions may reach past the image


def check_unmoved(
    parts: Parts, layout: Layout, frame: Frame, step: object, extras: Collection[object]
) -> None:
    """Refuse boxes and points that have no role, as `step` would move the image without them."""
    call, inputs = parts.root.model, parts.inputs
    if isinstance(inputs, tuple) and isinstance(call, tuple):
        call = call[len(inputs) :]
    taken = {id(value) for value in (*extras, *[field.value for field in parts.fields])}
    is_batch = frame.samples is not None or sample_list(reference(parts.fields), layout) is not None
    values = [call] if isinstance(call, dict) else call
    names = inputs if isinstance(inputs, Mapping) else {}
    for path, value in [pair for each in values for pair in _left_over(each, (), taken, names)]:
        if not path:
            if is_table(value, is_batch):
                raise unmoved_table("An input", step)
            continue
        name = next(filter(named_role, reversed(path)), None)
        if name and _holds_rows(value):
            raise ValueError(
                f"The numbers under {name!r} have no role, so {step!r} would not move them with "
                f"the image. {_how_to_move(name)} To leave them, give the transform "
                f'inputs={{"{name}": None}}.'
            )


def _how_to_move(name: object) -> str:
    role = named_role(name)
    if role == "polygons":
        return f'To move polygons, give the transform inputs={{"{name}": "polygons"}}.'
    formats = '"xywh", "cxcywh", "yolo" or "obb"' if role == "bboxes" else '"coco_keypoints"'
    return (
        f'To move them, give the transform inputs={{"{name}": "{role}"}}, or the role {formats} '
        "for such a format."
    )


def unmoved_table(subject: str, step: object = None) -> ValueError:
    mover = "the transform" if step is None else repr(step)
    return ValueError(
        f"{subject} holds a table of numbers, but has no role, so {mover} would not move it with "
        'the image. To move it, pass inputs=("image", "bboxes") or the like, with the role '
        '"keypoints" for points or "masks" for masks. To leave it, give it the role None.'
    )


def not_for_each_sample(polygons: Field, frame: Frame) -> ValueError:
    return ValueError(
        f"Got {polygons} for a batch of {frame.samples}. Give a list with an entry for each "
        "sample, which is the list of that sample's instances."
    )


def _left_over(
    value: Any, path: tuple[object, ...], taken: set[int], names: Collection[object]
) -> Iterator[tuple[tuple[object, ...], Any]]:
    """What has no role, each with the keys that lead to it."""
    if id(value) in taken:
        return
    if isinstance(value, Mapping):
        entries = {name: item for name, item in value.items() if name not in names}
        if path and all(isinstance(item, (int, float, str)) for item in entries.values()):
            yield path, list(entries.values())  # such as xmin, ymin, xmax and ymax
        for name, item in entries.items():
            yield from _left_over(item, (*path, name), taken, names)
    elif isinstance(value, (list, tuple)) and not _is_only_numbers(value, taken):
        for item in value:
            yield from _left_over(item, path, taken, names)
    elif isinstance(value, (list, tuple)) or hasattr(value, "shape"):
        yield path, value


def _is_only_numbers(value: Any, taken: set[int]) -> bool:
    if isinstance(value, (list, tuple)):
        return id(value) not in taken and all(_is_only_numbers(item, taken) for item in value)
    return id(value) not in taken and not isinstance(value, Mapping)


def is_table(value: Any, is_batch: bool) -> bool:
    """Whether it has rows of two or more numbers for a sample."""
    return _rank(value) - is_batch >= 2 and max(table_widths(value), default=0) >= 2


def _rank(value: Any) -> int:
    if isinstance(value, (list, tuple)):
        return 1 + max(map(_rank, value), default=0)
    return len(getattr(value, "shape", ()))


def _holds_rows(value: Any) -> bool:
    """Two or more numbers in a row, or their text as it comes out of XML."""
    if isinstance(value, (list, tuple)) and len(value) >= 2 and isinstance(value[0], str):
        return value[0].lstrip("-").replace(".", "").isdigit()
    # An empty one counts too, or the error would wait for the first sample that has objects.
    widths = list(table_widths(value))
    return max(widths, default=0) >= 2 or (bool(widths) and not any(widths))


def check_coordinates(
    tables: Sequence[Field], frame: Frame, step_reads_format: bool, step_drops: bool
) -> bool:
    """Return False if the tables, of one name and role, have no rows to judge by.

    With `step_drops`, the step is there to drop a few boxes that end before they start.
    """
    field = tables[0]
    if field.kind in TV_ROLES or field.role == "coco_keypoints":
        return True
    if field.role in OUTLINE_ROLES:
        return _check_outlines(tables, frame)
    if field.given in FOREIGN_FORMATS and not step_reads_format:
        raise ValueError(
            f"An albumentations Compose reads the {field.role} in its format {field.given!r}, "
            "which the other steps do not know. Pass pixels with x first, and say so with "
            f'inputs={{"{field.name}": "{field.role}"}}: they are then converted for that Compose.'
        )
    found = list(map(_rows_of, tables))
    if field.given in FOREIGN_FORMATS or any(rows is None for rows in found):
        return True
    if not (filled := [rows for rows in found if rows is not None and len(rows)]):
        return False
    rows = np.concatenate([rows for rows in filled if rows.shape[1] == filled[0].shape[1]])
    is_large = _is_large(frame)
    if field.role in BOX_ROLES:
        fault = _fault_of_boxes(field, rows, is_large, "D" in frame.sizes, step_drops)
    else:
        fault = None if field.is_in_inputs else _fault_of_points(field, rows, is_large)
    if fault:
        first = np.array2string(rows[0], precision=4, separator=", ", threshold=9)
        raise ValueError(f"Got {field.role} such as {first}, which {fault}")
    return True


def _is_large(frame: Frame) -> bool:
    return max(map(int, frame.sizes.values())) >= _LEAST_SIDE


def _check_outlines(fields: Sequence[Field], frame: Frame) -> bool:
    field = fields[0]
    if field.role == "polygons":
        numbers = [read_rings(each.value)[0].vertices for each in fields]
    else:
        numbers = [rows[:, :8] for rows in map(_rows_of, fields) if rows is not None]
    places = np.concatenate([np.zeros(0), *numbers], axis=None)
    if not field.is_in_inputs and _is_large(frame) and _are_fractions(places):
        raise ValueError(
            f"Got {field.role} that all lie in the first pixel. If they are fractions of the "
            "image's size, multiply them by it. If they are meant as they are, pass "
            f"{inputs_for(field, field.role)}."
        )
    return bool(places.size)


def _rows_of(field: Field) -> Host | None:
    """Without padding rows, and with NaN for what is no number. None if the pass will refuse it."""
    value, width = field.value, 4 if field.role in BOX_ROLES else 2
    try:
        if is_array(value) and not isinstance(value, np.ndarray):
            value = to_host(namespace(value).astype(value, namespace(value).float32))
        table = np.array(value, None if isinstance(value, np.ndarray) else object)
        if not table.size:
            return np.zeros((0, width))
        table = table.reshape(-1, table.shape[-1])
        if table.dtype == object:
            table = np.where(np.vectorize(_is_number)(table), table, np.nan)
        rows = table.real.astype(np.float64)
    except (TypeError, ValueError, IndexError):
        return None
    if rows.shape[1] < width:
        return None
    own = rows if field.role not in BOX_ROLES else rows[:, :width]
    is_padding = (own == 0).all(axis=1) | (own == -1).all(axis=1)
    return rows[~is_padding & ~np.isnan(rows[:, :width]).any(axis=1)]


def _is_number(value: object) -> bool:
    return hasattr(value, "__float__")


def _are_fractions(numbers: Host) -> bool:
    is_inside = (numbers >= -_FRACTION_SLACK) & (numbers <= 1 + _FRACTION_SLACK)
    return bool(is_inside.all() and (numbers % 1 != 0).any())


def inputs_for(field: Field, role: str) -> str:
    """The argument that gives a field this role."""
    if isinstance(field.name, str):
        return f'inputs={{"{field.name}": "{role}"}}'
    return f'inputs=("image", "{role}") or the like'


def _fault_of_boxes(
    field: Field, rows: Host, is_large: bool, is_volume: bool, step_drops: bool
) -> str | None:
    boxes = rows[:, :4]
    # These roles can only be declared, and say what the unit is.
    starts_with_class = (
        rows.shape[1] > 4
        and not (rows[:, 0] % 1).any()
        and _are_fractions(rows[:, 1:5])
        and (rows[:, 4] % 1).all()
    )
    if field.role == "yolo" and ((boxes >= 2).any() or starts_with_class):
        return (
            "must be a centre and a size, in fractions of the image's size. If the first column "
            "is a class, as in a label file, pass np.roll(rows, -1, axis=1). If they are pixels, "
            'use the role "cxcywh".'
        )
    if field.role in ("xywh", "cxcywh") and is_large and _are_fractions(boxes):
        return (
            "all lie in the first pixel. If they are fractions of the image's size, multiply them "
            'by it, or use the role "yolo" for a centre and a size. If they are meant as they are, '
            "pass them as tv_tensors.BoundingBoxes."
        )
    if field.role != "bboxes" or field.is_in_inputs:
        return None
    as_they_are = f"If they are meant as they are, pass {inputs_for(field, 'bboxes')}."
    if rows.shape[1] >= 8 and _are_quadrilaterals(rows[:, :8]):
        return (
            "hold four corners, of which only two would move. For rotated boxes, pass "
            f"{inputs_for(field, 'obb')}. {as_they_are}"
        )
    if is_volume and rows.shape[1] >= 6:
        return (
            "may be boxes in three dimensions, but would be read as x1, y1, x2, y2 and further "
            f"columns. Pass the depths separately, or pass a mask. {as_they_are}"
        )
    is_inverted = (boxes[:, 2:] < boxes[:, :2]).any(axis=1).mean() > (0.5 if step_drops else 0)
    if is_inverted or (is_large and _are_fractions(boxes)):
        fault = "end before they start" if is_inverted else "all lie in the first pixel"
        return (
            f"{fault}, read as x1, y1, x2, y2 in pixels. For COCO's format, pass "
            f'{inputs_for(field, "xywh")}. For a centre and a size, the role is "cxcywh" in pixels '
            f'and "yolo" in fractions. Multiply corners in fractions by the size. {as_they_are}'
        )
    return None


def _are_quadrilaterals(rows: Host) -> bool:
    """Whether most rows are nearly parallelograms, whose diagonals cross in their middles."""
    points, found = rows.reshape(-1, 4, 2), np.zeros(len(rows), bool)
    for order in (0, 2, 1, 3), (0, 3, 1, 2):  # round the outline, or row by row
        a, b, c, d = (points[:, place] for place in order)
        first, second = b - a, d - c
        lengths = np.hypot(*first.T), np.hypot(*second.T)
        area = abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0])
        gap = np.hypot(*(a + b - c - d).T) / 2
        found |= (gap < np.minimum(*lengths) / 4) & (area > lengths[0] * lengths[1] / 50)
    return bool(found.mean() > 0.5)


def _fault_of_points(field: Field, rows: Host, is_large: bool) -> str | None:
    as_they_are = f"If they are meant as they are, pass {inputs_for(field, 'keypoints')}."
    is_one_row = len(field.value) == rows.shape[1] and len(rows) == 1
    # A table's rows may have a few more columns, as albumentations' do.
    if rows.shape[1] >= (6 if is_one_row else 8):
        return (
            f"are in rows of {rows.shape[1]} numbers, of which only the first two would move. For "
            f"COCO's triples, pass {inputs_for(field, 'coco_keypoints')}. Reshape pairs to "
            f"(..., 2). {as_they_are}"
        )
    if is_large and len(rows) > 2 and _are_fractions(rows[:, :2]):
        return (
            "all lie in the first pixel. If they are fractions of the image's size, multiply them "
            f"by it. {as_they_are}"
        )
    return None
