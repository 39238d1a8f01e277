"""The ops that cover a box of an image, with one value or with noise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ..executors._gather import Paste
from ..executors._noise import NoisePass
from ..expressions._symbols import Number
from ..support._arrays import dtype_name, host_dtype
from ._effect import Effect
from ._lowering import Passes
from ._op import Fill, Op


@dataclass(frozen=True, eq=False)
class PasteBox(Op):
    sides: Mapping[str, tuple[Number, Number]]  # by axis, the start and the size
    fill: Fill
    when: Number

    def effect(self) -> Effect:
        return Effect(spares_masks=True, fill=self.fill)

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        passes.close_if_pasted()
        sides = [
            (
                passes.letters.index(axis),
                start * passes.factors[axis],
                size * self.when * passes.factors[axis],
            )
            for axis, (start, size) in self.sides.items()
        ]
        passes.paste = Paste(tuple(sides), passes.along_channels(passes.pixel(self.fill)))

    def tell(self, show: Callable[[Number], str], flag: Callable[[Number], str]) -> Sequence[str]:
        starts = [f"{axis} cutout {show(start)}" for axis, (start, _) in self.sides.items()]
        return [*starts, f"cutout {flag(self.when)}"]


@dataclass(frozen=True, eq=False)
class PasteNoise(Op):
    sides: Mapping[str, tuple[Number, Number]]  # of H and W, inside the image
    key: tuple[Number, Number]
    when: Number

    def effect(self) -> Effect:
        return Effect(spares_masks=True)

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        if host_dtype(passes.dtype).kind not in "biuf":
            raise TypeError(
                'value="random" needs an image of real numbers, but got dtype '
                f"{dtype_name(passes.dtype)}. Erase with a constant value."
            )
        passes.settle()
        rows, columns = (
            (start * passes.factors[axis], (start + size * self.when) * passes.factors[axis])
            for axis, (start, size) in self.sides.items()
        )
        passes.add(NoisePass, rows=rows, columns=columns, key=self.key)

    def tell(self, show: Callable[[Number], str], flag: Callable[[Number], str]) -> Sequence[str]:
        starts = [f"{axis} noise {show(start)}" for axis, (start, _) in self.sides.items()]
        return [*starts, f"noise {flag(self.when)}"]
