"""The op that looks for a foreground pixel. It alone makes a choice from an input's values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..executors._foreground import ForegroundPass
from ..executors._pass import Pass
from ..expressions._symbols import Number
from ..support._arrays import Host, dtype_name, host_dtype
from ._effect import Effect
from ._lowering import Passes
from ._op import Op


@dataclass(frozen=True, eq=False)
class FindForeground(Op):
    """Before any input moves, the first mask goes through the earlier ops and then the search.

    The pixel takes the place of the choices from `slot` on, so a plan stores it like any draw.
    """

    step: object  # for errors
    number: int  # how many searches come before it
    slot: int
    ignore: tuple[float, ...]
    by_class: bool
    when: Number
    picks: tuple[Number, Number]

    def effect(self) -> Effect:
        return Effect(spares_masks=True)

    def search(self, passes: Passes, borders: tuple[float, ...]) -> list[Pass]:
        """The passes so far, and then the one that gives the pixel.

        `borders` are the values with which earlier stages have padded masks.
        """
        dtype = host_dtype(passes.dtype).newbyteorder("=")
        if dtype.kind not in "biuf":
            raise TypeError(
                f"{self.step!r} needs a mask of real numbers, but got dtype "
                f"{dtype_name(passes.dtype)}."
            )
        passes.settle()
        batched = passes.batched
        letters, spatial = passes.letters[batched:], [x for x in "DHW" if x in passes.factors]
        planes = [axis for axis, letter in enumerate(letters) if letter in ".C"]
        search = ForegroundPass(
            letters="N" * batched + ".",
            shape=(*passes.shape[:batched], len(spatial)),
            source_dtype=passes.dtype,
            dtype=np.dtype(np.int64),
            batched=batched,
            axes=(*planes, *[letters.index(axis) for axis in "TDHW" if axis in letters]),
            planes=len(planes),
            factors=tuple([passes.factors[axis] for axis in spatial]),
            ignored=_held_by(dtype, self.ignore + borders),
            by_class=self.by_class,
            searches=self.when,
            picks=self.picks,
            elements=math.prod(passes.shape[batched:]),
        )
        return [*passes.done, search]


def _held_by(dtype: np.dtype[Any], values: tuple[float, ...]) -> Host:
    """Those of the values, but for 0, that a mask of this dtype can hold."""
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        values = tuple([value for value in values if low <= value <= high and value % 1 == 0])
    with np.errstate(over="ignore"):
        held = np.unique(np.array(values, dtype))
    return held[held != 0]
