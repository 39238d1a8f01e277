"""The `out` argument: checked in full before anything is written."""

import numpy as np

from ..support._arrays import Array, Host, is_masked, is_tensor

_OVERLAP_EFFORT = 100_000  # the exact answer can take exponential time


def check_out(out: Array, source: Array, shape: tuple[int, ...]) -> None:
    if isinstance(source, np.ndarray):
        same_kind = isinstance(out, np.ndarray) and is_masked(out) == is_masked(source)
    elif is_tensor(source):
        same_kind = is_tensor(out)
    else:
        raise TypeError(f"out works with NumPy arrays and tensors, not {type(source).__name__}.")
    if not same_kind:
        raise TypeError(
            f"out is a {type(out).__name__}, but the input is a {type(source).__name__}."
        )
    for what, got, wanted in (
        ("shape", tuple(out.shape), shape),
        ("dtype", out.dtype, source.dtype),
        ("device", out.device, source.device),
    ):
        if got != wanted:
            raise ValueError(f"out has {what} {got}, but the result has {what} {wanted}.")
    check_memory(out, source)


def check_memory(out: Array, source: Array) -> None:
    """Check that `out` can be written to, and that this leaves the source as it is."""
    shape = tuple(out.shape)
    if 0 in shape or (is_tensor(out) and not _has_memory(out)):
        return
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError("out is read-only. Pass a writable array.")
    strides = out.stride() if is_tensor(out) else out.strides
    if any(stride == 0 and length > 1 for stride, length in zip(strides, shape, strict=True)):
        raise ValueError("out is a broadcast view, whose elements share memory. Pass a copy.")
    if (isinstance(source, np.ndarray) or is_tensor(source)) and overlaps(out, source):
        raise ValueError("out overlaps the input. Pass separate memory.")


def overlaps(first: Array, second: Array) -> bool:
    """Whether two arrays or tensors may share memory."""
    if any(is_tensor(each) and not _has_memory(each) for each in (first, second)):
        return False
    try:
        return np.shares_memory(_footprint(first), _footprint(second), _OVERLAP_EFFORT)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _has_memory(tensor: Array) -> bool:
    from ..executors._tensors import is_recorded

    return not (tensor.is_meta or is_recorded(tensor))


def _footprint(array: Array) -> Host:
    """An array at the same addresses, never to be read: a tensor's may be on a device."""
    if not is_tensor(array):
        return array
    size = array.element_size()
    interface = {
        "version": 3,
        "shape": tuple(array.shape),
        "strides": tuple(stride * size for stride in array.stride()),
        "typestr": f"|V{size}",
        "data": (array.data_ptr(), True),
    }
    return np.asarray(type("Footprint", (), {"__array_interface__": interface}))


def dense_order(out: Array) -> tuple[int, ...] | None:
    """The order of `out`'s axes in memory, if it is a NumPy array without gaps."""
    if type(out) is not np.ndarray:
        return None
    if out.flags.c_contiguous:
        return tuple(range(out.ndim))
    order = tuple(sorted(range(out.ndim), key=lambda axis: -out.strides[axis]))
    return order if out.transpose(order).flags.c_contiguous else None
