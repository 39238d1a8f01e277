"""Composite, for a stacked batch: mixes each sample with an earlier one, by a share or in a box."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import _native
from ..arrays._arrays import (
    backend_of,
    device_of,
    in_order,
    is_masked,
    memory_order,
    namespace,
    select,
    upload,
    widest,
)
from ..arrays._threads import get_num_threads
from ..arrays._types import SCALARS, Array, DType, Host, Order, dtype_name, host_dtype, inverse
from ..batch._fields import SHAPED_ROLES
from ..batch._labels import partners_of
from ..batch._ties import DICTS
from ..cuda._forms import CudaForm
from ..expr._code import Draw
from ..expr._symbols import Expr, Number, input_symbols
from ..expr._values import Values
from ._composite import Composite, Layer
from ._effect import Effect
from ._gather import dense_copy
from ._on_cuda import run_on_cuda, suits_cuda
from ._pass import WholePass, host_view

WHOLE_SHARE = 2**24  # shares are counted in these parts, so float32 holds each and its complement

_name_of = functools.lru_cache(64)(dtype_name)


class Mixture(NamedTuple):
    """What each sample takes from its partner, which is `shift` places before it, cyclically.

    The shift may also be `OPPOSITE`. The table has a column per sample. Its rows are the partner's
    share of every value; and for a sample whose share is 0, the top, bottom, left and right of a
    box.
    """

    table: Array
    shift: int
    blends: bool  # if not, every share is 0
    cuts: bool  # if not, every box is empty


def mix(array: Array, letters: str, mixture: Mixture, may_overwrite: bool) -> Array:
    if is_masked(array):
        raise TypeError("Only pads, crops and flips take masked arrays. Call .filled() first.")
    dtype, order = host_dtype(array.dtype), memory_order(array)
    if mixture.blends and dtype.kind not in "biufc":
        raise TypeError(f"MixUp takes numbers, but got dtype {dtype_name(array.dtype)}.")
    if not dtype.isnative:
        array, may_overwrite = array.astype(dtype.newbyteorder("=")), True
    backend = backend_of(array)
    cls = backend.pixel_class(array)
    host, scalar = host_view(array, Values((), mixture.table)), _name_of(array.dtype)
    if host is None or dtype.hasobject or (mixture.blends and scalar not in SCALARS):
        plain = backend.plain(array)
        if (result := _mix_on_cuda(plain, letters, order, mixture)) is not None:
            return backend.with_class(result, cls)

        def portably(own: Array, table: Array) -> Array:
            return _mix_portably(own, letters, mixture._replace(table=table))

        result = backend.over_shards(portably, plain, mixture.table, plain.shape)
        return backend.with_class(in_order(result, order), cls)
    result = _mix_natively(host, letters, order, scalar, mixture, may_overwrite)
    return backend.from_host(result, array.dtype, cls)


@dataclass(frozen=True, eq=False, kw_only=True)
class MixPass(WholePass):
    """For a GPU. Its inputs are the shift and the shape, and its choices a `Mixture`'s table."""

    blends: bool
    cuts: bool

    def run(self, array: Array, values: Values) -> Array:
        mixture = Mixture(values.choices, values.inputs[0], self.blends, self.cuts)
        return _mix_portably(array, self.letters, mixture)

    def native_form(self) -> None:
        return None  # the host mixes in place, which no pass can

    def cuda_form(self) -> CudaForm | None:
        if self.blends and dtype_name(self.dtype) not in SCALARS:
            return None
        share, *box = (Expr("draw", [1], data=Draw(row, 0, 0, 0)) for row in range(5))
        parameters = {
            "shift": input_symbols(0, 1),
            "share": [share],
            "box": box if self.cuts else [0] * 4,
        }
        return CudaForm("mix", parameters, {"blends": self.blends})


@functools.lru_cache(64)
def _mix_pass(letters: str, dtype: DType, order: Order, blends: bool, cuts: bool) -> MixPass:
    return MixPass(
        letters=letters,
        shape=input_symbols(1, len(letters)),
        source_dtype=dtype,
        dtype=dtype,
        order=order,
        batched=True,
        blends=blends,
        cuts=cuts,
    )


def _mix_on_cuda(array: Array, letters: str, order: Order, mixture: Mixture) -> Array:
    table, shift, blends, cuts = mixture
    values = Values((shift, *array.shape), table, batched=True)
    if not (suits_cuda(array, values) and letters[0] == "N" and shift):
        return None
    return run_on_cuda([_mix_pass(letters, array.dtype, order, blends, cuts)], array, values)


def _mix_natively(
    array: Host,
    letters: str,
    order: Order,
    scalar: str,
    mixture: Mixture,
    may_overwrite: bool,
) -> Host:
    axes, shape, has_rows_outside = _as_kernel_sees(array.shape, letters, order, mixture.cuts)
    source = array.transpose(axes)
    table = mixture.table if has_rows_outside else mixture.table[[0, 3, 4, 1, 2]]
    if not (source.flags.c_contiguous and source.flags.aligned):
        source, may_overwrite = np.ascontiguousarray(dense_copy(source)), True
    target = source if may_overwrite else np.empty_like(source)
    assert _native.kernels
    _native.kernels.mix(
        source.reshape(shape),
        target.reshape(shape),
        scalar,
        table,
        mixture.shift,
        get_num_threads(),
    )
    result = target.transpose(inverse(axes))
    return result if axes[0] == (order or (0,))[0] else in_order(result, order)


@functools.lru_cache(64)
def _as_kernel_sees(
    shape: tuple[int, ...], letters: str, order: Order, cuts: bool
) -> tuple[list[int], tuple[int, ...], bool]:
    """The axes in memory order with N first; N and a `MixShape`; and whether H is outside W."""
    axes = sorted(order or range(len(shape)), key=lambda axis: letters[axis] != "N")
    lengths = [shape[axis] for axis in axes]
    if not cuts:
        return axes, (lengths[0], 1, 1, 1, 1, math.prod(lengths[1:])), True
    height, width = (axes.index(letters.index(letter)) for letter in "HW")
    rows, columns = sorted((height, width))
    ends = itertools.pairwise((0, 1, rows, rows + 1, columns, columns + 1, len(axes)))
    return axes, tuple([math.prod(lengths[start:stop]) for start, stop in ends]), height < width


def _mix_portably(array: Array, letters: str, mixture: Mixture) -> Array:
    xp, axis = namespace(array), letters.index("N")
    if mixture.shift == 0:
        return backend_of(array).copy(array)

    def along(letter: str, numbers: Array) -> Array:
        return xp.reshape(numbers, tuple([numbers.shape[0] if x == letter else 1 for x in letters]))

    table, device = upload(mixture.table, array), device_of(array)
    share, top, bottom, left, right = (along("N", table[row, :]) for row in range(5))
    partners = backend_of(array).moved(lambda own: partners_of(own, mixture.shift, axis), array)
    result = array
    if mixture.cuts:
        rows, columns = (
            along(x, xp.arange(array.shape[letters.index(x)], device=device)) for x in "HW"
        )
        inside = ((rows >= top) & (rows < bottom)) & ((columns >= left) & (columns < right))
        result = select(inside, partners, array)
    if mixture.blends:
        result = select(share != 0, _blended(array, partners, share), result)
    return result


def _blended(array: Array, partners: Array, share: Array) -> Array:
    """The same steps in the same precision as the kernel, and so the same bits."""
    xp, dtype = namespace(array), host_dtype(array.dtype)
    working = widest(array, np.promote_types(dtype, np.float32))
    own, other, share = (xp.astype(each, working, copy=False) for each in (array, partners, share))
    given = share * (1 / WHOLE_SHARE)
    blended = own * (1 - given) + other * given
    if dtype.kind == "b":
        return blended > 0.5
    return xp.astype(xp.round(blended) if dtype.kind in "iu" else blended, array.dtype, copy=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Mix(Composite):
    """Shares are the partner's, in parts of `WHOLE_SHARE`. All is 0 for a sample left as it is."""

    label_share: Number
    pixel_share: Number
    box: tuple[Number, ...]  # top, bottom, left and right
    blends: bool
    classes: int | None
    # These serve stacked pictures alone.
    is_opposite: bool = False  # the partner has the sample's place in the reversed batch
    draws_for: str = "sample"  # or one for each "pair" of opposite samples, or for the "batch"
    smoothing: tuple[float, float] | None = None  # a factor and a shift for the mixed labels

    def effect(self) -> Effect:
        return Effect(moves=True, spares_masks=True)

    def numbers(self) -> Sequence[Number]:
        return self.pixel_share, *self.box

    def layers(self, numbers: Sequence[int]) -> Sequence[Layer]:
        share, *box = numbers
        return [Layer(1, share=share)] * (share > 0) if self.blends else [Layer(1, box)]

    def check_roles(self, step: object, pictures: set[str], rows: set[str | None]) -> None:
        if rows and self.is_opposite:
            raise TypeError(f"{step!r} mixes images and labels. For objects, use MixUp or CutMix.")
        if self.blends and (maps := sorted(pictures - {"image"})):
            raise TypeError(
                f"{step!r} blends two images, so no pixel would have one value in the {maps[0]}. "
                "Use CutMix, or pass the masks of instances."
            )
        if rows and not self.blends and (DICTS in rows or rows.isdisjoint(SHAPED_ROLES)):
            raise TypeError(
                f"{step!r} must know what it covers of each object. Give each sample a table of "
                "boxes, masks of instances or polygons, with the other rows beside it."
            )
