"""`CLAHE`."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..ops._tiles import EqualizeTiles
from ..run._script import Script
from ..support._arguments import as_ints
from ._arguments import Probability, Range, interval
from ._declaration import Argument
from ._step import RandomValueStep

_MOST_TILES = 128  # along an axis


def _as_grid(grid: Any, name: str) -> tuple[int, int]:
    counts = as_ints(grid, name)
    if len(counts) not in (1, 2) or not 1 <= min(counts) <= max(counts) <= _MOST_TILES:
        raise ValueError(
            f"{name}={grid!r} must be one number of tiles from 1 to {_MOST_TILES}, or two as "
            "(rows, columns)."
        )
    return counts[0], counts[-1]


class CLAHE(RandomValueStep):
    """Equalise each tile's histogram, with a drawn limit on the contrast, as OpenCV does.

    Three channels count as RGB, whose lightness in CIELAB is equalised. Any other channels, and the
    slices of a volume, go one by one. It takes uint16, in 65,536 bins, and uint8 and floats from 0
    to 1, in 256.

    Args:
        clip_limit: The most that a bin may hold, as a multiple of the mean, or a range
            `(low, high)` to draw that from. A higher limit gives more contrast.
        grid: The number of tiles along each side, or `(rows, columns)`.

    >>> import numpy as np, augpad
    >>> dim = np.tile(np.arange(100, 116, dtype=np.uint8), (16, 1))
    >>> int(np.ptp(dim)), int(np.ptp(augpad.CLAHE(4, grid=1)(dim)))
    (15, 74)
    """

    clip_limit: Annotated[Range, interval(1e-3, 1e6, may_be_one=True)] = (1, 4)
    grid: Annotated[Any, Argument(_as_grid)] = (8, 8)
    _: KW_ONLY
    p: Probability = 1.0

    _range_advice = " Bring it to that range first."

    def _describe(self, script: Script) -> None:
        script.needs("HW")
        limit, when = script.within("clip limit", self.clip_limit), script.sometimes(self.p)
        drawn = {"clip limit": limit}
        script.add(
            EqualizeTiles(step=self._name, when=when, drawn=drawn, grid=self.grid, limit=limit)
        )
