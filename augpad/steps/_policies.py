"""The augmentation policies: for each sample, choices among colour ops, a filter and a warp."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar, NamedTuple

from ..expr._symbols import Number, look_up
from ..ops._colour import Colour
from ..ops._colour_formulas import Adjustment
from ..ops._filter import Sharpen
from ..ops._maps import AffineMap, affine_matrix
from ..ops._op import Remark, Show
from ..ops._warp import Warp
from ..ops._window import Outside
from ..run._script import Script
from ..support._arguments import as_int
from ._arguments import BorderFill, MaskFill, whole_number
from ._declaration import Argument
from ._interpolation import WarpFilter
from ._learned_policies import POLICIES
from ._step import RandomStep
from ._warps import add_warp, size_of

MAX_BINS = 1000

_WARPS = ("shear_x", "shear_y", "translate_x", "translate_y", "rotate")
_FACTORS = ("brightness", "saturation", "contrast", "sharpness")
# A draw picks by place, so this order is part of every seeded result.
_OPERATIONS = ("identity", *_WARPS, *_FACTORS, "posterize", "solarize", "autocontrast", "equalize")


class _Limits(NamedTuple):
    """How strong the operations are at the highest level."""

    shear: float  # a slope
    degrees: float
    factor: float  # how far it may be from 1
    bits: int  # how many of the 8 are dropped
    shift: Callable[[Number], tuple[Number, int]]  # along an axis of this length, as a fraction


_USUAL = _Limits(0.3, 30.0, 0.9, 4, lambda length: (150 * length, 331))
_WIDE = _Limits(0.99, 135.0, 0.99, 6, lambda length: (32, 1))


class _Option(NamedTuple):
    operation: str
    level: int = 0
    sign: int = 1

    def __str__(self) -> str:
        if self.operation in (*_WARPS, *_FACTORS):
            return f"{self.operation}({'+' if self.sign > 0 else '-'}{self.level})"
        has_level = self.operation in ("posterize", "solarize")
        return f"{self.operation}({self.level})" if has_level else self.operation


@dataclasses.dataclass(frozen=True, eq=False)
class _ChosenOption(Remark):
    """Does nothing but name the drawn options in a plan's `repr`."""

    options: Sequence[_Option]
    index: Number

    def phrases(self, show: Show) -> Sequence[str]:
        shown = re.sub(r"(?<=\[)\s+|(?<=\s)\s+", "", show(self.index))
        return [re.sub(r"\d+", lambda number: str(self.options[int(number[0])]), shown)]


def _as_policy(policy: Any, name: str) -> str:
    known = str(getattr(policy, "value", policy)).lower()
    if known not in POLICIES:
        raise ValueError(f"{name}={policy!r} is not known. Use one of: {', '.join(POLICIES)}.")
    return known


_Bins = Annotated[int, whole_number(2, MAX_BINS)]


class _Policy(RandomStep, is_base=True):
    _: KW_ONLY
    mask_fill: MaskFill = None

    _limits: ClassVar[_Limits] = _USUAL

    def _choose(self, script: Script, options: Sequence[_Option], index: Number, bins: int) -> None:
        """Apply `options[index]`. That takes three ops, of which at most one acts on a sample."""
        limits, last = self._limits, bins - 1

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

        script.add(_ChosenOption(options, index))
        kinds, amounts = zip(*[_adjustment(each, limits, last) for each in options], strict=True)
        script.add(
            Colour(
                step=self._name,
                when=script.when,
                adjustment=look_up([kind.value for kind in kinds], index),
                possible=sorted(set(kinds)),
                amount=look_up(amounts, index),
                is_relative=True,
            )
        )
        if any(each.operation == "sharpness" for each in options):
            factor = 1 + limits.factor * level("sharpness") / last
            script.add(Sharpen(step=self._name, when=is_one_of("sharpness"), factor=factor))
        width, height = size = size_of(script)
        # Turns are about the middle, but shears about the top left corner, as in the papers' code.
        turns = is_one_of("rotate")
        matrix = affine_matrix(
            center=(turns * width / 2, turns * height / 2),
            angle=-limits.degrees * level("rotate") / last,
            translate=(shift("translate_x", width), shift("translate_y", height)),
            slopes=(limits.shear * level("shear_x") / last, limits.shear * level("shear_y") / last),
        )
        interpolation, fill = self._arguments["interpolation"], self._arguments["fill"]
        outside, when = Outside("constant", fill, self.mask_fill), is_one_of(*_WARPS)
        add_warp(
            script, Warp(AffineMap(matrix), size, size, interpolation, outside, when, planar=True)
        )


def _adjustment(option: _Option, limits: _Limits, last: int) -> tuple[Adjustment, float]:
    operation, level, sign = option
    if operation in ("identity", "sharpness", *_WARPS) or (operation, level) == ("solarize", 0):
        return Adjustment.NONE, 0.0
    if operation == "posterize":
        return Adjustment.POSTERIZE, round(8 - limits.bits * level / last)
    if operation == "solarize":
        return Adjustment.SOLARIZE, 1 - level / last
    return Adjustment[operation.upper()], 1 + limits.factor * sign * level / last


class TrivialAugmentWide(_Policy):
    """Apply one of 14 operations, such as a rotation or a change of contrast, at a drawn strength.

    Masks, boxes and points move with the image. From Müller and Hutter, "TrivialAugment:
    Tuning-free Yet State-of-the-Art Data Augmentation", 2021.

    Args:
        num_magnitude_bins: How many levels of strength there are, from none to the strongest.

    >>> import numpy as np, augpad
    >>> augpad.TrivialAugmentWide()(np.zeros((64, 32, 32, 3), np.uint8)).shape
    (64, 32, 32, 3)
    """

    num_magnitude_bins: _Bins = 31
    interpolation: WarpFilter = "nearest"
    fill: BorderFill = None

    _limits = _WIDE

    def _describe(self, script: Script) -> None:
        bins = self.num_magnitude_bins
        options = [
            _Option(name, level, sign)
            for name in _OPERATIONS
            for level in range(bins)
            for sign in (1, -1)
        ]
        self._choose(script, options, script.draw("option", len(options)), bins)


class RandAugment(_Policy):
    """Apply several drawn operations in a row, out of 14, all at one strength.

    Masks, boxes and points move with the image. From Cubuk, Zoph, Shlens and Le, "RandAugment:
    Practical automated data augmentation with a reduced search space", 2019.

    Args:
        num_ops: How many operations a sample gets. Each is drawn on its own, so one may come
            twice.
        magnitude: The level of strength, from 0 to `num_magnitude_bins - 1`.
        num_magnitude_bins: How many levels of strength there are, from none to the strongest.

    >>> import numpy as np, augpad
    >>> augpad.RandAugment(2, 9)(np.zeros((64, 32, 32, 3), np.uint8)).shape
    (64, 32, 32, 3)
    """

    num_ops: Annotated[int, whole_number(0, 100)] = 2
    magnitude: Annotated[int, Argument(as_int)] = 9
    num_magnitude_bins: _Bins = 31
    interpolation: WarpFilter = "nearest"
    fill: BorderFill = None

    def _check(self) -> None:
        whole_number(0, self.num_magnitude_bins - 1).check(self.magnitude, "magnitude")

    def _describe(self, script: Script) -> None:
        options = [_Option(name, self.magnitude, sign) for name in _OPERATIONS for sign in (1, -1)]
        for turn in range(self.num_ops):
            index = script.draw(f"option {turn}", len(options))
            self._choose(script, options, index, self.num_magnitude_bins)


class AutoAugment(_Policy):
    """Apply one of 25 learned pairs of operations.

    Masks, boxes and points move with the image. From Cubuk, Zoph, Mané, Vasudevan and Le,
    "AutoAugment: Learning Augmentation Strategies from Data", 2019.

    Args:
        policy: Which data the pairs were learned on: `"imagenet"`, `"cifar10"` or `"svhn"`, or
            torchvision's `AutoAugmentPolicy`.

    >>> import numpy as np, augpad
    >>> augpad.AutoAugment("cifar10")(np.zeros((64, 32, 32, 3), np.uint8)).shape
    (64, 32, 32, 3)
    """

    policy: Annotated[Any, Argument(_as_policy)] = "imagenet"
    interpolation: WarpFilter = "nearest"
    fill: BorderFill = None

    def _describe(self, script: Script) -> None:
        pairs = POLICIES[self.policy]
        pair = script.draw("pair", len(pairs))
        for turn, trials in enumerate(zip(*pairs, strict=True)):
            options = [_Option("identity")]
            options += [_Option(name, level, sign) for name, _, level in trials for sign in (1, -1)]
            tenths = look_up([round(10 * probability) for _, probability, _ in trials], pair)
            luck = script.draw(f"luck {turn}", 20)  # a tenth and a sign
            self._choose(script, options, (luck // 2 < tenths) * (1 + 2 * pair + luck % 2), bins=10)
