"""Lets a call of one of augpad's own transforms go straight to C++."""

from ..support import _native
from ._stored import CLASSES
from ._transform import Transform


def call_natively() -> None:
    """Run once the classes exist. What C++ cannot run still reaches `Transform.__call__`."""
    for cls in CLASSES.values():
        if _native.kernels and cls.__call__ is Transform.__call__:
            _native.kernels.call_natively(cls)
