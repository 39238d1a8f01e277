"""Covers a box of an image with noise: uniform for integers, and standard normal for floats.

An element's noise depends on the key and on its channel, row and column alone. One block of
Threefry, for the counter (column // elements per block, channel * height + row), serves a few
neighbours in a row.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays._arrays import constant, select
from ..arrays._types import Array, DType, Host, dtype_name, host_dtype
from ..expr._draws import threefry
from ..expr._symbols import Number
from ..expr._values import Values
from ._effect import Effect
from ._gather import as_bytes
from ._indexing import Indexing
from ._keyed import QUANTILES, NoiseKey, key_words, quantiles
from ._lowering import Passes
from ._op import Show, StillOp
from ._pass import NativeForm, SameOnCuda, WholePass, has_kernel_type
from ._regions import Span


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class NoisePass(SameOnCuda, WholePass):
    """It has no window, as the noise depends on the height of the whole image."""

    rows: Span
    columns: Span
    key: NoiseKey
    is_solid: bool = False  # the whole box gets the noise of the first pixel

    def native_form(self) -> NativeForm | None:
        if not has_kernel_type(self.dtype):
            return None
        table = _table(self.dtype)
        encoded = b"" if table is None else as_bytes(table, self.dtype, None)
        return NativeForm(
            "noise",
            {"rows": self.rows, "columns": self.columns, "key": self.key},
            {"table": encoded, "is_solid": self.is_solid},
        )

    def run(self, array: Array, values: Values) -> Array:
        indexing = Indexing(array, values)
        box = {self.letters.index("H"): self.rows, self.letters.index("W"): self.columns}
        return select(indexing.inside(box), self._noise(indexing), array)

    def _noise(self, indexing: Indexing) -> Array:
        """For the whole of each frame, as each sample has another box."""
        array, xp, table = indexing.like, indexing.xp, _table(self.dtype)
        bits = 8 * host_dtype(self.dtype).itemsize if table is None else 16
        lengths = dict(zip(self.letters, array.shape, strict=True))

        def along(letter: str, numbers: Array) -> Array:
            return xp.reshape(numbers, [len(numbers) if x == letter else 1 for x in self.letters])

        rows, columns = (1, 1) if self.is_solid else (lengths["H"], lengths["W"])
        lines = along("H", indexing.arange(rows))
        if "C" in lengths:
            lines = lines + along("C", indexing.arange(lengths["C"])) * lengths["H"]
        offsets = indexing.arange(columns) * bits
        blocks = along("W", indexing.arange(-(-columns * bits // 64)))
        low, high = threefry(key_words(self.key, indexing, array.ndim), (blocks, lines))
        words = xp.take(low | high << 32, offsets // 64, axis=self.letters.index("W"))
        words = words >> along("W", offsets % 64)
        if table is None:
            own = array.dtype if indexing.on_device else host_dtype(self.dtype)
            return indexing.to_library(xp.astype(words, own))
        picks = indexing.to_library(words & (QUANTILES - 1))
        return constant(table, array, array.dtype)[picks]


def _table(dtype: DType) -> Host | None:
    """What the bits pick from. Integers take the bits themselves."""
    host = host_dtype(dtype)
    if host.kind == "b":
        return np.arange(QUANTILES) % 2 == 1
    return None if host.kind in "iu" else quantiles("normal").astype(host)


@dataclass(frozen=True, eq=False)
class PasteNoise(StillOp):
    sides: Mapping[str, tuple[Number, Number]]  # of H and W, inside the image
    key: NoiseKey
    when: Number
    is_solid: bool = False

    def effect(self) -> Effect:
        return Effect(spares_masks=True)

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        if host_dtype(passes.dtype).kind not in "biuf":
            raise TypeError(
                'value="random" needs an image of real numbers, but got dtype '
                f"{dtype_name(passes.dtype)}. Erase with a constant value."
            )
        passes.make_source()
        rows, columns = (
            (start * passes.factors[axis], (start + size * self.when) * passes.factors[axis])
            for axis, (start, size) in self.sides.items()
        )
        passes.add(
            NoisePass,
            when=self.when,
            rows=rows,
            columns=columns,
            key=self.key,
            is_solid=self.is_solid,
        )

    def phrases(self, show: Show) -> Sequence[str]:
        starts = [f"{axis} noise {show(start)}" for axis, (start, _) in self.sides.items()]
        return [*starts, f"noise {show(self.when, bool)}"]
