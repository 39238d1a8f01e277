"""NVIDIA's bindings return a status before their result, and raise nothing."""

from collections.abc import Callable
from typing import Any


class CudaError(RuntimeError):
    """The driver or the compiler has refused."""


def checked(function: Callable[..., Any], *arguments: object) -> Any:
    status, *results = function(*arguments)
    if status:
        raise CudaError(f"{function.__name__} failed with {status.name}")
    return results[0] if results else None
