"""`AugMix`."""

from collections.abc import Callable
from typing import Annotated, Any

from ..expr._symbols import Number
from ..ops._chains import Blend
from ..run._script import Script
from ..support._arguments import as_int
from ._arguments import BorderFill, Flag, number, whole_number
from ._declaration import Argument
from ._distributions import draw_beta, draw_dirichlet
from ._interpolation import WarpFilter
from ._operations import FACTORS, OPERATIONS, Limits, Option, add_option
from ._step import MayImitate, RandomStep

_BINS, _MOST_STEPS = 10, 16
_LIMITS = Limits(0.3, 30.0, 0.9, (4, 0), lambda length: (length, 3))


def _as_depth(depth: Any, name: str) -> int:
    return -1 if as_int(depth, name) < 1 else whole_number(1, _MOST_STEPS).check(depth, name)


class AugMix(RandomStep, MayImitate):
    """Blend the image with several chains of drawn operations on it, by drawn weights.

    Each chain may move the pixels in another way, so it refuses masks, boxes and points. From
    Hendrycks et al., "AugMix: A Simple Data Processing Method to Improve Robustness and
    Uncertainty", 2020.

    Args:
        severity: From 1 to 10. Each operation draws its strength from the levels below this.
        mixture_width: How many chains there are, up to 16.
        chain_depth: How many operations a chain has, up to 16. With -1, each draws from 1 to 3.
        alpha: The weights are drawn from Dirichlet and Beta distributions with this parameter.
        all_ops: Whether brightness, contrast, saturation and sharpness are among the operations.

    >>> import numpy as np, augpad
    >>> augpad.AugMix()(np.zeros((8, 32, 32, 3), np.uint8)).shape
    (8, 32, 32, 3)
    """

    severity: Annotated[int, whole_number(1, _BINS)] = 3
    mixture_width: Annotated[int, whole_number(1, _MOST_STEPS)] = 3
    chain_depth: Annotated[int, Argument(_as_depth)] = -1
    alpha: Annotated[float, number(1e-3, 1e6, is_input=False)] = 1.0
    all_ops: Flag = True
    interpolation: WarpFilter = "bilinear"
    fill: BorderFill = None

    def _describe(self, script: Script) -> None:
        options = [
            Option(name, level, sign)
            for name in OPERATIONS
            if name != "identity" and (self.all_ops or name not in FACTORS)
            for level in range(self.severity)
            for sign in (1, -1)
        ]

        def add_operation(label: str, applies: Number) -> None:
            index = (1 + script.draw(f"option {label}", len(options))) * applies
            add_option(script, self, [Option("identity"), *options], index, _LIMITS, _BINS)

        blend_chains(script, self, self.mixture_width, self.chain_depth, self.alpha, add_operation)


def blend_chains(
    script: Script,
    step: Any,
    width: int,
    depth: int,
    alpha: float,
    add_operation: Callable[[str, Number], None],
) -> None:
    """`add_operation` gets a label for its draws, and whether a sample's chain is that long."""
    chains, depths = [], (1, 3) if depth < 1 else (depth, depth)
    for chain in range(width):
        length = script.among(f"depth {chain}", depths)
        with script.aside() as ops:
            for turn in range(depths[1]):
                add_operation(f"{chain} {turn}", turn < length)
        chains.append(ops)
    kept = draw_beta(script, alpha)
    weights = [kept, *[(1 - kept) * share for share in draw_dirichlet(script, alpha, width)]]
    script.add(
        Blend(step=step._name, when=script.when, chains=chains, weights=weights, fill=step.fill)
    )
