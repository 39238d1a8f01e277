"""A pipeline: fused segments and other stages in order, with the layout followed through."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

from ..arrays import _native
from ..arrays._arrays import dynamo_is_tracing, leave_graph
from ..arrays._types import Host
from ..batch._batch import UNKNOWN, Batch, new_batch
from ..batch._fields import Call, Roles, merged_roles, reference
from ..batch._layout import Frame, History, Layout, as_tensor_layout, layout_of
from ..batch._parts import Parts
from ..batch._restacking import restacked
from ..batch._samples import sample_list
from ..batch._visibility import Visibility
from ..ops._effect import Effect
from ._measuring import run_measured
from ._segment import Segment
from ._stage import BoxChange, Done, Entry, ForEachView, Stage


class Pipeline(Stage):
    """`first_place` and `for_each_view` are for the rest of another pipeline."""

    first_layout = UNKNOWN  # what is known of a direct call
    _follows_boxes = False  # it gives its batch a `Visibility`, for its last stage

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
            entry = entry if inputs is entry.inputs else entry._replace(inputs=inputs)
            last = self.stages[-1] if self.stages else None
            if last and last.adopt(entry, place):
                continue
            for_each_view = (last and last.for_each_view) or for_each_view
            segment = last if isinstance(last, Segment) else None
            follows = segment is not None and entry.layout in (None, _layout_after(segment))
            stage = for_each_view(entry, place) if for_each_view else None
            if stage is None and entry.make_stage:
                entry = entry._replace(
                    later=entries[place - first_place + 1 :],
                    for_each_view=for_each_view,
                    may_overwrite=segment is not None and inputs == segment.inputs,
                )
                stage = entry.make_stage(entry, place)  # type: ignore[misc]
            if segment and follows and not segment.changes_rows:
                if stage is None and isinstance(inputs, dict):
                    self._name_inputs_of(segment, before, inputs)
                if inputs == segment.inputs and segment.fuse(entry, place, stage):
                    continue
            if stage is None:
                stage = Segment(entry.layout, inputs)
                stage.fuse(entry, place, None)
            elif follows:
                entry = entry._replace(layout=None)
            self.stages.append(stage)
            self.entries.append(entry)
        self._index_stages()
        if self.needs_visibility:
            self._join_followed()
            self._index_stages()

    def _join_followed(self) -> None:
        """Make one stage of those through which boxes are followed, so that none can part them."""
        asking = [place for place, stage in enumerate(self.stages) if stage.needs_visibility]
        if asking == [0] and isinstance(self.stages[0], Segment):
            return
        stop = asking[-1] + 1
        first, *others = entries = self.entries[:stop]
        inputs = next((entry.inputs for entry in entries if entry.inputs), None)
        self.entries[:stop] = first._replace(layout=None), *others
        followed = self.part(0, stop)
        followed._follows_boxes = True
        self.stages[:stop] = [followed]
        self.entries[:stop] = [entries[-1]._replace(layout=first.layout, inputs=inputs)]

    def _name_inputs_of(
        self, segment: Segment, before: Roles | None, names: dict[str, Any]
    ) -> None:
        """Give the segment the roles by name of the next step, since both get the same call."""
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
        self._hold(self.stages)
        self.segments: list[Segment] = []
        self._order: list[tuple[Stage, Segment | None, Layout | None, Entry]] = []
        for number, stage in enumerate(self.stages):
            entry, segment = self.entries[number], stage if isinstance(stage, Segment) else None
            self.segments += [segment] if segment else []
            self._order.append(
                (stage, segment, Layout(entry.layout) if entry.layout else None, entry)
            )
        self.reads_windows = bool(self.stages) and self.stages[0].reads_windows
        self.only = self.segments[0] if len(self.stages) == len(self.segments) == 1 else None

    def part(self, start: int, stop: int) -> "Pipeline":
        """These stages alone. Run it with the batch that the part before it has returned."""
        part = copy.copy(self)
        part.stages, part.entries = self.stages[start:stop], self.entries[start:stop]
        part._index_stages()
        return part

    def expect(self, known: Layout) -> None:
        """Before the first call, set what holds for all, such as that each is a data set's item."""
        self.first_layout = known
        if self.only:
            self.only.expected = known

    def effects(self, frame: Frame) -> Sequence[Effect]:
        return [effect for stage in self.stages for effect in stage.effects(frame)]

    def check_batch(self, batch: Batch) -> None:
        for stage in self.stages:
            stage.check_batch(batch)

    def check_visibility(self, earlier: Sequence[Done], step: object) -> Sequence[Done]:
        for stage, entry in zip(self.stages, self.entries, strict=True):
            earlier = stage.check_visibility(earlier, entry.step)
        return earlier

    def run_call(self, call: Call, key: Any) -> Batch:
        """`run` for a user's call. An older torch leaves its graph before the batch is made."""
        if not dynamo_is_tracing():
            batch = new_batch(Batch, (call, self.first_layout, 0, None))
            return self._run_stages(batch, key, None, None, False)
        from ..arrays import _eager

        if not _eager.CAN_COMPILE_TRANSFORMS:
            return _eager.a_full_graph_needs_torch_2_10(self.run_call, call, key)
        return self.run(Batch(call, self.first_layout), key)

    def run(
        self, batch: Batch, key: Any, indices: Host | None = None, out: Host | None = None
    ) -> Batch:
        """`indices` is for the first stage and `out` for the last, as in `Segment.run`."""
        if not dynamo_is_tracing():
            return self._run_stages(batch, key, indices, out, False)
        if self.reads_inputs or self.changes_rows:
            return leave_graph(self.run, batch, key, indices, out)
        return self._run_stages(batch, key, indices, out, True)

    def _run_stages(
        self, batch: Batch, key: Any, indices: Host | None, out: Host | None, is_compiling: bool
    ) -> Batch:
        """It is told whether it is compiled: once a graph has broken in its loop, it cannot ask.

        torch.compile then runs this function as it is, and compiles the ones that it calls.
        """
        _, first_layout, _, visibility = batch
        if self._follows_boxes and visibility is None:
            return self._run_following(batch, key)
        kernels = None if is_compiling or visibility else _native.kernels
        may_restack, last = not (first_layout.listed or self.only), self.stages[-1]
        for stage, segment, declared, entry in self._order:
            if declared:
                batch = batch.with_layout(_declare(declared, batch.layout))
                batch = batch if segment else _as_seen(batch, entry.inputs)
            if segment is None:
                if visibility is None or BoxChange.NOTED in stage.box_changes:
                    batch = stage.run(batch, key)
                else:
                    batch = run_measured(stage, entry, batch, key, visibility)
            elif is_compiling:
                batch = _run_compiling(segment, batch, key, indices, stage is last)
            else:
                offer, state = out if stage is last else None, segment.state
                # As `segment.run` would first, but without the cost of its call.
                done = kernels and state and kernels.run(state, batch, key, indices, offer, None)
                batch = done or segment.run(batch, key, indices, offer)
            if may_restack and batch.layout.listed:
                batch = batch.followed_by(*restacked(batch.call, batch.layout))
            indices = None
        return batch

    def _run_following(self, batch: Batch, key: Any) -> Batch:
        self.check_visibility([], None)  # here and not earlier, as a stored transform must open
        result = self.run(batch._replace(visibility=Visibility()), key)
        return batch.followed_by(result.call, result.layout)


def _layout_after(segment: Segment) -> str | None:
    layout = segment.layout
    return as_tensor_layout(layout) if layout and segment.makes_tensors else layout


def _declare(declared: Layout, known: Layout) -> Layout:
    return declared if known is UNKNOWN else known.with_axes(declared.letters, *known[1:3])


def _as_seen(batch: Batch, inputs: Roles | None) -> Batch:
    """Note the first image's rank and channels, to tell later whether a foreign step kept them."""
    image, layout = batch.first_image(inputs), batch.layout
    if image is None or (letters := layout.letters) is None:
        return batch
    if layout.batched and "N" not in letters:
        layout = layout._replace(letters="N" + letters)
    elif sample_list(image, layout) is not None:
        layout = layout.with_axes(letters.replace("N", ""), listed=True)
    return batch.with_layout(layout.as_seen_in(image.shape))


def _run_compiling(
    segment: Segment, batch: Batch, key: Any, indices: Host | None, is_last: bool
) -> Batch:
    """torch.compile reads this code, and records the segment's call without looking inside."""
    from ._graph import run_in_graph

    call, layout = batch.call, batch.layout
    parts = Parts(call, segment.inputs)
    # A keyword's array may pass through, and then the graph returns it as it is.
    fields = [field for field in parts.fields if field.kind == "tensor" or not field.in_keyword]
    are_tensors = all(field.kind == "tensor" for field in fields)
    if layout.batched or not are_tensors or layout.history.box_role or layout.history.mask_stride:
        return leave_graph(segment.run, batch, key, indices)
    results = run_in_graph(segment.handle, call, key, tuple(layout)[:-1])
    image = None if is_last else reference(parts.fields)
    if image and image.role == "image" and sample_list(image, layout) is None:
        layout = Layout(layout_of(image, layout), is_stand_in=layout.is_stand_in)
    for field, result in zip(fields, results, strict=True):
        field.value = result
    if image and layout.letters:
        letters = as_tensor_layout(layout.letters) if segment.makes_tensors else layout.letters
        layout = layout._replace(letters=letters).as_seen_in(image.value.shape)
    if segment.box_role:
        layout = layout.with_history(History(box_role=segment.box_role))
    return batch.followed_by(parts.rebuild(), layout)
