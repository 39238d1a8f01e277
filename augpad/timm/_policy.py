"""`Policy`: timm's RandAugment, AugMix and learned policies."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..expr._symbols import Number, clamp, look_up, minimum
from ..run._script import Script
from ..steps._arguments import BorderFill, MaskFill, one_of
from ..steps._augmix import blend_chains
from ..steps._declaration import Argument
from ..steps._distributions import draw_normal
from ..steps._step import RandomStep
from ._configs import AUGMIX_OPERATIONS, Config, read_config
from ._operations import Turn, add_turn


def _as_config(text: Any, name: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f'{name} must be a string such as "rand-m9-mstd0.5", but got {text!r}.')
    read_config(text)
    return str(text)


class Policy(RandomStep, module="timm"):
    """Apply what one of timm's strings for `auto_augment` describes.

    Masks, boxes and points move with the image, but "augmix" refuses them.

    Args:
        config: `"rand-..."`, `"augmix-..."`, `"3a"`, `"v0"`, `"v0r"`, `"original"` or
            `"originalr"`, with timm's sections, as in `"rand-m9-mstd0.5-inc1"`.
        interpolation: For the turns, shears and shifts: `"nearest"`, `"bilinear"`, `"bicubic"`, or
            `"random"` for either of the last two.

    >>> import numpy as np, augpad
    >>> augpad.timm.Policy("rand-m9-mstd0.5-inc1")(np.zeros((8, 32, 32, 3), np.uint8)).shape
    (8, 32, 32, 3)
    """

    config: Annotated[str, Argument(_as_config)]
    interpolation: Annotated[str, one_of("nearest", "bilinear", "bicubic", "random")] = "random"
    fill: BorderFill = 128
    _: KW_ONLY
    mask_fill: MaskFill = None

    def _describe(self, script: Script) -> None:
        config = read_config(self.config)
        if config.kind == "augmix":
            return self._describe_augmix(script, config)
        turns = _random_turns if config.kind == "rand" else _learned_turns
        for turn in turns(script, config):
            add_turn(script, self, turn, reach=0.45)

    def _describe_augmix(self, script: Script, config: Config) -> None:
        def add_operation(label: str, applies: Number) -> None:
            index = script.draw(f"option {label}", len(AUGMIX_OPERATIONS))
            strength = _draw_strength(script, label, config, config.settings["m"])
            add_turn(script, self, Turn(label, AUGMIX_OPERATIONS, index, applies, strength), 0.3)

        width, depth = int(config.settings["w"]), int(config.settings["d"])
        blend_chains(script, self, width, depth, config.settings["a"], add_operation)


def _draw_strength(script: Script, label: str, config: Config, magnitude: Number) -> Number:
    deviation, label = config.settings["mstd"], f"magnitude {label}"
    if deviation == math.inf:
        magnitude = script.uniform(label, 0.0, magnitude)
    elif deviation > 0:
        magnitude = magnitude + deviation * draw_normal(script, f"{label} radius", f"{label} angle")
    return clamp(magnitude, 0, config.settings.get("mmax") or 10) / 10


def _random_turns(script: Script, config: Config) -> Iterator[Turn]:
    names, weights = list(config.weights), list[Number](config.weights.values())
    for label in map(str, range(int(config.settings["n"]))):
        if config.is_weighted:
            *ends, total = itertools.accumulate(weights)
            place = script.uniform(f"option {label}", 0.0, total)
            index = minimum(sum([place >= end for end in ends]), len(ends))
            weights = [weight * (index != n) for n, weight in enumerate(weights)]
        else:
            index = script.draw(f"option {label}", len(names))
        applies = script.chance(f"applies {label}", config.settings["p"])
        strength = _draw_strength(script, label, config, config.settings["m"])
        yield Turn(label, names, index, applies, strength)


def _learned_turns(script: Script, config: Config) -> Iterator[Turn]:
    rows = config.trials()
    row = script.draw("row", len(rows))
    for turn, trials in enumerate(zip(*rows, strict=True)):
        chosen, chances, levels = zip(*trials, strict=True)
        names, label = sorted(set(chosen)), str(turn)
        index = look_up([names.index(name) for name in chosen], row)
        applies = script.uniform(f"applies {label}") < look_up(chances, row)
        strength = _draw_strength(script, label, config, look_up(levels, row))
        yield Turn(label, names, index, applies, strength)
