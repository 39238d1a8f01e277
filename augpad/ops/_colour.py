"""The ops that adjust an image's colours. They leave masks and coordinates alone."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from ..executors._colour import Adjustment, ColourPass
from ..executors._levels import WHITES, white_of
from ..expressions._symbols import Number, is_constant, where
from ..support._arrays import dtype_name
from ._effect import Effect
from ._lowering import Passes
from ._op import Op

_GREY_MODES = ("L", "F", "I;16", "I;16L", "I;16B", "I;16N")
_FOR_ANY_RANGE = {Adjustment.NONE, Adjustment.GREY}


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ValueOp(Op):
    """An op that computes with the values of images, and so can refuse some."""

    step: str  # its name, for errors
    when: Number = 1
    drawn: Mapping[str, Number] = dataclasses.field(default_factory=dict)  # for a plan's `repr`

    def effect(self) -> Effect:
        return Effect(spares_masks=True)

    def tell(self, show: Callable[[Number], str], flag: Callable[[Number], str]) -> Sequence[str]:
        return [f"{name} {show(number)}" for name, number in self.drawn.items()]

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
        if passes.pil_mode not in (None, "RGB", *_GREY_MODES):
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


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Colour(ValueOp):
    """One adjustment for each sample, out of those that are `possible`."""

    adjustment: Number
    possible: Sequence[Adjustment]
    amount: Number = 0.0
    is_relative: bool = False  # a threshold is a share of white, and not in the image's units

    def effect(self) -> Effect:
        return Effect(spares_masks=True, needs_unit=not set(self.possible) <= _FOR_ANY_RANGE)

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        self.check_colours(passes)
        amount, white = self.amount, white_of(passes.dtype)
        if self.is_relative:
            amount = where(self.adjustment == Adjustment.SOLARIZE.value, amount * white, amount)
        elif Adjustment.SOLARIZE in self.possible:
            amount = self._threshold_in_levels(passes, white)
        passes.settle(planar=True)
        passes.add(
            ColourPass,
            planar=True,
            when=self.when * (self.adjustment != Adjustment.NONE.value),
            adjustment=self.adjustment,
            amount=amount,
            possible=self.possible,
        )

    def _threshold_in_levels(self, passes: Passes, white: int) -> Number:
        if self.amount > white:
            raise ValueError(
                f"{self.step} got threshold={self.amount}, but white is {white} in the "
                f"{dtype_name(passes.dtype)} image at this step. Give the threshold in those "
                "units, or as a share of white, such as 0.5."
            )
        return self.amount * white if self.amount < 1 else self.amount


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Grey(ValueOp):
    """Makes images grey, in a given number of channels."""

    channels: int

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        self.check_colours(passes)
        if passes.channels == self.channels == 1:
            return
        if passes.channels != self.channels and not is_constant(self.when, 1):
            raise ValueError(
                f"{self.step} would change the channels of only some samples. Put it outside the "
                "RandomApply or RandomChoice, or use RandomGrayscale, which keeps their number."
            )
        if passes.pil_mode not in (None, "RGB", "L"):
            raise ValueError(
                f"{self.step} cannot give 3 channels of mode {passes.pil_mode}, as Pillow has no "
                "such mode. Pass np.asarray(image), or put ToTensor first."
            )
        if "C" not in passes.letters:
            passes.close_if_pasted()
            passes.final_letters = with_channels(passes.final_letters, passes.is_tensor)
            passes.order = None
            passes.permute(with_channels(passes.letters, passes.is_tensor))
        passes.settle(planar=True)
        source_letters = passes.letters
        if passes.pil_mode:
            passes.pil_mode = "L" if self.channels == 1 else "RGB"
            passes.final_letters = "HW" if self.channels == 1 else "HWC"
            passes.permute(passes.final_letters)
        passes.add(
            ColourPass,
            sizes={"C": self.channels},
            planar=True,
            when=self.when,
            adjustment=Adjustment.GREY.value,
            amount=0.0,
            possible=[Adjustment.GREY],
            drops_channels=passes.letters != source_letters,
        )


def with_channels(letters: str, is_tensor: bool) -> str:
    """With C added where tensors, or else arrays, have it."""
    place = min(map(letters.index, set(letters) & set("DHW"))) if is_tensor else len(letters)
    return letters[:place] + "C" + letters[place:]
