"""The stage that makes each sample of a batch of several, with all their targets."""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import _pil
from ..arrays._arrays import backend_of, dynamo_is_tracing, leave_graph
from ..arrays._images import InMemory, LazyImage
from ..arrays._types import Array
from ..batch._batch import Batch
from ..batch._joining import Joiner, Picture
from ..batch._layout import Frame, frame_of
from ..batch._parts import Part, Parts
from ..batch._paths import Path, at, spliced
from ..batch._rows import joined_rows
from ..batch._samples import groups_of
from ..batch._ties import AMOUNTS, DICTS, Ties
from ..batch._unbatch import Splitter
from ..expr._draws import mix as scrambled
from ..ops._collage import Collage, Piece
from ..ops._composite import Composite, Layer
from ..ops._effect import Effect
from ..ops._instances import Instances, window_around
from ._batch_ops import BatchOps
from ._checks import InputChecks
from ._members import key_on_host
from ._placing import Placer, without_pixels
from ._stage import BoxChange, Entry, Stage

_VISIBLE = "visible"  # among the paths of a sample's rows: how much of each box is left


class CompositeStage(Stage):
    changes_rows = True
    box_changes = BoxChange.NOTED

    def __init__(self, entry: Entry, place: int) -> None:
        self._step, self._inputs = entry.step, entry.inputs
        self._composites, self._checks = BatchOps(entry, place, Composite), InputChecks()  # type: ignore[type-abstract]
        ops = self._composites.ops
        if len({(op.labels_getter, tuple(op.fields or ())) for op in ops}) > 1:
            raise ValueError(
                f"The steps of {entry.step!r} join the same rows, so give them all the same "
                "labels_getter and fields."
            )
        self.mixes = max(op.samples for op in ops)
        self._ties = Ties(
            entry.step, entry.inputs, ops[0].labels_getter, ops[0].fields, entry.row_names
        )
        self._composites.compile([number for op in ops for number in (op.when, *op.numbers())])
        self._placer = placer = Placer(entry.step, entry.inputs)
        self._fillers = {op: placer.filler(op.canvas.outside) for op in ops if op.canvas}
        # A segment copies what it gets, and reads only the window of it that it needs.
        is_followed = bool(entry.later) and entry.later[0].make_stage is None
        self._precedes_segment = is_followed and not entry.for_each_view
        self._must_copy = not (self._precedes_segment or entry.may_overwrite)

    def effects(self, frame: Frame) -> Sequence[Effect]:
        return self._composites.effects.in_order

    def extras_in(self, parts: Parts) -> Collection[Part]:
        return self._ties.extras_in(parts)

    def run(self, batch: Batch, key: Any, /) -> Batch:
        if dynamo_is_tracing():
            return leave_graph(self.run, batch, key)
        batch = batch.loaded(self._inputs)
        parts = batch.read(self._inputs)
        groups, splitter = groups_of(parts, batch.layout), Splitter.of(batch, self._inputs)
        if not groups or (splitter and not splitter.count):
            return batch
        if splitter is None or (splitter.count == 1 and not batch.repeats):
            raise TypeError(
                f"{self._step!r} makes each sample of {self.mixes} from its batch, but got only "
                "one. Call it on batches or in a Loader. If this is a batch, pass a layout with N."
            )
        frame, effects = frame_of(groups[0].image, groups[0].layout), self._composites.effects
        self._composites.check_axes(frame)
        self._checks.check(parts, batch.layout, frame, effects, False)
        samples = [splitter.sample(number) for number in range(splitter.count)]
        samples = [x.with_layout(x.layout._replace(is_item=True)) for x in samples]
        joiner = Joiner(self._step, samples, self._inputs, self._ties)
        self._check_roles(joiner, parts)
        is_listed = groups[0].number is not None
        compositor = _Compositor(
            self._step, samples, joiner, self._placer, is_listed and self._is_lazy
        )
        table = self._composites.draw_each(compositor.sizes, key_on_host(key), parts.fields)
        made = [self._make(compositor, n, drawn) for n, drawn in enumerate(table.T.tolist())]
        unstacks = not is_listed and len({size for _, size in made}) > 1
        return splitter.joined([result for result, _ in made], joiner.rows, unstacks)

    @property
    def _is_lazy(self) -> bool:
        return self._precedes_segment and bool(self._fillers)

    def _check_roles(self, joiner: Joiner, parts: Parts) -> None:
        pictures = {picture.field.role for picture in joiner.found[0].pictures.values()}
        rows = {column.role for column in joiner.rows.values()}
        if joiner.are_empty and (rows or parts.has_empty_masks):
            rows = {"masks"}  # an empty list does not show what it is for
        for op in self._composites.ops:
            op.check_roles(self._step, pictures, rows)

    def _make(
        self, compositor: "_Compositor", number: int, drawn: list[int]
    ) -> tuple[Batch, object]:
        """One sample, and its size."""
        for op in self._composites.ops:
            count = 1 + len(op.numbers())
            (is_chosen, *numbers), drawn = drawn[:count], drawn[count:]
            if is_chosen and op.canvas:
                filler, size = self._fillers[op], op.canvas.size
                return compositor.on_canvas(number, op.layers(numbers), size, filler), size
            if is_chosen and compositor.partner(number, 1) != number:
                return compositor.on_itself(number, op.layers(numbers)), compositor.sizes[number]
        return compositor.unchanged(number, self._must_copy), compositor.sizes[number]


class _Pasted(NamedTuple):
    partner: int  # its number in the batch
    piece: Piece
    instances: Instances


class _Compositor:
    """Makes the composites of one batch. With `is_lazy`, a canvas is filled when it is read."""

    def __init__(
        self, step: object, samples: Sequence[Batch], joiner: Joiner, placer: Placer, is_lazy: bool
    ) -> None:
        self._step, self._samples, self._joiner, self._placer = step, samples, joiner, placer
        self._is_lazy = is_lazy
        self.sizes = [tuple([int(x.frame.sizes[axis]) for axis in "HW"]) for x in joiner.found]
        self._roles: dict[Any, str | None] = {p: x.role for p, x in joiner.rows.items()}
        self._roles[_VISIBLE] = AMOUNTS
        self._pixels = [
            {path: _pixels_of(x.field.value) for path, x in found.pictures.items()}
            for found in joiner.found
        ]
        self._bare = functools.cache(lambda n: without_pixels(samples[n], joiner.found[n]))
        self._fills = functools.cache(lambda filler: filler.run(samples[0], None).call)
        self._boxes = [p for p, x in joiner.rows.items() if x.boxes and x.role != DICTS]

    def partner(self, number: int, places: int) -> int:
        step = self._samples[0].repeats or 1  # a `Loader`'s repeats of a sample are no partners
        return (number - places * step) % len(self._samples)

    def unchanged(self, number: int, must_copy: bool) -> Batch:
        sample = self._samples[number]
        if must_copy:
            return self._placer.copier.run(sample, None)
        call = sample.call
        for path, picture in self._joiner.found[number].pictures.items():
            if self._may_be_lazy(picture):  # so that the batch has one form, whatever is drawn
                pixels = picture.field.value
                lazy = LazyImage(pixels.shape, pixels.dtype, InMemory(pixels))
                call = spliced(call, path, 1, [lazy])
        return sample.followed_by(call)

    def _may_be_lazy(self, picture: Picture) -> bool:
        is_plain = type(picture.field.value) is np.ndarray and picture.factors["H"] == 1
        return self._is_lazy and is_plain and picture.letters in ("HW", "HWC")

    def on_canvas(
        self, number: int, layers: Sequence[Layer], size: tuple[int, int], filler: object
    ) -> Batch:
        pasted = [self._paste(number, layer, size) for layer in layers]
        fills = self._fills(filler)
        grounds = {path: _pixels_of(at(fills, path)) for path in self._pixels[number]}
        return self._result(number, size, grounds, True, pasted, [x.instances for x in pasted])

    def on_itself(self, number: int, layers: Sequence[Layer]) -> Batch:
        size = self.sizes[number]
        pasted, instances = [], [self._instances(self._joiner.tables[number], size)]
        for layer in layers:
            # Its objects are placed whole, and then lose what lies outside its region.
            partner, piece, own = self._paste(number, layer._replace(region=None), size)
            piece = piece.within(tuple(layer.region)) if layer.region else piece
            pasted.append(_Pasted(partner, piece, own))
            if not piece.share and self._joiner.rows:
                cover, (top, bottom, left, right) = np.zeros(size, bool), piece.region
                cover[top:bottom, left:right] = True if piece.pixels is None else piece.pixels
                instances = [below.under(cover) for below in instances]
                own = own.under(~cover).in_view() if layer.region else own
            instances.append(own)
        return self._result(number, size, self._pixels[number], False, pasted, instances)

    def _paste(self, number: int, layer: Layer, size: tuple[int, ...]) -> _Pasted:
        partner = self.partner(number, layer.partner)
        piece = _piece_for(layer, self.sizes[partner], size)
        tables = self._joiner.tables[partner]
        if tables:
            call = self._placer.placed(self._bare(partner), piece, size).call
            tables = {path: at(call, path) for path in tables}
        instances = self._instances(tables, size)
        if layer.subset is not None:
            piece, instances = _subset_of(instances, piece, layer.subset)
        return _Pasted(partner, piece, instances)

    def _instances(self, tables: dict[Path, Any], size: tuple[int, ...]) -> Instances:
        columns: dict[Any, Any] = dict(tables)
        if (visibility := self._samples[0].visibility) and self._boxes:
            boxes = tables[self._boxes[0]]
            columns[_VISIBLE] = None if boxes is None else visibility.shares(boxes, 0, len(boxes))
        return Instances(columns, self._roles, size)

    def _result(
        self,
        number: int,
        size: tuple[int, ...],
        grounds: dict[Path, Array],
        is_canvas: bool,
        pasted: Sequence[_Pasted],
        instances: Sequence[Instances],
    ) -> Batch:
        sample = self._samples[number]
        call = sample.call
        for path, picture in self._joiner.found[number].pictures.items():
            layers = [(self._pixels[partner][path], piece) for partner, piece, _ in pasted]
            collage = Collage(
                picture.letters, picture.factors["H"], grounds[path], is_canvas, layers
            )
            call = spliced(call, path, 1, [self._picture(picture, collage, size)])
        joined = {n: joined_rows([x.columns[n] for x in instances]) for n in instances[0].columns}
        if (shares := joined.pop(_VISIBLE, None)) is not None and sample.visibility:
            sample.visibility.note(joined[self._boxes[0]], [shares])
        for path, rows in joined.items():
            call = spliced(call, path, 1, [rows])
        return sample.followed_by(call)

    def _picture(self, model: Picture, collage: Collage, size: tuple[int, ...]) -> Any:
        value = model.field.value
        if self._may_be_lazy(model) and collage.is_canvas:
            return LazyImage((*size, *value.shape[2:]), value.dtype, collage)
        pixels = collage.read((0, size[0], 0, size[1]))
        if self._may_be_lazy(model):
            return LazyImage(pixels.shape, pixels.dtype, InMemory(pixels))
        if model.field.kind != "pil":
            return backend_of(value).with_class(pixels, backend_of(value).pixel_class(value))
        if value.mode in ("P", "PA") and any(piece.share for _, piece in collage.layers):
            raise TypeError(
                f"{self._step!r} would blend the indices of a palette image. Call "
                '.convert("RGB") first.'
            )
        return _pil.writer(value.mode)(np.ascontiguousarray(pixels), value)


def _pixels_of(picture: Any) -> Array:
    return _pil.read(picture) if _pil.is_pil(picture) else backend_of(picture).plain(picture)


def _piece_for(layer: Layer, own: tuple[int, ...], size: tuple[int, ...]) -> Piece:
    """For a partner of the size `own`."""
    whole = 0, size[0], 0, size[1]
    top, bottom, left, right = region = layer.region or whole
    y, x = 0, 0
    if layer.is_at_end:
        y = bottom - own[0] if layer.is_at_end[0] else top
        x = right - own[1] if layer.is_at_end[1] else left
    return Piece(tuple(region), (y, x), layer.share).within((y, y + own[0], x, x + own[1]))


def _subset_of(instances: Instances, piece: Piece, word: int) -> tuple[Piece, Instances]:
    """Any number of them from one to all is as likely, and then any choice of so many."""
    found = list(instances.shapes())
    if found and found[0][0] in ("masks", "polygons"):
        shapes, all_shapes = found[0][1], [each for _, each in found]
        if candidates := np.flatnonzero(instances.can_be_pasted(all_shapes)).tolist():
            count = 1 + scrambled(word, 0) % len(candidates)
            rows = sorted(sorted(candidates, key=lambda row: scrambled(word, row + 1))[:count])
            piece = piece.within(window_around(shapes.hulls[rows]))
            pixels = shapes.pixels(rows, piece.region)
            return piece._replace(pixels=pixels), instances.taken(np.array(rows))
    return piece.within((0, 0, 0, 0)), instances.taken(np.zeros(0, np.intp))
