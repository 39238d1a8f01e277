"""Decides which of a batch's lists of samples are stacked."""

from collections.abc import Sequence
from typing import Any

from ..batch._batch import Batch
from ..batch._fields import BOX_ROLES, COORDINATE_ROLES, OUTLINE_ROLES, Field, Roles, reference
from ..batch._layout import Layout
from ..run._mixing import MixStage
from ..run._stage import Stage
from ._columns import Path, map_columns
from ._stacking import are_plain, shape_of, stacked
from ._stages import Entries


def fields_of(batch: Entries, inputs: Roles | None) -> dict[Path, Field]:
    """The first sample's images and targets by their columns, the first image before all."""
    item = map_columns(lambda _, column: _first_of(column), batch.entries)
    try:
        parts = Batch(tuple([item[n] for n in batch.moved]), _of_one(batch.layout)).take(inputs)
    except TypeError:  # a callable may take anything, such as a file's name
        return {}
    values = [field.value for field in parts.fields]
    for field in parts.fields:
        field.value = field
    found: dict[Path, object] = {}
    for n, entry in zip(batch.moved, parts.rebuild(), strict=True):
        map_columns(found.setdefault, entry, (n,))
    for field, value in zip(parts.fields, values, strict=True):
        field.value = value
    fields = {path: field for path, field in found.items() if isinstance(field, Field)}
    image = reference(parts.fields)
    if image not in fields.values():  # such as one of a list of frames
        return {}
    return dict(sorted(fields.items(), key=lambda pair: pair[1] is not image))


def _of_one(layout: Layout) -> Layout:
    return layout.of_a_list()._replace(listed=False, is_item=True)


def _first_of(column: Any) -> object:
    return column[0] if (isinstance(column, list) or shape_of(column)) and len(column) else None


def join(batch: Entries, fields: dict[Path, Field], following: Sequence[Stage] = ()) -> Entries:
    """Stack what can be, but keep it in a form that the stages that follow read rightly."""
    looks_for_images = any(stage.per_sample or _mixes_natively(stage) for stage in following)
    takes_labels = bool(following) and not following[0].per_sample
    columns: dict[Path, Any] = {}
    map_columns(columns.setdefault, batch.entries)
    image, layout, is_ragged = next(iter(fields), None), batch.layout, False
    if image is not None:
        columns[image] = stacked(columns[image])
        is_ragged = isinstance(columns[image], list)
        layout = layout.of_a_stack(batched=True) if layout.listed and not is_ragged else layout
    has_instances = any(map(_is_of_instances, fields.values()))

    def joined(path: Path, _: object) -> object:
        column, field = columns[path], fields.get(path)
        if field and is_ragged:  # targets go with their images
            return list(column)
        if field or shape_of(_first_of(column)):
            if has_instances and not (field and _is_one_per_sample(field)):
                return column  # or its type would depend on whether the counts happen to agree
            is_in_call = path[0] in batch.moved and not (
                takes_labels and path[-1] in ("label", "labels")
            )
            if field is None and looks_for_images and is_in_call:
                return column  # as stacked vectors would pass for an image
        return stacked(column)

    return batch._replace(entries=map_columns(joined, batch.entries), layout=layout)


def join_if_plain(batch: Entries) -> Entries | None:
    """`join`, if the arrays are stacked already and only numbers and strings are left.

    That needs no roles, which take a third of a millisecond to find between two native calls.
    """
    columns: dict[Path, Any] = {}
    map_columns(columns.setdefault, batch.entries)
    lists = [column for column in columns.values() if isinstance(column, list)]
    if len(lists) == len(columns) or not all(map(are_plain, lists)):
        return None
    entries = map_columns(lambda _, column: stacked(column), batch.entries)
    layout = batch.layout.of_a_stack(batched=True) if batch.layout.listed else batch.layout
    return batch._replace(entries=entries, layout=layout)


def wants_stack(stage: Stage, fields: dict[Path, Field]) -> bool:
    """Whether it needs the whole batch, and is not one that makes samples of their objects."""
    composes = stage.mixes and (stage.changes_rows or any(x.is_of_objects for x in fields.values()))
    return not (stage.per_sample or composes)


def _mixes_natively(part: Stage) -> bool:
    return any(isinstance(stage, MixStage) for stage in part.inner)


def _is_of_instances(field: Field) -> bool:
    """A `tv_tensors.Mask` does not tell, as it may be a map of classes too."""
    has_points_of_instances = field.role in COORDINATE_ROLES and len(field.shape) > 2
    return (
        field.role in (*BOX_ROLES, *OUTLINE_ROLES)
        or has_points_of_instances
        or (field.role == "masks" and field.kind != "Mask")
    )


def _is_one_per_sample(field: Field) -> bool:
    return field.role in ("image", "mask", "flow", "depth") or field.name == "mask"
