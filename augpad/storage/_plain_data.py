"""Copies a document into plain dicts and lists, within limits, and says where a fault is."""

import contextlib
import enum
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from ..support._arguments import is_sequence
from ..support._limits import MAX_DEPTH, MAX_STEPS

MAX_VALUES = 2**16  # a YAML alias or an interpolation counts each time that it is used
MAX_TEXT = 1000  # characters in one string

Path: TypeAlias = tuple[str | int, ...]  # the keys and indices that lead to a value


def fault(path: Path, complaint: str) -> ValueError:
    parts = [f"[{part}]" if isinstance(part, int) else f".{part}" for part in path]
    parts = parts if len(parts) <= 12 else [*parts[:6], "..", *parts[-6:]]
    if len(complaint) > 2000:  # it may quote a long list
        complaint = f"{complaint[:300]} ... {complaint[-300:]}"
    return ValueError(f"At {''.join(parts).lstrip('.') or 'the top'} of the document: {complaint}")


@contextlib.contextmanager
def faults_at(path: Path, prefix: str = "") -> Iterator[None]:
    """Turns an error into a `fault`. A missing library or memory is no fault of the document."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        raise fault(path, f"{prefix}{error}") from error


def plain_copy(document: object) -> Any:
    """It counts as it goes, so a document that repeats itself without end is refused quickly."""
    values = steps = 0
    around: list[object] = []

    def copy(value: object, path: Path) -> Any:
        nonlocal values, steps
        values, steps = values + 1, steps + (path[-1:] == ("step",))
        if values > MAX_VALUES or steps > MAX_STEPS:
            raise fault(
                path,
                f"it has more than {MAX_STEPS} steps or {MAX_VALUES} values, which are the limits. "
                "An alias counts each time that it is used.",
            )
        if not (isinstance(value, Mapping) or is_sequence(value)):
            return _plain_value(value, path)
        if any(value is outer for outer in around):
            raise fault(path, "it contains itself. Remove the alias that refers back.")
        if len(around) == MAX_DEPTH:
            raise fault(path, f"it is nested more than {MAX_DEPTH} deep, which is the limit.")
        around.append(value)
        entries = {key: copy(entry, (*path, key)) for key, entry in _entries(value, path)}
        around.pop()
        return entries if isinstance(value, Mapping) else list(entries.values())

    return copy(document, ())


def _entries(container: Any, path: Path) -> Iterator[tuple[Any, object]]:
    is_mapping = isinstance(container, Mapping)
    with faults_at(path):
        keys = container if is_mapping else range(len(container))
    for key in keys:
        if is_mapping and not isinstance(key := _plain_value(key, path), str):
            raise fault(path, f"each key must be a string, but got {key!r}. In YAML, quote it.")
        with faults_at((*path, key)):  # OmegaConf works a value out when it is read
            entry = container[key]
        yield key, entry


def _plain_value(value: object, path: Path) -> object:
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, np.generic):
        value = value.item()
    if value is not None and type(value) not in (bool, int, float, str):
        raise fault(
            path,
            f"got a value of type {type(value).__name__}, but a document holds only mappings, "
            "sequences, strings, numbers, booleans and None. To store other objects, use pickle.",
        )
    if isinstance(value, str) and len(value) > MAX_TEXT:
        raise fault(path, f"got a string of {len(value)} characters, but the limit is {MAX_TEXT}.")
    return value
