"""A pipeline: fused segments and foreign callables in order, with the layout followed through."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ..engine._arrays import Host, dynamo_is_tracing, untraced
from ._inputs import Call, Leaf, Roles, reference, take_apart
from ._layout import as_tensor_layout, layout_of
from ._scene import sample_list
from ._segment import Segment, Source


class Entry(NamedTuple):
    """One step of a flattened `Compose`, with the settings that serve it."""

    step: Any
    is_foreign: bool
    layout: str | None
    inputs: Roles | None
    source: Source


class Foreign(NamedTuple):
    step: Callable[..., Any]
    layout: str | None
    inputs: Roles | None

    def run(self, call: Call) -> Call:
        if isinstance(call, tuple) and len(call) == 1:
            return (self.step(call[0]),)
        result = self.step(**call) if isinstance(call, dict) else self.step(*call)
        if isinstance(call, dict) and isinstance(result, dict):
            return result
        if isinstance(call, tuple) and isinstance(result, (tuple, list)):
            return tuple(result)
        wanted = "keywords, so it must return a dict"
        if isinstance(call, tuple):
            wanted = "several inputs, so it must return a tuple"
        raise TypeError(f"{self.step!r} returned a {type(result).__name__}. It was given {wanted}.")


class Pipeline:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.stages: list[Segment | Foreign] = []
        inputs = None
        for place, (step, is_foreign, layout, own_inputs, source) in enumerate(entries):
            inputs = own_inputs or inputs  # what one step calls a mask, the next must not scale
            if is_foreign:
                self.stages.append(Foreign(step, layout, inputs))
                continue
            last = self.stages[-1] if self.stages else None
            if not (isinstance(last, Segment) and _joins(last, layout, inputs)):
                last = Segment(layout, inputs)
                self.stages.append(last)
            if step is not None:
                last.add(step, place, source)
        self.segments = [stage for stage in self.stages if isinstance(stage, Segment)]
        self.only = self.segments[0] if self.segments == self.stages[:1] == self.stages else None

    def run(self, call: Call, key: Any, batched: bool = False, indices: Host | None = None) -> Call:
        """`batched` and `indices` are as for the first stage, which must then be a segment."""
        if self.only:
            return _run_segment(self.only, call, self.only.layout, key, batched, indices)
        layout, seen = None, None
        for stage in self.stages:
            image = _first_image(call, stage)
            if stage.layout is not None:
                layout = stage.layout
            elif layout and seen and image and _was_reset(seen, image, layout):
                layout = None
            if isinstance(stage, Foreign):
                seen, call = image or seen, stage.run(call)
                continue
            if image and sample_list(image, layout) is None and image.role == "image":
                layout = layout_of(image, layout, batched)
            call, indices = _run_segment(stage, call, layout, key, batched, indices), None
            layout = as_tensor_layout(layout) if layout and stage.makes_tensors else layout
            seen = _first_image(call, stage)
        return call


def _joins(segment: Segment, layout: str | None, inputs: Roles | None) -> bool:
    present = segment.layout
    if present and segment.makes_tensors:
        present = as_tensor_layout(present)
    return inputs == segment.inputs and layout in (None, present)


def _run_segment(
    segment: Segment, call: Call, layout: str | None, key: Any, batched: bool, indices: Host | None
) -> Call:
    if not dynamo_is_tracing():
        return segment.run(call, layout, key, batched, indices)
    from ._graph import run_in_graph

    leaves, rebuild = take_apart(call, segment.inputs)
    if not batched and all(leaf.kind == "tensor" for leaf in leaves):
        results = run_in_graph(segment.handle, call, layout, key)
        for leaf, result in zip(leaves, results, strict=True):
            leaf.value = result
        return rebuild()
    return untraced(segment.run, call, layout, key, batched, indices)


def _first_image(call: Call, stage: Segment | Foreign) -> Leaf | None:
    try:
        return reference(take_apart(call, stage.inputs)[0])
    except TypeError:  # a foreign step may take anything, such as a path
        return None


def _was_reset(before: Leaf, after: Leaf, layout: str) -> bool:
    """Whether a foreign step changed the kind or the rank, or moved the channels."""
    old, new = before.shape, after.shape
    if before.kind != after.kind or len(old) != len(new):
        return True
    if "C" not in layout or len(layout) != len(old):
        return False
    channel = layout.index("C")
    return old[channel] != new[channel] and sorted(old) == sorted(new)
