"""Finds what is tied to the boxes: labels, instance masks and all else with a row for each."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from ..support._names import words_of
from ._boxes import box_fields
from ._fields import BOX_ROLES, COORDINATE_ROLES, Field, Roles, reference
from ._layout import Frame, Layout, frame_of
from ._parts import Container, Part, Parts
from ._row_names import Rows, is_map_of_classes, rows_under
from ._rows import (
    LabelsGetter,
    entries_in,
    fields_in,
    has_rows,
    label_parts,
    named_parts,
    opened,
    plain_entries,
    value_of,
    walk,
)
from ._samples import Group, sample_list

# Beside the roles of fields, what a `Tie` may hold.
DICTS = "dicts"  # one for each object
AMOUNTS = "amounts"  # that shrink with an instance, as its area does
CROWDS = "crowds"  # COCO's flags for a shape around many objects


class Tie(NamedTuple):
    """A part of a call that has a row for each box of one sample, or of each."""

    part: Part
    sample: int | None  # None if the call is no batch, or if the part holds all of its samples
    name: str  # for errors
    boxes: list[Field]  # in the part: one table, a single box in each entry, or none

    @property
    def role(self) -> str | None:
        if isinstance(self.part, Field):
            return self.part.role
        if fields := fields_in(self.part):
            return DICTS if self.boxes else fields[0].role
        words = words_of(self.name)
        if "".join(words) == "iscrowd":
            return CROWDS
        return AMOUNTS if words[-1:] == ("area",) else None


class Tied(NamedTuple):
    root: Part  # the call's tree, opened where a dict without roles may hold labels
    columns: list[Tie]
    frames: list[Frame]  # of each sample
    is_batch: bool


class Ties:
    """The rules of a step that drops rows or joins them.

    `names` are those in its `fields`, and `others` those in the `fields` of any step beside it.
    """

    def __init__(
        self,
        step: object,
        inputs: Roles | None,
        getter: LabelsGetter,
        names: Iterable[str] | None,
        others: Collection[str],
    ) -> None:
        self.others = others
        self._step, self._getter, self.names = step, getter, tuple(names or ())
        self._roles = inputs if isinstance(inputs, Mapping) else {}
        self._untied = {name for name, role in self._roles.items() if role is None}
        self._untied -= set(self.names)

    def extras_in(self, parts: Parts) -> dict[Part, str]:
        """The parts that have no role but may be tied, with their names."""
        root = opened(parts.root, self._untied)
        return self._chosen_in(root) | self._per_box(plain_entries(root))

    def find(self, parts: Parts, layout: Layout, groups: Sequence[Group]) -> Tied:
        frames = [frame_of(group.image, group.layout) for group in groups]
        batch, stacked = sample_list(reference(parts.fields), layout), frames[0].samples
        axes, is_batch = len(frames[0].sizes), batch is not None or stacked is not None
        frames = frames if stacked is None else frames * int(stacked)

        def is_split(part: Container) -> bool:
            is_list = isinstance(part.model, list if stacked is None else (list, tuple))
            if not (is_list and len(part.model) == len(frames)):
                return False
            return part.model is batch or groups[0].image not in walk(part)

        def columns_of(extras: Mapping[Part, str]) -> list[Tie]:
            finder = _Finder(extras, is_split, axes, set(box_fields(parts.fields)))
            return list(finder.columns(root, is_batch))

        root = opened(parts.root, self._untied)
        chosen, entries = self._chosen_in(root), plain_entries(root)
        extras = chosen | self._per_box(entries)
        columns = columns_of(extras)
        if any(column.boxes for column in columns):
            for name in set(self.names) - set(extras.values()):
                raise ValueError(f"{self._step!r} found no entry {name!r} in the call.")
        tied = Tied(root, columns, frames, is_batch)
        if not lacks_boxes(tied) and (
            undecided := self._undecided(root, entries, columns, bool(chosen))
        ):
            others = [c for c in columns_of(extras | undecided) if c not in columns]
            self._refuse_rows_in(others, is_batch)
        return tied

    def refuse_count(self, column: Tie, value: Any, boxes: int, note: str = "") -> NoReturn:
        advice = "Pass labels_getter=None if they are not the boxes' labels."
        if isinstance(column.part, Field) or column.name in self.names:
            advice = "Its first axis must count the boxes."
        elif rows_under(column.name) is Rows.PER_BOX:
            advice = f"If it does not describe the boxes, pass inputs={{{column.name!r}: None}}."
        got = f"only a {type(value).__name__}"
        if has_rows(value):
            got = "1 row" if len(value) == 1 else f"{len(value)} rows"
        raise ValueError(
            f"{self._step!r} got {boxes} boxes, but {got} in {column.name!r}. {advice}{note}"
        )

    def _chosen_in(self, root: Part) -> dict[Part, str]:
        return label_parts(root, self._getter) | named_parts(root, self.names)

    def _per_box(self, entries: Mapping[Part, Any]) -> dict[Part, str]:
        return {
            part: str(name)
            for part, name in entries.items()
            if (rows_under(name) is Rows.PER_BOX or name in self.others)
            and name not in self._untied
        }

    def _undecided(
        self, root: Part, entries: Mapping[Part, Any], columns: list[Tie], has_labels: bool
    ) -> dict[Part, str]:
        """The entries whose names leave open whether they have a row for each box."""
        holders = [column.part for column in columns if column.boxes]
        # Without boxes, an empty list may be that of the objects, whatever its name.
        if self._getter is None or not (holders or _named_as_boxes(root)):
            return {}
        # A dict for each object holds its own label. A table seldom comes without any.
        lacks_labels = not has_labels and all(isinstance(part, Field) for part in holders)

        kinds = (Rows.MAYBE_PER_BOX, Rows.UNKNOWN) if lacks_labels else (Rows.MAYBE_PER_BOX,)
        taken = {column.part for column in columns}
        return {
            part: str(name)
            for part, name in entries.items()
            if rows_under(name) in kinds
            and has_rows(value_of(part))
            and not (part in taken or name in self._roles or _named_as_boxes(part))
        }

    def _refuse_rows_in(self, columns: list[Tie], is_batch: bool) -> None:
        names: dict[str, None] = {}  # as `inputs` would have them
        for column in columns:
            value = value_of(column.part)
            is_whole_batch = is_batch and column.sample is None
            for own in value if is_whole_batch and has_rows(value) else [value]:
                # Under a name that says nothing, only what has the form of labels counts.
                is_table = len(getattr(own, "shape", ())) > 1
                if has_rows(own) and not (is_table and rows_under(column.name) is Rows.UNKNOWN):
                    names[column.name] = None
        if names:
            extras = [*self.names, *names]
            raise ValueError(
                f"{self._step!r} cannot tell whether there is a row for each box in "
                f"{' and '.join(map(repr, names))}. If so, pass fields={extras}, and each row "
                f"stays with its box. If it describes the whole image, pass inputs={names}, "
                "or labels_getter=None if the boxes have no labels."
            )


def lacks_boxes(tied: Tied) -> bool:
    if any(column.boxes for column in tied.columns):
        return False
    # An image without objects may have nothing but an empty list to show for its boxes.
    values = _named_as_boxes(tied.root) or [value_of(part) for part in walk(tied.root)]
    return not any(x is None or (has_rows(x) and len(x) == 0) for x in values)


def _named_as_boxes(root: Part) -> list[Any]:
    entries = [pair for own in entries_in(root) for pair in own.items()]
    return [value_of(part) for name, part in entries if "box" in str(name) or name == "obb"]


class _Finder:
    """`is_split` tells a list that has an entry for each sample of the batch."""

    def __init__(
        self,
        extras: Mapping[Part, str],
        is_split: Callable[[Container], bool],
        axes: int,
        boxes: Collection[Field],
    ) -> None:
        self._extras, self._is_split, self._axes = extras, is_split, axes
        self._boxes = boxes

    def columns(
        self, part: Part, is_batch: bool, sample: int | None = None, extra: str | None = None
    ) -> Iterator[Tie]:
        extra = self._extras.get(part, extra)
        if isinstance(part, Container) and is_batch and self._is_split(part):
            for number, each in enumerate(part.parts):
                yield from self.columns(each, False, number, extra)
            return
        fields = fields_in(part)
        if self._has_a_row_per_box(part, fields, is_batch):
            boxes = [field for field in fields if field in self._boxes]
            yield Tie(part, sample, str(fields[0].name or fields[0].role), boxes)
        elif extra and not (isinstance(part, Container) and isinstance(part.model, Mapping)):
            yield Tie(part, sample, extra, [])
        elif isinstance(part, Container):
            for each in part.parts:
                yield from self.columns(each, is_batch, sample, extra)

    def _has_a_row_per_box(self, part: Part, fields: list[Field], is_batch: bool) -> bool:
        if isinstance(part, Field):
            is_stack = len(part.shape) > self._axes + is_batch and not is_map_of_classes(part.name)
            return part.role in COORDINATE_ROLES or (part.role == "masks" and is_stack)
        if not (fields and isinstance(part, Container)) or isinstance(part.model, Mapping):
            return False
        if all(sum(map(_is_one_box, fields_in(each))) == 1 for each in part.parts):
            return True  # a dict for each object, as COCO has
        role = fields[0].role
        are_instances = role in ("keypoints", "coco_keypoints") or (
            role == "masks" and all(len(field.shape) == self._axes for field in fields)
        )
        are_alike = all(isinstance(x, Field) and x.role == role for x in part.parts)
        return are_instances and are_alike and not is_map_of_classes(fields[0].name)


def _is_one_box(field: Field) -> bool:
    value = field.value
    return field.role in BOX_ROLES and has_rows(value) and len(value) > 0 and not has_rows(value[0])
