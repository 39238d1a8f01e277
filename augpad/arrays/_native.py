"""Loads the C++ module. Without it, `kernels` is None and everything runs in array operations."""

import atexit
import importlib
import os
import sys
import warnings
from typing import TYPE_CHECKING, Any

from ..support._warnings import AugpadWarning
from ._threads import get_num_threads

if TYPE_CHECKING:
    from .. import _kernels


_failure: str | None = None  # why the module did not load
_has_warned = False


class SlowRuntimeWarning(AugpadWarning, RuntimeWarning):
    """The portable executor runs a call, as the native kernels did not load."""


def _load() -> Any:
    global _failure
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
        _failure = str(error)
        return None
    module.set_thread_policy(get_num_threads)
    atexit.register(module.prepare_for_exit)
    return module


if TYPE_CHECKING:
    kernels = _kernels if _load() else None
else:
    kernels = _load()


def warn_of_slow_call() -> None:
    """For a call that the kernels would have served. One on a GPU loses little without them."""
    global _has_warned
    if _failure is not None and not _has_warned:
        _has_warned = True
        warnings.warn(
            f"augpad's native kernels did not load ({_failure}), so it runs on its portable "
            "executor: same results, much slower. Building them takes a C++ compiler and Python's "
            "headers. With those, reinstall augpad with pip's --no-cache-dir, and with "
            "AUGPAD_REQUIRE_KERNELS=1 in the environment to see why a build fails.",
            SlowRuntimeWarning,
            stacklevel=_depth_in_augpad(),
        )


def _depth_in_augpad() -> int:
    """The `stacklevel` at which a warning points to the line that called augpad."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("augpad."):
        frame, level = frame.f_back, level + 1
    return level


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
