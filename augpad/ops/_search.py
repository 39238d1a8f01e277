"""The ops that make a choice from an input's values, and not from a draw."""

from dataclasses import dataclass

import numpy as np

from ..arrays._types import Host
from ..expr._symbols import Number
from ._effect import Effect
from ._lowering import Passes
from ._op import StillOp


@dataclass(frozen=True, eq=False, kw_only=True)
class Search(StillOp):
    """Before any input moves, the one that it reads goes through the earlier ops and the search.

    What it finds takes the place of the choices from `slot` on, so a plan stores it like any draw.
    """

    step: str  # its name, for errors
    number: int  # how many searches come before it
    slot: int
    when: Number

    suits_gpu = False

    def effect(self) -> Effect:
        return Effect()

    def lower(self, passes: Passes) -> None:
        """It leaves every input as it is. The ops after it read what it has found."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ReadSpacing(Search):
    """Finds a voxel's lengths along D, H and W. Only their proportions count."""

    name: str  # of the input

    def found_in(self, spacings: Host) -> Host:
        """For a row of each sample, a column of three integers."""
        is_right = np.isfinite(spacings).all() and (spacings >= 1e-6 * spacings.max()).all()
        if not (is_right and spacings.min() > 0):
            raise ValueError(
                f"{self.step} reads a voxel's size from {self.name!r}, which must hold positive "
                f"numbers within a factor of 1e6, but got {spacings.tolist()}."
            )
        return np.round(spacings / spacings.max(1, keepdims=True) * 2.0**52).astype(np.int64).T
