"""A pass: one run of a kernel over one array. Its sizes and parameters are expressions."""

import abc
import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..arrays import _native
from ..arrays._arrays import backend_of
from ..arrays._types import (
    SCALARS,
    Array,
    DType,
    Host,
    Order,
    dtype_name,
    host_dtype,
    storage_dtype,
)
from ..cuda._forms import CudaForm
from ..expr._code import compile_code
from ..expr._symbols import Number, is_constant, is_drawn
from ..expr._values import Values
from ..support._cache import cached_property
from ._regions import Extent, Spans, lengths_of

if TYPE_CHECKING:
    from .._kernels import Route as NativeRoute

MAX_BYTES = 2**60


class NativeForm(NamedTuple):
    """What the pass's class in csrc/passes is made from. It sees one sample, so no axis N."""

    name: str
    parameters: Mapping[str, Sequence[Number]]  # evaluated for each sample
    settings: Mapping[str, Any] = {}  # each an int, a float, a text or bytes, or a list of one kind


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

    @abc.abstractmethod
    def native_form(self) -> NativeForm | None:
        """None if there is no kernel for this, such as for a rare dtype."""

    def cuda_form(self) -> CudaForm | None:
        """None if a GPU runs the portable form."""
        return None

    @property
    @abc.abstractmethod
    def is_local(self) -> bool:
        """Whether a part of its output can be made from a part of its source."""

    @property
    def takes_window(self) -> bool:
        """Whether all of its output may need only a part of its source."""
        return False

    @property
    def may_skip_source(self) -> bool:
        """As `takes_window`, but also if the gain is too rare to narrow an array in memory."""
        return self.takes_window

    def computes_all_before(self, following: "Pass") -> bool:
        """Whether it computes all of its output, though `following` may keep only a part."""
        return True

    @abc.abstractmethod
    def narrowed(self, wanted: Spans, source: Extent) -> tuple[Spans, list["Pass"]]:
        """The window of the source that `wanted` of the output needs, and the passes for it.

        Only a local pass is asked. Each pixel must keep the bits that it has in the whole.
        """

    @property
    def chains(self) -> Sequence[Sequence["Pass"]]:
        """Lines of other passes that each start from its source. `run` also gets their results."""
        return ()

    def in_line(self) -> Sequence["Pass"]:
        """The passes that the kernels run for it, one after the other."""
        return [self]

    def sizes(self) -> Sequence[Number]:
        """What must be the same for samples that run together. If it is drawn, each runs alone."""
        return self.shape

    def absorb(self, gather: Any) -> "Pass | None":
        """One pass that gives what this and then `gather` would, if there is one."""
        if gather.only_copies and is_constant(self.when, 1):
            return dataclasses.replace(self, order=gather.order)
        return None

    def trimmed(self, gather: Any) -> "tuple[Pass, Pass]":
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

    @cached_property
    def for_cuda(self) -> dict[object, Any]:
        """A cache of GPU routes and adjoints, which are freed together with this pass."""
        return {}


class WholePass(Pass):
    """A pass that needs all of its source for any part of its output."""

    is_local = False

    def narrowed(self, wanted: Spans, source: Extent) -> tuple[Spans, list[Pass]]:
        raise TypeError(f"A {type(self).__name__} has no window.")


class KeepsOrder(Pass):
    """A pass whose kernel is slow, or wrong, with another order of the axes in memory."""

    def absorb(self, gather: Any) -> "Pass | None":
        orders = [tuple(each.order or range(len(self.shape))) for each in (self, gather)]
        return super().absorb(gather) if orders[0] == orders[1] else None


class SameOnCuda(Pass):
    """A pass whose kernel for a GPU takes what the host's takes, and serves the same calls."""

    def cuda_form(self) -> CudaForm | None:
        form = self.native_form()
        return form and CudaForm(*form)


class PointwisePass(Pass):
    """A pass that, if it is local, makes each pixel from the one in its place."""

    def narrowed(self, wanted: Spans, source: Extent) -> tuple[Spans, list[Pass]]:
        return dict(wanted), [dataclasses.replace(self, shape=lengths_of(wanted, self.shape))]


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
    passes = [part for each in passes for part in each.in_line()]
    forms = [form for each in passes if (form := each.native_form())]
    if len(forms) < len(passes) or len({each.batched for each in passes}) > 1:
        return None
    outputs, described = list(window), []
    for each, form in zip(passes, forms, strict=True):
        skip = int(each.batched)
        dtypes = each.source_dtype, each.dtype
        source, target = [(dtype_name(dtype), storage_dtype(dtype).itemsize) for dtype in dtypes]
        described.append(
            {
                "name": form.name,
                "letters": each.letters[skip:],
                "source": source,
                "target": target,
                "order": order_of_sample(each),
                "first": len(outputs),
                "parameters": {name: len(numbers) for name, numbers in form.parameters.items()},
                "settings": dict(form.settings),
            }
        )
        outputs += [each.when, *each.shape[skip:], *itertools.chain(*form.parameters.values())]
    keeps_dtype = all(each.dtype is passes[0].source_dtype for each in passes)
    return (
        compile_code(outputs, guards, draws=False),
        described,
        passes[0].sample_axis,
        is_ragged(passes),
        None if keeps_dtype else storage_dtype(passes[-1].dtype),
    )


def order_of_sample(pass_: Pass) -> list[int]:
    skip = int(pass_.batched)
    return [axis - skip for axis in pass_.order or range(len(pass_.shape))][skip:]


def is_ragged(passes: Sequence[Pass]) -> bool:
    return any(is_drawn(size) for each in passes for size in each.sizes())


def has_kernel_type(dtype: DType) -> bool:
    """Whether the kernels can compute with it: a real dtype, in native byte order."""
    return dtype_name(dtype) in SCALARS and host_dtype(dtype).isnative


def check_size(shape: Sequence[int], dtype: DType) -> None:
    # A tracer's lengths are left out, as comparing them would tie its graph to their values.
    count = math.prod([length for length in shape if type(length) is int and length])
    if count * max(host_dtype(dtype).itemsize, 1) > MAX_BYTES:
        raise ValueError(f"An output of shape {tuple(shape)} is too big: the limit is 2**60 bytes.")


def host_view(array: Array, values: Values) -> Host | None:
    """The memory that the kernels would read, if they can serve this array and these draws."""
    memory = backend_of(array).memory(array) if values.are_on_host else None
    if memory is not None and _native.kernels is None:
        _native.warn_of_slow_call()
    return memory if _native.kernels else None
