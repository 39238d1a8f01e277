"""The op that moves pixels by an affine map, and the matrices of torchvision's steps."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from ..executors._moves import Affine, Move, Swap
from ..executors._warp import TAPS, Matrix, WarpPass
from ..expressions._functions import sin_cos
from ..expressions._symbols import Number, is_drawn, where
from ..support._arguments import check_extendable
from ..support._arrays import dtype_name, host_dtype
from ._effect import Effect
from ._lowering import Passes
from ._op import MIRRORING_MODES, Fill, Op, Reading
from ._window import Outside

Pair: TypeAlias = tuple[Number, Number]  # x, then y

IDENTITY: Matrix = (1, 0, 0, 0, 1, 0)


@dataclasses.dataclass(frozen=True, eq=False)
class Warp(Op):
    """Each output pixel is read from where `matrix` takes it. It is skipped unless `when`."""

    matrix: Matrix
    before: Pair  # the width and the height
    after: Pair
    interpolation: str = "nearest"
    outside: Outside = Outside()  # noqa: RUF009 (a tuple)
    when: Number = 1
    drawn: Mapping[str, Number] = dataclasses.field(default_factory=dict)  # for a plan's `repr`
    is_whole: bool = False  # a quarter turn or a transposition, with a matrix of integers
    swaps: tuple[tuple[int, int], ...] = ()  # joints that trade places
    planar: bool = False  # the passes around it are faster with the channels outermost

    def effect(self) -> Effect:
        return self.outside.effect(blends=self.interpolation != "nearest")

    def lower(self, passes: Passes) -> None:
        taps = TAPS[self.interpolation] if passes.blends else 1
        if taps > 1 and host_dtype(passes.dtype).kind not in "biuf":
            raise TypeError(
                f"interpolation={self.interpolation!r} needs real numbers, but got dtype "
                f'{dtype_name(passes.dtype)}. Use "nearest".'
            )
        mode, fill = ("edge", 0) if self.is_whole else passes.rule(*self.outside)
        for axis in () if self.is_whole else "HW":
            if not is_drawn(length := passes.axis(axis).size):
                check_extendable(passes.letters.index(axis), length, mode)
        passes.settle(planar=self.planar, only_moves=taps == 1)
        factor = passes.factors["W"]
        passes.add(
            WarpPass,
            sizes={"W": self.after[0] * factor, "H": self.after[1] * factor},
            planar=self.planar,
            when=self.when,
            matrix=_at_scale(self.matrix, factor),
            taps=taps,
            mode=mode,
            fill=passes.along_channels(passes.pixel(fill if mode == "constant" else 0)),
            premultiplies=taps > 1 and passes.pil_mode in ("RGBA", "LA"),
        )

    def _if_taken(self, matrix: Matrix) -> Matrix:
        entries = zip(matrix, IDENTITY, strict=True)
        a, b, c, d, e, f = (where(self.when, entry, otherwise) for entry, otherwise in entries)
        return a, b, c, d, e, f

    def mirrored(self, passes: Passes) -> Mapping[str, Reading]:
        mode, factor = self.outside.mode, passes.factors["W"]
        if mode not in MIRRORING_MODES:
            return {}
        a, b, c, d, e, f = self._if_taken(_at_scale(self.matrix, factor))
        width, height = self.before
        return {
            "W": Reading((a, b, 0), c, width * factor, mode),
            "H": Reading((d, e, 0), f, height * factor, mode),
        }

    def moves(self) -> Sequence[Move]:
        affine = Affine(self._if_taken(inverted(self.matrix, self.is_whole)), self.is_whole)
        return [affine, Swap(self.swaps, self.when)] if self.swaps else [affine]

    def inverse(self, fill: Fill) -> Sequence[Op]:
        return [
            dataclasses.replace(
                self,
                matrix=inverted(self.matrix, self.is_whole),
                before=self.after,
                after=self.before,
                outside=Outside("constant", fill, fill),
            )
        ]

    def tell(self, show: Callable[[Number], str], flag: Callable[[Number], str]) -> Sequence[str]:
        return [f"{name} {show(number)}" for name, number in self.drawn.items()]


def inverted(matrix: Matrix, is_whole: bool = False) -> Matrix:
    a, b, c, d, e, f = matrix
    determinant = a * e - b * d
    scale = determinant if is_whole else 1 / determinant  # 1 and -1 are their own reciprocals
    a, b, d, e = e * scale, -b * scale, -d * scale, a * scale
    return a, b, -(a * c + b * f), d, e, -(d * c + e * f)


def affine_matrix(
    center: Pair,
    angle: Number = 0.0,
    translate: Pair = (0.0, 0.0),
    scale: Number = 1.0,
    slopes: Pair = (0.0, 0.0),
) -> Matrix:
    """The matrix of a `Warp` that does what torchvision's `affine` does.

    `center` is on pixel edges, so the image's own is half its size. `angle` is in degrees,
    clockwise, and `slopes` are the tangents of the angles of shear.
    """
    sin, cos = sin_cos(angle)
    a, c = cos + sin * slopes[1], sin - cos * slopes[1]
    b, d = -(a * slopes[0] + sin), cos - c * slopes[0]
    a, b, c, d = d / scale, -b / scale, -c / scale, a / scale
    x, y = center[0] - 0.5, center[1] - 0.5
    to_x, to_y = x + translate[0], y + translate[1]
    return a, b, x - a * to_x - b * to_y, c, d, y - c * to_x - d * to_y


def _at_scale(matrix: Matrix, factor: int) -> Matrix:
    """The same map, for an image that has `factor` pixels along each one."""
    if factor == 1:
        return matrix
    a, b, c, d, e, f = matrix
    half = (factor - 1) / 2
    return a, b, factor * c + half * (1 - a - b), d, e, factor * f + half * (1 - d - e)
