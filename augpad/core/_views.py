"""The stage that makes several views of each sample."""

from collections.abc import Collection, Sequence
from typing import Any

from ..support._warnings import Warn
from ._layout import Layout
from ._leaves import Call, Container, Leaf, Part, Parts, refilled
from ._members import Holder, own_pipeline, works_per_sample
from ._rows import has_rows, value_of
from ._segment import Segment
from ._stage import Entry
from ._unbatch import have_structure, names_in


class ViewsStage(Holder):
    """Each view has a pipeline: its member, and then the later steps, so that all of them fuse."""

    def __init__(self, entry: Entry, place: int, warn: Warn) -> None:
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

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        parts = Parts(call, self._inputs)
        # Each gets containers of its own, as a foreign step may change a dict in place.
        results = [pipeline.run(parts.rebuild(), key, layout) for pipeline in self._pipelines]
        views = [view for view, _ in results]
        if not have_structure(views, call):
            raise TypeError(
                "A step of Views has added or dropped an input or a keyword. Each must return "
                "what it was given, changed or not."
            )
        fields = self.fields_in(parts) if self.drops_rows else ()
        return _merged(parts.root, views, fields), results[0][1]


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
