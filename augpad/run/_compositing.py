"""The stage that makes each sample of a batch of tiles from several, with all their targets."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ..arrays._arrays import dynamo_is_tracing, leave_graph, to_host
from ..batch._batch import Batch
from ..batch._joining import Joiner
from ..batch._layout import Frame, frame_of
from ..batch._parts import Part, Parts
from ..batch._samples import groups_of
from ..batch._ties import Ties
from ..batch._unbatch import Splitter
from ..expr._streams import Seeding
from ..expr._symbols import Number
from ..ops._composite import Composite, Embed
from ..ops._effect import Effect
from ..ops._window import Window
from ._batch_ops import BatchOps
from ._checks import InputChecks
from ._members import key_on_host
from ._script import Script
from ._segment import Segment
from ._stage import BoxChange, Entry, Stage


class _Cut:
    """The step that cuts one sample to a tile. Its numbers are where the tile's region lies."""

    _name = "Tile"
    _is_random = _makes_tensors = False

    def __init__(self, owner: object, op: Composite, tile: int, spans: tuple[Any, ...]) -> None:
        self._owner, self._op, self._tile, self._spans = owner, op, tile, spans

    def _split(self) -> tuple[Any, tuple[Any, ...]]:
        op, tile = self._op, self._tile
        settings = (
            tile == 0,
            *op.tiles[tile].is_at_end.values(),
            type(op.outside.fill),
            repr(op.outside),
        )
        return (_Cut, *settings, *op.sizes.values()), self._spans

    def _with_numbers(self, numbers: tuple[Any, ...]) -> "_Cut":
        return _Cut(repr(self._owner), self._op, self._tile, numbers)

    def _describe(self, script: Script) -> None:
        op, outside = self._op, self._op.outside
        spans = dict(zip("HW", [self._spans[:2], self._spans[2:]], strict=True))
        for axis, (start, stop) in spans.items():
            spare = script.length(axis) - (stop - start)
            script.window(axis, stop - start, spare * op.tiles[self._tile].is_at_end[axis], outside)
        script.clip()
        for axis, (start, stop) in spans.items():
            canvas = Window(axis, stop - start, op.sizes[axis], -start, -start, -start, outside)
            script.add(
                Embed(canvas) if self._tile else canvas
            )  # the others are pasted on the first
            script.sizes[axis] = op.sizes[axis]

    def __repr__(self) -> str:
        return self._owner if isinstance(self._owner, str) else repr(self._owner)


class CompositeStage(Stage):
    changes_rows = True
    box_changes = BoxChange.NOTED

    def __init__(self, entry: Entry, place: int) -> None:
        self._step, self._inputs = entry.step, entry.inputs
        self._composites, self._checks = BatchOps(entry, place, Composite), InputChecks()
        ops = self._composites.ops
        if len({(op.labels_getter, tuple(op.fields or ())) for op in ops}) > 1:
            raise ValueError(
                f"The steps of {entry.step!r} join the same rows, so give them all the same "
                "labels_getter and fields."
            )
        self.mixes = max(len(op.tiles) for op in ops)
        self._ties = Ties(
            entry.step, entry.inputs, ops[0].labels_getter, ops[0].fields, entry.row_names
        )
        numbers: list[Number] = []
        for op in ops:
            numbers += op.when, *[end for x in op.tiles for axis in "HW" for end in x.spans[axis]]
        self._composites.compile(numbers)
        self._cutters = [
            [self._segment(_Cut(entry.step, op, tile, ())) for tile in range(len(op.tiles))]
            for op in ops
        ]
        self._copier = self._segment(None)

    def _segment(self, step: _Cut | None) -> Segment:
        segment = Segment(None, self._inputs)
        segment.fuse(Entry(step, None, self._inputs, Seeding()), 0, None)
        return segment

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
        self._checks.check(parts, batch.layout, frame, effects, False)
        samples = [splitter.sample(number) for number in range(splitter.count)]
        samples = [x.with_layout(x.layout._replace(is_item=True)) for x in samples]
        joiner = Joiner(self._step, samples, self._inputs, self._ties)
        frame = frame._replace(samples=splitter.count)
        table = self._composites.draw(frame, key_on_host(key), parts.fields)
        results, sizes = [], set()
        for number, drawn in enumerate(to_host(table).T.tolist()):
            result, size = self._make(number, iter(drawn), samples, joiner)
            results.append(result)
            sizes.add(size or (frame.sizes["H"], frame.sizes["W"]))
        return splitter.joined(results, joiner.rows, unstacks=len(sizes) > 1 and len(groups) == 1)

    def _make(
        self, number: int, drawn: Iterator[int], samples: Sequence[Batch], joiner: Joiner
    ) -> tuple[Batch, tuple[Number, Number] | None]:
        """One sample, and its size if it is a composite."""
        step = samples[0].repeats or 1  # a `Loader`'s repeats of a sample are no partners for it
        for op, cutters in zip(self._composites.ops, self._cutters, strict=True):
            is_chosen = next(drawn)
            regions = [tuple(itertools.islice(drawn, 4)) for _ in op.tiles]
            if not is_chosen:
                continue
            tiles = []
            for place, (tile, cutter) in enumerate(zip(op.tiles, cutters, strict=True)):
                cut = cutter.with_steps(_Cut(self._step, op, place, regions[place]))
                tiles.append(cut.run(samples[(number - tile.partner * step) % len(samples)], None))
            return joiner.joined(tiles, regions), (op.sizes["H"], op.sizes["W"])
        return self._copier.run(samples[number], None), None
