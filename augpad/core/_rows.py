"""Finds the parts of a call that have a row for each box, and takes some of their rows."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..executors._coordinates import BOX_ROLES, COORDINATE_ROLES
from ..support._arrays import Host, constant, is_array, is_tensor, namespace
from ..support._imports import imported
from ._leaves import Container, Kept, Leaf, Part, as_result, kind_of, refilled
from ._row_names import is_about_the_image, is_map_of_classes

LabelsGetter: TypeAlias = Callable[[Any], object] | str | None


class Column(NamedTuple):
    part: Part
    sample: int | None  # None if the call is no batch, or if the part holds all of its samples
    name: str  # for errors
    boxes: list[Leaf]  # that it holds: one table, a single box in each entry, or none


def value_of(part: Part) -> Any:
    return part.model if isinstance(part, Container) else part.value


def walk(part: Part) -> list[Part]:
    """The part and all that it holds, in the order of the call."""
    if not isinstance(part, Container):
        return [part]
    found: list[Part] = [part]
    for each in part.parts:
        found += walk(each) if isinstance(each, Container) else (each,)
    return found


def _leaves_in(part: Part) -> list[Leaf]:
    if not isinstance(part, Container):
        return [part] if isinstance(part, Leaf) else []
    return [each for each in walk(part) if isinstance(each, Leaf)]


def entries_in(root: Part) -> Iterator[dict[Any, Part]]:
    for part in walk(root):
        if isinstance(part, Container) and isinstance(part.model, Mapping):
            yield dict(zip(part.model, part.parts, strict=True))


def has_rows(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or len(getattr(value, "shape", ())) > 0


class _Opened(Container):
    """A dict that other steps pass through whole, but that may hold labels."""


def opened(part: Part, untied: Collection[object]) -> Part:
    """The tree with the entries of passive dicts as parts too. Other parts keep their identity."""
    if isinstance(part, Kept) and isinstance(part.value, Mapping):
        part = _Opened(part.value, [Kept(value) for value in part.value.values()])
    if not isinstance(part, Container):
        return part
    parts = [
        each if name in untied or is_about_the_image(name) else opened(each, untied)
        for name, each in _named(part)
    ]
    return part if parts == part.parts else type(part)(part.model, parts)


def _named(part: Container) -> Iterator[tuple[Any, Part]]:
    """Its parts with their keys, or with None in a list."""
    names = part.model if isinstance(part.model, Mapping) else [None] * len(part.parts)
    return zip(names, part.parts, strict=True)


def plain_entries(root: Part) -> dict[Part, Any]:
    """The names of the dict entries that have no role and are no dicts themselves."""
    found: dict[Part, Any] = {}
    with_roles: set[object] = {None}

    def visit(container: Container) -> None:
        for name, part in _named(container):
            if _leaves_in(part):
                with_roles.add(name)
            elif is_about_the_image(name):
                continue
            elif not isinstance(value_of(part), Mapping):
                found[part] = name
            if isinstance(part, Container):
                visit(part)

    if isinstance(root, Container):
        visit(root)
    # In a batch, one sample's list of objects may be empty, and the next one's hold boxes.
    return {part: name for part, name in found.items() if name not in with_roles}


def named_parts(root: Part, names: Sequence[str]) -> dict[Part, str]:
    return {own[name]: name for own in entries_in(root) for name in names if name in own}


def label_parts(root: Part, getter: LabelsGetter) -> dict[Part, str]:
    if getter is None:
        return {}
    if callable(getter):
        return _parts_found_by(getter, root)
    found = {}
    for entries in entries_in(root):
        names = [n for n in entries if "label" in str(n).lower() and not is_about_the_image(n)]
        for name in [name for name in names if str(name).lower() == "labels"] or names:
            # Without a role, one-hot labels have been taken for an image.
            leaves = _leaves_in(entries[name])
            if not leaves or (name == "labels" and not any(leaf.declared for leaf in leaves)):
                found[entries[name]] = str(name)
    holder = root
    if isinstance(root, Container) and isinstance(root.model, tuple) and len(root.parts) == 1:
        holder = root.parts[0]
    if found or not isinstance(holder, Container) or isinstance(holder.model, Mapping):
        return found
    free = [part for part in holder.parts if has_rows(value_of(part)) and not _leaves_in(part)]
    return dict.fromkeys(free[:1], "labels")


def _parts_found_by(getter: Callable[[Any], object], root: Part) -> dict[Part, str]:
    labels = getter(as_result(value_of(root)))
    by_identity = {id(value_of(part)): part for part in walk(root)}
    are_several = isinstance(labels, (tuple, list)) and id(labels) not in by_identity
    wanted = [each for each in (labels if are_several else [labels]) if each is not None]  # type: ignore[attr-defined]
    for each in wanted:
        if id(each) not in by_identity:
            raise TypeError(
                f"labels_getter returned a {type(each).__name__} that is not among the inputs. "
                "It must return the labels themselves, and no copy."
            )
    return {by_identity[id(each)]: "labels" for each in wanted}


class Finder:
    """`is_split` tells a list that has an entry for each sample of the batch."""

    def __init__(
        self, fields: Mapping[Part, str], is_split: Callable[[Container], bool], axes: int
    ) -> None:
        self._fields, self._is_split, self._axes = fields, is_split, axes

    def columns(
        self, part: Part, is_batch: bool, sample: int | None = None, field: str | None = None
    ) -> Iterator[Column]:
        field = self._fields.get(part, field)
        if isinstance(part, Container) and is_batch and self._is_split(part):
            for number, each in enumerate(part.parts):
                yield from self.columns(each, False, number, field)
            return
        leaves = _leaves_in(part)
        if self._has_a_row_per_box(part, leaves, is_batch):
            boxes = [leaf for leaf in leaves if leaf.role in BOX_ROLES]
            yield Column(part, sample, str(leaves[0].name or leaves[0].role), boxes)
        elif field and not (isinstance(part, Container) and isinstance(part.model, Mapping)):
            yield Column(part, sample, field, [])
        elif isinstance(part, Container):
            for each in part.parts:
                yield from self.columns(each, is_batch, sample, field)

    def _has_a_row_per_box(self, part: Part, leaves: list[Leaf], is_batch: bool) -> bool:
        if isinstance(part, Leaf):
            is_stack = len(part.shape) > self._axes + is_batch and not is_map_of_classes(part.name)
            return part.role in COORDINATE_ROLES or (part.role == "masks" and is_stack)
        if not (leaves and isinstance(part, Container)) or isinstance(part.model, Mapping):
            return False
        if all(sum(map(_is_one_box, _leaves_in(each))) == 1 for each in part.parts):
            return True  # a dict for each object, as COCO has
        role = leaves[0].role
        are_instances = role in ("keypoints", "coco_keypoints") or (
            role == "masks" and all(len(leaf.shape) == self._axes for leaf in leaves)
        )
        are_alike = all(isinstance(x, Leaf) and x.role == role for x in part.parts)
        return are_instances and are_alike and not is_map_of_classes(leaves[0].name)


def _is_one_box(leaf: Leaf) -> bool:
    value = leaf.value
    return leaf.role in BOX_ROLES and has_rows(value) and len(value) > 0 and not has_rows(value[0])


def take_rows(value: Any, rows: Host) -> Any:
    if isinstance(value, (list, tuple)):
        return type(value)([value[row] for row in rows.tolist()])
    if isinstance(value, np.ndarray) or not is_array(value):
        return np.asanyarray(value).take(rows, axis=0)
    if not is_tensor(value):
        return namespace(value).take(value, constant(rows, value), axis=0)
    taken = value[constant(rows, value)]
    is_typed = kind_of(value) != "tensor"
    return imported("torchvision.tv_tensors").wrap(taken, like=value) if is_typed else taken


def rebuilt(part: Part, new: Mapping[Part, Any]) -> Any:
    if part in new:
        return new[part]
    if not isinstance(part, Container):
        return part.value
    if isinstance(part, _Opened) and not any(each in new for each in walk(part)):
        return part.model
    return refilled(part.model, [rebuilt(each, new) for each in part.parts])
