"""The op that tells a plan which branch each sample takes. The branches' own ops do the work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..expressions._symbols import Number
from ._op import Op


@dataclass(frozen=True, eq=False)
class Chosen(Op):
    branch: Number
    count: int

    def tell(self, show: Callable[[Number], str], flag: Callable[[Number], str]) -> Sequence[str]:
        is_optional = self.count == 1
        return [f"apply {flag(self.branch == 0)}" if is_optional else f"choice {show(self.branch)}"]
