"""The base of the ops that compute with the values of images."""

import dataclasses
from collections.abc import Mapping, Sequence

from ..arrays._types import dtype_name, host_dtype
from ..expr._symbols import Number
from ._effect import Effect
from ._levels import WHITES
from ._lowering import Passes
from ._op import Show, StillOp

GREY_MODES = ("L", "F", "I;16", "I;16L", "I;16B", "I;16N")


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ValueOp(StillOp):
    """An op that computes with the values of images, and so can refuse some."""

    step: str  # its name, for errors
    when: Number = 1
    drawn: Mapping[str, Number] = dataclasses.field(default_factory=dict)  # for a plan's `repr`

    def effect(self) -> Effect:
        return Effect(spares_masks=True)

    def phrases(self, show: Show) -> Sequence[str]:
        return [f"{name} {show(number)}" for name, number in self.drawn.items()]

    def check_numbers(self, passes: Passes, has_no_alpha: bool = True) -> None:
        """For an op that takes any real dtype. One that treats an alpha as a colour takes none."""
        if passes.pil_mode in ("1", "P", "PA"):
            raise self._mode_error(passes, "takes colours")
        if has_no_alpha and passes.pil_mode not in (None, "RGB", "I", *GREY_MODES):
            raise self._mode_error(passes, "takes RGB or grey")
        if host_dtype(passes.dtype).kind not in "iuf":
            raise TypeError(
                f"{self.step} takes integers or floats, but got dtype {dtype_name(passes.dtype)}. "
                "If it is a mask, pass it as mask= or name it in inputs=."
            )

    def check_levels(self, passes: Passes) -> None:
        if passes.pil_mode in ("1", "P", "PA", "I"):
            raise self._mode_error(passes, "takes colours")
        if dtype_name(passes.dtype) not in WHITES:
            raise TypeError(
                f"{self.step} takes uint8, uint16 or floats from 0 to 1, but got dtype "
                f"{dtype_name(passes.dtype)}. Convert the image first. If it is a mask, pass it "
                "as mask= or name it in inputs=."
            )

    def check_colours(self, passes: Passes) -> None:
        if passes.pil_mode not in (None, "RGB", *GREY_MODES):
            raise self._mode_error(passes, "takes RGB or grey")
        self.check_levels(passes)
        if not (passes.channels == 1 or passes.channels == 3):
            raise ValueError(
                f"{self.step} takes RGB or grey, but the input, read as {passes.letters}, has "
                f"{passes.channels} channels. Give it 1 or 3 channels. If the axes were misread, "
                "pass layout."
            )

    def _mode_error(self, passes: Passes, need: str) -> ValueError:
        return ValueError(
            f"{self.step} {need}, but got a PIL image of mode {passes.pil_mode}. Call "
            'image.convert("RGB") first. If it is a mask, pass it as mask= or name it in inputs=.'
        )
