"""Turns ops into the passes for one image or mask, as few as give the same result."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ..arrays._types import DType, Host, Order, host_dtype
from ..batch._fields import Address
from ..batch._layout import TENSOR_ORDER
from ..expr._symbols import Number, is_constant, is_drawn
from ..support._arguments import check_extendable, exact_fill
from ..support._imports import imported
from ._gather import AxisMap, Conversion, GatherPass, Paste, unmoved
from ._levels import greatest_level
from ._pass import Pass
from ._regions import Span

Fill: TypeAlias = "complex | tuple[complex, ...] | dict[type | str, Fill] | None"


class Share(float):
    """A fill that is a share of white, whatever the image's dtype."""


SomePass = TypeVar("SomePass", bound=Pass)


@dataclasses.dataclass(eq=False, kw_only=True)
class Passes:
    """The passes so far, and an open gather, which moves elements, then converts, then pastes.

    An op joins the open gather if it can take its turn in that order with the same result. An op
    with a kernel of its own calls `make_source` and then `add`.
    """

    role: str
    has_no_border: bool  # for a mask in which a border must not count as an object
    undoes: bool = False  # the ops are a plan's inverse
    cls: type  # which entry of a dict of fills applies
    makes_tensor: bool  # the result is one
    pil_mode: str | None  # None once it is no PIL image any more
    dtype: DType
    order: Order  # that the result will have
    letters: str
    factors: Mapping[str, int]  # by axis, how many of its pixels match one of the first image's
    batched: bool
    address: Address = frozenset()  # what the steps' `on` call it

    def start(self, shape: Sequence[Number]) -> None:
        self.done: list[Pass] = []
        self.final_letters, self.first_mode = self.letters, self.pil_mode
        self._open(shape)
        if self.batched and self.letters[0] != "N":  # the kernels want the samples outermost
            self.permute("N" + self.letters.replace("N", ""))

    def finish(self) -> list[Pass]:
        if self.letters != self.final_letters:
            self.close()
            self.permute(self.final_letters)
            self.batched = False
        self.close()
        return self.done

    @property
    def shape(self) -> tuple[Number, ...]:
        return tuple([axis.size for axis in self.axes])

    @property
    def is_image(self) -> bool:
        return self.role == "image"

    @property
    def is_mask(self) -> bool:
        return self.role in ("mask", "masks")

    @property
    def blends(self) -> bool:
        """Whether it may get values between those that it has."""
        return self.role in ("image", "flow") and self.pil_mode not in ("1", "P", "PA")

    @property
    def channels(self) -> Number:
        return self.axis("C").size if "C" in self.letters else 1

    # Passes with kernels of their own ------------------------------------------------------------

    def make_source(
        self, *, planar: bool = False, takes_crop: bool = False, only_moves: bool = False
    ) -> dict[str, Span]:
        """Make the next pass's source exist, in native byte order. Return what it must read.

        That is the whole of each axis, unless the pass `takes_crop` and the open gather only crops.
        A source that has to be written first is written with its channels outermost if `planar`.
        For a pass that `only_moves` elements, they keep their byte order.
        """
        if not only_moves:
            self.use_native_byte_order()
        gather = self._gather(self.order)
        if not (gather.only_copies or (takes_crop and gather.only_crops)):
            self.close(planar)
        starts = [axis.first + axis.start for axis in self.axes]
        spans = zip(self.letters, starts, self.shape, strict=True)
        return {letter: (start, start + size) for letter, start, size in spans}

    def add(
        self,
        cls: type[SomePass],
        *,
        sizes: Mapping[str, Number] | None = None,
        dtype: "DType | None" = None,
        planar: bool = False,
        **fields: Any,
    ) -> None:
        """Add a pass, after `make_source`. `sizes` gives the lengths that change, by letter."""
        lengths = zip(self.letters, self.shape, strict=True)
        shape = tuple([(sizes or {}).get(letter, length) for letter, length in lengths])
        before, self.dtype = self.dtype, self.dtype if dtype is None else dtype
        fields |= {"letters": self.letters, "shape": shape, "batched": self.batched}
        order = self._planar_order() if planar else self.order
        self.done.append(cls(source_dtype=before, dtype=self.dtype, order=order, **fields))
        self._open(shape)

    def _planar_order(self) -> Order:
        places = range(len(self.letters))
        return tuple(sorted(places, key=lambda place: TENSOR_ORDER.index(self.letters[place])))

    # The open gather -----------------------------------------------------------------------------

    def _open(self, shape: Sequence[Number]) -> None:
        self.axes = [unmoved(axis, length) for axis, length in enumerate(shape)]
        self.cropped: set[str] = set()  # axes on which some of the source may be out of view
        self.paste: Paste | None = None
        self.shift: Any = 0.0  # or one per channel
        self.scale: Any = 1.0
        self._source_dtype = self.dtype
        self._fill: Host | None = None
        self._converts = self._computes = self._to_tensor = False

    def _gather(self, order: Order) -> GatherPass:
        conversion = Conversion(self._channel_axis()) if self._converts else None
        if self._computes:
            shift, scale = np.broadcast_arrays(np.ravel(self.shift), np.ravel(self.scale))
            conversion = Conversion(
                self._channel_axis(), tuple(shift.tolist()), tuple(scale.tolist())
            )
        return GatherPass(
            axes=tuple(self.axes),
            letters=self.letters,
            shape=self.shape,
            source_dtype=self._source_dtype,
            dtype=self.dtype,
            order=order,
            batched=self.batched,
            fill=None if self._fill is None else self.along_channels(self._fill),
            conversion=conversion,
            paste=self.paste,
            to_tensor=self._to_tensor,
        )

    def close(self, planar: bool = False) -> None:
        """End the open gather, which the pass before it may absorb, and open another."""
        gather = self._gather(self._planar_order() if planar else self.order)
        joins = self.done and self.done[-1].batched == self.batched
        if joins and (both := self.done[-1].absorb(gather)):
            self.done[-1] = both
        elif joins:
            self.done[-1:] = self.done[-1].trimmed(gather)
        else:
            self.done.append(gather)
        self._open(gather.shape)

    def close_if_pasted(self) -> None:
        if self.paste:
            self.close()

    def axis(self, letter: str) -> AxisMap:
        return self.axes[self.letters.index(letter)]

    def set_axis(self, letter: str, axis: AxisMap) -> None:
        self.axes[self.letters.index(letter)] = axis

    def permute(self, letters: str) -> None:
        left = list(zip(self.letters, self.axes, strict=True))
        self.axes = []
        for letter in letters:
            found = [index for index, (name, _) in enumerate(left) if name == letter]
            self.axes.append(left.pop(found[0])[1] if found else unmoved(-1, 1))
        self.letters = letters

    def extend(self, letter: str, mode: str, value: Fill) -> None:
        """Give an axis a boundary rule at its present edges."""
        axis = self.axis(letter)
        if not is_drawn(axis.size):
            check_extendable(self.letters.index(letter), axis.size, mode)
        fill = self.pixel(value) if mode == "constant" else None
        if axis.mode is None and not is_drawn(axis.start) and is_constant(axis.step, 1):
            # A fixed crop only narrows what the rule sees.
            axis = axis._replace(first=axis.first + axis.start, extent=axis.size, start=0)
            self.cropped.discard(letter)
        fits = letter not in self.cropped and (axis.mode is None or axis.mode == mode == "constant")
        if fill is not None:
            fits &= not self._converts and (self._fill is None or _same(fill, self._fill))
        if not fits:
            self.close()
            axis = self.axis(letter)
        self.set_axis(letter, axis._replace(mode=mode))
        if fill is not None:
            self._fill = fill

    def convert(self, dtype: DType, scale: float = 1.0) -> None:
        self.dtype, self.scale, self._converts = dtype, self.scale * scale, True
        self._computes = host_dtype(dtype).kind == "f"

    def cast(self, dtype: DType) -> None:
        if self._converts:  # each cast may round or wrap round
            self.close()
        self.convert(dtype)

    def use_native_byte_order(self) -> None:
        if isinstance(self.dtype, np.dtype) and not self.dtype.isnative:
            self.close_if_pasted()
            self.dtype, self._converts = self.dtype.newbyteorder("="), True

    def become(self, cls: type) -> None:
        """Make the result an array or a tensor."""
        self.cls, self.pil_mode = cls, None
        self.makes_tensor = self._to_tensor = cls is not np.ndarray

    # Fills ---------------------------------------------------------------------------------------

    def rule(self, mode: str, fill: Fill, mask_fill: Fill) -> tuple[str, Fill]:
        """The boundary rule and the fill for this input, from a step's three arguments."""
        if self.is_image:
            return mode, fill
        if not self.is_mask:  # flow or depth
            return mode, fill if self.undoes else 0
        if isinstance(mask_fill, dict):  # as in torchvision, also for the masks of objects
            return "constant", mask_fill.get(self.cls, mask_fill.get("others"))
        if mask_fill is not None:
            mode, fill = "constant", mask_fill
        elif isinstance(fill, dict):
            tv = imported("torchvision.tv_tensors")
            fill = fill.get(tv.Mask if tv else "others", fill.get("others"))
        else:
            fill = 0
        return mode, 0 if self.has_no_border and not self.undoes else fill

    def pixel(self, value: Fill) -> Host:
        """A fill as one value, or one per channel, in the present dtype."""
        if isinstance(value, dict) and self.is_image:
            value = value.get(self.cls, value.get("others"))
        dtype, name = host_dtype(self.dtype), "fill" if self.is_image else "mask_fill"
        if isinstance(value, Share) and dtype.kind != "f":
            value = level = round(value * greatest_level(dtype))
            if self.pil_mode in ("RGBA", "LA"):  # and it is opaque
                value = (*[level] * (len(self.pil_mode) - 1), 255)
        if dtype.kind == "b" and self.pil_mode and value == 255:
            value = True  # how Pillow spells white in mode "1"
        pixel = exact_fill(0 if value is None else value, dtype, name).reshape(-1)
        self.check_channels(pixel.size, f"{name}={value!r}")
        return pixel

    def check_channels(self, count: int, what: str) -> None:
        if count == 1 or count == self.channels:
            return
        cause = f"the input, read as {self.letters}, has {self.channels} channels"
        remedy = "pass layout"
        if self.first_mode:
            cause = f"the PIL image has mode {self.first_mode}, with {self.channels} channels"
            remedy = 'call image.convert("RGB") or the like first'
        raise ValueError(
            f"{what} has {count} values, but {cause}. Give one value or one per channel, "
            f"or {remedy}."
        )

    def along_channels(self, pixel: Host) -> Host:
        shape = [1] * len(self.letters)
        shape[self._channel_axis()] = pixel.size
        return pixel.reshape(shape)

    def _channel_axis(self) -> int:
        return max(self.letters.find("C"), 0)


def _same(a: Host, b: Host) -> bool:
    return a.tobytes() == b.tobytes()
