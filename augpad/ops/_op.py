"""What every op offers. An op is plain data: expressions and constants."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ..executors._moves import Move
from ..expressions._symbols import Number
from ._effect import Effect

if TYPE_CHECKING:
    from ._lowering import Passes

Fill: TypeAlias = "complex | tuple[complex, ...] | dict[type | str, Fill] | None"


MIRRORING_MODES = ("reflect", "symmetric")


class Reading(NamedTuple):
    """Output pixel (x, y, z) lies at `slopes @ (x, y, z) + offset` on an axis of the source."""

    slopes: tuple[Number, Number, Number]
    offset: Number
    length: Number
    mode: str


class Op:
    def effect(self) -> Effect:
        """What the rules for roles and ranges need to know. The segment adds the step."""
        return Effect(moves=bool(self.moves()))

    def lower(self, passes: "Passes") -> None:
        """Add the work on one image or mask."""

    def moves(self) -> Sequence[Move]:
        """What happens to boxes and points, and so to `plan.matrix`."""
        return ()

    def mirrored(self, passes: "Passes") -> Mapping[str, Reading]:
        """How it reads the axes whose border it may fill with a mirror image, which flow needs."""
        return {}

    def inverse(self, fill: Fill) -> Sequence["Op"]:
        """The ops that undo its geometry. What it has lost becomes `fill`."""
        return ()

    def tell(self, show: Callable[[Number], str], flag: Callable[[Number], str]) -> Sequence[str]:
        """Its phrases in a plan's `repr`. `flag` shows a number as True or False."""
        return ()
