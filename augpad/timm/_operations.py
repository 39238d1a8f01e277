"""timm's operations, whose strength is a real number where torchvision's has levels."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..expr._symbols import Number, clamp, floor, look_up, maximum, minimum, real, where
from ..ops._colour import Colour
from ..ops._colour_formulas import Adjustment
from ..ops._curve import Curve
from ..ops._filter import Blur, Sharpen
from ..ops._maps import AffineMap, affine_matrix
from ..ops._warp import Warp
from ..ops._window import Outside
from ..run._script import Script
from ..steps._operations import WARPS, ChosenOption
from ..steps._warps import add_warp, size_of

_GREATEST_SIGMA, _BLUR_RADIUS = 2.0, 8


class Turn(NamedTuple):
    """One operation that a sample may take."""

    label: str
    names: Sequence[str]
    option: Number  # its index among the names
    applies: Number
    strength: Number  # timm's magnitude over 10


def _threshold(level: Number) -> Number:
    """As a share of white, and half a level lower, so that no rounding can move it by one."""
    return maximum(level - 0.5, 0.0) / 255


def _factor(name: str, strength: Number, signed: Number) -> Number:
    return maximum(1 + 0.9 * signed, 0.1) if name[-1] == "+" else 0.1 + 1.8 * strength


_AMOUNTS: dict[str, Callable[[Number], Number]] = {
    "posterize": lambda strength: minimum(floor(4 * strength), 8),
    "posterize+": lambda strength: maximum(4 - floor(4 * strength), 0),
    "posterize_lightly": lambda strength: minimum(4 + floor(4 * strength), 8),
    "solarize": lambda strength: _threshold(minimum(floor(256 * strength), 256)),
    "solarize+": lambda strength: _threshold(256 - floor(256 * strength)),
    "desaturate": lambda strength: maximum(0.5 - 0.5 * strength, 0.0),
}


def _adjustment(name: str) -> Adjustment:
    known = {"posterize_lightly": "posterize", "desaturate": "saturation"}.get(name, name)
    return Adjustment.__members__.get(known.removesuffix("+").upper(), Adjustment.NONE)


def add_turn(script: Script, step: Any, turn: Turn, reach: float) -> None:
    """Of the ops, at most one acts on a sample. `reach` is the share of a side in a full shift."""
    label, names, index, applies, strength = turn
    signed = strength * (1 - 2 * script.draw(f"sign {label}", 2))

    def taken(*wanted: str) -> Number:
        return script.when * applies * look_up([name in wanted for name in names], index)

    def has(*wanted: str) -> list[str]:
        return [name for name in names if name in wanted]

    script.add(ChosenOption(["identity", *names], applies * (1 + index)))
    kinds, amount = [_adjustment(name) for name in names], real(0)
    for place, name in enumerate(names):
        if kinds[place] is not Adjustment.NONE:
            own = _AMOUNTS[name](strength) if name in _AMOUNTS else _factor(name, strength, signed)
            amount = where(index == place, real(own), amount)
    script.add(
        Colour(
            step=step._name,
            when=script.when * applies,
            drawn={"magnitude": 10 * strength},
            adjustment=look_up([kind.value for kind in kinds], index),
            possible=sorted(set(kinds)),
            amount=amount,
            is_relative=True,
        )
    )
    if has("solarize_add"):
        lift = minimum(floor(110 * strength), 128) / 255
        curve = Curve(
            step=step._name,
            when=taken("solarize_add"),
            formula=lambda pixel: where(pixel.value < 0.5, pixel.value + lift, pixel.value),
            needs_unit=True,
            clamps=True,
        )
        script.add(curve)
    for name in has("sharpness", "sharpness+"):
        script.add(
            Sharpen(step=step._name, when=taken(name), factor=_factor(name, strength, signed))
        )
    for name in has("blur", "any_blur"):
        share = minimum(strength, 1.0)
        sigma = 0.1 + 1.9 * share if name == "blur" else script.uniform(label, 0.1, 2 * share)
        blur = Blur(
            step=step._name,
            when=taken(name),
            radii=dict.fromkeys("HW", _BLUR_RADIUS),
            sigma=clamp(sigma, 0.0, _GREATEST_SIGMA),
            greatest_sigma=_GREATEST_SIGMA,
        )
        script.add(blur)
    if moves := has(*WARPS):
        _add_move(script, step, label, taken(*moves), lambda name: taken(name) * signed, reach)


def _add_move(
    script: Script, step: Any, label: str, when: Number, of: Callable[[str], Number], reach: float
) -> None:
    """`of` gives an operation's strength with its sign, or 0 for a sample that has another."""
    width, height = size = size_of(script)
    turns = of("rotate") != 0  # about the middle, whereas a shear is about the top left corner
    matrix = affine_matrix(
        center=(turns * width / 2, turns * height / 2),
        angle=-30 * of("rotate"),
        translate=(-reach * width * of("translate_x"), -reach * height * of("translate_y")),
        slopes=(0.3 * of("shear_x"), 0.3 * of("shear_y")),
    )
    filters = [(step.interpolation, when)]
    if step.interpolation == "random":
        is_cubic = script.draw(f"filter {label}", 2)
        filters = [("bilinear", when * (1 - is_cubic)), ("bicubic", when * is_cubic)]
    outside = Outside("constant", step.fill, step.mask_fill)
    for name, own in filters:
        warp = Warp(AffineMap(matrix), size, size, name, outside, own, planar=True, like="pillow")
        add_warp(script, warp)
