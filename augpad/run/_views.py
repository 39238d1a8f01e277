"""The stage that makes several views of each sample."""

import functools
from typing import Any

from ..arrays._images import LazyImage
from ..batch._batch import Batch
from ..batch._fields import reference
from ..batch._parts import Parts
from ..batch._paths import have_structure
from ..batch._rows import walk
from ..batch._views import merged_views, view_of, views_in, with_views
from ._members import own_pipeline, works_per_sample
from ._pipeline import Pipeline
from ._stage import Entry, OuterStage, Stage


class ViewsStage(OuterStage):
    """Each view has a pipeline: its member, and then the later steps, so that all of them fuse."""

    def __init__(self, entry: Entry, place: int) -> None:
        self._inputs, self._place = entry.inputs, place
        self._entries = entry.step.with_inputs(entry.inputs)
        self._build()

    def adopt(self, entry: Entry, place: int) -> bool:
        """Run a later step on each view, unless it needs the whole call."""
        if not works_per_sample(entry, place):
            return False
        self._entries = [[*own, entry] for own in self._entries]
        self._build()
        return True

    def _build(self) -> None:
        views = enumerate(self._entries)
        self._hold([own_pipeline(own, "Views", self._place, view) for view, own in views])
        self.reads_windows = all(pipeline.reads_windows for pipeline in self.inner)
        self.for_each_view = functools.partial(_for_each_view, len(self._entries))

    def run(self, batch: Batch, key: Any, /) -> Batch:
        parts = batch.take(self._inputs)
        for field in parts.fields:
            if isinstance(field.value, LazyImage):
                field.value = field.value._shared()
        # Each gets containers of its own, as a foreign step may change a dict in place.
        results = [pipeline.run(batch.followed_by(parts.rebuild()), key) for pipeline in self.inner]
        views = [result.call for result in results]
        if not have_structure(views, batch.call):
            raise TypeError(
                "A step of Views has added or dropped an input or a keyword. Each must return "
                "what it was given, changed or not."
            )
        extras = self.extras_in(parts) if self.changes_rows else ()
        after = results[0].layout
        known = after.history.range
        if known and any(other.layout.history.range != known for other in results):
            known = None
        # The views of a grey image are images too, though nothing about them says so.
        is_decided = not any(field.undecided for field in parts.fields)
        history = after.history._replace(range=known, has_only_decided=is_decided)
        return batch.followed_by(
            merged_views(parts.root, views, extras), after.with_history(history)
        )


def _for_each_view(count: int, entry: Entry, place: int) -> Stage | None:
    return EachView(count, entry, place) if works_per_sample(entry, place) else None


class EachView(OuterStage):
    """Steps that follow views and then a stage which takes the whole call, such as a function.

    If that stage has left the views apart, each has draws of its own here too.
    """

    def __init__(self, count: int, entry: Entry, place: int) -> None:
        self._count, self._inputs, self._place, self._entries = count, entry.inputs, place, [entry]
        self._build()

    def adopt(self, entry: Entry, place: int) -> bool:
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

    def run(self, batch: Batch, key: Any, /) -> Batch:
        try:
            parts = Parts(batch.call, self._inputs, True, batch.layout.history)
        except TypeError:  # a function may take anything
            return self._whole.run(batch, key)
        apart = set(views_in(parts.root, self._count, batch.layout, self.changes_rows))
        apart.discard(parts.root)
        in_views = {part for container in apart for part in walk(container)}
        if reference(parts.fields) is None or not in_views.issuperset(
            x for x in parts.fields if not x.in_keyword
        ):
            return self._whole.run(batch, key)
        results = [
            pipeline.run(batch.followed_by(view_of(parts.root, apart, view)), key)
            for view, pipeline in enumerate(self._views)
        ]
        call = with_views(parts.root, apart, [result.call for result in results])
        return batch.followed_by(call, results[0].layout)
