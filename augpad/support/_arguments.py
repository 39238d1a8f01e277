"""Checks of arguments that the functions and the transforms share."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_int(value: Any, name: str) -> int:
    if not isinstance(value, (bool, np.bool_)):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise TypeError(f"{name} must be an integer, but got {value!r}.")


def is_sequence(value: object) -> bool:
    """A tuple, a list, or any other sequence that is not text, such as OmegaConf's."""
    return isinstance(value, Sequence) and not isinstance(
        value, (str, bytes, bytearray, memoryview)
    )


def as_ints(values: Any, name: str) -> tuple[int, ...]:
    """One integer or several."""
    if is_sequence(values) or getattr(values, "ndim", 0) > 0:
        return tuple([as_int(value, f"Each entry of {name}") for value in values])
    return (as_int(values, name),)


def exact_fill(value: Any, dtype: np.dtype[Any], name: str = "fill") -> NDArray[Any]:
    """Cast a fill. Floats may round; anything else that would change is refused."""
    if type(value) is int and value == 0 and dtype.kind in "biufc":
        return np.zeros((), dtype)
    refusal = ValueError(f"{name}={value!r} does not fit dtype {dtype}. Use a value that it holds.")
    if dtype.kind in "SU":
        text = np.asarray(value).astype(dtype.kind)
        if text.itemsize > dtype.itemsize and (text.astype(dtype) != text).any():
            raise refusal
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            if dtype.kind not in "biufc":
                return np.array(value, dtype)
            # As Python numbers, which compare exactly whatever their types.
            wanted = np.array(value.tolist() if hasattr(value, "tolist") else value, object)
            if any(isinstance(item, (str, bytes, type(None))) for item in wanted.flat):
                raise refusal
            cast = wanted.astype(dtype)
            if dtype.kind in "biu":
                fits = cast.astype(object) == wanted
            else:
                fits = np.isfinite(cast) == np.isfinite(wanted.astype(complex))
    except (TypeError, ValueError, OverflowError):
        raise refusal from None
    if not np.all(fits):
        raise refusal
    return cast


def check_extendable(axis: int, length: object, mode: str) -> None:
    if mode not in ("constant", "empty") and length == 0:
        raise ValueError(
            f"can't extend empty axis {axis} in mode {mode!r}, as it has no values. Use 'constant'."
        )
