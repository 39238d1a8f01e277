"""Pointwise, with direct kernels: adjusts the colours of images, each sample in its own way."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from ..arrays._types import Array, dtype_name
from ..cuda._forms import CudaForm
from ..expr._symbols import Number, is_constant, real, where
from ..expr._values import Values
from ._colour_formulas import FORMULAS, Adjustment
from ._effect import Effect
from ._levels import Levels, white_of
from ._lowering import Passes
from ._pass import NativeForm, PointwisePass
from ._value_op import ValueOp


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ColourPass(PointwisePass):
    """The source has 1 or 3 channels. Only `GREY` may change that number."""

    adjustment: Number
    amount: Number
    possible: Sequence[Adjustment]  # what `adjustment` can be
    drops_channels: bool = False  # the source has a last axis C, and the grey result does not

    @property
    def is_local(self) -> bool:
        return {Adjustment.CONTRAST, Adjustment.AUTOCONTRAST, Adjustment.EQUALIZE}.isdisjoint(
            self.possible
        )

    def native_form(self) -> NativeForm:
        names = [kind.name.lower() for kind in Adjustment]
        return NativeForm(
            "colour",
            {"chosen": [self.adjustment], "amount": [real(self.amount)]},
            {"adjustments": names, "drops_channels": self.drops_channels},
        )

    def cuda_form(self) -> CudaForm | None:
        if self.drops_channels:  # only for a PIL image
            return None
        name, parameters, settings = self.native_form()
        possible = [kind.name.lower() for kind in sorted(set(self.possible))]
        sums_floats = Adjustment.CONTRAST in self.possible and white_of(self.dtype) == 1
        pixels = math.prod([n for x, n in zip(self.letters, self.shape, strict=True) if x in "HW"])
        return CudaForm(
            name,
            parameters,
            {**settings, "possible": possible},
            suits=pixels < 2**32,  # a histogram's counts have 32 bits
            is_exact=not sums_floats,
        )

    def run(self, array: Array, values: Values) -> Array:
        levels = Levels(array, self.letters + "C" * self.drops_channels, values)
        xp, result = levels.xp, levels.pixels
        # Where sizes are drawn, a batch comes one sample at a time.
        shape = (*array.shape[: self.batched], *map(values, self.shape[self.batched :]))
        if 0 in shape:
            return levels.stored(xp.reshape(result, shape))
        drawn = values(self.adjustment)
        is_known = isinstance(drawn, (int, np.ndarray))
        chosen = levels.indexing.per_sample(self.adjustment)
        for kind in self.possible:
            # To read draws that are not on the host would wait for a device or end a trace.
            if kind is Adjustment.NONE or (is_known and not np.any(drawn == kind.value)):
                continue
            # Another kind's amount might overflow here, and so spoil the gradient.
            amount = where(self.adjustment == kind.value, self.amount, 0.0)
            with np.errstate(all="ignore"):
                adjusted = FORMULAS[kind](levels, amount)
            is_one = getattr(chosen, "ndim", 0) == 0
            result = adjusted if is_one else xp.where(chosen == kind.value, adjusted, result)
        return levels.stored(
            result[..., 0] if self.drops_channels else xp.broadcast_to(result, shape)
        )


_FOR_ANY_RANGE = {Adjustment.NONE, Adjustment.GREY}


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
        passes.make_source(planar=True)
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

    @property
    def suits_gpu(self) -> bool:
        return self.channels == 3  # before the upload, one channel leaves a third of the bytes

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
            passes.final_letters = with_channels(passes.final_letters, passes.makes_tensor)
            passes.order = None
            passes.permute(with_channels(passes.letters, passes.makes_tensor))
        passes.make_source(planar=True)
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


def with_channels(letters: str, channels_first: bool) -> str:
    """With C added where tensors, or else arrays, have it."""
    place = min(map(letters.index, set(letters) & set("DHW"))) if channels_first else len(letters)
    return letters[:place] + "C" + letters[place:]
