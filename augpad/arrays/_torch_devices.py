"""torch's devices and graphs: numbers reach them without a wait, and constants only once."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..support._cache import Cache
from ._types import Host

_MAX_KEPT_BYTES = 2**20
_CUDA = "cuda"  # the type of its devices
_ASSERTS_LATER: tuple[str, ...] = (_CUDA, "meta")

# By content, and then by CUDA stream, as a copy is only ordered with the work of its own.
_kept: Cache[dict[object, torch.Tensor]] = Cache(512)
_captured: dict[int, torch.Tensor] = {}  # a CUDA graph holds only the address, so these stay

_MODE_KEYS = torch._C._TorchDispatchModeKey


def is_recording() -> bool:
    """Whether a graph is being made, or the tensors are fake."""
    modes = map(torch._C._get_dispatch_mode, (_MODE_KEYS.FAKE, _MODE_KEYS.PROXY))
    return any(mode is not None for mode in modes) or torch._C._is_tracing()


def is_cuda(device: torch.device) -> bool:
    return device.type == _CUDA


def is_nvidias(device: torch.device) -> bool:
    """torch calls AMD's GPUs "cuda" too."""
    return is_cuda(device) and torch.version.cuda is not None


def is_capturing(device: torch.device) -> bool:
    return is_cuda(device) and not is_recording() and torch.cuda.is_current_stream_capturing()


def is_readable(tensor: torch.Tensor) -> bool:
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return _has_values(tensor) and not (is_wrapped or is_recording())


def _has_values(tensor: torch.Tensor) -> bool:
    return not tensor.is_meta


def require(holds: torch.Tensor, message: str) -> None:
    while torch._C._functorch.is_functorch_wrapped_tensor(holds):  # so all that vmap maps over
        holds = torch._C._functorch.get_unwrapped(holds)
    with torch._C._DisableFuncTorch():
        if holds.device.type in _ASSERTS_LATER or is_recording():
            torch._assert_async(holds.all(), message)
        elif not holds.all():
            raise ValueError(message)


def upload(
    values: Host | torch.Tensor, device: torch.device, dtype: torch.dtype | None
) -> torch.Tensor:
    """The cast comes first, as MPS has no float64.

    Only CUDA has taken the memory over when a copy that does not wait returns. MPS reads it later,
    when it may have been freed (PyTorch's issue 139550).
    """
    if isinstance(values, torch.Tensor):
        return values.to(dtype=dtype).to(device, non_blocking=is_cuda(device) and values.is_cpu)
    if device.type == "cpu" or is_recording():
        return _as_tensor(values, dtype).to(device, non_blocking=is_cuda(device))
    with _unobserved():
        return send(_as_tensor(values, dtype), device)


def constant(values: Host, device: torch.device, dtype: torch.dtype | None) -> torch.Tensor:
    """The result is shared, so it must be neither written to nor handed to the user."""
    if device.type == "cpu":
        return _as_tensor(values, dtype)
    if is_recording():  # the graph holds it on the device
        return torch.tensor(np.asarray(values, order="C"), dtype=dtype, device=device)
    content = values.tobytes(), values.dtype, values.shape, device, dtype
    is_small = values.nbytes <= _MAX_KEPT_BYTES
    copies = _kept.get(content) or _kept.keep(content if is_small else None, {})
    if is_capturing(device):  # which has begun by waiting for every stream
        for tensor in copies.values():
            return _captured.setdefault(id(tensor), tensor)
        raise RuntimeError(
            "A CUDA graph cannot upload augpad's constants while it is captured. Make the same "
            "call once before the capture, as a warm-up."
        )
    stream = torch.cuda.current_stream(device) if is_cuda(device) else None
    if stream not in copies:
        copies[stream] = upload(values, device, dtype)
    return copies[stream]


def _as_tensor(values: Host, dtype: torch.dtype | None) -> torch.Tensor:
    return torch.tensor(np.asarray(values, order="C"), device="cpu").to(dtype=dtype)


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """torch keeps the pinned copy until the device has read it, so the tensor is free at once."""
    if is_cuda(device) and tensor.is_cpu:  # the driver may wait to copy memory that is not pinned
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextlib.contextmanager
def _unobserved() -> Iterator[None]:
    """What is made here is a plain tensor, which may outlive `torch.func` and inference mode."""
    with _disable_current_modes(), torch._C._DisableFuncTorch(), torch.inference_mode(False):
        yield


HAS_OPERATORS = hasattr(torch.library, "EffectType")


def needs_operators(what: str, remedy: str) -> None:
    if not HAS_OPERATORS:
        raise RuntimeError(
            f"{what} needs torch 2.10 or later, but this is {torch.__version__}. Upgrade it, or "
            f"{remedy}."
        )
