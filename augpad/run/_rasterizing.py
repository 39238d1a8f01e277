"""The stage that draws polygons, and puts the masks in their place."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..arrays._arrays import backend_of, dynamo_is_tracing, is_array, leave_graph, upload
from ..batch._batch import Batch
from ..batch._coordinate_checks import check_coordinates, not_for_each_sample
from ..batch._fields import Field
from ..batch._layout import Frame, frame_of
from ..batch._parts import Container, Part, refilled
from ..batch._polygons import count_instances, read_rings
from ..batch._rows import fields_in
from ..batch._samples import Group, groups_of, own_sample
from ..ops._draw import rasterized
from ..ops._effect import Effect
from ._stage import BoxChange, Entry, Stage


class RasterizeStage(Stage):
    per_sample = runs_ahead = reads_inputs = True
    is_random = False
    box_changes = BoxChange.NOTED

    def __init__(self, entry: Entry, place: int) -> None:
        self._step, self._inputs = entry.step, entry.inputs
        self._is_checked = False  # whether it has seen vertices that fit their role

    def effects(self, frame: Frame) -> Sequence[Effect]:
        return [Effect(self._step)]

    def run(self, batch: Batch, key: Any, /) -> Batch:
        if dynamo_is_tracing():
            return leave_graph(self.run, batch, key)
        parts, layout = batch.take(self._inputs), batch.layout
        parts.load()
        if not (groups := groups_of(parts, layout)):
            return batch
        if "polygons" not in [field.role for field in parts.fields]:
            raise TypeError(
                f"{self._step!r} found no polygons. Pass them as polygons=, or give them the role, "
                "as in inputs={'segmentation': 'polygons'}."
            )
        for group in groups:
            for field in group.fields:
                if field.role == "polygons":
                    field.value = self._masks(field, group)
        history = layout.history._replace(mask_stride=self._step.stride)
        return batch.followed_by(self._rebuilt(parts.root), layout.with_history(history))

    def _masks(self, field: Field, group: Group) -> Any:
        frame, stride = frame_of(group.image, group.layout), self._step.stride
        if "".join(frame.sizes) != "HW":
            raise ValueError(
                f"{self._step!r} draws on the axes H and W, but the input's spatial axes are "
                f"{''.join(frame.sizes)}."
            )
        if frame.samples is not None and own_sample(field, group.image, int(frame.samples)) is None:
            raise not_for_each_sample(field, frame)
        rings, owners = read_rings(field.value)
        if not self._is_checked:
            self._is_checked = check_coordinates([field], frame, False, False)
        height, width = (-(-int(length) // stride) for length in frame.sizes.values())
        shape = count_instances(field.value), height, width
        masks = rasterized(rings._replace(vertices=rings.vertices / stride), owners, shape)
        image = group.image.value
        return upload(masks, backend_of(image).plain(image)) if is_array(image) else masks

    def _rebuilt(self, part: Part) -> Any:
        """With the key `masks` in the place of `polygons`."""
        if not isinstance(part, Container):
            return part.value
        result = refilled(part.model, list(map(self._rebuilt, part.parts)))
        entries = dict(zip(result, part.parts, strict=True)) if isinstance(result, Mapping) else {}
        own = fields_in(entries["polygons"]) if "polygons" in entries else []
        if "polygons" not in [field.role for field in own]:
            return result
        if "masks" in result:
            raise ValueError(
                f"{self._step!r} gives the polygons back as 'masks', but the call has that entry "
                "already. Leave one of the two out."
            )
        return {"masks" if name == "polygons" else name: value for name, value in result.items()}
