"""The contract of an op. An op is plain data: expressions and constants."""

import abc
from collections.abc import Mapping, Sequence
from typing import NamedTuple, NoReturn, Protocol

from ..expr._symbols import Number
from ._effect import Effect
from ._lowering import Fill, Passes
from ._moves import Move

MIRRORING_MODES = ("reflect", "symmetric")


class Reading(NamedTuple):
    """Output pixel (x, y, z) lies at `slopes @ (x, y, z) + offset` on an axis of the source."""

    slopes: Sequence[Number]
    offset: Number
    length: Number
    mode: str


class Show(Protocol):
    def __call__(self, number: Number, as_type: type | None = None) -> str:
        """The value that a plan has for it, as text."""


class Op(abc.ABC):
    """A subclass states each part or refuses it, so that no input can be left behind in silence."""

    @property
    def suits_gpu(self) -> bool:
        """Whether a `Loader` may run it after the upload: it keeps the size, and has a kernel."""
        return False

    @abc.abstractmethod
    def effect(self) -> Effect:
        """What the rules for roles and ranges need to know."""

    @abc.abstractmethod
    def lower(self, passes: Passes) -> None:
        """Add the passes for one image, mask or field. Each pass says what it reads."""

    @abc.abstractmethod
    def moves(self) -> Sequence[Move]:
        """What happens to boxes, points and vectors, and so to `plan.matrix`."""

    @abc.abstractmethod
    def mirrored(self, passes: Passes) -> Mapping[str, Reading]:
        """How it reads the axes whose border it may fill with a mirror image, which flow needs."""

    @abc.abstractmethod
    def inverse(self, fill: Fill) -> Sequence["Op"]:
        """The ops that undo its geometry. What it has lost becomes `fill`."""

    def phrases(self, show: Show) -> Sequence[str]:
        """Its part of a plan's `repr`."""
        return ()


class StillOp(Op):
    """An op that leaves each pixel in its place, and so has no geometry to follow or to undo."""

    @property
    def suits_gpu(self) -> bool:
        return True

    def moves(self) -> Sequence[Move]:
        return ()

    def mirrored(self, passes: Passes) -> Mapping[str, Reading]:
        return {}

    def inverse(self, fill: Fill) -> Sequence[Op]:
        return ()


class Remark(StillOp):
    """An op that changes nothing, and only adds to a plan's `repr`."""

    def effect(self) -> Effect:
        return Effect()

    def lower(self, passes: Passes) -> None:
        pass


class BatchOp(Op):
    """An op that makes a sample of several. A stage of its own runs it on the whole batch.

    It has no passes for one sample, no single map of points and no inverse, and refuses them.
    """

    def _refuse(self) -> NoReturn:
        raise TypeError(f"{type(self).__name__} needs the whole batch, so no program can hold it.")

    def lower(self, passes: Passes) -> None:
        self._refuse()

    def moves(self) -> Sequence[Move]:
        self._refuse()

    def mirrored(self, passes: Passes) -> Mapping[str, Reading]:
        self._refuse()

    def inverse(self, fill: Fill) -> Sequence[Op]:
        self._refuse()
