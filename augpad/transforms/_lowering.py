"""Turns a script into the engine's plans for one image or mask, in as few passes as it can."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..engine._arguments import check_extendable, exact_fill
from ..engine._arrays import Host, dtype_name, host_dtype
from ..engine._plan import AxisMap, Conversion, Hole, Move, Plan, check_size, unmoved
from ._inputs import Leaf
from ._layout import TENSOR_ORDER
from ._script import Erase, Mirror, Op, Outside, Reframe, Standardize, Tensorize


def lower(
    ops: Sequence[Op], leaf: Leaf, layout: str, factors: Mapping[str, int], batched: bool
) -> list[Plan]:
    passes = _Passes(leaf, layout, factors, batched)
    for op in ops:
        if isinstance(op, Reframe):
            passes.reframe(op)
        elif isinstance(op, Mirror):
            passes.mirror(op)
        elif isinstance(op, Tensorize):
            passes.tensorize(op)
        elif isinstance(op, Standardize) and leaf.role == "image":
            passes.standardize(op)
        elif isinstance(op, Erase) and leaf.role == "image":
            passes.erase(op)
    return passes.finish()


class _Passes:
    """A pass moves elements, then converts them, then erases a hole.

    An operation joins the open pass if it can take its turn in that order with the same result.
    """

    def __init__(self, leaf: Leaf, layout: str, factors: Mapping[str, int], batched: bool) -> None:
        self.plans: list[Plan] = []
        self.is_image = leaf.role == "image"
        self.factors, self.batched = factors, batched
        self.cls: type = sys.modules["PIL.Image"].Image if leaf.kind == "pil" else type(leaf.value)
        self.is_tensor = leaf.kind not in ("array", "pil")
        self.dtype, self.order = leaf.dtype, leaf.order
        self.was_scaled = False
        self.letters = self.final_letters = layout
        self._open(leaf.shape)
        if batched and layout[0] != "N":  # the engine wants the samples outermost
            self._permute("N" + layout.replace("N", ""))

    def _open(self, shape: Sequence[int]) -> None:
        self.axes = [unmoved(axis, length) for axis, length in enumerate(shape)]
        self.cropped: set[str] = set()  # axes on which some of the source may be out of view
        self.fill: Host | None = None
        self.shift: Any = 0.0  # or one per channel
        self.scale: Any = 1.0
        self.converts = self.to_tensor = False
        self.hole: Hole | None = None

    def _close(self) -> None:
        self._open(self._emit())

    def _emit(self) -> tuple[int, ...]:
        """End the open pass, and return its output's shape."""
        conversion = None
        if self.converts:
            shift, scale = np.broadcast_arrays(np.ravel(self.shift), np.ravel(self.scale))
            coefficients = tuple(shift.tolist()), tuple(scale.tolist())
            conversion = Conversion(dtype_name(self.dtype), self._channel_axis(), *coefficients)
        plan = Plan(
            tuple(self.axes),
            order=self.order,
            batched=self.batched,
            fill=None if self.fill is None else self._along_channels(self.fill),
            conversion=conversion,
            hole=self.hole,
            to_tensor=self.to_tensor,
        )
        check_size(shape := plan.shape, host_dtype(self.dtype).itemsize)
        self.plans.append(plan)
        return shape

    def finish(self) -> list[Plan]:
        if self.letters != self.final_letters:
            self._close()
            self._permute(self.final_letters)
            self.batched = False
        self._emit()
        return self.plans

    def _permute(self, letters: str) -> None:
        left = list(zip(self.letters, self.axes, strict=True))
        self.axes = []
        for letter in letters:
            found = [index for index, (name, _) in enumerate(left) if name == letter]
            self.axes.append(left.pop(found[0])[1] if found else unmoved(-1, 1))
        self.letters = letters

    # Geometry ----------------------------------------------------------------------------------

    def reframe(self, op: Reframe) -> None:
        factor, (least, greatest) = self.factors[op.axis], op.starts()
        if self.hole:
            self._close()
        if op.size and (least < 0 or greatest + op.size > op.length):
            self._extend(op.axis, op.outside)
        if greatest > 0 or least + op.size < op.length:
            self.cropped.add(op.axis)
        if op.places > 1 or op.offset or op.size != op.length:
            self._move(op.axis, self._shift(op), op.size * factor)

    def _shift(self, op: Reframe) -> Move:
        factor = self.factors[op.axis]
        return Move(False, op.offset * factor, op.slot, op.scale * factor)

    def mirror(self, op: Mirror) -> None:
        if self.hole:
            self._close()
        size = op.length * self.factors[op.axis]
        self._move(op.axis, Move(True, size - 1, op.slot), size)

    def _move(self, letter: str, move: Move, size: int) -> None:
        index = self.letters.index(letter)
        source, _, first, extent, mode, moves = self.axes[index]
        self.axes[index] = AxisMap(source, size, first, extent, mode, (*moves, move))

    def _extend(self, letter: str, outside: Outside) -> None:
        """Give an axis a boundary rule at its present edges."""
        index = self.letters.index(letter)
        mode, value = self._rule(outside)
        check_extendable(index, self.axes[index].size, mode)
        fill = self._pixel(value) if mode == "constant" else None
        source, size, first, extent, present, moves = axis = self.axes[index]
        if present is None and all(move.slot < 0 and not move.flip for move in moves):
            # A fixed crop only narrows what the rule sees.
            first, extent, moves = first + axis.place()[0], size, ()
            self.cropped.discard(letter)
        fits = letter not in self.cropped and (present is None or present == mode == "constant")
        if fill is not None:
            fits &= not self.converts and (self.fill is None or _same(fill, self.fill))
        if not fits:
            self._close()
            source, size, first, extent, _, moves = self.axes[index]
        self.axes[index] = AxisMap(source, size, first, extent, mode, moves)
        if fill is not None:
            self.fill = fill

    def _rule(self, outside: Outside) -> tuple[str, Any]:
        if self.is_image:
            return outside.mode, self._entry(outside.fill)
        if outside.mask_fill is not None:
            return "constant", outside.mask_fill
        tv = sys.modules.get("torchvision.tv_tensors")
        return outside.mode, outside.fill.get(tv.Mask) if tv and type(outside.fill) is dict else 0

    def _entry(self, fill: Any) -> Any:
        return fill.get(self.cls, fill.get("others")) if type(fill) is dict else fill

    def _pixel(self, value: Any) -> Host:
        """A fill as one value, or one per channel, in the present dtype."""
        dtype, name = host_dtype(self.dtype), "fill" if self.is_image else "mask_fill"
        if dtype.kind == "b" and self.cls.__module__ == "PIL.Image" and value == 255:
            value = True  # how Pillow spells white in mode "1"
        pixel = exact_fill(0 if value is None else value, dtype, name).reshape(-1)
        self._check_channels(pixel.size, f"{name}={value!r}")
        return pixel

    def _channel_axis(self) -> int:
        return max(self.letters.find("C"), 0)

    def _check_channels(self, count: int, what: str) -> None:
        channels = self.axes[self.letters.index("C")].size if "C" in self.letters else 1
        if count not in (1, channels):
            raise ValueError(
                f"{what} has {count} values, but the input, read as {self.letters}, has "
                f"{channels} channels. Give one value or one per channel, or pass layout."
            )

    def _along_channels(self, pixel: Host) -> Host:
        shape = [1] * len(self.letters)
        shape[self._channel_axis()] = pixel.size
        return pixel.reshape(shape)

    # Values ------------------------------------------------------------------------------------

    def erase(self, op: Erase) -> None:
        if self.hole:
            self._close()
        spans = [
            (self.letters.index(span.axis), span.size * self.factors[span.axis], self._shift(span))
            for span in op.spans
        ]
        self.hole = Hole(tuple(spans), self._along_channels(self._pixel(self._entry(op.fill))))

    def tensorize(self, op: Tensorize) -> None:
        if self.hole:
            self._close()
        torch = sys.modules["torch"]
        letters = self.letters + "C" * (self.is_image and "C" not in self.letters)
        letters = "".join(sorted(letters, key=TENSOR_ORDER.index))
        if letters != self.final_letters or op.memory_format == "contiguous_format":
            self.order = None
        self._permute(letters)
        self.final_letters = letters
        if self.is_image and str(op.memory_format).startswith("channels_last"):
            channel = letters.index("C")
            self.order = (*[axis for axis in range(len(letters)) if axis != channel], channel)
        if not self.is_tensor:
            self.cls, self.is_tensor, self.to_tensor = torch.Tensor, True, True
        if not self.is_image or op.dtype == dtype_name(self.dtype):
            return
        have, want = self._number_dtype("ToTensor"), getattr(torch, op.dtype)
        if want.is_floating_point:
            self.was_scaled = have.kind == "u"
            self.scale = self.scale * _default_scale(have)
        elif not np.can_cast(have, op.dtype):
            raise ValueError(
                f"ToTensor(dtype={want}) keeps integers as they are, but cannot hold every "
                f"{dtype_name(self.dtype)}. Use a float dtype, or convert the input first."
            )
        self.dtype, self.converts = want, True

    def standardize(self, op: Standardize) -> None:
        if self.hole:
            self._close()
        have = self._number_dtype("Normalize")
        self._check_channels(len(op.mean), f"mean={op.mean}")
        self._check_channels(len(op.std), f"std={op.std}")
        if op.scale is None and max(op.mean) > 1 and (have.kind == "u" or self.was_scaled):
            raise ValueError(
                f"Normalize got mean={op.mean}, but unsigned integers are scaled to [0, 1]. For a "
                "mean in their own units, pass scale=1 and put Normalize before any ToTensor."
            )
        scale = self.scale * (_default_scale(have) if op.scale is None else op.scale)
        self.shift, self.scale = self.shift + np.divide(op.mean, scale), np.divide(scale, op.std)
        self.converts, self.was_scaled = True, False
        if have.kind != "f":
            self.dtype = np.dtype(np.float32)
        if self.cls.__module__ == "PIL.Image":
            self.cls = np.ndarray

    def _number_dtype(self, step: str) -> np.dtype[Any]:
        dtype = host_dtype(self.dtype)
        if dtype.kind not in "biuf":
            raise TypeError(f"{step} takes real numbers, but got dtype {dtype_name(self.dtype)}.")
        return dtype


def _default_scale(dtype: np.dtype[Any]) -> float:
    return 1 / np.iinfo(dtype).max if dtype.kind == "u" else 1.0


def _same(a: Host, b: Host) -> bool:
    return a.tobytes() == b.tobytes()
