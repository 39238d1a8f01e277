"""Takes a call with several views of each input apart into calls of one view, and back."""

from collections.abc import Collection, Sequence
from typing import Any

from ._fields import Field
from ._layout import Layout
from ._parts import Container, Part, refilled
from ._paths import have_structure, names_in
from ._rows import has_rows, value_of, walk


def views_in(part: Part, count: int, layout: Layout, has_labels: bool) -> list[Part]:
    """The innermost tuples or lists that have an entry for each view, all of one kind."""
    if not isinstance(part, Container):
        return []
    inner = [found for each in part.parts for found in views_in(each, count, layout, has_labels)]
    kinds = {
        tuple([(x.role, x.dtype, len(x.shape)) for x in walk(each) if isinstance(x, Field)])
        for each in part.parts
    }
    is_sequence = isinstance(part.model, tuple if layout.listed else (tuple, list))
    if inner or not is_sequence or len(part.parts) != count or len(kinds) > 1:
        return inner
    are_labels = has_labels and all(has_rows(value_of(each)) for each in part.parts)
    return [part] if kinds != {()} or are_labels else []


def view_of(part: Part, apart: Collection[Part], view: int) -> Any:
    if not isinstance(part, Container):
        return part.value
    if part in apart:
        return part.model[view]
    return refilled(part.model, [view_of(each, apart, view) for each in part.parts])


def with_views(part: Part, apart: Collection[Part], views: Sequence[Any]) -> Any:
    """The inverse of `view_of`, for the results of all views."""
    if part in apart:
        return refilled(value_of(part), list(views))
    if not isinstance(part, Container) or not have_structure(views, part.model):
        return views[0]
    pairs = zip(part.parts, names_in(part), strict=True)
    return refilled(part.model, [with_views(p, apart, [v[n] for v in views]) for p, n in pairs])


def merged_views(part: Part, views: Sequence[Any], extras: Collection[Part]) -> Any:
    """What the views have made of one part of the call: a tuple, unless it has passed through."""
    if isinstance(part, Field) or (part in extras and has_rows(value_of(part))):
        return tuple(views)
    if not isinstance(part, Container):
        return part.value if all(view is part.value for view in views) else tuple(views)
    if _is_one_input(part) or not have_structure(views, part.model):
        return tuple(views)
    pairs = zip(part.parts, names_in(part), strict=True)
    merged = [merged_views(each, [view[name] for view in views], extras) for each, name in pairs]
    return refilled(part.model, merged)


def _is_one_input(part: Container) -> bool:
    """Whether it is a list of things in one role, such as a batch's images."""
    roles = {each.role if isinstance(each, Field) else None for each in _innermost(part)}
    return isinstance(part.model, list) and len(roles) == 1 and None not in roles


def _innermost(part: Part) -> list[Part]:
    """What the lists hold, at any depth, but for the None of a sample without this target."""
    if isinstance(part, Container) and isinstance(part.model, list):
        return [inner for each in part.parts for inner in _innermost(each)]
    return [part] if isinstance(part, Container) or part.value is not None else []
