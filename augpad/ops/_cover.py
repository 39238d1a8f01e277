"""Composite: covers any number of boxes of an image with one value, in one pass."""

import dataclasses
from collections.abc import Mapping, Sequence

from ..arrays._arrays import constant, select
from ..arrays._types import Array, Host
from ..expr._values import Values
from ._effect import Effect
from ._gather import as_bytes
from ._indexing import Indexing
from ._lowering import Fill, Passes
from ._pass import NativeForm, Pass, SameOnCuda, has_kernel_type
from ._regions import Extent, Span, Spans, lengths_of
from ._value_op import ValueOp


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class CoverPass(SameOnCuda):
    boxes: Sequence[Spans]  # all on the same axes; they are clipped to the image
    fill: Host  # shaped to broadcast along the channels

    is_local = True

    def narrowed(self, wanted: Spans, source: Extent) -> tuple[Spans, list[Pass]]:
        starts = [wanted.get(axis, (0, 0))[0] for axis in range(len(self.shape))]
        boxes = [
            {
                axis: (first - starts[axis], stop - starts[axis])
                for axis, (first, stop) in box.items()
            }
            for box in self.boxes
        ]
        return dict(wanted), [
            dataclasses.replace(self, boxes=boxes, shape=lengths_of(wanted, self.shape))
        ]

    def native_form(self) -> NativeForm | None:
        if not has_kernel_type(self.dtype):
            return None
        settings = {
            "axes": [axis - self.batched for axis in self.boxes[0]],
            "boxes": len(self.boxes),
            "fill": as_bytes(self.fill, self.dtype, None),
        }
        spans = [end for box in self.boxes for span in box.values() for end in span]
        return NativeForm("cover", {"spans": spans}, settings)

    def run(self, array: Array, values: Values) -> Array:
        indexing = Indexing(array, values)
        covered: Array = False
        for box in self.boxes:
            covered = indexing.inside(box) | covered
        return select(covered, constant(self.fill, array, array.dtype), array)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Cover(ValueOp):
    boxes: Sequence[Mapping[str, Span]]  # at least one
    fill: Fill

    def effect(self) -> Effect:
        return Effect(spares_masks=True, fill=self.fill)

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        passes.make_source()
        factors, place_of = passes.factors, passes.letters.index
        boxes = [
            {
                place_of(x): (first * factors[x], stop * factors[x])
                for x, (first, stop) in box.items()
            }
            for box in self.boxes
        ]
        fill = passes.along_channels(passes.pixel(self.fill))
        passes.add(CoverPass, when=self.when, boxes=boxes, fill=fill)
