"""torch tensors: the way to the native kernels and back, and the gradient of a gather."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ..expressions._values import Values
from ..support._arrays import Array, DType, Host, check_dense, constant, memory_order
from ..support._imports import imported
from ..support._uploads import is_capturing as is_capturing, is_recording as is_recording
from . import _portable
from ._adjoint import adjoint
from ._gather import GatherPass

if torch.__version__ < "2.3.dev0":  # it compares as a version
    raise RuntimeError(
        f"Tensors need torch 2.3 or later, but this is {torch.__version__}. Upgrade it, or pass "
        "arrays or PIL images."
    )

_PLAIN_CLASSES = (torch.Tensor, torch.nn.Parameter)
_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_WIDE_UNSIGNED = frozenset({torch.uint16, torch.uint32, torch.uint64})
NUMPY_DTYPES = _WIDE_UNSIGNED | {
    *_SIGNED.values(),
    *(torch.bool, torch.uint8, torch.float16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128),
}
# torch's own operators refuse the other dtypes here or there, so those move as signed integers.
COMPUTABLE_DTYPES = (NUMPY_DTYPES - _WIDE_UNSIGNED) | {torch.bfloat16}

# Asked on every call, so looked up once.
_dispatch_modes, _jit_is_tracing = torch._C._len_torch_dispatch_stack, torch._C._is_tracing
_functorch_is_active = torch._C._are_functorch_transforms_active


def is_recorded(tensor: torch.Tensor) -> bool:
    """Whether a tracer, `torch.func` or a subclass must see each operation on this tensor."""
    return type(tensor) not in _PLAIN_CLASSES or is_traced()


def is_traced() -> bool:
    return _dispatch_modes() > 0 or _jit_is_tracing() or _is_transformed()


def _is_transformed() -> bool:
    return _functorch_is_active() or forward_ad._current_level >= 0


def needs_grad(tensor: torch.Tensor) -> bool:
    return tensor.requires_grad and torch.is_grad_enabled()


def pinned(tensor: torch.Tensor, axes: Collection[int]) -> torch.Tensor:
    """`torch.jit.trace` holds positions as constants, so make it refuse other lengths."""
    if not (axes and _jit_is_tracing()):
        return tensor
    return tensor.expand([int(n) if axis in axes else -1 for axis, n in enumerate(tensor.shape)])


def as_host(tensor: torch.Tensor) -> Host | None:
    """A NumPy view of the tensor, if working on that loses nothing."""
    looked = (
        look(tensor) if tensor.dtype in NUMPY_DTYPES and type(tensor) in _PLAIN_CLASSES else None
    )
    return looked and looked[1]


def as_hosts(items: list[Any]) -> list[Host] | None:
    """Views of all, if they are plain tensors that NumPy can show as they are."""
    if set(map(type, items)) != {torch.Tensor} or is_traced():
        return None
    if not items[0].is_nested and memory_order(items[0]):  # which a stack may keep
        return None
    try:
        return list(map(torch.Tensor.numpy, items))
    except (RuntimeError, TypeError):
        return None


def look(tensor: torch.Tensor) -> tuple[torch.dtype, Host] | None:
    """The dtype, and a NumPy view of the values or else of their bits, if that loses nothing."""
    if type(tensor) is not torch.Tensor:
        tensor = as_plain(tensor)
    if not tensor.is_cpu or type(tensor) not in _PLAIN_CLASSES or is_traced():
        return None
    try:
        return tensor.dtype, tensor.numpy()
    except (RuntimeError, TypeError):  # asking first would cost more than the view does
        check_dense(tensor)
    if needs_grad(tensor):
        return None
    return tensor.dtype, (tensor if tensor.dtype in NUMPY_DTYPES else _bits(tensor)).numpy(
        force=True
    )


def as_plain(tensor: torch.Tensor) -> torch.Tensor:
    """Without a class that holds pixels: torchvision's, or MONAI's, whose affine would go stale."""
    has_class = pixel_class(tensor) or hasattr(tensor, "affine")
    return tensor.as_subclass(torch.Tensor) if has_class else tensor


def from_array(array: Array) -> torch.Tensor:
    """Hand new memory of any library to torch."""
    if not isinstance(array, np.ndarray):
        return torch.utils.dlpack.from_dlpack(array)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return torch.from_numpy(array)


def wrapper(dtype: DType, cls: type | None = None) -> Callable[[Host], torch.Tensor]:
    """What makes a tensor, of a `tv_tensors` class if one is given, of a kernel's output."""
    if cls is not None:
        plain = wrapper(dtype)
        return lambda array: plain(array).as_subclass(cls)
    if isinstance(dtype, np.dtype):
        return torch.from_numpy if dtype.isnative else from_array
    if dtype in NUMPY_DTYPES:
        return torch.from_numpy
    return lambda bits: torch.from_numpy(bits).view(dtype)


def pixel_class(tensor: torch.Tensor) -> type[torch.Tensor] | None:
    """The tensor's `tv_tensors` class, if it has one that holds pixels."""
    return type(tensor) if is_pixel_class(type(tensor)) else None


def is_pixel_class(cls: type) -> bool:
    tv = imported("torchvision.tv_tensors")
    return tv is not None and issubclass(cls, (tv.Image, tv.Video, tv.Mask))


def encode(fill: Host, dtype: torch.dtype) -> Host:
    """A fill as the bits of a dtype that NumPy lacks."""
    with torch.utils._python_dispatch._disable_current_modes():
        return _bits(torch.tensor(np.asarray(fill, order="C"), device="cpu").to(dtype)).numpy()


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().resolve_conj().resolve_neg().view(_SIGNED[tensor.element_size()])


def moved(move: Callable[..., torch.Tensor], *tensors: torch.Tensor) -> torch.Tensor:
    """`move(*tensors)`, for a function that only moves elements, in whatever dtype they share."""
    dtype = tensors[0].dtype
    return move(*tensors) if dtype in COMPUTABLE_DTYPES else move(*map(_bits, tensors)).view(dtype)


def gather(pass_: GatherPass, tensor: torch.Tensor, values: Values) -> torch.Tensor:
    fills = [] if pass_.fill is None else [constant(pass_.fill, tensor, tensor.dtype)]
    return moved(lambda own, *fill: _portable.gather(pass_, own, values, *fill), tensor, *fills)


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """The same values in a dtype that torch has arithmetic for."""
    if tensor.dtype in COMPUTABLE_DTYPES:
        return tensor
    if tensor.dtype == torch.uint64:
        raise TypeError("torch has no arithmetic for uint64 on this device. Cast to int64 first.")
    if tensor.is_complex():
        return tensor.to(torch.complex64)
    return tensor.to(torch.float32 if tensor.is_floating_point() else torch.int64)


def has_own_gradient(tensor: torch.Tensor) -> bool:
    """Whether a gather of it goes through `WithAdjoint`."""
    return needs_grad(tensor) and not (_is_transformed() or _jit_is_tracing())


class WithAdjoint(torch.autograd.Function):
    """torch's own gradient of a gather adds atomically on CUDA, in no fixed order."""

    @staticmethod
    def forward(
        ctx: Any,
        tensor: torch.Tensor,
        pass_: GatherPass,
        values: Values,
        execute: Callable[[GatherPass, torch.Tensor, Values], torch.Tensor],
    ) -> torch.Tensor:
        ctx.pass_, ctx.shape, ctx.values = pass_, tuple(tensor.shape), values
        # Autograd forbids writing to a view that a Function returns, so return none.
        result = execute(pass_, tensor, values)
        return result.detach() if result._is_view() else result

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        (grad,) = grads
        sums = adjoint(ctx.pass_, widened(grad), ctx.values, ctx.shape)
        return sums.to(grad.dtype), None, None, None
