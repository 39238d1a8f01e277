"""Pointwise, by a formula: makes each value of an image from the old one.

A step writes the formula with the operators of expressions. Bytes go through a table of it. The
portable form takes the same steps, in the same precision, as csrc/pixels/curve.h.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np

from ..arrays._arrays import backend_of, device_of, namespace, widest
from ..arrays._types import Array, dtype_name, host_dtype
from ..expr._operations import OPERATIONS, on_arrays
from ..expr._symbols import Expr, Number, operands_first, real
from ..expr._values import Values
from ._blending import rounded_like
from ._effect import Effect
from ._indexing import Indexing
from ._levels import WHITES, greatest_level
from ._lowering import Passes
from ._pass import NativeForm, PointwisePass, has_kernel_type
from ._value_op import GREY_MODES, ValueOp

_STEPS = (
    *("add", "subtract", "multiply", "divide", "minimum", "maximum"),
    *("less", "equal", "where", "real", "sqrt", "power"),
)
_LN2 = 0.6931471805599453
_SYMBOLS = [Expr("pixel", (), True, place) for place in range(3)]


class Pixel(NamedTuple):
    """What a formula is given, each as a share of white. It returns the new value in that unit."""

    value: Number
    # Of the sample's finite values; or of the channel's, if each channel has a formula of its own.
    least: Number
    greatest: Number


def power(base: Number, exponent: Number) -> Number:
    """In a formula, `abs(base) ** exponent` with the sign of the base. The exponent is above 0."""
    return Expr("power", (real(base), real(exponent)), True)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Curve(ValueOp):
    """Integers are rounded and saturate, and floats are not clamped."""

    formulas: Sequence[Callable[[Pixel], Number]]  # one, or one per channel with other numbers
    needs_unit: bool  # the formula is meant for values from black to white
    advice: str = ""  # for an image that has others

    def effect(self) -> Effect:
        return Effect(spares_masks=True, needs_unit=self.needs_unit)

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        if passes.pil_mode not in (None, "RGB", "I", *GREY_MODES):
            raise self._mode_error(passes, "takes RGB or grey")
        if host_dtype(passes.dtype).kind not in "iuf":
            raise TypeError(
                f"{self.step} takes integers or floats, but got dtype {dtype_name(passes.dtype)}. "
                "If it is a mask, pass it as mask= or name it in inputs=."
            )
        if self.needs_unit and dtype_name(passes.dtype) not in WHITES:
            raise TypeError(
                f"{self.step} takes uint8, uint16 or floats from 0 to 1, but got dtype "
                f"{dtype_name(passes.dtype)}, which has no white.{self.advice}"
            )
        passes.check_channels(len(self.formulas), f"The draw of {self.step}")
        white = float(greatest_level(passes.dtype))
        pixel = Pixel(*[symbol if white == 1 else symbol / white for symbol in _SYMBOLS])
        results = [formula(pixel) for formula in self.formulas]
        compiled = [_compile(result if white == 1 else result * white) for result in results]
        passes.make_source()
        numbers = [own for _, own in compiled]
        passes.add(CurvePass, when=self.when, steps=compiled[0][0], numbers=numbers)


class _Instruction(NamedTuple):
    """The registers are the three of a `Pixel`, the numbers, and then each step's result."""

    name: str
    operands: tuple[int, ...]


def _compile(result: Number) -> tuple[list[_Instruction], list[Number]]:
    """The steps that depend on the pixel, and the numbers that they take."""
    varying: list[Expr] = []
    nodes = operands_first([result]) if isinstance(result, Expr) else []
    known = set(_SYMBOLS)
    for node in nodes:
        if node.op == "power" or any(isinstance(x, Expr) and x in known for x in node.operands):
            if node.op not in _STEPS:
                raise TypeError(f"A curve cannot use {node.op!r} on a pixel. It has: {_STEPS}.")
            varying.append(node)
            known.add(node)
    steps = [(node.op, node.operands) for node in varying] or [("real", (result,))]
    numbers = [x for _, own in steps for x in own if not (isinstance(x, Expr) and x in known)]
    places = itertools.count(len(_SYMBOLS))
    registers = {node.serial: n for n, node in enumerate(_SYMBOLS)}
    registers |= {node.serial: n for n, node in enumerate(varying, len(_SYMBOLS) + len(numbers))}

    def register(operand: Number) -> int:
        is_known = isinstance(operand, Expr) and operand.serial in registers
        return registers[cast(Expr, operand).serial] if is_known else next(places)

    return [_Instruction(name, tuple(map(register, own))) for name, own in steps], list(
        map(real, numbers)
    )


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class CurvePass(PointwisePass):
    steps: Sequence[_Instruction]
    numbers: Sequence[Sequence[Number]]  # for all channels, or for each

    @property
    def is_local(self) -> bool:
        """It is not if it uses the least or the greatest value."""
        return not any(operand in (1, 2) for step in self.steps for operand in step.operands)

    def native_form(self) -> NativeForm | None:
        if not has_kernel_type(self.dtype):
            return None
        settings = {
            "curves": len(self.numbers),
            "numbers": len(self.numbers[0]),
            "needs_range": not self.is_local,
            "steps": [step.name for step in self.steps],
            "operands": [x for step in self.steps for x in (*step.operands, 0, 0)[:3]],
        }
        return NativeForm("curve", {"numbers": list(itertools.chain(*self.numbers))}, settings)

    def run(self, array: Array, values: Values) -> Array:
        xp, indexing, dtype = namespace(array), Indexing(array, values), host_dtype(array.dtype)
        if 0 in array.shape:
            return backend_of(array).copy(array)
        is_single = dtype.itemsize <= 2 or dtype == np.float32
        floats = widest(array, np.dtype(np.float32 if is_single else np.float64))
        pixels, axis = xp.astype(array, floats), self.letters.find("C")
        zero = xp.zeros((1,) * array.ndim, dtype=floats, device=device_of(array))
        registers = [pixels, None, None] if self.is_local else [pixels, *self._range(pixels)]
        for per_channel in zip(*self.numbers, strict=True):
            own = [zero + indexing.per_sample(number, floats) for number in per_channel]
            registers.append(
                xp.concat(xp.broadcast_arrays(*own), axis=axis) if len(own) > 1 else own[0]
            )
        on = on_arrays(xp)._replace(to_integer=lambda x: xp.astype(x, floats), to_real=lambda x: x)
        with np.errstate(all="ignore"):
            for name, operands in self.steps:
                given = [registers[operand] for operand in operands]
                registers.append(
                    _power(*given) if name == "power" else OPERATIONS[name](on, *given)
                )
            result = rounded_like(xp.broadcast_to(registers[-1], pixels.shape), array)
        return backend_of(result).copy(result)

    def _range(self, pixels: Array) -> list[Array]:
        xp, kept = namespace(pixels), "N" * self.batched + "C" * (len(self.numbers) > 1)
        axes = tuple([place for place, letter in enumerate(self.letters) if letter not in kept])
        return [
            end(xp.where(xp.isfinite(pixels), pixels, other), axis=axes, keepdims=True)
            for end, other in ((xp.min, math.inf), (xp.max, -math.inf))
        ]


def _power(x: Array, y: Array) -> Array:
    xp = namespace(x)
    is_single = dtype_name(x.dtype) == "float32"
    bias, log_terms, exp_terms = (127, 5, 8) if is_single else (1023, 11, 14)
    is_normal = xp.isfinite(x) & (xp.abs(x) >= 2.0 ** (1 - bias))
    size = xp.where(is_normal, xp.abs(x), 1.0)  # so that no gradient is NaN
    # The library's logarithm need only be near, as the lines after it make the split exact.
    exponent = xp.clip(xp.round(xp.log2(backend_of(x).detach(size))), None, bias - 1.0)
    fraction = size * 2.0**-exponent
    for _ in range(2):
        is_high = fraction >= math.sqrt(2)
        fraction, exponent = (
            xp.where(is_high, fraction * 0.5, fraction),
            xp.where(is_high, exponent + 1, exponent),
        )
    is_low = fraction * 2 < math.sqrt(2)
    fraction, exponent = (
        xp.where(is_low, fraction * 2, fraction),
        xp.where(is_low, exponent - 1, exponent),
    )
    z = (fraction - 1) / (fraction + 1)
    series: Array = 0.0
    for n in reversed(range(log_terms)):
        series = series * (z * z) + 2 / _LN2 / (2 * n + 1)
    exponent = y * (exponent + z * series)
    vanishes = ~(exponent >= 1 - bias) | ~is_normal
    exponent = xp.where(vanishes, 0.0, xp.clip(exponent, None, bias + 2.0))
    whole = xp.clip(xp.floor(exponent + (bias + 0.5)) - bias, None, float(bias))
    rest = (exponent - whole) * _LN2
    result: Array = 1.0
    for n in reversed(range(1, exp_terms)):
        result = result * (rest * (1 / n)) + 1
    result = xp.where(vanishes, 0.0, result * 2.0**whole)
    return xp.where((y == 1) | ~xp.isfinite(x), x, xp.where(x < 0, -result, result))
