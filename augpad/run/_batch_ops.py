"""Describes a step whose ops need the whole batch, and draws their numbers for each sample."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from ..arrays._arrays import is_tracer, to_host
from ..arrays._types import Array, Host
from ..batch._fields import Field
from ..batch._layout import Frame
from ..expr._code import compile_code
from ..expr._draws import Drawer, Key
from ..expr._symbols import Number, input_symbols, is_drawn, minimum
from ..ops._effect import Effect
from ..ops._op import BatchOp
from ._checks import Effects
from ._drawing import check_not_traced, check_replayable, draw_table, take_words, traced_tensor
from ._script import Script
from ._stage import Entry

Kind = TypeVar("Kind", bound=BatchOp)


class BatchOps(Generic[Kind]):
    """The step may be a choice, and then each branch has an op. Its inputs are H and W."""

    def __init__(self, entry: Entry, place: int, kind: type[Kind]) -> None:
        self._step = entry.step
        own = [entry.source, *getattr(entry.step, "member_sources", ())]
        self._sources = [
            each for n, each in enumerate(own) if each.is_global or each not in own[:n]
        ]
        sizes = dict(zip("HW", input_symbols(0, 2), strict=True))
        script = Script(Frame("NHW", "array", sizes, None), self._sources)
        script.describe(entry.step, place, 0)
        self.ops = [op for op in script.ops if isinstance(op, kind)]
        each = [[op.effect()._replace(step=entry.step)] for op in self.ops]
        self.effects = Effects([Effect(branches=each)])
        self._zero = minimum(script.draws[0], 0)

    def compile(self, numbers: Sequence[Number]) -> None:
        """Say what `draw` gives, a row for each."""
        rows = [row if is_drawn(row) else self._zero + row for row in numbers]  # each needs a draw
        self._drawer = Drawer(compile_code(rows, (), draws=True))

    def check_axes(self, frame: Frame) -> None:
        if not {"H", "W"} <= frame.sizes.keys():
            raise ValueError(
                f"{self._step!r} works on axes H and W, but the input's spatial axes are "
                f"{''.join(frame.sizes)}. Pass a layout that has them."
            )

    def draw(self, frame: Frame, key: Key, fields: Sequence[Field]) -> Array:
        """A column for each sample."""
        check_replayable(fields, key)
        traced, samples = traced_tensor(fields), frame.samples
        sizes = [int(frame.sizes.get(axis, 1)) for axis in "HW"]
        words = take_words(self._sources, key, traced)
        table = draw_table(self._drawer, sizes, words, key, None, samples, traced is not None)  # type: ignore[arg-type]
        return table.astype(np.int32) if is_tracer(table) else table  # JAX's usual integers hold it

    def draw_each(self, sizes: Sequence[Sequence[int]], key: Key, fields: Sequence[Field]) -> Host:
        """The same on the host, for samples that each have their own H and W."""
        check_replayable(fields, key)
        if not key:
            check_not_traced(fields[0].value, self._step)
        words, count = take_words(self._sources, key), len(sizes)
        tables = {
            size: to_host(draw_table(self._drawer, size, words, key, None, count, False))
            for size in set(sizes)
        }
        return np.stack([tables[size][:, sample] for sample, size in enumerate(sizes)], axis=1)
