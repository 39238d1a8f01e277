"""Places in a call, each given by the keys and indices that lead to it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from ._parts import Container, Part, refilled

Path: TypeAlias = tuple[Any, ...]  # the indices and keys that lead to a part of a call


def at(value: Any, path: Path) -> Any:
    return at(value[path[0]], path[1:]) if path else value


def spliced(holder: Any, path: Path, count: int, new: list[Any]) -> Any:
    """A copy with `new` in place of the `count` entries at `path`."""
    name, is_mapping = path[0], isinstance(holder, Mapping)
    if len(path) > 1:
        count, new = 1, [spliced(holder[name], path[1:], count, new)]
    values = list(holder.values() if is_mapping else holder)
    place = list(holder).index(name) if is_mapping else name
    values[place : place + count] = new
    return refilled(holder, values) if len(values) == len(holder) else tuple(values)


def paths_to(wanted: object, holder: Any) -> Iterator[Path]:
    if isinstance(holder, (Mapping, tuple, list)):
        for name, value in holder.items() if isinstance(holder, Mapping) else enumerate(holder):
            inner = [()] if value is wanted else paths_to(wanted, value)
            yield from [(name, *path) for path in inner]


def names_in(part: Container) -> Sequence[object]:
    """The keys or indices of its parts."""
    return list(part.model) if isinstance(part.model, Mapping) else range(len(part.parts))


def have_structure(values: Sequence[object], model: Any) -> bool:
    if isinstance(model, Mapping):
        return all(isinstance(x, Mapping) and x.keys() == model.keys() for x in values)
    return all(isinstance(x, (list, tuple)) and len(x) == len(model) for x in values)


def paths_of(part: Part, path: Path = ()) -> dict[Part, Path]:
    found = {part: path}
    if isinstance(part, Container):
        for each, name in zip(part.parts, names_in(part), strict=True):
            found |= paths_of(each, (*path, name))
    return found
