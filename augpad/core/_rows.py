"""Finds the parts of a call that have a row for each box, and takes some of their rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..executors._coordinates import BOX_ROLES, COORDINATE_ROLES
from ..support._arrays import Host, constant, is_array, is_tensor, namespace
from ..support._imports import imported
from ._leaves import Container, Leaf, Part, Parts, as_result, kind_of, refilled

LabelsGetter: TypeAlias = Callable[[Any], object] | str | None


class Column(NamedTuple):
    part: Part
    sample: int | None  # None if the call is no batch, or if the part holds all of its samples
    name: str  # for errors
    boxes: list[Leaf]  # that it holds: one table, a single box in each entry, or none


def value_of(part: Part) -> Any:
    return part.model if isinstance(part, Container) else part.value


def walk(part: Part) -> Iterator[Part]:
    yield part
    for each in part.parts if isinstance(part, Container) else ():
        yield from walk(each)


def _leaves_in(part: Part) -> list[Leaf]:
    return [each for each in walk(part) if isinstance(each, Leaf)]


def entries_in(root: Part) -> Iterator[dict[Any, Part]]:
    for part in walk(root):
        if isinstance(part, Container) and isinstance(part.model, Mapping):
            yield dict(zip(part.model, part.parts, strict=True))


def has_rows(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or len(getattr(value, "shape", ())) > 0


def named_parts(parts: Parts, names: Sequence[str]) -> dict[Part, str]:
    return {own[name]: name for own in entries_in(parts.root) for name in names if name in own}


def label_parts(parts: Parts, getter: LabelsGetter) -> dict[Part, str]:
    if getter is None:
        return {}
    if callable(getter):
        return _parts_found_by(getter, parts)
    found = {}
    for entries in entries_in(parts.root):
        names = [name for name in entries if "label" in str(name).lower()]
        for name in [name for name in names if str(name).lower() == "labels"] or names:
            # Without a role, one-hot labels have been taken for an image.
            leaves = _leaves_in(entries[name])
            if not leaves or (name == "labels" and not any(leaf.declared for leaf in leaves)):
                found[entries[name]] = str(name)
    holder = parts.root
    if isinstance(holder.model, tuple) and len(holder.parts) == 1:
        holder = holder.parts[0]  # type: ignore[assignment]
    if found or not isinstance(holder, Container) or isinstance(holder.model, Mapping):
        return found
    free = [part for part in holder.parts if has_rows(value_of(part)) and not _leaves_in(part)]
    return dict.fromkeys(free[:1], "labels")


def _parts_found_by(getter: Callable[[Any], object], parts: Parts) -> dict[Part, str]:
    labels = getter(as_result(parts.root.model))
    by_identity = {id(value_of(part)): part for part in walk(parts.root)}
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
            is_stack = len(part.shape) > self._axes + is_batch and part.name != "mask"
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
        return are_instances and are_alike and leaves[0].name != "mask"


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
    return refilled(part.model, [rebuilt(each, new) for each in part.parts])
