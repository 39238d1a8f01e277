"""The base of the passes that may use a statistic of the whole image."""

import dataclasses
from collections.abc import Mapping

from ..arrays._types import Array
from ..expr._symbols import Number
from ..expr._values import Values
from ._gather import view_pass
from ._pass import Pass
from ._regions import Extent, Spans, lengths_of


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class SummaryPass(Pass):
    """It reads all of its source, but makes only the window that a later crop keeps."""

    starts: Mapping[int, Number] = dataclasses.field(default_factory=dict)  # the window, by axis

    is_local = True

    def narrowed(self, wanted: Spans, source: Extent) -> tuple[Spans, list[Pass]]:
        starts = {axis: first for axis, (first, _) in wanted.items()}
        window = dataclasses.replace(self, starts=starts, shape=lengths_of(wanted, self.shape))
        return {axis: (0, source.shape[axis]) for axis in wanted}, [window]

    def window_of(self, whole: Array, values: Values) -> Array:
        spans = {axis: (first, first + self.shape[axis]) for axis, first in self.starts.items()}
        if not spans:
            return whole
        return view_pass(spans, whole.shape, whole.dtype, batched=self.batched).run(whole, values)
