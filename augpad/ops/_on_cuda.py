"""Hands passes to a GPU's kernels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..arrays import _native
from ..arrays._arrays import backend_of
from ..arrays._types import Array, Host
from ..cuda._forms import CudaPass
from ..expr._values import Values
from ._pass import Pass, compile_route, order_of_sample

if TYPE_CHECKING:
    from ..cuda._route import CudaRoute


def suits_cuda(array: Array, values: Values) -> bool:
    """Whether the kernels can serve this array and these draws, which the host evaluates."""
    is_on_cuda = backend_of(array).takes_cuda_kernels(array)
    return is_on_cuda and values.are_on_host and _native.kernels is not None


def run_on_cuda(
    passes: Sequence[Pass], array: Array, values: Values, indices: Host | None = None
) -> Array:
    """Their result, or None unless one kernel can run them all. The last ignores its `when`."""
    if not suits_cuda(array, values):
        return None
    prepared, key = passes[-1].for_cuda, tuple(passes)
    if key not in prepared:
        prepared[key] = cuda_route(passes)
    return prepared[key] and prepared[key].run(array, values, indices)


def cuda_route(passes: Sequence[Pass]) -> "CudaRoute | None":
    """None unless all the passes have kernels for a GPU."""
    from ..cuda._route import CudaRoute

    parts, described = [part for each in passes for part in each.in_line()], []
    for each in parts:
        form, skip, is_last = each.cuda_form(), int(each.batched), each is parts[-1]
        if form is None or each.batched != parts[0].batched or len(each.shape) == skip:
            return None
        described.append(
            CudaPass(
                form._replace(is_view=False) if is_last else form,
                each.letters[skip:],
                each.shape[skip:],
                order_of_sample(each),
                each.source_dtype,
                each.dtype,
                1 if is_last else each.when,  # as on the host, it writes the output in any case
            )
        )

    def on_host(tensor: Array, values: Values) -> Array:
        route, backend = compile_route(passes), backend_of(tensor)
        if not (route and route.has_passes):
            (only,) = passes
            return only.run(tensor, values)
        memory = backend.memory(tensor)
        assert memory is not None
        result = route.run(memory, values.inputs, values.choices, None, None)
        return backend.from_host(result, parts[-1].dtype)

    return CudaRoute(described, parts[0].sample_axis, on_host)
