"""The argument `interpolation`, as a name or as another library's constant."""

import enum
import numbers
from typing import Annotated, Any

from ..ops._taps import FILTERS
from ..ops._warp import TAPS
from ._declaration import Argument

_PILLOW = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # by its numbers


def _one_of_filters(*supported: str, text: str) -> Argument:
    def check(value: Any, name: str) -> str:
        given = value.value if isinstance(value, enum.Enum) else value
        if isinstance(given, numbers.Integral) and not isinstance(given, bool):
            given = dict(enumerate(_PILLOW)).get(int(given))
        if isinstance(given, str):
            given = given.lower().replace("_", "-")
            for known in given, given.removesuffix("-exact"):
                if known in supported:
                    return known
        raise ValueError(
            f"{name}={value!r} is not supported. Use one of {', '.join(supported)}, or "
            "torchvision's or Pillow's constant for it."
        )

    return Argument(check, text=text)


_RESIZE_FILTER = _one_of_filters(
    "nearest",
    "nearest-exact",  # the same, unless the step is `like` torchvision's
    *FILTERS,
    text='`"nearest"`, `"bilinear"`, `"bicubic"`, `"lanczos"` or `"box"`, or torchvision\'s or '
    "Pillow's constant. Masks and palette images always take the nearest pixel.",
)
as_resize_filter = _RESIZE_FILTER.check
ResizeFilter = Annotated[Any, _RESIZE_FILTER]
WarpFilter = Annotated[
    Any,
    _one_of_filters(
        *TAPS,
        text='`"nearest"`, `"bilinear"` or `"bicubic"`, or torchvision\'s or Pillow\'s constant. '
        "Masks always take the nearest pixel.",
    ),
]
