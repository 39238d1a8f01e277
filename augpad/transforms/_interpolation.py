"""The argument `interpolation`, as a name or as another library's constant."""

import enum
import numbers
import re
from collections.abc import Sequence
from typing import TypeAlias

Interpolation: TypeAlias = str | int | enum.Enum

_PILLOW = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # by its numbers


def as_interpolation(interpolation: object, supported: Sequence[str]) -> str:
    name = interpolation.value if isinstance(interpolation, enum.Enum) else interpolation
    if isinstance(name, numbers.Integral) and not isinstance(name, bool):
        name = dict(enumerate(_PILLOW)).get(int(name))
    if isinstance(name, str) and (name := re.sub("[-_]exact$", "", name.lower())) in supported:
        return name
    raise ValueError(
        f"interpolation={interpolation!r} is not supported. Use one of {', '.join(supported)}, or "
        "torchvision's or Pillow's constant for it."
    )
