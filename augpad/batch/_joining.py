"""Makes one sample of tiles from several: pastes their pictures, and joins their rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..arrays._arrays import backend_of
from ..arrays._types import dtype_name
from ._batch import Batch
from ._fields import PIXEL_ROLES, Call, Field, Roles
from ._labels import Labels
from ._layout import fit
from ._parts import Part
from ._paths import Path, at, paths_of, spliced
from ._rows import fields_in, has_rows, joined_rows, value_of
from ._samples import groups_of
from ._ties import Tie, Ties


class _Picture(NamedTuple):
    """An image, a map of classes or another field that covers a sample."""

    field: Field
    letters: str
    factors: Mapping[str, int]

    def form(self) -> object:
        """What must be the same for tiles to make one picture."""
        field, lengths = self.field, zip(self.letters, self.field.shape, strict=True)
        others = [length for axis, length in lengths if axis not in "HW"]
        is_pil = field.kind == "pil"
        colours = is_pil and (field.value.mode, field.role == "image" and field.value.getpalette())
        return field.kind, field.dtype, self.letters, others, self.factors, colours


class Joiner:
    """Knows where the samples of one batch have their pictures and their rows."""

    def __init__(
        self, step: object, samples: Sequence[Batch], inputs: Roles | None, ties: Ties
    ) -> None:
        self._step, self._ties = step, ties
        self.rows: dict[Path, Tie] = {}  # each as one sample has it
        each = [self._read(sample, inputs) for sample in samples]
        first, *others = [{p: x for p, x in own.items() if p not in self.rows} for own in each]
        for own in others:
            self._check_alike(first, own)
        self._pictures = first
        roles = {field.role for sample in samples for field in sample.read(inputs).fields}
        has_labels = self.rows or Labels(samples[0].call, inputs, None).value is not None
        if roles == {"image"} and has_labels and not self._are_empty(samples):
            raise TypeError(
                f"{step!r} got images with a label each, which would describe only one of a "
                "sample's tiles. It is for boxes and masks. To mix classes, use CutMix or MixUp."
            )
        self._check_rows(samples)

    def _are_empty(self, samples: Sequence[Batch]) -> bool:
        """Whether it has rows, and none in any sample, as in a batch without objects."""
        tables = [self._rows_at(sample.call, path) for sample in samples for path in self.rows]
        return bool(tables) and not any(map(_count, tables))

    def _read(self, sample: Batch, inputs: Roles | None) -> dict[Path, _Picture]:
        """Note the sample's rows, and return all else that has pixels."""
        parts = sample.read(inputs)
        tied = self._ties.find(parts, sample.layout, groups_of(parts, sample.layout))
        paths = paths_of(tied.root)
        columns = [x for x in tied.columns if value_of(x.part) is not None and not _is_map(x.part)]
        for column in columns:
            part = column.part
            if isinstance(part, Field) and column.boxes and len(part.shape) < 2 and len(part.value):
                raise ValueError(
                    f"{self._step!r} takes a sample's boxes as rows, (boxes, 4+), but got {part}."
                )
            if column.boxes or paths[part] not in self.rows:
                self.rows[paths[part]] = column
        in_rows = {field for column in columns for field in fields_in(column.part)}
        return {
            paths[field]: _Picture(field, *fit(field, tied.frames[0]))
            for field in parts.fields
            if field not in in_rows and field.role in PIXEL_ROLES
        }

    def _check_rows(self, samples: Sequence[Batch]) -> None:
        tables = {path: [self._rows_at(x.call, path) for x in samples] for path in self.rows}
        boxes = [tables[path] for path, column in self.rows.items() if column.boxes]
        for path, column in self.rows.items():
            for value, own_boxes in zip(
                tables[path], boxes[0] if len(boxes) == 1 else tables[path], strict=True
            ):
                if _count(value) < 0 or _count(value) != _count(own_boxes):
                    self._ties.refuse_count(column, value, max(_count(own_boxes), 0))
            forms = sorted({_form_of_rows(value) for value in tables[path] if _count(value)})
            if len(forms) > 1:
                raise ValueError(
                    f"{self._step!r} joins the rows in {column.name!r}, so they must agree in type "
                    f"and format. But one sample has {forms[0]}, and another {forms[1]}."
                )

    def _check_alike(self, first: Mapping[Path, _Picture], other: Mapping[Path, _Picture]) -> None:
        for path in first.keys() | other.keys():
            pair = [own.get(path) for own in (first, other)]
            if len({repr(each and each.form()) for each in pair}) > 1:
                a, b = [
                    f"{x.field} and dtype {dtype_name(x.field.dtype)}" if x else "none"
                    for x in pair
                ]
                raise ValueError(
                    f"{self._step!r} makes one picture of several samples, so they must agree in "
                    f"type, dtype, channels and palette. But one has {a}, and another {b}."
                )

    def joined(self, tiles: Sequence[Batch], regions: Sequence[Sequence[int]]) -> Batch:
        """The first tile's pictures are the canvases. A region is top, bottom, left and right."""
        first, call = tiles[0], tiles[0].call
        for path, picture in self._pictures.items():
            canvas = at(call, path)
            for tile, region in zip(tiles[1:], regions[1:], strict=True):
                canvas = _pasted(canvas, at(tile.call, path), picture, region)
            call = spliced(call, path, 1, [canvas])
        for path, column in self.rows.items():
            tables = [self._rows_at(tile.call, path) for tile in tiles]
            rows = joined_rows(tables)
            are_boxes = column.boxes and isinstance(column.part, Field)
            if are_boxes and first.visibility and rows is not None:
                first.visibility.join([table for table in tables if table is not None], rows)
            call = spliced(call, path, 1, [rows])
        return first.followed_by(call)

    def _rows_at(self, call: Call, path: Path) -> Any:
        try:
            return at(call, path)
        except (KeyError, IndexError, TypeError):
            raise ValueError(
                f"{self._step!r} joins the rows in {path[-1]!r}, but a sample has no such entry. "
                "Give a sample without objects an empty one."
            ) from None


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


def _pasted(canvas: Any, tile: Any, picture: _Picture, region: Sequence[int]) -> Any:
    """The tile has the region's size, or else the canvas's."""
    top, bottom = (edge * picture.factors["H"] for edge in region[:2])
    left, right = (edge * picture.factors["W"] for edge in region[2:])
    if picture.field.kind == "pil":
        box = left, top, right, bottom
        canvas.paste(tile.crop(box) if tile.size == canvas.size else tile, box)
        return canvas
    spans = {"H": slice(top, bottom), "W": slice(left, right)}
    index = tuple([spans.get(axis, slice(None)) for axis in picture.letters])
    backend = backend_of(canvas)
    part = backend.plain(tile)[index] if tile.shape == canvas.shape else backend.plain(tile)
    return backend.with_class(
        backend.written(backend.plain(canvas), index, part), backend.pixel_class(canvas)
    )
