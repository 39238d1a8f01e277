"""The ops that keep other ops to some of the inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..batch._fields import Address
from ._effect import Effect
from ._lowering import Passes
from ._op import Op, Show, StillOp


@dataclass(frozen=True, eq=False)
class OnlyOn(StillOp):
    """For a step's `on`. The op moves no pixel."""

    op: Op
    on: Address

    @property
    def suits_gpu(self) -> bool:
        return self.op.suits_gpu

    def effect(self) -> Effect:
        return self.op.effect()._replace(on=self.on)

    def lower(self, passes: Passes) -> None:
        if passes.address & self.on:
            self.op.lower(passes)

    def phrases(self, show: Show) -> Sequence[str]:
        return self.op.phrases(show)


@dataclass(frozen=True, eq=False)
class OnlyImages(StillOp):
    """For ops that bring each pixel back to its place, so that the targets need not follow."""

    ops: Sequence[Op]

    @property
    def suits_gpu(self) -> bool:
        return all(op.suits_gpu for op in self.ops)

    def effect(self) -> Effect:
        return Effect(spares_masks=True)

    def lower(self, passes: Passes) -> None:
        for op in self.ops if passes.is_image else ():
            op.lower(passes)

    def phrases(self, show: Show) -> Sequence[str]:
        return self.ops[0].phrases(show)
