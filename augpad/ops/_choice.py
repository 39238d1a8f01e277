"""The op that tells a plan which branch each sample takes. The branches' own ops do the work."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..expr._symbols import Number
from ._op import Remark, Show


@dataclass(frozen=True, eq=False)
class ChosenBranch(Remark):
    branch: Number
    count: int

    def phrases(self, show: Show) -> Sequence[str]:
        if self.count == 1:
            return [f"apply {show(self.branch == 0, bool)}"]
        return [f"choice {show(self.branch)}"]
