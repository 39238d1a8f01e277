"""Plans on torch tensors: the way to the native kernels and back, devices, and gradients."""

import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from . import _native, _portable
from ._adjoint import adjoint
from ._arrays import Array, Host, check_dense, constant
from ._plan import Plan

_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_WIDE_UNSIGNED = frozenset({torch.uint16, torch.uint32, torch.uint64})
NUMPY_DTYPES = _WIDE_UNSIGNED | {
    *_SIGNED.values(),
    *(torch.bool, torch.uint8, torch.float16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128),
}
# torch's own operators refuse the other dtypes here or there, so those move as signed integers.
COMPUTABLE_DTYPES = (NUMPY_DTYPES - _WIDE_UNSIGNED) | {torch.bfloat16}


def is_recorded(tensor: torch.Tensor) -> bool:
    """Whether a tracer, `torch.func` or a subclass must see each operation on this tensor."""
    return type(tensor) not in (torch.Tensor, torch.nn.Parameter) or is_traced()


def is_traced() -> bool:
    return torch._C._len_torch_dispatch_stack() > 0 or torch._C._is_tracing() or _is_transformed()


def _is_transformed() -> bool:
    return (
        torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0
    )


def needs_grad(tensor: torch.Tensor) -> bool:
    return tensor.requires_grad and torch.is_grad_enabled()


def as_host(tensor: torch.Tensor) -> Host | None:
    """A NumPy view of the tensor, if working on that loses nothing."""
    if not tensor.is_cpu or tensor.dtype not in NUMPY_DTYPES or is_recorded(tensor):
        return None
    try:
        return tensor.numpy()
    except (RuntimeError, TypeError):  # asking first would cost more than the view does
        check_dense(tensor)
        return None if needs_grad(tensor) else tensor.numpy(force=True)


def from_array(array: Host, finished: Plan | None = None) -> torch.Tensor:
    """Hand new memory to torch. `finished` is the plan, if a kernel has run all of it."""
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return wrapper(finished)(array) if finished else torch.from_numpy(array)


def wrapper(plan: Plan) -> Callable[[Host], torch.Tensor]:
    """What makes a tensor of the output of a kernel that has run all of `plan`."""
    if plan.conversion and plan.conversion.dtype == "bfloat16":
        return lambda bits: torch.from_numpy(bits).view(torch.bfloat16)
    return torch.from_numpy


def pixel_class(tensor: torch.Tensor) -> type[torch.Tensor] | None:
    """The tensor's `tv_tensors` class, if it has one that holds pixels."""
    tv = sys.modules.get("torchvision.tv_tensors")
    return type(tensor) if tv and isinstance(tensor, (tv.Image, tv.Video, tv.Mask)) else None


def execute(plan: Plan, tensor: torch.Tensor, choices: Array, indices: Host | None) -> torch.Tensor:
    if type(tensor) is not torch.Tensor and (cls := pixel_class(tensor)):
        return execute(plan, tensor.as_subclass(torch.Tensor), choices, indices).as_subclass(cls)
    if needs_grad(tensor) and not (_is_transformed() or torch._C._is_tracing()):
        moved = _Gather.apply(_picked(tensor, indices), plan.geometry(), choices)
        return _portable.finish(plan, moved, choices)
    if not is_recorded(tensor):
        if tensor.is_cpu and _native.kernels:
            return _run_native(plan, tensor, choices, indices)
        if tensor.is_cuda and os.environ.get("AUGPAD_TRITON") == "1":
            from . import _triton

            if _triton.serves(plan, tensor):
                return _triton.run(plan, tensor, choices, indices)
    return _portable.finish(plan, _gather(plan, _picked(tensor, indices), choices), choices)


def _picked(tensor: torch.Tensor, indices: Host | None) -> torch.Tensor:
    return tensor if indices is None else tensor[constant(indices, tensor)]


def _run_native(
    plan: Plan, tensor: torch.Tensor, choices: Array, indices: Host | None
) -> torch.Tensor:
    array = as_host(tensor)
    if array is not None:
        output, complete = _native.run(plan, array, choices, indices, None)
        result = from_array(output, plan if complete else None)
    else:

        def encode(fill: Host) -> Host:
            return _bits(constant(fill, tensor, tensor.dtype)).numpy()

        output, complete = _native.run(plan, _bits(tensor).numpy(), choices, indices, None, encode)
        result = torch.from_numpy(output).view(tensor.dtype)
    return result if complete else _portable.finish(plan, result, choices)


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().resolve_conj().resolve_neg().view(_SIGNED[tensor.element_size()])


def _gather(plan: Plan, tensor: torch.Tensor, choices: Array) -> torch.Tensor:
    if tensor.dtype in COMPUTABLE_DTYPES:
        return _portable.gather(plan, tensor, choices)
    fill = None if plan.fill is None else _bits(constant(plan.fill, tensor, tensor.dtype))
    return _portable.gather(plan, _bits(tensor), choices, fill).view(tensor.dtype)


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """The same values in a dtype that torch has arithmetic for."""
    if tensor.dtype in COMPUTABLE_DTYPES:
        return tensor
    if tensor.dtype == torch.uint64:
        raise TypeError("torch has no arithmetic for uint64 on this device. Cast to int64 first.")
    if tensor.is_complex():
        return tensor.to(torch.complex64)
    return tensor.to(torch.float32 if tensor.is_floating_point() else torch.int64)


class _Gather(torch.autograd.Function):
    """torch's own gradient of a gather adds atomically on CUDA, in no fixed order."""

    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor, plan: Plan, choices: Array) -> torch.Tensor:
        ctx.plan, ctx.shape, ctx.choices = plan, tuple(tensor.shape), choices
        # Autograd forbids writing to a view that a Function returns, so return none.
        result = execute(plan, tensor, choices, None)
        return result.detach() if result._is_view() else result

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        (grad,) = grads
        return adjoint(ctx.plan, widened(grad), ctx.choices, ctx.shape).to(grad.dtype), None, None
