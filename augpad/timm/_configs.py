"""Reads timm's strings for `auto_augment`, such as "rand-m9-mstd0.5-inc1"."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from ..steps._learned_policies import POLICIES, Trial

# In timm's order, which differs from `WARPS` in `steps`. A draw picks by place.
_WARPS = ("rotate", "shear_x", "shear_y", "translate_x", "translate_y")
_GRADED = ("posterize", "solarize", "saturation", "contrast", "brightness", "sharpness")
# With a "+", an operation does nothing at level 0, and grows stronger from there.
_INCREASING = tuple([f"{name}+" for name in _GRADED])
_USUAL = ("autocontrast", "equalize", "invert", "solarize_add", *_WARPS)
_THREE = ("solarize+", "desaturate", "blur")
_WEIGHTED: dict[str, dict[str, float]] = {
    "3aw": dict.fromkeys(("autocontrast", "equalize", "invert", *_INCREASING), 1.0)
    | {"rotate": 3, "shear_x": 2, "shear_y": 2, **dict.fromkeys(_THREE, 6)},
    "weights": dict.fromkeys((*_USUAL, *_INCREASING), 0.05)
    | dict.fromkeys(("autocontrast", "saturation+", "sharpness+"), 0.25)
    | dict(zip(_WARPS, (3, 2, 2, 1, 1), strict=True)),
}
AUGMIX_OPERATIONS = ("autocontrast", "equalize", *_INCREASING, *_WARPS)

# EfficientNet's policy (Tan and Le, 2019), in the form of `POLICIES`.
_V0: tuple[tuple[Trial, Trial], ...] = (
    (("equalize", 0.8, 0), ("shear_y", 0.8, 4)),
    (("saturation", 0.4, 9), ("equalize", 0.6, 0)),
    (("saturation", 0.4, 1), ("rotate", 0.6, 8)),
    (("solarize", 0.8, 3), ("equalize", 0.4, 0)),
    (("solarize", 0.4, 2), ("solarize", 0.6, 2)),
    (("saturation", 0.2, 0), ("equalize", 0.8, 0)),
    (("equalize", 0.4, 0), ("solarize_add", 0.8, 3)),
    (("shear_x", 0.2, 9), ("rotate", 0.6, 8)),
    (("saturation", 0.6, 1), ("equalize", 1.0, 0)),
    (("invert", 0.4, 0), ("rotate", 0.6, 0)),
    (("equalize", 1.0, 0), ("shear_y", 0.6, 3)),
    (("saturation", 0.4, 7), ("equalize", 0.6, 0)),
    (("posterize", 0.4, 6), ("autocontrast", 0.4, 0)),
    (("solarize", 0.6, 8), ("saturation", 0.6, 9)),
    (("solarize", 0.2, 4), ("rotate", 0.8, 9)),
    (("rotate", 1.0, 7), ("translate_y", 0.8, 9)),
    (("shear_x", 0.0, 0), ("solarize", 0.8, 4)),
    (("shear_y", 0.8, 0), ("saturation", 0.6, 4)),
    (("saturation", 1.0, 0), ("rotate", 0.6, 2)),
    (("equalize", 0.8, 0), ("equalize", 0.0, 0)),
    (("equalize", 1.0, 0), ("autocontrast", 0.6, 0)),
    (("shear_y", 0.4, 7), ("solarize_add", 0.6, 7)),
    (("posterize", 0.8, 2), ("solarize", 0.6, 10)),
    (("solarize", 0.6, 8), ("equalize", 0.6, 0)),
    (("saturation", 0.8, 6), ("rotate", 0.4, 5)),
)
# Each with what its "posterize" stands for.
_LEARNED = {
    "v0": (_V0, "posterize"),
    "v0r": (_V0, "posterize+"),
    "original": (POLICIES["imagenet"], "posterize_lightly"),
    "originalr": (POLICIES["imagenet"], "posterize+"),
    "3a": (((("solarize", 1.0, 5),), (("desaturate", 1.0, 10),), (("any_blur", 1.0, 10),)), ""),
}

# By kind, each setting with its default and its greatest value.
_SETTINGS = {
    "rand": {"m": (10, 1e3), "n": (2, 32), "p": (0.5, 1), "inc": (0, 9), "mmax": (10, 1e3)},
    "augmix": {"m": (3, 1e3), "w": (3, 16), "d": (0, 16), "a": (1.0, 1e6), "b": (0, 9)},
}


class Config(NamedTuple):
    kind: str  # "rand", "augmix", or the name of a learned policy
    settings: Mapping[str, float]  # by timm's names
    weights: Mapping[str, float]  # of the operations of "rand"
    is_weighted: bool  # and then no operation comes twice

    def trials(self) -> list[list[Trial]]:
        """The sub-policies of a learned policy."""
        table, posterize = _LEARNED[self.kind]
        return [[(posterize if x == "posterize" else x, p, m) for x, p, m in row] for row in table]


def read_config(text: str) -> Config:
    kind, *sections = text.split("-")
    if kind not in (*_SETTINGS, *_LEARNED):
        kinds = ", ".join((*_SETTINGS, *_LEARNED))
        raise ValueError(f"{text!r} is no policy of timm's. It must start with one of: {kinds}.")
    known = {**_SETTINGS.get(kind, {}), "mstd": (math.inf if kind == "augmix" else 0.0, math.inf)}
    settings, chosen = {name: default for name, (default, _) in known.items()}, ""
    for section in sections:
        if kind == "rand" and section[:1] == "t" and section[1:] in ("3a", *_WEIGHTED):
            chosen = section[1:]
            continue
        name, number = re.fullmatch(r"([a-z]*)(.*)", section, re.DOTALL).groups()  # type: ignore[union-attr]
        is_whole = name in known and isinstance(known[name][0], int)
        if name not in known or not re.fullmatch(r"\d+" if is_whole else r"\d+(\.\d*)?", number):
            hint = " It also takes t3a, t3aw and tweights." if kind == "rand" else ""
            raise ValueError(
                f"{text!r} has the section {section!r}, but {kind} takes one of "
                f"{', '.join(known)} and then a number, as in mstd0.5.{hint}"
            )
        settings[name] = int(number) if is_whole else float(number)
        if settings[name] > known[name][1] or (name in ("w", "a") and settings[name] < 1e-3):
            raise ValueError(f"{text!r} has {section!r}, which is 0 or past {known[name][1]:g}.")
    if kind == "rand" and settings["mstd"] > 100:  # timm's way to ask for a uniform draw
        settings["mstd"] = math.inf
    names = (
        _THREE if chosen == "3a" else (*_USUAL, *(_INCREASING if settings.get("inc") else _GRADED))
    )
    weights = _WEIGHTED.get(chosen, dict.fromkeys(names, 1.0))
    if chosen in _WEIGHTED and settings["n"] > len(weights):
        raise ValueError(f"{text!r} asks for more operations than its {len(weights)}.")
    return Config(kind, settings, weights, chosen in _WEIGHTED)
