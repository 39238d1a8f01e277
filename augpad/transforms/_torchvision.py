"""Finds torchvision's modules, if it is installed."""

import functools
import importlib
import importlib.util
from types import ModuleType
from typing import Any


@functools.cache
def their_module(name: str) -> Any:
    """For a name such as "transforms.v2". None if torchvision is not installed."""
    return installed("torchvision") and importlib.import_module(f"torchvision.{name}")


@functools.cache
def installed(library: str) -> ModuleType | None:
    return importlib.import_module(library) if importlib.util.find_spec(library) else None


def their_attribute(module: str, name: str) -> Any:
    """What one of augpad's modules offers under a name for which it has nothing of its own."""
    theirs = None if name.startswith("__") else their_module(module.removeprefix("augpad."))
    if not hasattr(theirs, name) or theirs is None:
        hint = "" if theirs or name[0] == "_" else " If it is torchvision's, install that."
        raise AttributeError(f"module {module!r} has no attribute {name!r}.{hint}")
    return getattr(theirs, name)


def their_names(module: str) -> list[str]:
    theirs = their_module(module.removeprefix("augpad."))
    return [name for name in vars(theirs) if name[0] != "_"] if theirs else []
