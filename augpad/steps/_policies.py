"""The augmentation policies: for each sample, choices among the operations."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..expr._symbols import look_up
from ..run._script import Script
from ..support._arguments import as_int
from ._arguments import BorderFill, MaskFill, whole_number
from ._declaration import Argument
from ._interpolation import WarpFilter
from ._learned_policies import POLICIES
from ._operations import OPERATIONS, Limits, Option, add_option
from ._step import MayImitate, RandomStep

MAX_BINS = 1000

_USUAL = Limits(0.3, 30.0, 0.9, (8, 4), lambda length: (150 * length, 331))
_WIDE = Limits(0.99, 135.0, 0.99, (8, 2), lambda length: (32, 1))


def _as_policy(policy: Any, name: str) -> str:
    known = str(getattr(policy, "value", policy)).lower()
    if known not in POLICIES:
        raise ValueError(f"{name}={policy!r} is not known. Use one of: {', '.join(POLICIES)}.")
    return known


_Bins = Annotated[int, whole_number(2, MAX_BINS)]


class _Policy(RandomStep, MayImitate, is_base=True):
    _: KW_ONLY
    mask_fill: MaskFill = None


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

    def _describe(self, script: Script) -> None:
        bins = self.num_magnitude_bins
        options = [
            Option(name, level, sign)
            for name in OPERATIONS
            for level in range(bins)
            for sign in (1, -1)
        ]
        add_option(script, self, options, script.draw("option", len(options)), _WIDE, bins)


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
        options = [Option(name, self.magnitude, sign) for name in OPERATIONS for sign in (1, -1)]
        for turn in range(self.num_ops):
            index = script.draw(f"option {turn}", len(options))
            add_option(script, self, options, index, _USUAL, self.num_magnitude_bins)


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
            options = [Option("identity")]
            options += [Option(name, level, sign) for name, _, level in trials for sign in (1, -1)]
            tenths = look_up([round(10 * probability) for _, probability, _ in trials], pair)
            luck = script.draw(f"luck {turn}", 20)  # a tenth and a sign
            index = (luck // 2 < tenths) * (1 + 2 * pair + luck % 2)
            add_option(script, self, options, index, _USUAL, bins=10)
