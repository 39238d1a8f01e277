"""Pointwise, by a formula: makes each value of an image from the old one.

A step writes the formula with the operators of expressions. Bytes go through a table of it. The
portable form takes the same steps, in the same precision, as csrc/pixels/curve.h.
"""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ..arrays._arrays import backend_of, constant, device_of, namespace, widest
from ..arrays._types import Array, DType, dtype_name, host_dtype
from ..batch._layout import TENSOR_ORDER, ValueRange
from ..cuda._forms import CudaForm
from ..expr._operations import OPERATIONS, on_arrays
from ..expr._symbols import Expr, Number, operands_first, real, where
from ..expr._values import Values
from ._blending import rounded_like
from ._effect import Effect
from ._indexing import Indexing
from ._keyed import NoiseKey, key_words, picks_at, quantiles
from ._levels import WHITES, greatest_level
from ._lowering import Passes
from ._pass import KeepsOrder, NativeForm, Pass, has_kernel_type
from ._power import signed_power
from ._regions import Extent, Spans, lengths_of
from ._summary import SummaryPass
from ._value_op import ValueOp

_STEPS = (
    *("add", "subtract", "multiply", "divide", "minimum", "maximum"),
    *("less", "equal", "where", "real", "sqrt", "power"),
)
_STANDARD = ValueRange((-2.0,), (2.0,))  # where most values lie, in deviations


class Pixel(NamedTuple):
    """What a formula is given, as shares of white. It returns the new value in that unit."""

    value: Number
    # Of the sample's finite values, or with `per_channel` of the channel's.
    least: Number
    greatest: Number
    mean: Number
    deviation: Number
    noise: Number  # standard normal, for a curve that has a key
    channel: int  # with `draws_per_channel`; it may choose the numbers, but not the steps


_SYMBOLS = [Expr("pixel", (), True, place) for place in range(len(Pixel._fields) - 1)]
_RANGE, _MOMENTS = {1, 2}, {3, 4}  # their registers


def power(base: Number, exponent: Number) -> Number:
    """In a formula, `abs(base) ** exponent` with the sign of the base. The exponent is above 0."""
    return Expr("power", (real(base), real(exponent)), True)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Curve(ValueOp):
    """Integers are rounded and saturate, and floats are not clamped."""

    formula: Callable[[Pixel], Number]
    needs_unit: bool  # the formula is meant for values from black to white
    advice: str = ""  # added to the error for a dtype that has no white
    per_channel: bool = False  # each channel has its own statistics
    draws_per_channel: bool = False
    key: NoiseKey | None = None
    clamps: bool = False  # floats too, to the range from 0 to 1
    standardizes: bool = False  # the formula gives deviations, as float32, and no share of white
    # By argument, the greatest share of white that it asks for. Past 1, it was meant as levels.
    shares: Mapping[str, Number] = dataclasses.field(default_factory=dict)

    def effect(self) -> Effect:
        gives = _STANDARD if self.standardizes else None
        return Effect(
            spares_masks=True,
            needs_unit=self.needs_unit or self.clamps,
            gives=gives,
            above_white=next((name for name, share in self.shares.items() if share > 1), None),
        )

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        self._check(passes)
        white = 1.0 if self.standardizes else float(greatest_level(passes.dtype))
        *levels, noise = _SYMBOLS
        shares = [x if white == 1 else x / white for x in levels]
        channels = range(int(passes.channels) if self.draws_per_channel else 1) or range(1)
        results = [self.formula(Pixel._make([*shares, noise, channel])) for channel in channels]
        if self.clamps and white == 1:  # in this form, a NaN stays
            results = [where(x < 0, 0.0, where(x > 1, 1.0, x)) for x in results]
        compiled = [_compile(result if white == 1 else result * white) for result in results]
        per_channel = bool((self.per_channel or len(results) > 1) and passes.channels != 1)
        planar = per_channel or self.key is not None
        passes.make_source(planar=planar)
        if self.standardizes and passes.pil_mode:
            passes.become(np.ndarray)
        passes.add(
            PlanarCurvePass if planar else CurvePass,
            dtype=np.dtype(np.float32) if self.standardizes else None,
            planar=planar,
            when=self.when,
            steps=compiled[0][0],
            numbers=[own for _, own in compiled],
            per_channel=per_channel,
            noise=self.key and _Noise(self.key, 0, _strides_of_noise(passes)),
        )

    def _check(self, passes: Passes) -> None:
        self.check_numbers(passes)
        name, white = dtype_name(passes.dtype), greatest_level(passes.dtype)
        if self.needs_unit and name not in WHITES:
            raise TypeError(
                f"{self.step} takes uint8, uint16 or floats from 0 to 1, but got dtype {name}, "
                f"which has no white.{self.advice}"
            )
        for argument, share in self.shares.items() if white > 1 else ():
            if share > 1:
                raise ValueError(
                    f"The {argument} of {self.step} is a share of white, which is {white} in this "
                    f"{name} image, but it reaches {share}. For so many levels, divide it by "
                    f"{white}."
                )


@contextlib.contextmanager
def in_floats(passes: Passes) -> Iterator[None]:
    """For passes that take only the dtypes of colours. Other integers go through them as floats."""

    def convert(dtype: DType) -> None:
        passes.make_source()
        steps, numbers = _compile(_SYMBOLS[0] + 0.0)
        passes.add(CurvePass, dtype=dtype, steps=steps, numbers=[numbers])

    passes.use_native_byte_order()
    dtype = passes.dtype
    converts = dtype_name(dtype) not in WHITES
    if converts:
        convert(np.promote_types(host_dtype(dtype), np.float32))
    yield
    if converts:
        convert(dtype)


class _Noise(NamedTuple):
    """An element takes the noise of its place: `first`, plus its index times `strides`."""

    key: NoiseKey
    first: Number
    strides: Sequence[Number]


def _strides_of_noise(passes: Passes) -> list[Number]:
    """Those of a tensor, so that no layout changes the noise. Samples differ by their keys."""
    ranks = [TENSOR_ORDER.index(letter) for letter in passes.letters]
    return [
        rank
        and math.prod([n for other, n in zip(ranks, passes.shape, strict=True) if other > rank])
        for rank in ranks
    ]


class _Instruction(NamedTuple):
    """The registers are those of a `Pixel`, the numbers, and then each step's result."""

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

    instructions = [_Instruction(name, tuple(map(register, own))) for name, own in steps]
    return instructions, list(map(real, numbers))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class CurvePass(SummaryPass):
    steps: Sequence[_Instruction]
    numbers: Sequence[Sequence[Number]]  # for all channels, or for each
    per_channel: bool = False
    noise: _Noise | None = None

    def _uses(self, registers: set[int]) -> bool:
        return any(registers.intersection(step.operands) for step in self.steps)

    def narrowed(self, wanted: Spans, source: Extent) -> tuple[Spans, list[Pass]]:
        noise = self.noise
        if noise:
            first = sum([span[0] * noise.strides[axis] for axis, span in wanted.items()])
            noise = noise._replace(first=noise.first + first)
        part = dataclasses.replace(self, noise=noise)
        if self._uses(_RANGE | _MOMENTS):
            return SummaryPass.narrowed(part, wanted, source)
        return dict(wanted), [dataclasses.replace(part, shape=lengths_of(wanted, self.shape))]

    def native_form(self) -> NativeForm | None:
        if not (has_kernel_type(self.dtype) and has_kernel_type(self.source_dtype)):
            return None
        parameters: dict[str, Sequence[Number]] = {
            "numbers": list(itertools.chain(*self.numbers)),
            "starts": [self.starts.get(axis, 0) for axis in range(self.batched, len(self.shape))],
        }
        settings: dict[str, Any] = {
            "curves": len(self.numbers),
            "numbers_each": len(self.numbers[0]),
            "per_channel": self.per_channel,
            "steps": [step.name for step in self.steps],
            "operands": [x for step in self.steps for x in (*step.operands, 0, 0)[:3]],
        }
        if noise := self.noise:
            parameters |= {
                "key": noise.key,
                "places": [noise.first, *noise.strides[self.batched :]],
            }
            settings["quantiles"] = quantiles("normal").tobytes()
        return NativeForm("curve", parameters, settings)

    def cuda_form(self) -> CudaForm | None:
        form = self.native_form()
        return form and CudaForm(*form, is_exact=not self._uses(_MOMENTS))

    def run(self, array: Array, values: Values) -> Array:
        xp, indexing = namespace(array), Indexing(array, values)
        dtypes = host_dtype(self.source_dtype), host_dtype(self.dtype)
        target = array.dtype if self.dtype == self.source_dtype else widest(array, dtypes[1])
        if 0 in array.shape:
            return self.window_of(xp.astype(array, target), values)
        is_single = all(dtype.itemsize <= 2 or dtype == np.float32 for dtype in dtypes)
        floats = widest(array, np.dtype(np.float32 if is_single else np.float64))
        whole, axis = xp.astype(array, floats), self.letters.find("C")
        pixels = self.window_of(whole, values)
        zero = xp.zeros((1,) * array.ndim, dtype=floats, device=device_of(array))
        with np.errstate(all="ignore"):
            registers = [
                pixels,
                *(self._range(whole) if self._uses(_RANGE) else [None, None]),
                *(self._moments(whole) if self._uses(_MOMENTS) else [None, None]),
                self.noise and _noise_like(pixels, self.noise, indexing),
            ]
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
                    signed_power(*given) if name == "power" else OPERATIONS[name](on, *given)
                )
            like = xp.astype(zero, target)
            result = rounded_like(xp.broadcast_to(registers[-1], pixels.shape), like)
        return backend_of(result).copy(result)

    def _over(self) -> dict[str, Any]:
        """The arguments of a reduction over all that shares its statistics."""
        kept = "N" * self.batched + "C" * self.per_channel
        axes = [place for place, letter in enumerate(self.letters) if letter not in kept]
        return {"axis": tuple(axes), "keepdims": True}

    def _range(self, pixels: Array) -> list[Array]:
        xp = namespace(pixels)
        return [
            end(xp.where(xp.isfinite(pixels), pixels, other), **self._over())
            for end, other in ((xp.min, math.inf), (xp.max, -math.inf))
        ]

    def _moments(self, pixels: Array) -> list[Array]:
        xp, is_finite = namespace(pixels), namespace(pixels).isfinite(pixels)
        wide = xp.astype(pixels, widest(pixels, np.dtype(np.float64)))
        count = xp.clip(xp.sum(xp.astype(is_finite, wide.dtype), **self._over()), 1.0, None)

        def mean_of(terms: Array) -> Array:
            return xp.sum(xp.where(is_finite, terms, 0.0), **self._over()) / count

        # From a value of its own, so that a flat image has no deviation at all.
        origin = backend_of(wide).detach(self._range(wide)[0])
        origin = xp.where(xp.isfinite(origin), origin, 0.0)
        rest = xp.where(is_finite, wide - origin, 0.0)
        mean = mean_of(rest)
        variance = mean_of((rest - mean) ** 2)
        deviation = xp.where(variance > 0, xp.sqrt(xp.where(variance > 0, variance, 1.0)), 0.0)
        return [xp.astype(each, pixels.dtype) for each in (origin + mean, deviation)]


class PlanarCurvePass(KeepsOrder, CurvePass):
    """For channels that differ in their curves, statistics or noise."""


def _noise_like(pixels: Array, noise: _Noise, indexing: Indexing) -> Array:
    rank = pixels.ndim
    places = indexing.along_samples(noise.first, rank)
    for axis, stride in enumerate(noise.strides):
        shape = [-1 if place == axis else 1 for place in range(rank)]
        indices = indexing.xp.reshape(indexing.arange(pixels.shape[axis]), tuple(shape))
        places = places + indices * indexing.along_samples(stride, rank)
    picks = indexing.to_library(picks_at(key_words(noise.key, indexing, rank), places))
    table, xp = constant(quantiles("normal"), pixels, pixels.dtype), namespace(pixels)
    return xp.reshape(xp.take(table, xp.reshape(picks, (-1,))), picks.shape)
