"""Loads the C++ module. Without it, `kernels` is None and everything runs in array operations."""

import importlib
import os
import warnings
from typing import TYPE_CHECKING, Any

from ._threads import get_num_threads

if TYPE_CHECKING:
    from .. import _kernels


def _load() -> Any:
    if os.environ.get("AUGPAD_SIMD", "") not in ("", "baseline", "avx2", "avx512"):
        warnings.warn(
            f"AUGPAD_SIMD={os.environ['AUGPAD_SIMD']} is ignored: the settings are 'baseline', "
            "'avx2' and 'avx512'.",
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


if TYPE_CHECKING:
    kernels = _kernels if _load() else None
else:
    kernels = _load()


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
