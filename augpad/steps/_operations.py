"""The operations that the policies choose among: colour ops, a filter and a warp."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..expr._symbols import Number, look_up
from ..ops._colour import Colour
from ..ops._colour_formulas import Adjustment
from ..ops._filter import Sharpen
from ..ops._maps import AffineMap, affine_matrix
from ..ops._op import Remark, Show
from ..ops._warp import Warp
from ..ops._window import Outside
from ..run._script import Script
from ._warps import add_warp, size_of

WARPS = ("shear_x", "shear_y", "translate_x", "translate_y", "rotate")
FACTORS = ("brightness", "saturation", "contrast", "sharpness")
# A draw picks by place, so this order is part of every seeded result.
OPERATIONS = ("identity", *WARPS, *FACTORS, "posterize", "solarize", "autocontrast", "equalize")


class Limits(NamedTuple):
    """How strong the operations are at the highest level."""

    shear: float  # a slope
    degrees: float
    factor: float  # how far it may be from 1
    bits: tuple[int, int]  # how many are kept at the lowest level, and at the highest
    shift: Callable[[Number], tuple[Number, int]]  # along an axis of this length, as a fraction


class Option(NamedTuple):
    operation: str
    level: int = 0
    sign: int = 1

    def __str__(self) -> str:
        if self.operation in (*WARPS, *FACTORS):
            return f"{self.operation}({'+' if self.sign > 0 else '-'}{self.level})"
        has_level = self.operation in ("posterize", "solarize")
        return f"{self.operation}({self.level})" if has_level else self.operation


@dataclasses.dataclass(frozen=True, eq=False)
class ChosenOption(Remark):
    """Does nothing but name the drawn options in a plan's `repr`."""

    options: Sequence[object]
    index: Number

    def phrases(self, show: Show) -> Sequence[str]:
        shown = re.sub(r"(?<=\[)\s+|(?<=\s)\s+", "", show(self.index))
        return [re.sub(r"\d+", lambda number: str(self.options[int(number[0])]), shown)]


def add_option(
    script: Script, step: Any, options: Sequence[Option], index: Number, limits: Limits, bins: int
) -> None:
    """Apply `options[index]`. That takes three ops, of which at most one acts on a sample."""
    last = bins - 1

    def is_one_of(*operations: str) -> Number:
        return script.when * look_up([each.operation in operations for each in options], index)

    def level(operation: str) -> Number:
        """With its sign, and 0 for a sample that has another operation."""
        return look_up(
            [each.sign * each.level * (each.operation == operation) for each in options], index
        )

    def shift(operation: str, length: Number) -> Number:
        (numerator, denominator), steps = limits.shift(length), level(operation)
        return abs(steps) * numerator // (denominator * last) * (1 - 2 * (steps < 0))

    script.add(ChosenOption(options, index))
    kinds, amounts = zip(*[_adjustment(each, limits, last) for each in options], strict=True)
    script.add(
        Colour(
            step=step._name,
            when=script.when,
            adjustment=look_up([kind.value for kind in kinds], index),
            possible=sorted(set(kinds)),
            amount=look_up(amounts, index),
            is_relative=True,
        )
    )
    if any(each.operation == "sharpness" for each in options):
        factor = 1 + limits.factor * level("sharpness") / last
        script.add(Sharpen(step=step._name, when=is_one_of("sharpness"), factor=factor))
    width, height = size = size_of(script)
    # Turns are about the middle, but shears about the top left corner, as in the papers' code.
    turns = is_one_of("rotate")
    matrix = affine_matrix(
        center=(turns * width / 2, turns * height / 2),
        angle=-limits.degrees * level("rotate") / last,
        translate=(shift("translate_x", width), shift("translate_y", height)),
        slopes=(limits.shear * level("shear_x") / last, limits.shear * level("shear_y") / last),
    )
    outside = Outside("constant", step.fill, getattr(step, "mask_fill", None))
    affine, when = AffineMap(matrix), is_one_of(*WARPS)
    warp = Warp(affine, size, size, step.interpolation, outside, when, planar=True, like=step.like)
    add_warp(script, warp)


def _adjustment(option: Option, limits: Limits, last: int) -> tuple[Adjustment, float]:
    operation, level, sign = option
    if operation in ("identity", "sharpness", *WARPS) or (operation, level) == ("solarize", 0):
        return Adjustment.NONE, 0.0
    if operation == "posterize":
        most, least = limits.bits
        return Adjustment.POSTERIZE, round(most - (most - least) * level / last)
    if operation == "solarize":
        return Adjustment.SOLARIZE, 1 - level / last
    return Adjustment[operation.upper()], 1 + limits.factor * sign * level / last
