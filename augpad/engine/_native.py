"""The native executor: hands plans to the C++ kernels."""

import importlib
import os
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ._arrays import Host
from ._plan import Plan
from ._threads import get_num_threads

if TYPE_CHECKING:
    from .._kernels import Kernel


def _load() -> Any:
    if os.environ.get("AUGPAD_SIMD", "") not in ("", "baseline"):
        warnings.warn(
            f"AUGPAD_SIMD={os.environ['AUGPAD_SIMD']} is ignored: the only setting is 'baseline'.",
            RuntimeWarning,
            stacklevel=1,
        )
    try:
        module = importlib.import_module("augpad._kernels")
    except ImportError as error:
        warnings.warn(
            f"augpad's native kernels did not load ({error}), so it runs on its portable executor: "
            "same results, much slower. Reinstall it with a C++ compiler to get them.",
            RuntimeWarning,
            stacklevel=1,
        )
        return None
    module.set_thread_policy(get_num_threads)
    return module


kernels = _load()

_READABLE = {np.dtype(name): name for name in ("uint8", "uint16", "int16", "float32")}
# NumPy has no bfloat16, so its bits are written to an integer array.
_WRITABLE = {"float32": np.dtype("f4"), "float16": np.dtype("f2"), "bfloat16": np.dtype("i2")}


def backend_info() -> dict[str, Any]:
    """Whether the native kernels loaded, their instruction set (or None), and the thread count.

    >>> import augpad
    >>> sorted(augpad.backend_info())
    ['native', 'simd', 'threads']
    """
    return {
        "native": kernels is not None,
        "simd": kernels and kernels.simd,
        "threads": get_num_threads(),
    }


def serves(array: Host) -> bool:
    return kernels is not None and not array.dtype.hasobject


class Compiled(NamedTuple):
    kernel: "Kernel"
    complete: bool  # if not, the kernel only moves elements, and the rest is the caller's


def compile_plan(plan: Plan, array: Host, encode: Callable[[Host], Host] | None = None) -> Compiled:
    """`encode` is given when `array` holds the bits of another dtype, and turns fills into them."""
    order = plan.order or range(len(plan.axes))
    conversion, hole = plan.conversion, plan.hole
    complete = not (encode and (conversion or hole))
    if conversion:
        complete &= array.dtype in _READABLE and conversion.dtype in _WRITABLE
        complete &= not (hole and conversion.dtype == "bfloat16")

    def in_memory_order(fill: Host) -> Host:
        return np.asarray(fill.transpose(order) if plan.order else fill, order="C")

    fill = plan.fill if plan.fill is None or encode is None else encode(plan.fill)
    converts = holes = out_dtype = None
    if complete and conversion:
        name, axis, shift, scale = conversion
        converts = _READABLE[array.dtype], name, order.index(axis), shift, scale
        out_dtype = _WRITABLE[name]
    if complete and hole:
        spans = [(order.index(axis), size, start) for axis, size, start in hole.spans]
        holes = spans, in_memory_order(hole.fill)
    kernel = kernels.Kernel(
        array,
        [plan.axes[axis] for axis in order] if plan.order else plan.axes,
        order,
        plan.batched,
        None if fill is None else in_memory_order(fill),
        converts,
        holes,
        out_dtype,
    )
    plan.kernel = compiled = Compiled(kernel, complete)
    return compiled


def run(
    plan: Plan,
    array: Host,
    choices: Host | None,
    indices: Host | None,
    out: Host | None,
    encode: Callable[[Host], Host] | None = None,
) -> tuple[Host, bool]:
    """Return the output, and whether it is complete."""
    if plan.kernel is not None:
        kernel, complete = plan.kernel
        result = kernel.run(array, choices, indices, out)
        if result is not None:
            return result, complete
    kernel, complete = compile_plan(plan, array, encode)
    result = kernel.run(array, choices, indices, out)
    assert result is not None  # it was compiled for this very array
    return result, complete
