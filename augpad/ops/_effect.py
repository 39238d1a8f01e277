"""`Effect`: what a step of any library does, as far as the rules for roles and ranges care."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ..batch._fields import Address
from ..batch._layout import ValueRange

UNIT = ValueRange((0.0,), (1.0,))


class Normalising(NamedTuple):
    """`(x * scale - mean) / std`. Without a scale, unsigned integers are scaled to [0, 1]."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    scale: float | None = None


class Effect(NamedTuple):
    step: object = None  # for errors

    # For the rules on roles.
    moves: bool = False
    blends: bool = False  # it interpolates between an image's pixels
    reshapes: bool = False  # it changes what a pixel measures along an axis
    spares_masks: bool = False  # it does to an image what it would not do to a mask
    drops_rows: bool = False  # of boxes, and of instance masks with them
    mask_fill: Any = None
    box_role: str | None = None  # the format that it gives the boxes

    # For the rules on ranges.
    needs_unit: bool = False  # floats must run from 0 to 1
    fill: Any = None  # in the image's units
    threshold: float | None = None  # likewise
    above_white: str | None = None  # an argument that is a share of white, and exceeds 1
    # What becomes of unsigned integers. With "bytes", only uint8 is sure to be scaled.
    to_float: Literal["scaled", "bytes", "cast"] | None = None
    normalising: Normalising | None = None
    gives: ValueRange | None = None  # whatever the range was before
    is_opaque: bool = False  # nothing is known of the values that it gives

    branches: Sequence[Sequence["Effect"]] = ()  # of which a sample takes one
    on: Address = frozenset()  # unless it is empty, only these images are changed


# Nothing is known of it, so it is left to look after itself.
OPAQUE = Effect(is_opaque=True)
