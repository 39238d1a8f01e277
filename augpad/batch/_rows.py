"""Walks the parts of a call to find labels and other entries, and takes or joins their rows."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..arrays._arrays import backend_of, constant, is_array, namespace
from ..arrays._types import Host
from ._fields import CocoKeypoints, Field, as_result
from ._parts import Container, Kept, Part, refilled
from ._row_names import is_about_the_image

LabelsGetter: TypeAlias = Callable[[Any], object] | str | None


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


def fields_in(part: Part) -> list[Field]:
    if not isinstance(part, Container):
        return [part] if isinstance(part, Field) else []
    return [each for each in walk(part) if isinstance(each, Field)]


def entries_in(root: Part) -> Iterator[dict[Any, Part]]:
    for part in walk(root):
        if isinstance(part, Container) and isinstance(part.model, Mapping):
            yield dict(zip(part.model, part.parts, strict=True))


def has_rows(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or len(getattr(value, "shape", ())) > 0


class Opened(Container):
    """A dict or a list of arrays that other steps pass through whole, but that may hold labels."""


def opened(part: Part, untied: Collection[object]) -> Part:
    """The tree with each such dict or list made an `Opened`. Other parts keep their identity."""
    if isinstance(part, Kept) and isinstance(part.value, Mapping):
        part = Opened(part.value, [Kept(value) for value in part.value.values()])
    elif isinstance(part, Kept) and _is_list_of_arrays(part.value):
        part = Opened(part.value, list(map(Kept, part.value)))
    if not isinstance(part, Container):
        return part
    parts = [
        each if name in untied or is_about_the_image(name) else opened(each, untied)
        for name, each in _named(part)
    ]
    return part if parts == part.parts else type(part)(part.model, parts)


def _is_list_of_arrays(value: Any) -> bool:
    return type(value) is list and len(value) > 0 and all(map(is_array, value))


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
            if fields_in(part):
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
            fields = fields_in(entries[name])
            if not fields or (name == "labels" and not any(field.declared for field in fields)):
                found[entries[name]] = str(name)
    holder = root
    if isinstance(root, Container) and isinstance(root.model, tuple) and len(root.parts) == 1:
        holder = root.parts[0]
    if found or not isinstance(holder, Container) or isinstance(holder.model, Mapping):
        return found
    free = [part for part in holder.parts if has_rows(value_of(part)) and not fields_in(part)]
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


def take_rows(value: Any, rows: Host) -> Any:
    if isinstance(value, (list, tuple)):
        return type(value)([value[row] for row in rows.tolist()])
    if isinstance(value, np.ndarray) or not is_array(value):
        return np.asanyarray(value).take(rows, axis=0)
    backend = backend_of(value)
    return backend.wrap_like(backend.take(backend.plain(value), constant(rows, value), 0), value)


def joined_rows(tables: Sequence[Any]) -> Any:
    """The rows of all. An empty table has no say in the type, as it is often a bare `[]`."""
    full = [table for table in tables if table is not None and len(table)]
    if not full:
        return tables[0]
    first = full[0]
    if isinstance(first, (list, tuple)):
        return type(first)([row for table in full for row in table])
    if type(first) is CocoKeypoints:
        return np.concatenate(full).view(CocoKeypoints)
    backend = backend_of(first)
    plain = [backend.plain(table) for table in full]
    return backend.wrap_like(namespace(plain[0]).concat(plain, axis=0), first)


def rebuilt(part: Part, new: Mapping[Part, Any]) -> Any:
    if part in new:
        return new[part]
    if not isinstance(part, Container):
        return part.value
    if isinstance(part, Opened) and not any(each in new for each in walk(part)):
        return part.model
    return refilled(part.model, [rebuilt(each, new) for each in part.parts])
