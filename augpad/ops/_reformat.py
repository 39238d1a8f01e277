"""The op that gives boxes another format."""

from dataclasses import dataclass

from ._effect import Effect
from ._lowering import Passes
from ._op import StillOp


@dataclass(frozen=True, eq=False)
class Reformat(StillOp):
    """The moves work on edges in any format, so only the end of a boxes' pass changes."""

    role: str

    suits_gpu = False

    def effect(self) -> Effect:
        return Effect(box_role=self.role)

    def lower(self, passes: Passes) -> None:
        pass
