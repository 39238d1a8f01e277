"""A pass: one run of a kernel over one array. Its sizes and parameters are expressions."""

import abc
import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..expressions._code import compile_code
from ..expressions._symbols import Number, is_constant, is_drawn
from ..expressions._values import Values
from ..support import _native
from ..support._arrays import Array, DType, Order, dtype_name, host_dtype, storage_dtype
from ..support._cache import cached_property

if TYPE_CHECKING:
    from .._kernels import Route as NativeRoute
    from ._gather import GatherPass

MAX_BYTES = 2**60

Span: TypeAlias = tuple[Number, Number]  # of an axis: the first index, and the one past the last


class NativeForm(NamedTuple):
    """What the pass's class in csrc/passes is made from. It sees one sample, so no axis N."""

    name: str
    parameters: Sequence[Number]  # evaluated for each sample
    integers: Sequence[int] = ()
    reals: Sequence[float] = ()
    blobs: Sequence[bytes] = ()


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Pass(abc.ABC):
    """The fields describe the output. Only a gather, or what absorbs one, changes the axes."""

    letters: str  # one per axis, as in a layout
    shape: tuple[Number, ...]
    source_dtype: DType
    dtype: DType
    order: Order = None
    batched: bool = False  # axis 0 holds samples, each with its own draws
    to_tensor: bool = False
    when: Number = 1  # a sample for which this is 0 stays as it is, so shape and dtype must too

    @abc.abstractmethod
    def run(self, array: Array, values: Values) -> Array:
        """The portable form, for any array library. It may ignore `when` and `order`."""

    def native_form(self) -> NativeForm | None:
        """None if there is no kernel for this, such as for a rare dtype."""
        return None

    def sizes(self) -> Sequence[Number]:
        """What must be the same for samples that run together. If it is drawn, each runs alone."""
        return self.shape

    def absorb(self, gather: "GatherPass") -> "Pass | None":
        """One pass that gives what this and then `gather` would, if there is one."""
        if gather.only_copies and is_constant(self.when, 1):
            return dataclasses.replace(self, order=gather.order)
        return None

    def trimmed(self, gather: "GatherPass") -> "tuple[Pass, GatherPass]":
        """This pass without the pixels that `gather` would drop, and the gather to follow it."""
        return self, gather

    @property
    def sample_axis(self) -> int:
        """The source's axis that holds the samples, or -1."""
        return 0 if self.batched else -1

    @cached_property
    def compiled(self) -> "NativeRoute | None":
        """This pass alone, for when the passes around it cannot run natively."""
        route = compile_route([self])
        return route if route and route.has_passes else None


def compile_route(
    passes: Sequence[Pass], guards: Sequence[Number] = (), window: Sequence[Number] = ()
) -> "NativeRoute | None":
    """Unless all the passes have kernels, the result has none, and only checks the guards."""
    if _native.kernels is None:
        return None
    if passes and (arguments := route_arguments(passes, guards, window)):
        return _native.kernels.Route(*arguments)
    code = compile_code(() if passes else window, guards, draws=False)
    return _native.kernels.Route(code, [], -1, False, None)


def route_arguments(
    passes: Sequence[Pass], guards: Sequence[Number] = (), window: Sequence[Number] = ()
) -> tuple[Any, ...] | None:
    """What the kernels' `Route` is made from, if they can run all these passes."""
    forms = [form for each in passes if (form := each.native_form())]
    if len(forms) < len(passes) or len({each.batched for each in passes}) > 1:
        return None
    outputs, described = list(window), []
    for each, form in zip(passes, forms, strict=True):
        skip = int(each.batched)
        order = [axis - skip for axis in each.order or range(len(each.shape))][skip:]
        dtypes = each.source_dtype, each.dtype
        types = [(_scalar_number(dtype), storage_dtype(dtype).itemsize) for dtype in dtypes]
        described.append((form.name, each.letters[skip:], *types, order, len(outputs), *form[2:]))
        outputs += [each.when, *each.shape[skip:], *form.parameters]
    keeps_dtype = all(each.dtype is passes[0].source_dtype for each in passes)
    return (
        compile_code(outputs, guards, draws=False),
        described,
        passes[0].sample_axis,
        is_ragged(passes),
        None if keeps_dtype else storage_dtype(passes[-1].dtype),
    )


def is_ragged(passes: Sequence[Pass]) -> bool:
    return any(is_drawn(size) for each in passes for size in each.sizes())


def has_kernel_type(dtype: DType) -> bool:
    """Whether the kernels can compute with it: a real dtype, in native byte order."""
    return dtype_name(dtype) in SCALARS and host_dtype(dtype).isnative


# In the order of `Scalar` in csrc/basics.h.
SCALARS = (
    *("bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"),
    *("float16", "bfloat16", "float32", "float64"),
)


def _scalar_number(dtype: DType) -> int:
    name = dtype_name(dtype)
    return SCALARS.index(name) if name in SCALARS else len(SCALARS)


def check_size(shape: Sequence[int], dtype: DType) -> None:
    # A tracer's lengths are left out, as comparing them would tie its graph to their values.
    count = math.prod([length for length in shape if type(length) is int and length])
    if count * max(host_dtype(dtype).itemsize, 1) > MAX_BYTES:
        raise ValueError(f"An output of shape {tuple(shape)} is too big: the limit is 2**60 bytes.")
