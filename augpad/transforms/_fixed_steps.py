"""Steps with no draw, for the functions whose arguments no random step can be pinned to."""

from typing import Annotated, Any

from ..expr._functions import sin_cos
from ..expr._symbols import clamp, minimum
from ..ops._curve import Curve, power
from ..ops._maps import AffineMap, ProjectiveMap, affine_matrix
from ..ops._window import Outside
from ..run._script import Script
from ..steps._arguments import BorderFill, as_floats, number
from ..steps._declaration import Argument
from ..steps._interpolation import WarpFilter
from ..steps._step import MayImitate, Step
from ..steps._warps import LIMIT, size_of, warp_by
from ..support._arguments import as_ints

_Reals = Annotated[Any, Argument(as_floats, is_input=True)]


class Crop(Step):
    window: Annotated[Any, Argument(as_ints, is_input=True)]  # top, left, height and width

    def _describe(self, script: Script) -> None:
        for axis, start, size in zip("HW", self.window, self.window[2:], strict=False):
            script.require(size > 0, "has an empty window.")
            script.window(axis, size, start, Outside())


class _FixedWarp(MayImitate, is_base=True):
    interpolation: WarpFilter
    fill: BorderFill

    padding_mode, mask_fill = "constant", None


class FixedAffine(_FixedWarp):
    angle: Annotated[float, number(-LIMIT, LIMIT)]
    translate: _Reals
    scale: Annotated[float, number(1 / LIMIT, LIMIT)]
    shear: _Reals
    center: _Reals | None

    def _describe(self, script: Script) -> None:
        width, height = size_of(script)
        script.require(len(self.translate) == len(self.shear) == 2, "needs pairs.")
        across, down = (sin / cos for sin, cos in map(sin_cos, self.shear))
        x, y = self.center or (width / 2, height / 2)
        matrix = affine_matrix((x, y), self.angle, self.translate, self.scale, (across, down))
        warp_by(script, self, AffineMap(matrix), 1, {})


class Perspective(_FixedWarp):
    coefficients: _Reals  # which take the output to the source, in pixel edges

    def _describe(self, script: Script) -> None:
        script.require(len(self.coefficients) == 8, "needs eight coefficients.")
        # torchvision also draws what lies beyond the horizon, which a `ProjectiveMap` leaves out.
        (width, height), (across, down) = size_of(script), self.coefficients[6:]
        least_depth = 1 + minimum(across * width, 0.0) + minimum(down * height, 0.0)
        script.require(least_depth > 0, "has its horizon in the picture.")
        warp_by(script, self, ProjectiveMap([*self.coefficients, 1.0]).rescaled(1, -0.5), 1, {})


class Gamma(Step):
    gamma: Annotated[float, number(1e-3, 1e3)]
    gain: Annotated[float, number(0, LIMIT)]

    def _describe(self, script: Script) -> None:
        gamma, gain = self.gamma, self.gain
        script.add(
            Curve(
                step=self._name,
                formula=lambda pixel: clamp(gain * power(pixel.value, gamma), 0.0, 1.0),
                needs_unit=True,
            )
        )
