"""The back end for torch. This is imported once a tensor is at hand, or is asked for."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ..support._imports import imported
from . import _torch_devices as devices
from ._backend import Backend
from ._types import Array, DType, Host, Order, inverse

if torch.__version__ < "2.3.dev0":  # it compares as a version
    raise RuntimeError(
        f"Tensors need torch 2.3 or later, but this is {torch.__version__}. Upgrade it, or pass "
        "arrays or PIL images."
    )

_PLAIN_CLASSES = (torch.Tensor, torch.nn.Parameter)
_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_WIDE_UNSIGNED = frozenset({torch.uint16, torch.uint32, torch.uint64})
_NUMPY_DTYPES = _WIDE_UNSIGNED | {
    *_SIGNED.values(),
    *(torch.bool, torch.uint8, torch.float16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128),
}
# torch's own operators refuse the other dtypes here or there, so those move as signed integers.
_COMPUTABLE_DTYPES = (_NUMPY_DTYPES - _WIDE_UNSIGNED) | {torch.bfloat16}

# Asked on every call, so looked up once.
_dispatch_modes, _jit_is_tracing = torch._C._len_torch_dispatch_stack, torch._C._is_tracing
_functorch_is_active = torch._C._are_functorch_transforms_active


_DEVICES_WITHOUT_FLOAT64: tuple[str, ...] = ("mps",)
_TV_CLASSES = ("Image", "Video", "Mask", "BoundingBoxes", "KeyPoints")


def _is_transformed() -> bool:
    return _functorch_is_active() or forward_ad._current_level >= 0


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().resolve_conj().resolve_neg().view(_SIGNED[tensor.element_size()])


class Torch(Backend):
    channels_first = traces_with_symbols = True
    noun = "a tensor"

    def kind(self, array: Array) -> str:
        """Either "tensor", or the name of the tensor's `tv_tensors` class."""
        tv = None if type(array) is torch.Tensor else imported("torchvision.tv_tensors")
        for name in _TV_CLASSES if tv else ():
            if isinstance(array, getattr(tv, name, ())):
                return name
        return "tensor"

    def check(self, array: Array) -> None:
        if array.is_nested:
            cause, remedy = "nested", "Call .unbind() and pass the parts"
        elif array.is_quantized:
            cause, remedy = "quantised", "Call .dequantize() or .int_repr() first"
        elif array.layout is not torch.strided:
            cause, remedy = f"sparse or otherwise not strided ({array.layout})", "Call .to_dense()"
        else:
            return
        raise TypeError(f"Got a tensor that is {cause}, but augpad takes dense tensors. {remedy}.")

    # Devices -------------------------------------------------------------------------------------

    def is_accelerated(self, array: Array) -> bool:
        return not array.is_cpu

    def lacks_float64(self, array: Array) -> bool:
        return array.device.type in _DEVICES_WITHOUT_FLOAT64

    def to_host(self, array: Array) -> Host:
        return (array if array.dtype in _NUMPY_DTYPES else array.float()).numpy(force=True)

    def upload(self, values: Array, like: Array, dtype: Any = None) -> Array:
        return devices.upload(values, like.device, dtype)

    def constant(self, values: Host, like: Array, dtype: Any = None) -> Array:
        return devices.constant(values, like.device, dtype)

    def is_nvidias(self, device: torch.device) -> bool:
        return devices.is_nvidias(device)

    def with_index(self, device: torch.device) -> torch.device:
        """The device that "cuda" stands for on this thread."""
        return torch.empty(0, device=device).device

    def to_device(self, array: Array, device: Any) -> Array:
        return array if array.device == device else devices.send(array, device)

    # The native kernels --------------------------------------------------------------------------

    def form_of(self, array: Array) -> tuple[torch.dtype, Host] | None:
        """The dtype and `memory`, in one call, as C++ asks this of each tensor."""
        if type(array) is not torch.Tensor:
            array = self.plain(array) if self._holds_pixels(array) else array
        if not array.is_cpu or type(array) not in _PLAIN_CLASSES:
            return None
        if _dispatch_modes() > 0 or _jit_is_tracing() or _is_transformed():
            return None
        try:
            return array.dtype, array.numpy()
        except (RuntimeError, TypeError):  # asking first would cost more than the view does
            self.check(array)
        if self.needs_gradient(array):
            return None
        viewable = array if array.dtype in _NUMPY_DTYPES else _bits(array)
        return array.dtype, viewable.numpy(force=True)

    def memory(self, array: Array) -> Host | None:
        form = self.form_of(array)
        return form and form[1]

    def takes_cuda_kernels(self, array: Array) -> bool:
        if type(array) not in _PLAIN_CLASSES or not devices.is_nvidias(array.device):
            return False
        if (
            os.environ.get("AUGPAD_CUDA") == "0"
            or self.is_traced(array)
            or self.needs_gradient(array)
        ):
            return False
        try:
            has_memory = array.data_ptr() != 0
        except RuntimeError:  # as under the vmap of `torch.autograd`
            return False
        # These flags stand for a change of the values that torch has not made yet.
        return has_memory and not (array.is_conj() or array.is_neg())

    def as_host(self, array: Array) -> Host | None:
        is_plain = array.dtype in _NUMPY_DTYPES and type(array) in _PLAIN_CLASSES
        return self.memory(array) if is_plain else None

    def as_hosts(self, arrays: Sequence[Any]) -> list[Host] | None:
        if set(map(type, arrays)) != {torch.Tensor} or self.is_traced(arrays[0]):
            return None
        if not arrays[0].is_nested and self.memory_order(arrays[0]):  # which a stack may keep
            return None
        try:
            return list(map(torch.Tensor.numpy, arrays))
        except (RuntimeError, TypeError):
            return None

    def wrapper(self, dtype: DType, cls: type | None = None) -> Callable[[Host], Array]:
        if cls is not None:
            plain = self.wrapper(dtype)
            return lambda array: plain(array).as_subclass(cls)
        if isinstance(dtype, np.dtype):
            return torch.from_numpy if dtype.isnative else self.from_array
        if dtype in _NUMPY_DTYPES:
            return torch.from_numpy
        return lambda bits: torch.from_numpy(bits).view(dtype)

    def from_array(self, array: Array) -> torch.Tensor:
        """Hand new memory of any library to torch."""
        if not isinstance(array, np.ndarray):
            return torch.utils.dlpack.from_dlpack(array)
        if not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        return torch.from_numpy(array)

    def encode(self, fill: Host, dtype: torch.dtype) -> Host:
        """A fill as the bits of a dtype that NumPy lacks."""
        with torch.utils._python_dispatch._disable_current_modes():
            return _bits(torch.tensor(np.asarray(fill, order="C"), device="cpu").to(dtype)).numpy()

    def footprint(self, array: Array) -> Host | None:
        if array.is_meta or type(array) not in _PLAIN_CLASSES or self.is_traced(array):
            return None
        size = array.element_size()
        interface = {
            "version": 3,
            "shape": tuple(array.shape),
            "strides": tuple(stride * size for stride in array.stride()),
            "typestr": f"|V{size}",
            "data": (array.data_ptr(), False),
        }
        return np.asarray(type("Footprint", (), {"__array_interface__": interface}))

    def is_written_through(self, array: Array, view: Host) -> bool:
        if array.data_ptr() != view.ctypes.data:
            return False
        torch.autograd.graph.increment_version(array)
        return True

    # Subclasses ----------------------------------------------------------------------------------

    def is_pixel_class(self, cls: type) -> bool:
        tv = imported("torchvision.tv_tensors")
        return tv is not None and issubclass(cls, (tv.Image, tv.Video, tv.Mask))

    def pixel_class(self, array: Array) -> type | None:
        return type(array) if self.is_pixel_class(type(array)) else None

    def _holds_pixels(self, array: Array) -> bool:
        return self.is_pixel_class(type(array)) or hasattr(array, "affine")

    def plain(self, array: Array) -> Array:
        """Without torchvision's class, or MONAI's, whose affine would go stale."""
        if type(array) is torch.Tensor or (
            self.kind(array) == "tensor" and not hasattr(array, "affine")
        ):
            return array
        return array.as_subclass(torch.Tensor)

    def with_class(self, array: Array, cls: type | None) -> Array:
        return array.as_subclass(cls) if cls else array

    def wrap_like(self, array: Array, model: Array, **changes: Any) -> Array:
        if self.kind(model) == "tensor":
            return array
        return sys.modules["torchvision.tv_tensors"].wrap(array, like=model, **changes)

    # Traces and gradients ------------------------------------------------------------------------

    def is_traced(self, array: Array = None) -> bool:
        return _dispatch_modes() > 0 or _jit_is_tracing() or _is_transformed()

    def is_recording(self, array: Array) -> bool:
        return devices.is_recording()

    def is_capturing(self, array: Array) -> bool:
        return devices.is_capturing(array.device)

    def is_readable(self, array: Array) -> bool:
        return devices.is_readable(array)

    def draws_in_place(self, array: Array) -> bool:
        return not (array.is_cpu or self.lacks_float64(array))  # draws may need float64

    def require(self, holds: Array, message: str) -> None:
        devices.require(holds, message)

    def pin_lengths(self, array: Array, axes: Collection[int]) -> Array:
        if not (axes and _jit_is_tracing()):
            return array
        return array.expand([int(n) if axis in axes else -1 for axis, n in enumerate(array.shape)])

    def needs_gradient(self, array: Array) -> bool:
        return array.requires_grad and torch.is_grad_enabled()

    def detach(self, array: Array) -> Array:
        return array.detach()

    def takes_adjoint(self, array: Array) -> bool:
        return self.needs_gradient(array) and not (_is_transformed() or _jit_is_tracing())

    def with_adjoint(
        self, array: Array, forward: Callable[[Array], Array], adjoint: Callable[[Array], Array]
    ) -> Array:
        return _WithAdjoint.apply(array, forward, adjoint)

    # Moving elements -----------------------------------------------------------------------------

    def memory_order(self, array: Array) -> Order:
        if array.ndim not in (4, 5) or array.is_contiguous():
            return None
        order = (0, *range(2, array.ndim), 1)
        return order if array.permute(order).is_contiguous() else None

    def in_order(self, array: Array, order: Order) -> Array:
        if order:
            return array.permute(order).contiguous().permute(inverse(order))
        return array if array.is_contiguous() else array.contiguous()  # which drops a class

    def copy(self, array: Array) -> Array:
        return array.clone()

    def moved(self, move: Callable[..., Array], *arrays: Array) -> Array:
        dtype = arrays[0].dtype
        return (
            move(*arrays) if dtype in _COMPUTABLE_DTYPES else move(*map(_bits, arrays)).view(dtype)
        )

    def widened(self, array: Array) -> Array:
        """The same values in a dtype that torch has arithmetic for."""
        if array.dtype in _COMPUTABLE_DTYPES:
            return array
        if array.dtype == torch.uint64:
            raise TypeError(
                "torch has no arithmetic for uint64 on this device. Cast to int64 first."
            )
        if array.is_complex():
            return array.to(torch.complex64)
        return array.to(torch.float32 if array.is_floating_point() else torch.int64)

    def take(self, array: Array, index: Array, axis: int) -> Array:
        """The array API's version would first look for negative indices."""
        return self.moved(lambda own: own.index_select(axis, index), array)

    def take_along(self, array: Array, index: Array, axis: int) -> Array:
        """The array API's version would first copy the broadcast index."""
        shape = (*array.shape[:axis], index.shape[axis], *array.shape[axis + 1 :])
        return self.moved(lambda own: own.gather(axis, index.expand(shape)), array)


class _WithAdjoint(torch.autograd.Function):
    """torch's own gradient of a gather adds atomically on CUDA, in no fixed order."""

    @staticmethod
    def forward(
        ctx: Any,
        tensor: Array,
        forward: Callable[[Array], Array],
        adjoint: Callable[[Array], Array],
    ) -> torch.Tensor:
        ctx.adjoint, result = adjoint, forward(tensor)
        # Autograd forbids writing to a view that a Function returns, so return none.
        return result.detach() if result._is_view() else result

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        (grad,) = grads
        return ctx.adjoint(TORCH.widened(grad)).to(grad.dtype), None, None


TORCH = Torch()
