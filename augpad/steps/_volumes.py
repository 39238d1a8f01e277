"""`RandomAffine3D`."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..batch._fields import Roles
from ..expr._functions import sin_cos
from ..expr._streams import Seeding
from ..expr._symbols import Number, nearest, real
from ..ops._maps import AffineMap
from ..ops._moves import dot
from ..ops._search import ReadSpacing
from ..run._script import Script
from ..run._stage import Entry
from ..support._arguments import is_sequence
from ._arguments import (
    BorderFill,
    MaskFill,
    PaddingMode,
    Probability,
    as_floats,
    symmetric_interval,
)
from ._declaration import Argument
from ._interpolation import WarpFilter
from ._step import RandomStep
from ._warps import LIMIT, ScaleRange, warp_by


def _as_degrees(degrees: Any, name: str) -> tuple[Any, ...]:
    """A range for each of D, H and W."""
    given = degrees.tolist() if hasattr(degrees, "tolist") else degrees
    each = given if is_sequence(given) and len(given) == 3 else [given] * 3
    return tuple([symmetric_interval(LIMIT).check(own, name) for own in each])


def _as_translate(translate: Any, name: str) -> tuple[float, ...]:
    shares = as_floats(translate, name)
    if len(shares) not in (1, 3) or not 0 <= min(shares) <= max(shares) <= 1:
        raise ValueError(
            f"{name}={translate!r} must be a fraction of the size from 0 to 1, or three as (x, y, "
            "z)."
        )
    return shares * (3 // len(shares))


def _as_spacing(spacing: Any, name: str) -> str | tuple[float, ...]:
    if isinstance(spacing, str):
        return str(spacing)
    lengths = as_floats(spacing, name)
    if len(lengths) != 3 or not 0 < max(lengths) <= 1e6 * min(lengths):
        raise ValueError(
            f"{name}={spacing!r} must be a voxel's lengths along D, H and W, which are positive "
            "and within a factor of 1e6, or the name of an input that holds them."
        )
    return lengths


class RandomAffine3D(RandomStep):
    """Rotate and scale a volume about its middle, and then shift it, each by a drawn amount.

    The size stays the same. Points are `x, y, z`, which lie along W, H and D. Masks take the
    nearest voxel. It refuses boxes, as they have no depth.

    Args:
        degrees: The range of each angle, as `(min, max)` or `d` for `(-d, d)`; or three of those,
            for the turns about D, H and W, which come in that order. A positive angle turns W
            towards H, D towards W, and H towards D.
        scale: The range `(min, max)` of the factor. Above 1 it enlarges.
        translate: The greatest shift in either direction, as a fraction of the size, or three as
            `(x, y, z)`. A shift is a whole number of voxels.
        spacing: A voxel's lengths along D, H and W at this step, so that a turn keeps the anatomy's
            shape. Or the name of an input that holds them. By default voxels are cubes.

    >>> import numpy as np, augpad
    >>> turn = augpad.RandomAffine3D((0, (90, 90), 0), spacing=(2, 1, 1), layout="DHW")
    >>> turn(image=np.zeros((9, 9, 17)), keypoints=[[8, 4, 6]])["keypoints"]
    [[12.0, 4.0, 4.0]]
    """

    degrees: Annotated[Any, Argument(_as_degrees, is_input=True)] = 0
    scale: ScaleRange | None = None
    translate: Annotated[Any, Argument(_as_translate, is_input=True)] | None = None
    _: KW_ONLY
    spacing: Annotated[Any, Argument(_as_spacing, is_input=True)] | None = None
    interpolation: WarpFilter = "bilinear"
    fill: BorderFill = 0
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None
    p: Probability = 1.0

    @property
    def _reads_inputs(self) -> bool:
        return isinstance(self.spacing, str)

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Seeding) -> Iterator[Entry]:
        """A batch's spacings are a table, which must not pass for an image."""
        if self._reads_inputs and not isinstance(inputs, tuple):
            inputs = {str(self.spacing): None, **(inputs or {})}
        return super()._entries(layout, inputs, outer)

    def _describe(self, script: Script) -> None:
        size, when = list(map(script.length, "WHD")), script.sometimes(self.p)
        drawn = {
            f"angle {axis}": script.within(f"angle {axis}", ends)
            for axis, ends in zip("DHW", self.degrees, strict=True)
        }
        turn = _rotation(list(drawn.values()))
        if self.scale:
            drawn["scale"] = script.within("scale", self.scale)
        for axis, share, length in zip("xyz", self.translate or (), size, strict=False):
            drawn[f"shift {axis}"] = nearest(
                script.uniform(f"shift {axis}", -share * length, share * length)
            )
        middle = [(length - 1) / 2 for length in size]
        moved = [x + drawn.get(f"shift {axis}", 0) for x, axis in zip(middle, "xyz", strict=True)]
        voxel, matrix = self._spacing(script, when)[::-1], list[Number]()
        for i in range(3):  # from the output's voxels to lengths, turned back, and to the source's
            row = [turn[j][i] * (voxel[j] / voxel[i]) / drawn.get("scale", 1.0) for j in range(3)]
            matrix += *row, middle[i] - dot(row, moved)
        warp_by(script, self, AffineMap(matrix), when, drawn)

    def _spacing(self, script: Script, when: Number) -> Sequence[Number]:
        if not isinstance(self.spacing, str):
            return self.spacing or (1.0, 1.0, 1.0)
        if script.history.has_reshaped or any(op.effect().reshapes for op in script.ops):
            raise script.fault(
                f"reads the voxel's size from {self.spacing!r}, but an earlier step has resized "
                "the volume or exchanged its axes. Put that step after this one."
            )
        return list(map(real, script.search(ReadSpacing, "DHW", when=when, name=self.spacing)))


def _rotation(angles: Sequence[Number]) -> list[list[Number]]:
    """The matrix for (x, y, z) that turns about z, then y, and then x."""
    rows: list[list[Number]] = [[float(i == j) for j in range(3)] for i in range(3)]
    for angle, (first, second) in zip(angles, ((0, 1), (2, 0), (1, 2)), strict=True):
        sin, cos = sin_cos(angle)
        pairs = list(zip(rows[first], rows[second], strict=True))
        rows[first] = [cos * a - sin * b for a, b in pairs]
        rows[second] = [sin * a + cos * b for a, b in pairs]
    return rows
