"""Composite, within one sample: a weighted sum of an image and of what chains of ops make of it."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from ..arrays._arrays import namespace, widest
from ..arrays._types import Array, dtype_name, storage_dtype
from ..cuda._forms import CudaForm
from ..expr._symbols import Number, real
from ..expr._values import Values
from ._blending import rounded_like
from ._effect import Effect
from ._indexing import Indexing
from ._lowering import Fill, Passes
from ._moves import Move
from ._op import Op, Show
from ._pass import KeepsOrder, NativeForm, Pass, WholePass
from ._value_op import ValueOp


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class BlendPass(KeepsOrder, WholePass):
    lines: Sequence[Sequence[Pass]]  # each keeps the shape and the dtype
    weights: Sequence[Number]  # the source's, and then each chain's
    term: int = 0  # which weighted image this run of the kernel adds to the sum

    compiled = None  # alone, its last part would run for a sample that skips the others

    @property
    def chains(self) -> Sequence[Sequence[Pass]]:
        return self.lines

    def in_line(self) -> Sequence[Pass]:
        parts: list[Pass] = [self]
        for term, chain in enumerate(self.lines, 1):
            parts += *chain, dataclasses.replace(self, term=term)
        return parts

    def native_form(self) -> NativeForm:
        settings = {"is_first": self.term == 0, "is_last": self.term == len(self.lines)}
        return NativeForm("blend", {"weight": [real(self.weights[self.term])]}, settings)

    def cuda_form(self) -> CudaForm:
        size = storage_dtype(self.dtype).itemsize
        held = math.prod(self.shape[self.batched :]) * (max(size, 4) + size)  # a sum and an element
        return CudaForm(*self.native_form(), held_bytes=held)

    def run(self, array: Array, values: Values, *ends: Array) -> Array:
        xp, indexing = namespace(array), Indexing(array, values)
        floats = widest(array, np.dtype("f8" if dtype_name(array.dtype) == "float64" else "f4"))
        total: Array = 0.0
        for term, weight in zip((array, *ends), self.weights, strict=True):
            total = total + xp.astype(term, floats) * indexing.per_sample(real(weight), floats)
        return rounded_like(total, array)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Blend(ValueOp):
    """The chains may each move the pixels in another way, so no target can follow."""

    chains: Sequence[Sequence[Op]]  # whose passes have the channels outermost
    weights: Sequence[Number]
    fill: Fill  # of the chains' borders

    def effect(self) -> Effect:
        return Effect(moves=True, spares_masks=True, needs_unit=True, fill=self.fill)

    def _refuse(self, what: str) -> NoReturn:
        raise TypeError(
            f"{self.step} blends copies of the image that have each moved in another way, so it "
            f"cannot {what}. Use it for classification, or use RandAugment, which moves targets."
        )

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            self._refuse(f"take a {passes.role.rstrip('s')}")
        self.check_colours(passes)
        passes.make_source(planar=True)
        before, lines = passes.done, []
        for chain in self.chains:
            passes.done = []
            for op in chain:
                op.lower(passes)
            lines.append(passes.done)
        passes.done = before
        passes.add(BlendPass, planar=True, when=self.when, lines=lines, weights=self.weights)

    def moves(self) -> Sequence[Move]:
        self._refuse("move boxes or points")

    def inverse(self, fill: Fill) -> Sequence[Op]:
        self._refuse("be undone")

    def phrases(self, show: Show) -> Sequence[str]:
        phrases = [f"weight {show(self.weights[0])}"]
        for chain, weight in zip(self.chains, self.weights[1:], strict=True):
            phrases += (
                *[phrase for op in chain for phrase in op.phrases(show)],
                f"weight {show(weight)}",
            )
        return phrases
