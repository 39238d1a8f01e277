"""Exact, fast image augmentation for arrays, tensors and images."""

import sys as _sys

import lazy_loader as _lazy_loader

# Now, as NumPy's import fails if two threads enter it through different submodules.
import numpy as _numpy  # noqa: F401

from .storage._old_names import offer_old_modules as _offer_old_modules

__version__ = "0.2.0"

# __init__.pyi lists the names. A module is imported when one of its names is first asked for.
_import_name, _, _names = _lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("nn", "timm", "transforms")]
_offer_old_modules()


def __getattr__(name: str) -> object:
    if name not in _names:
        from .support._missing import no_such_name

        raise no_such_name(__name__, name, _sys._getframe(1))
    return globals().setdefault(name, _import_name(name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
