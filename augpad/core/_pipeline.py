"""A pipeline: fused segments and other stages in order, with the layout followed through."""

import copy
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol

from ..support._arrays import Array, Host, dynamo_is_tracing, untraced
from ._layout import Layout, as_tensor_layout, layout_of
from ._leaves import Call, Parts, Roles, merged_roles, reference
from ._restacking import restacked
from ._roles import image_in
from ._samples import sample_list
from ._segment import Segment
from ._stage import Entry, ForEachView, Stage

_UNKNOWN = Layout()


class Observer(Protocol):
    def run(
        self, stage: Stage, entry: Entry, call: Call, key: Any, layout: Layout
    ) -> tuple[Call, Layout]: ...

    def split(self, boxes: Array, sample: int, own: Array) -> None:
        """Note that a stage has taken one sample out of stacked boxes."""

    def stack(self, samples: Sequence[Array], boxes: Array) -> None:
        """Note that it has stacked the samples' boxes again."""


# While it is set, it runs each stage of every pipeline, however deep.
OBSERVER: ContextVar[Observer | None] = ContextVar("augpad_observer", default=None)


class Pipeline:
    """`first_place` and `for_each_view` are for the rest of another pipeline."""

    def __init__(
        self,
        entries: Iterable[Entry],
        first_place: int = 0,
        for_each_view: ForEachView | None = None,
    ) -> None:
        self.stages: list[Stage] = []
        self.entries: list[Entry] = []  # the first of each stage
        inputs, entries = None, list(entries)
        for place, entry in enumerate(entries, first_place):
            # What one step calls a mask, the next must not scale.
            before, inputs = inputs, merged_roles(inputs, entry.inputs)
            entry, last = entry._replace(inputs=inputs), self.stages[-1] if self.stages else None
            if last and last.take(entry, place):
                continue
            follows = isinstance(last, Segment) and entry.layout in (None, _layout_after(last))
            for_each_view = (last and last.for_each_view) or for_each_view
            stage = for_each_view(entry, place) if for_each_view else None
            if stage := stage or (entry.make_stage and entry.make_stage(entry, place)):
                stage.views_before = for_each_view
                stage.later_entries = entries[place - first_place + 1 :]
                stage.may_overwrite = isinstance(last, Segment) and inputs == last.inputs
                self._add(stage, entry._replace(layout=None) if follows else entry)
                continue
            if isinstance(last, Segment) and follows and isinstance(inputs, dict):
                self._name_inputs_of(last, before, inputs)
            if not (isinstance(last, Segment) and follows and inputs == last.inputs):
                last = Segment(entry.layout, inputs)
                self._add(last, entry)
            if entry.step is not None:
                last.add(entry.step, place, entry.source)
        self._join_watched()
        self._index_stages()

    def _join_watched(self) -> None:
        """Make one stage of those that a later one watches, so that a `Loader` cannot part them."""
        for last, stage in reversed(list(enumerate(self.stages))):
            if stage.watcher:
                first, *others = entries = self.entries[: last + 1]
                inputs = next((entry.inputs for entry in entries if entry.inputs), None)
                self.entries[: last + 1] = first._replace(layout=None), *others
                self.stages[: last + 1] = [stage.watcher(self.part(0, last + 1))]
                self.entries[: last + 1] = [
                    entries[-1]._replace(layout=first.layout, inputs=inputs)
                ]
                return

    def _add(self, stage: Stage, entry: Entry) -> None:
        self.stages.append(stage)
        self.entries.append(entry)

    def _name_inputs_of(
        self, segment: Segment, before: Roles | None, names: dict[str, Any]
    ) -> None:
        """A name tells what the call holds, so the steps just before need it too."""
        if isinstance(before, tuple):
            return
        for name, role in (before or {}).items():
            if names[name] != role:
                raise ValueError(
                    f"Neighbouring steps give {name!r} two roles, {role!r} and {names[name]!r}. "
                    "Give it one, in the inputs of their Compose."
                )
        segment.inputs = names
        self.entries[-1] = self.entries[-1]._replace(inputs=names)

    def _index_stages(self) -> None:
        self.segments = [stage for stage in self.stages if isinstance(stage, Segment)]
        self.only = self.segments[0] if len(self.stages) == len(self.segments) == 1 else None
        self._reads_values = any(stage.reads_mask or stage.drops_rows for stage in self.stages)
        self._order = [
            (stage, isinstance(stage, Segment), entry.layout and Layout(entry.layout), entry)
            for stage, entry in zip(self.stages, self.entries, strict=True)
        ]

    def part(self, start: int, stop: int) -> "Pipeline":
        """These stages alone. Run it with the layout that the part before it has returned."""
        part = copy.copy(self)
        part.stages, part.entries = self.stages[start:stop], self.entries[start:stop]
        part._index_stages()
        return part

    def run(
        self,
        call: Call,
        key: Any,
        layout: Layout = _UNKNOWN,
        indices: Host | None = None,
        out: Host | None = None,
    ) -> tuple[Call, Layout]:
        """`indices` is for the first stage and `out` for the last, as in `Segment.run`."""
        is_compiling, last = dynamo_is_tracing(), self.stages[-1]
        if is_compiling:  # these come before the loop, in which a graph cannot break
            from ..support import _eager

            if self._reads_values:
                return untraced(self.run, call, key, layout, indices, out)
            if not _eager.CAN_COMPILE_TRANSFORMS:
                return _eager.a_full_graph_needs_torch_2_10(
                    self.run, call, key, layout, indices, out
                )
        observer = None if is_compiling or indices is not None else OBSERVER.get()
        may_restack = not (layout.listed or self.only)
        for stage, is_segment, declared, entry in self._order:
            if declared:
                layout = _declare(declared, layout)
                layout = layout if is_segment else _as_seen(layout, call, entry.inputs)
            if observer:
                call, layout = observer.run(stage, entry, call, key, layout)
            elif not is_segment:
                call, layout = stage.run(call, key, layout)
            elif is_compiling:
                call, layout = _run_compiling(stage, call, key, layout, indices, stage is last)  # type: ignore[arg-type]
            else:
                call, layout = stage.run(call, key, layout, indices, out if stage is last else None)  # type: ignore[call-arg]
            if layout.listed and may_restack:
                call, layout = restacked(call, layout)
            indices = None
        return call, layout


def _layout_after(segment: Segment) -> str | None:
    layout = segment.layout
    return as_tensor_layout(layout) if layout and segment.makes_tensors else layout


def _declare(declared: Layout, known: Layout) -> Layout:
    return declared if known is _UNKNOWN else known.with_axes(declared.letters, *known[1:3])


def _as_seen(layout: Layout, call: Call, inputs: Roles | None) -> Layout:
    """Note the first image's rank and channels, to tell later whether a foreign step kept them."""
    image = image_in(call, inputs, layout)
    if image is None or (letters := layout.letters) is None:
        return layout
    if layout.batched and "N" not in letters:
        layout = layout._replace(letters="N" + letters)
    elif sample_list(image, layout) is not None:
        layout = layout.with_axes(letters.replace("N", ""), listed=True)
    return layout.as_seen_in(image.shape)


def _run_compiling(
    segment: Segment, call: Call, key: Any, layout: Layout, indices: Host | None, is_last: bool
) -> tuple[Call, Layout]:
    """torch.compile reads this code, and records the segment's call without looking inside."""
    from ._graph import run_in_graph

    parts = Parts(call, segment.inputs)
    # A keyword's array may pass through, and then the graph returns it as it is.
    leaves = [leaf for leaf in parts.leaves if leaf.kind == "tensor" or not leaf.in_keyword]
    are_tensors = all(leaf.kind == "tensor" for leaf in leaves)
    if layout.batched or not are_tensors:
        return untraced(segment.run, call, key, layout, indices)
    results = run_in_graph(segment.handle, call, key, tuple(layout)[:-1])
    image = None if is_last else reference(parts.leaves)
    if image and image.role == "image" and sample_list(image, layout) is None:
        layout = Layout(layout_of(image, layout))
    for leaf, result in zip(leaves, results, strict=True):
        leaf.value = result
    if image and layout.letters:
        letters = as_tensor_layout(layout.letters) if segment.makes_tensors else layout.letters
        layout = layout._replace(letters=letters).as_seen_in(image.value.shape)
    return parts.rebuild(), layout
