"""The op that resizes an image, or a window of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..executors._moves import Move, Scale, Shift
from ..executors._resample import AxisScaling, ResamplePass
from ..expressions._symbols import Number, is_constant
from ..support._arrays import dtype_name, host_dtype
from ._effect import Effect
from ._lowering import Passes
from ._op import Fill, Op
from ._window import Outside, Window


class Stretch(NamedTuple):
    """Of an axis of `whole` pixels, the `length` from `first` on become `resized`."""

    whole: Number
    first: Number
    length: Number
    resized: Number


@dataclass(frozen=True, eq=False)
class Resample(Op):
    axes: Mapping[str, Stretch]  # every spatial one
    interpolation: str
    antialias: bool

    def effect(self) -> Effect:
        return Effect(moves=True, blends=self.interpolation != "nearest")

    def lower(self, passes: Passes) -> None:
        interpolation = self.interpolation if passes.blends else "nearest"
        if interpolation != "nearest" and host_dtype(passes.dtype).kind not in "biuf":
            raise TypeError(
                f"Resizing blends real numbers, but got dtype {dtype_name(passes.dtype)}. Use "
                'interpolation="nearest", or pass the input as a mask.'
            )
        # An earlier resizing saves more by taking the crop than this one would.
        follows_resizing = bool(passes.done) and isinstance(passes.done[-1], ResamplePass)
        spans = passes.settle(
            takes_crop=not follows_resizing, only_moves=interpolation == "nearest"
        )
        scalings = {}
        for axis, stretch in self.axes.items():
            _, first, length, resized = (number * passes.factors[axis] for number in stretch)
            scalings[axis] = AxisScaling(spans[axis][0] + first, length, resized)
        passes.add(
            ResamplePass,
            sizes={axis: scaling.resized for axis, scaling in scalings.items()},
            scalings=scalings,
            interpolation=interpolation,
            antialias=self.antialias,
            premultiply=passes.pil_mode in ("RGBA", "LA"),
            sources=tuple(range(len(passes.letters))),
        )

    def moves(self) -> Sequence[Move]:
        return [
            move
            for axis, (_, first, length, resized) in self.axes.items()
            for move in (Shift(axis, first), Scale(axis, length, resized))
        ]

    def inverse(self, fill: Fill) -> Sequence[Op]:
        back = {axis: Stretch(s.resized, 0, s.resized, s.length) for axis, s in self.axes.items()}
        outside = Outside("constant", fill, fill)
        borders = [
            Window(axis, length, whole, -first, length - whole, 0, outside)
            for axis, (whole, first, length, _) in self.axes.items()
        ]
        return [Resample(back, self.interpolation, self.antialias), *borders]

    def tell(self, show: Callable[[Number], str], flag: Callable[[Number], str]) -> Sequence[str]:
        phrases = []
        for axis, (_, first, length, resized) in self.axes.items():
            if not is_constant(first, 0):
                phrases.append(f"{axis} offset {show(first)}")
            phrases.append(f"{axis} {show(length)} resized to {show(resized)}")
        return phrases
