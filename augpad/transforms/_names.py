"""What each name of `augpad.transforms` and of its `v2` is. They are made when first asked for."""

import importlib
import inspect
import sys
from typing import Any

from ..steps._transform import Transform
from . import _constants
from ._stand_in import StandIn
from ._torchvision import installed, their_attribute, their_module, their_names
from ._twins import WITH_TWINS, twin_class

V1, V2 = "augpad.transforms", "augpad.transforms.v2"
_SUBMODULES = {V1: ("autoaugment", "functional", "transforms", "v2"), V2: ("functional",)}
_CONSTANTS = ("AutoAugmentPolicy", "InterpolationMode")
_ONLY_IN_V2 = (
    *("CutMix", "GaussianNoise", "JPEG", "MixUp", "RandomChannelPermutation", "RandomIoUCrop"),
    *("RandomPhotometricDistort", "RandomResize", "RandomShortestSize", "RandomZoomOut"),
    *("SanitizeBoundingBoxes", "ScaleJitter", "ToDtype", "ToImage"),
)
_DOCSTRING = """torchvision's `{name}`, with augpad's speed.

The manual's page on migrating has its rules.
It also takes augpad's own arguments, such as `layout`, `inputs` and `seed`, by keyword.

>>> from {module} import {name}
>>> {name}.__name__
'{name}'
"""


def all_names(module: str) -> list[str]:
    own = [name for name in sys.modules["augpad"].__all__ if _own_step(name)]
    return sorted({*own, *WITH_TWINS, *_CONSTANTS, *their_names(module)})


def look_up(module: str, name: str) -> Any:
    """For a module's `__getattr__`. Threads that race all get the first one's result."""
    if name in _SUBMODULES[module]:
        return importlib.import_module(f"{module}.{name}")
    found = all_names(module) if name == "__all__" else _find(module, name)
    return vars(sys.modules[module]).setdefault(name, found)


def _find(module: str, name: str) -> Any:
    if module == V1 and name in _ONLY_IN_V2:
        return getattr(importlib.import_module(V2), name)
    if name in WITH_TWINS:
        return _stand_in(module, name)
    if name in _CONSTANTS:
        return getattr(their_module("transforms") or _constants, name)
    is_theirs = (module, name) == (V2, "Transform") and their_module("transforms.v2")
    if not is_theirs and (own := _own_step(name)):
        return own
    is_newer = module == V1 and name[0].isupper() and name not in their_names(V1)
    return their_attribute(V2 if is_newer and name in their_names(V2) else module, name)


def _own_step(name: str) -> type | None:
    augpad = sys.modules["augpad"]
    found = getattr(augpad, name) if name in augpad.__all__ and name[0].isupper() else None
    return found if isinstance(found, type) and issubclass(found, Transform) else None


def _stand_in(module: str, name: str) -> type:
    path, torch = module.removeprefix("augpad."), installed("torch")
    base, declared = getattr(their_module(path), name, None), twin_class(name)._declared
    bases = [StandIn, *filter(None, [base])]
    if torch and not (base and issubclass(base, torch.nn.Module)):
        bases.append(torch.nn.Module)
    theirs = inspect.signature(base).parameters if base else {}
    own = [x for x in [*declared.signature.parameters.values()][1:] if x.name not in theirs]
    options = [x for x in own if x.kind is x.KEYWORD_ONLY]
    first, *_ = declared.signature.parameters.values()

    def __init__(self: StandIn, /, *positional: Any, **named: Any) -> None:
        StandIn.__init__(self, *positional, **named)

    shown = [x for x in theirs.values() if x.kind is not x.VAR_KEYWORD] + options if base else own
    __init__.__signature__ = inspect.Signature([first, *shown])  # type: ignore[attr-defined]
    body = {
        "__module__": module,
        "__doc__": _DOCSTRING.format(name=name, module=module),
        "__init__": __init__,
        "_name": f"{path}.{name}",
        "_plain_name": name,
        "_declared": declared,
        "_base": base,
        "_own_names": {x.name for x in options},
        "_is_v2": module == V2,
    }
    return type(name, tuple(bases), body)


def offer_again(module: str) -> tuple[Any, list[str]]:
    """The `__getattr__` and `__all__` of a module in which torchvision defines its first steps."""

    def __getattr__(name: str) -> Any:
        return (
            getattr(sys.modules[V1], name) if name in WITH_TWINS else their_attribute(module, name)
        )

    return __getattr__, getattr(their_module(module.removeprefix("augpad.")), "__all__", [])
