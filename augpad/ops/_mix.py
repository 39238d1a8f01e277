"""The op that mixes a sample with its partner. core/_mixing.py runs it, on the whole batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..expressions._symbols import Number
from ._op import Op


@dataclass(frozen=True, eq=False)
class Mix(Op):
    """Shares are the partner's, in parts of `WHOLE_SHARE`. All is 0 for a sample left as it is."""

    label_share: Number
    pixel_share: Number
    box: tuple[Number, ...]  # top, bottom, left and right
    classes: int | None
    labels_getter: Callable[[Any], object] | None
