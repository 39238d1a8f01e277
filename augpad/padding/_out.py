"""The `out` argument: checked in full before anything is written."""

import numpy as np

from ..arrays._arrays import backend_of, is_array
from ..arrays._types import Array
from ..batch._fields import kind_of

_OVERLAP_EFFORT = 100_000  # the exact answer can take exponential time


def check_out(out: Array, source: Array, shape: tuple[int, ...]) -> None:
    if kind_of(source) == "array" and not isinstance(source, np.ndarray):
        raise TypeError(f"out works with NumPy arrays and tensors, not {type(source).__name__}.")
    if backend_of(out) is not backend_of(source) or not is_array(out):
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
    shape, memory = tuple(out.shape), backend_of(out).footprint(out)
    if 0 in shape or memory is None:
        return
    if not memory.flags.writeable:
        raise ValueError("out is read-only. Pass a writable array.")
    strides = memory.strides
    if any(stride == 0 and length > 1 for stride, length in zip(strides, shape, strict=True)):
        raise ValueError("out is a broadcast view, whose elements share memory. Pass a copy.")
    if overlaps(out, source):
        raise ValueError("out overlaps the input. Pass separate memory.")


def overlaps(first: Array, second: Array) -> bool:
    """Whether two arrays or tensors may share memory."""
    one, other = (backend_of(each).footprint(each) for each in (first, second))
    if one is None or other is None:
        return False
    try:
        return np.shares_memory(one, other, _OVERLAP_EFFORT)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def dense_order(out: Array) -> tuple[int, ...] | None:
    """The order of `out`'s axes in memory, if it is a NumPy array without gaps."""
    if type(out) is not np.ndarray:
        return None
    if out.flags.c_contiguous:
        return tuple(range(out.ndim))
    order = tuple(sorted(range(out.ndim), key=lambda axis: -out.strides[axis]))
    return order if out.transpose(order).flags.c_contiguous else None
