"""The stage that makes several views of each sample."""

import functools
from collections.abc import Collection, Sequence
from typing import Any

from ._layout import Layout
from ._leaves import Call, Container, Leaf, Part, Parts, reference, refilled
from ._members import Holder, own_pipeline, works_per_sample
from ._pipeline import Pipeline
from ._roles import take_apart
from ._rows import has_rows, value_of, walk
from ._segment import Segment
from ._stage import Entry, Stage
from ._unbatch import have_structure, names_in


class ViewsStage(Holder):
    """Each view has a pipeline: its member, and then the later steps, so that all of them fuse."""

    def __init__(self, entry: Entry, place: int) -> None:
        self._inputs, self._place = entry.inputs, place
        self._entries = entry.step.with_inputs(entry.inputs)
        self._build()

    def take(self, entry: Entry, place: int) -> bool:
        """Run a later step on each view, unless it needs the whole call."""
        if not works_per_sample(entry, place):
            return False
        self._entries = [[*own, entry] for own in self._entries]
        self._build()
        return True

    def _build(self) -> None:
        views = enumerate(self._entries)
        self._hold([own_pipeline(own, "Views", self._place, view) for view, own in views])
        firsts = [pipeline.stages[0] for pipeline in self._pipelines]
        self.reads_windows = all(isinstance(x, Segment) or x.reads_windows for x in firsts)
        self.for_each_view = functools.partial(_for_each_view, len(self._entries))

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        parts = take_apart(call, self._inputs, layout)
        # Each gets containers of its own, as a foreign step may change a dict in place.
        results = [pipeline.run(parts.rebuild(), key, layout) for pipeline in self._pipelines]
        views = [view for view, _ in results]
        if not have_structure(views, call):
            raise TypeError(
                "A step of Views has added or dropped an input or a keyword. Each must return "
                "what it was given, changed or not."
            )
        fields = self.fields_in(parts) if self.drops_rows else ()
        after = results[0][1]
        known = after.history.range
        if known and any(other.history.range != known for _, other in results):
            known = None
        # The views of a grey image are images too, though nothing about them says so.
        is_decided = not any(leaf.undecided for leaf in parts.leaves)
        history = after.history._replace(range=known, has_only_decided=is_decided)
        return _merged(parts.root, views, fields), after.with_history(history)


def _for_each_view(count: int, entry: Entry, place: int) -> Stage | None:
    return EachView(count, entry, place) if works_per_sample(entry, place) else None


class EachView(Holder):
    """Steps that follow views and then a stage which takes the whole call, such as a function.

    If that stage has left the views apart, each has draws of its own here too.
    """

    def __init__(self, count: int, entry: Entry, place: int) -> None:
        self._count, self._inputs, self._place, self._entries = count, entry.inputs, place, [entry]
        self._build()

    def take(self, entry: Entry, place: int) -> bool:
        if not works_per_sample(entry, place):
            return False
        self._entries.append(entry)
        self._build()
        return True

    def _build(self) -> None:
        entries, place = self._entries, self._place
        self._views = [own_pipeline(entries, "Views", place, n) for n in range(self._count)]
        self._whole = Pipeline(entries, place)
        self._hold([self._whole, *self._views])

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        try:
            parts = Parts(call, self._inputs, may_have_more=True)
        except TypeError:  # a function may take anything
            return self._whole.run(call, key, layout)
        apart = set(self._views_in(parts.root, layout)) - {parts.root}
        in_views = {part for container in apart for part in walk(container)}
        if reference(parts.leaves) is None or not in_views.issuperset(
            x for x in parts.leaves if not x.in_keyword
        ):
            return self._whole.run(call, key, layout)
        results = [
            pipeline.run(_view_of(parts.root, apart, view), key, layout)
            for view, pipeline in enumerate(self._views)
        ]
        return _with_views(parts.root, apart, [view for view, _ in results]), results[0][1]

    def _views_in(self, part: Part, layout: Layout) -> list[Part]:
        """The innermost tuples or lists that have an entry for each view, all of one kind."""
        if not isinstance(part, Container):
            return []
        inner = [found for each in part.parts for found in self._views_in(each, layout)]
        kinds = {
            tuple([(x.role, x.dtype, len(x.shape)) for x in walk(each) if isinstance(x, Leaf)])
            for each in part.parts
        }
        is_sequence = isinstance(part.model, tuple if layout.listed else (tuple, list))
        if inner or not is_sequence or len(part.parts) != self._count or len(kinds) > 1:
            return inner
        has_labels = self.drops_rows and all(has_rows(value_of(each)) for each in part.parts)
        return [part] if kinds != {()} or has_labels else []


def _view_of(part: Part, apart: Collection[Part], view: int) -> Any:
    if not isinstance(part, Container):
        return part.value
    if part in apart:
        return part.model[view]
    return refilled(part.model, [_view_of(each, apart, view) for each in part.parts])


def _with_views(part: Part, apart: Collection[Part], views: Sequence[Any]) -> Any:
    """The inverse of `_view_of`, for the results of all views."""
    if part in apart:
        return refilled(value_of(part), list(views))
    if not isinstance(part, Container) or not have_structure(views, part.model):
        return views[0]
    pairs = zip(part.parts, names_in(part), strict=True)
    return refilled(part.model, [_with_views(p, apart, [v[n] for v in views]) for p, n in pairs])


def _merged(part: Part, views: Sequence[Any], fields: Collection[Part]) -> Any:
    """What the views have made of one part of the call: a tuple, unless it has passed through."""
    if isinstance(part, Leaf) or (part in fields and has_rows(value_of(part))):
        return tuple(views)
    if not isinstance(part, Container):
        return part.value if all(view is part.value for view in views) else tuple(views)
    if _is_one_input(part) or not have_structure(views, part.model):
        return tuple(views)
    pairs = zip(part.parts, names_in(part), strict=True)
    merged = [_merged(each, [view[name] for view in views], fields) for each, name in pairs]
    return refilled(part.model, merged)


def _is_one_input(part: Container) -> bool:
    """Whether it is a list of things in one role, such as a batch's images."""
    roles = {each.role if isinstance(each, Leaf) else None for each in _innermost(part)}
    return isinstance(part.model, list) and len(roles) == 1 and None not in roles


def _innermost(part: Part) -> list[Part]:
    """What the lists hold, at any depth, but for the None of a sample without this target."""
    if isinstance(part, Container) and isinstance(part.model, list):
        return [inner for each in part.parts for inner in _innermost(each)]
    return [part] if isinstance(part, Container) or part.value is not None else []
