"""The ops that adjust an image's colours. They leave masks and coordinates alone."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from ..executors._colour import Adjustment, ColourPass
from ..executors._levels import WHITES, white_of
from ..expressions._symbols import Number, is_constant, where
from ..support._arrays import dtype_name, host_dtype
from ._lowering import Passes
from ._op import Fill, Op

_GREY_MODES = ("L", "F", "I;16", "I;16L", "I;16B", "I;16N")
_UNCLAMPED = {Adjustment.NONE, Adjustment.GREY, Adjustment.INVERT, Adjustment.SOLARIZE}


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ValueOp(Op):
    """An op that computes with the values of images, and so can refuse some."""

    step: str  # its name, for errors
    when: Number = 1
    drawn: Mapping[str, Number] = dataclasses.field(default_factory=dict)  # for a plan's `repr`
    changes_values = True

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

    def check_colours(self, passes: Passes, clamps: bool) -> None:
        if passes.pil_mode not in (None, "RGB", *_GREY_MODES):
            raise self._mode_error(passes, "takes RGB or grey")
        self.check_levels(passes)
        if not (passes.channels == 1 or passes.channels == 3):
            raise ValueError(
                f"{self.step} takes RGB or grey, but the input, read as {passes.letters}, has "
                f"{passes.channels} channels. Give it 1 or 3 channels. If the axes were misread, "
                "pass layout."
            )
        if clamps and passes.is_normalised:
            raise ValueError(
                f"{self.step} takes floats from 0 to 1 and clamps to that range, but comes after "
                "a Normalize. Put it before the Normalize."
            )
        if clamps and passes.may_be_normalised and host_dtype(passes.dtype).kind == "f":
            passes.warn(
                "normalised",
                f"{self.step} clamps floats to [0, 1], but a Normalize comes earlier in this "
                "Compose. Put it before the Normalize. If a step between them undoes the "
                "Normalize, split the Compose there and call the two parts in turn.",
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

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        self.check_colours(passes, clamps=not set(self.possible) <= _UNCLAMPED)
        amount, white = self.amount, white_of(passes.dtype)
        if self.is_relative:
            amount = where(self.adjustment == Adjustment.SOLARIZE.value, amount * white, amount)
        elif Adjustment.SOLARIZE in self.possible:
            self._check_threshold(passes, white)
        passes.settle(planar=True)
        passes.add(
            ColourPass,
            planar=True,
            when=self.when * (self.adjustment != Adjustment.NONE.value),
            adjustment=self.adjustment,
            amount=amount,
            possible=self.possible,
        )

    def _check_threshold(self, passes: Passes, white: int) -> None:
        facts = (
            f"{self.step} got threshold={self.amount}, but white is {white} in the "
            f"{dtype_name(passes.dtype)} image at this step"
        )
        if self.amount > white and not passes.is_normalised:
            raise ValueError(
                f"{facts}. Give the threshold in those units. If the image holds floats from 0 to "
                "255, divide both by 255."
            )
        if 0 < self.amount < 1 < white:
            passes.warn(
                "threshold",
                f"{facts}, so everything but black is inverted. If you meant a fraction of white, "
                f"pass threshold={self.amount * white:g}. To keep this result, pass threshold=1.",
            )


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class CheckFill(ValueOp):
    """Does nothing but warn of a fill in 8-bit units for floats from 0 to 1."""

    name: str  # of the argument
    fill: Fill
    takes_any_range: bool = False  # then the range is known only after `ToTensor` has scaled

    def lower(self, passes: Passes) -> None:
        is_float = host_dtype(passes.dtype).kind == "f"
        if not (passes.is_image and is_float and (passes.was_scaled or not self.takes_any_range)):
            return
        if (passes.pixel(self.fill) > 1).any():
            passes.warn(
                "fill above white",
                f"{self.step} got {self.name}={self.fill}, but white is 1 in the "
                f"{dtype_name(passes.dtype)} image at this step. For a colour in 8-bit units, "
                "divide it by 255. To keep this result, filter this warning.",
            )


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Grey(ValueOp):
    """Makes images grey, in a given number of channels."""

    channels: int

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        self.check_colours(passes, clamps=False)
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
