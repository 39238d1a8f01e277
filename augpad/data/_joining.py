"""Decides which of a batch's lists of samples are stacked."""

from typing import Any

from ..core._layout import Layout
from ..core._leaves import Leaf, Roles, reference
from ..core._roles import take_apart
from ..executors._coordinates import BOX_ROLES, COORDINATE_ROLES
from ._columns import Path, map_columns
from ._stacking import shape_of, stacked
from ._stages import Batch


def leaves_of(batch: Batch, inputs: Roles | None) -> dict[Path, Leaf]:
    """The first sample's images and targets by their columns, the first image before all."""
    item = map_columns(lambda _, column: _first_of(column), batch.entries)
    try:
        parts = take_apart(tuple([item[n] for n in batch.moved]), inputs, _of_one(batch.layout))
    except TypeError:  # a callable may take anything, such as a file's name
        return {}
    for leaf in parts.leaves:
        leaf.value = leaf
    found: dict[Path, object] = {}
    for n, entry in zip(batch.moved, parts.rebuild(), strict=True):
        map_columns(found.setdefault, entry, (n,))
    leaves = {path: leaf for path, leaf in found.items() if isinstance(leaf, Leaf)}
    image = reference(parts.leaves)
    if image not in leaves.values():  # such as one of a list of frames
        return {}
    return dict(sorted(leaves.items(), key=lambda pair: pair[1] is not image))


def _of_one(layout: Layout) -> Layout:
    return layout.of_a_list()._replace(listed=False, is_item=True)


def _first_of(column: Any) -> object:
    return column[0] if (isinstance(column, list) or shape_of(column)) and len(column) else None


def join(batch: Batch, leaves: dict[Path, Leaf], is_moved_later: bool) -> Batch:
    """Stack what can be. With `is_moved_later`, keep it in a form that later steps read rightly."""
    columns: dict[Path, Any] = {}
    map_columns(columns.setdefault, batch.entries)
    image, layout, is_ragged = next(iter(leaves), None), batch.layout, False
    if image is not None:
        columns[image] = stacked(columns[image])
        is_ragged = isinstance(columns[image], list)
        layout = layout.of_a_stack(batched=True) if layout.listed and not is_ragged else layout
    has_instances = any(map(_is_of_instances, leaves.values()))

    def joined(path: Path, _: object) -> object:
        column, leaf = columns[path], leaves.get(path)
        if leaf and is_ragged:  # targets go with their images
            return list(column)
        if leaf or shape_of(_first_of(column)):
            if has_instances and not (leaf and _is_one_per_sample(leaf)):
                return column  # or its type would depend on whether the counts happen to agree
            is_in_call = path[0] in batch.moved and path[-1] not in ("label", "labels")
            if leaf is None and is_moved_later and is_in_call:
                return column  # as stacked vectors would pass for an image
        return stacked(column)

    return batch._replace(entries=map_columns(joined, batch.entries), layout=layout)


def _is_of_instances(leaf: Leaf) -> bool:
    """A `tv_tensors.Mask` does not tell, as it may be a map of classes too."""
    has_points_of_instances = leaf.role in COORDINATE_ROLES and len(leaf.shape) > 2
    return (
        leaf.role in BOX_ROLES
        or has_points_of_instances
        or (leaf.role == "masks" and leaf.kind != "Mask")
    )


def _is_one_per_sample(leaf: Leaf) -> bool:
    return leaf.role in ("image", "mask", "flow", "depth") or leaf.name == "mask"
