"""Opens the pickles that name a module which has moved. `import augpad` runs this, so it is small.

A pickle of format 1 names functions and classes by the modules that they had. Each such module is
offered as an empty stand-in, which looks a name up where it lives today.
"""

import importlib
import sys
from types import ModuleType

# A step's module is named if a pickle holds the class itself, as a `functools.partial` may.
_OLD_MODULES = {
    "augpad": "_preview engine tiling",
    "augpad.data": "_dataset _folder _loader",
    "augpad.engine": "_functions _pad",
    "augpad.support": "_native _threads",
    "augpad.tiling": "_predict",
    "augpad.transforms": (
        "_choices _colours _documents _erasing _filters _flips _foreground _lambda _mixing _pads "
        "_policies _replay _resizes _sanitizing _stored _streams _transform _turns _values _views "
        "_warps"
    ),
}


class _OldModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        if not name.startswith("__"):  # tools that scan `sys.modules` must not set off imports
            for home in "augpad", "augpad.storage._format_1":
                if name in dir(module := importlib.import_module(home)):
                    return getattr(module, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


def offer_old_modules() -> None:
    for package, names in _OLD_MODULES.items():
        for name in [f"{package}.{name}" for name in names.split()]:
            sys.modules[name] = module = _OldModule(name)
            module.__path__ = []
