"""Transforms as documents, for JSON and YAML: `Transform.to_dict` and `from_dict`.

A step's document has its class's name under "step", and its arguments under their own names. So a
new step needs nothing here, unless it takes a new kind of argument that is not plain data.
"""

import difflib
import math
import pkgutil
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from ..support._missing import TORCHVISION_STEPS
from ._pickles import class_named
from ._plain_data import Path, fault, faults_at, plain_copy

DOCUMENT_FORMAT = 1

# A document can name these types, as the keys of a dict of fills, and no others.
_FILL_TYPES = (
    *("numpy.ndarray", "PIL.Image.Image", "torch.Tensor"),
    *[
        f"torchvision.tv_tensors.{name}"
        for name in ("Image", "Video", "Mask", "BoundingBoxes", "KeyPoints")
    ],
)
_NOT_FINITE = ("nan", "inf", "-inf")  # JSON has no numbers for them


def read_document(document: Mapping[str, object]) -> Any:
    if not isinstance(document, Mapping):
        raise fault(
            (),
            f'expected a mapping with the entry "step", but got a {type(document).__name__}. Parse '
            'text first, and put a list of steps in {"step": "Compose", "transforms": [...]}.',
        )
    return _read_step(plain_copy(document), ())


def write_document(transform: Any) -> dict[str, Any]:
    return plain_copy({"format": DOCUMENT_FORMAT, **_write_step(transform, ())})


def _step_class(name: object) -> Any:
    """One of augpad's own steps, or None."""
    found = class_named(name)
    return found if hasattr(found, "_declared") else None


def _holds_pixel_values(name: str) -> bool:
    return name.endswith("fill") or name in ("value", "ignore")


def _is_torch_constant(name: str) -> bool:
    return name.endswith("dtype") or name == "memory_format"


# Writing -----------------------------------------------------------------------------------------


def _write_step(step: Any, path: Path) -> dict[str, object]:
    cls = type(step)
    if cls is not _step_class(getattr(cls, "_name", None)):
        raise fault(
            path,
            f"got a {cls.__module__}.{cls.__qualname__}, but a document holds only augpad's own "
            "steps. To store other steps and subclasses, use pickle.",
        )
    document: dict[str, object] = {"step": cls._name}
    for name, value in step._arguments.items():
        if value != cls._declared.parameters[name].default:
            document[name] = _write_argument(name, value, (*path, name))
    return document


def _write_argument(name: str, value: Any, path: Path) -> object:
    if name == "transforms":
        return [_write_step(step, (*path, place)) for place, step in enumerate(value)]
    if _is_torch_constant(name):
        return str(value).removeprefix("torch.")
    return _write_fill(value, path) if _holds_pixel_values(name) else value


def _write_fill(fill: object, path: Path) -> object:
    if isinstance(fill, dict):
        return {_type_name(key, path): _write_fill(value, path) for key, value in fill.items()}
    if isinstance(fill, tuple):
        return [_write_fill(value, path) for value in fill]
    return str(fill) if isinstance(fill, float) and not math.isfinite(fill) else fill


def _type_name(key: type | str, path: Path) -> str:
    if isinstance(key, str):
        return key
    library = key.__module__.partition(".")[0]  # so that no other is imported
    for name in _FILL_TYPES:
        if name.startswith(f"{library}.") and pkgutil.resolve_name(name) is key:
            return name
    raise fault(path, f"a document can name only {', '.join(_FILL_TYPES)}, but got {key!r}.")


# Reading -----------------------------------------------------------------------------------------


def _read_step(document: object, path: Path) -> Any:
    if not isinstance(document, dict) or "step" not in document:
        example = '{"step": "PadCrop", "padding": 4}'
        raise fault(path, f"expected a step, such as {example}, but got {document!r}.")
    version, name = document.pop("format", DOCUMENT_FORMAT), document.pop("step")
    if version != DOCUMENT_FORMAT:
        raise fault(
            (*path, "format"),
            f"got format {version!r}, but this augpad reads format {DOCUMENT_FORMAT}. If a "
            "newer release wrote it, upgrade.",
        )
    if (cls := _step_class(name)) is None:
        guess = _guess(str(name), filter(_step_class, sys.modules["augpad"].__all__))
        if name in TORCHVISION_STEPS:
            guess = " It is torchvision's, so add it to the Compose in code."
        raise fault((*path, "step"), f"{name!r} is not one of augpad's own steps.{guess}")
    parameters = cls._declared.parameters
    for given in document:
        if given not in parameters:
            raise fault(
                (*path, given),
                f"{name} has no argument {given!r}.{_guess(given, parameters)} It takes: "
                f"{', '.join(parameters)}.",
            )
    for needed in parameters:
        if needed not in document and needed in cls._declared.required:
            raise fault(path, f"{name} needs the argument {needed!r}.")
    arguments = {key: _read_argument(key, value, (*path, key)) for key, value in document.items()}
    with faults_at(path, f"{name} refused its arguments. {_python_in(arguments.values())}"):
        return cls(**arguments)


def _python_in(arguments: Iterable[object]) -> str:
    """A hint, if YAML has made a string of what was written as if for Python."""
    for argument in arguments:
        for value in argument if isinstance(argument, list) else [argument]:
            if isinstance(value, str) and re.fullmatch(r"None|[-+(\d.].*", value):
                return (
                    f"{value!r} was read as text: YAML has no fractions, and wants null for None, "
                    "[1, 2] for (1, 2), and 1.0e-3 for 1e-3. "
                )
    return ""


def _guess(name: str, names: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, names, n=1, cutoff=0.75)
    return f" Did you mean {close[0]!r}?" if close and close[0] != name else ""


def _read_argument(name: str, value: object, path: Path) -> object:
    if name == "transforms":
        if not isinstance(value, list):
            raise fault(path, f"expected a list of steps, but got {value!r}.")
        return [_read_step(step, (*path, place)) for place, step in enumerate(value)]
    if _is_torch_constant(name) and value is not None:
        return _read_torch_constant(value, path)
    return _read_fill(value, path) if _holds_pixel_values(name) else value


def _read_torch_constant(name: object, path: Path) -> object:
    import torch

    constant = vars(torch).get(str(name).removeprefix("torch."))  # `getattr` could import
    if not isinstance(constant, (torch.dtype, torch.memory_format)):
        raise fault(
            path,
            "expected the name of one of torch's dtypes or memory formats, such as 'float16' or "
            f"'channels_last', but got {name!r}.",
        )
    return constant


def _read_fill(fill: object, path: Path) -> object:
    if isinstance(fill, dict):
        return {_read_type(key, path): _read_fill(value, path) for key, value in fill.items()}
    if isinstance(fill, list):
        return [_read_fill(value, path) for value in fill]
    return float(str(fill)) if fill in _NOT_FINITE else fill


def _read_type(name: str, path: Path) -> object:
    if name not in (*_FILL_TYPES, "others"):
        raise fault((*path, name), f"each key must be 'others' or one of {', '.join(_FILL_TYPES)}.")
    return name if name == "others" else pkgutil.resolve_name(name)
