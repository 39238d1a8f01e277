"""Finds the pictures and the rows in a batch's samples, for a step that makes one of several."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..arrays import _native
from ..arrays._types import dtype_name
from ._batch import Batch
from ._fields import PIXEL_ROLES, Call, Field, Roles, polygon_names
from ._labels import Labels
from ._layout import Frame, fit, frame_of
from ._parts import Part
from ._paths import Path, at, paths_of
from ._rows import fields_in, has_rows, value_of
from ._samples import groups_of
from ._ties import Tie, Ties

_WHEN_LABELS_MIX = (
    " MixUp and CutMix mix one label for each image only in a stacked batch without objects, so "
    "bring the images to one size first."
)


class Picture(NamedTuple):
    """An image, a map of classes or another field that covers a sample."""

    field: Field
    letters: str
    factors: Mapping[str, int]

    def form(self) -> object:
        """What must be the same for several to make one picture."""
        field, lengths = self.field, zip(self.letters, self.field.shape, strict=True)
        others = [length for axis, length in lengths if axis not in "HW"]
        is_pil = field.kind == "pil"
        colours = is_pil and (field.value.mode, field.role == "image" and field.value.getpalette())
        return field.kind, field.dtype, self.letters, others, self.factors, colours


class Found(NamedTuple):
    """What one sample holds."""

    pictures: dict[Path, Picture]
    first: Path  # of the field that its frame is from
    frame: Frame


class Joiner:
    """Knows where the samples of one batch have their pictures and their rows."""

    def __init__(
        self, step: object, samples: Sequence[Batch], inputs: Roles | None, ties: Ties
    ) -> None:
        self._step, self._ties, self._inputs = step, ties, inputs
        self.rows: dict[Path, Tie] = {}  # each as one sample has it
        self._by_signature: dict[bytes, Found] = {}
        self.found = [self._find(sample) for sample in samples]
        for found in self.found:
            for path in self.rows.keys() & found.pictures.keys():
                del found.pictures[path]
            self._check_alike(self.found[0].pictures, found.pictures)
        self.tables = [{p: self.rows_at(x.call, p) for p in self.rows} for x in samples]
        self.are_empty = not any(_count(rows) for own in self.tables for rows in own.values())
        roles = {x.field.role for x in self.found[0].pictures.values()}
        roles |= {field.role for column in self.rows.values() for field in fields_in(column.part)}
        if roles == {"image"} and not (self.rows and self.are_empty):
            self._check_no_labels(samples[0].call)
        self._check_rows()

    def _check_no_labels(self, call: Call) -> None:
        if self.rows or Labels(call, self._inputs, "default").value is not None:
            raise TypeError(
                f"{self._step!r} got images with a label each, which would describe only a part of "
                "its result. It is for boxes and masks. To mix classes, use CutMix or MixUp."
            )

    def _find(self, sample: Batch) -> Found:
        """Reading takes longer than a mosaic does, so it is done once for samples of one form."""
        kernels, names = _native.kernels, polygon_names(self._inputs)
        signed = kernels and kernels.signature(sample.call, sample.layout, False, names)
        if signed and (like := self._by_signature.get(signed[0])):
            return _found_as_in(like, sample)
        found, fields = self._read(sample), sample.read(self._inputs).fields
        # The role of an undeclared array depends on its size, and that of a Mask on its length.
        is_certain = all(x.declared for x in fields[1:]) and "Mask" not in [x.kind for x in fields]
        if signed and is_certain and found.first in found.pictures:
            self._by_signature[signed[0]] = found
        return found

    def _read(self, sample: Batch) -> Found:
        """Note the sample's rows, and return all else that has pixels."""
        parts = sample.read(self._inputs)
        groups = groups_of(parts, sample.layout)
        tied = self._ties.find(parts, sample.layout, groups)
        paths = paths_of(tied.root)
        columns = [x for x in tied.columns if value_of(x.part) is not None and not _is_map(x.part)]
        for column in columns:
            part = column.part
            if isinstance(part, Field) and column.boxes and len(part.shape) < 2 and len(part.value):
                raise ValueError(
                    f"{self._step!r} takes a sample's boxes as rows, (boxes, 4+), but got {part}."
                )
            if fields_in(part) or paths[part] not in self.rows:
                self.rows[paths[part]] = column
        in_rows = {field for column in columns for field in fields_in(column.part)}
        pictures = {
            paths[field]: Picture(field, *fit(field, tied.frames[0]))
            for field in parts.fields
            if field not in in_rows and field.role in PIXEL_ROLES
        }
        return Found(pictures, paths[groups[0].image], tied.frames[0])

    def _check_rows(self) -> None:
        boxes = [path for path, column in self.rows.items() if column.boxes]
        for path, column in self.rows.items():
            for own in self.tables:
                count = _count(own[boxes[0] if len(boxes) == 1 else self._leading(path)])
                if _count(own[path]) < 0:
                    self._ties.refuse_count(column, own[path], max(count, 0), _WHEN_LABELS_MIX)
                if _count(own[path]) != count:
                    self._ties.refuse_count(column, own[path], max(count, 0))
            forms = sorted({_form_of_rows(own[path]) for own in self.tables if _count(own[path])})
            if len(forms) > 1:
                raise ValueError(
                    f"{self._step!r} joins the rows in {column.name!r}, so they must agree in type "
                    f"and format. But one sample has {forms[0]}, and another {forms[1]}."
                )

    def _leading(self, path: Path) -> Path:
        """Without boxes, the instances' shapes say how many rows a column must have."""
        shapes = [own for own, x in self.rows.items() if x.role in ("masks", "polygons")]
        has_boxes = any(column.boxes for column in self.rows.values())
        return shapes[0] if shapes and not has_boxes else path

    def _check_alike(self, first: Mapping[Path, Picture], other: Mapping[Path, Picture]) -> None:
        for path in first.keys() | other.keys():
            pair = first.get(path), other.get(path)
            if not (pair[0] and pair[1] and pair[0].form() == pair[1].form()):
                a, b = [
                    f"{x.field} and dtype {dtype_name(x.field.dtype)}" if x else "none"
                    for x in pair
                ]
                raise ValueError(
                    f"{self._step!r} makes one picture of several samples, so they must agree in "
                    f"type, dtype, channels and palette. But one has {a}, and another {b}."
                )

    def rows_at(self, call: Call, path: Path) -> Any:
        try:
            return at(call, path)
        except (KeyError, IndexError, TypeError):
            raise ValueError(
                f"{self._step!r} joins the rows in {path[-1]!r}, but a sample has no such entry. "
                "Give a sample without objects an empty one."
            ) from None


def _found_as_in(like: Found, sample: Batch) -> Found:
    fields = {path: copy.copy(picture.field) for path, picture in like.pictures.items()}
    for path, field in fields.items():
        field.value = at(sample.call, path)
        field.describe()
    frame = frame_of(fields[like.first], sample.layout)
    pictures = {path: Picture(field, *fit(field, frame)) for path, field in fields.items()}
    return Found(pictures, like.first, frame)


def _count(rows: Any) -> int:
    """None stands for no rows. It is -1 for anything else that has none, such as a number."""
    return 0 if rows is None else len(rows) if has_rows(rows) else -1


def _form_of_rows(rows: Any) -> str:
    name = "list" if isinstance(rows, (list, tuple)) else type(rows).__name__
    facts = [getattr(rows, each) for each in ("format", "clamping_mode") if hasattr(rows, each)]
    return " ".join(["a", name, *map(str, facts)])


def _is_map(part: Part) -> bool:
    """Whether it is a picture of classes, as torchvision reads one into a Mask of one plane."""
    return isinstance(part, Field) and len(part.value) < (part.least_instances or 0)
