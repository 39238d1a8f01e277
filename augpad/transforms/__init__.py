"""Every step of augpad, as a stand-in for `torchvision.transforms`.

It also has the conversion steps and constants that torchvision's recipes are written with.

>>> from augpad import transforms
>>> transforms.Compose([transforms.RandomCrop(32, padding=4), transforms.ToTensor()])
Compose([RandomCrop(size=32, padding=4), ToTensor()])
"""

import importlib as _importlib
import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ..steps._transform import Transform as Transform
from ..support import _missing
from ._constants import (
    AutoAugmentPolicy as AutoAugmentPolicy,
    InterpolationMode as InterpolationMode,
)
from ._conversions import (
    ConvertImageDtype as ConvertImageDtype,
    PILToTensor as PILToTensor,
    ToDtype as ToDtype,
    ToImage as ToImage,
)

if _TYPE_CHECKING:
    from torchvision.transforms.v2 import ToPILImage as ToPILImage, ToPureTensor as ToPureTensor

    from .. import *  # noqa: F403
else:

    def _step_named(name: str) -> type | None:
        augpad = _sys.modules["augpad"]
        found = getattr(augpad, name) if name in augpad.__all__ and name[0].isupper() else None
        return found if isinstance(found, type) and issubclass(found, Transform) else None

    def __getattr__(name: str) -> object:
        if name == "v2":
            return _importlib.import_module("augpad.transforms.v2")
        if name == "__all__":
            own = set(_missing.ONLY_IN_TRANSFORMS) - set(_missing.BORROWED_STEPS)
            found: object = sorted([*own, *filter(_step_named, _sys.modules["augpad"].__all__)])
        elif name in _missing.BORROWED_STEPS:
            found = getattr(_importlib.import_module("torchvision.transforms.v2"), name)
        elif name in _missing.ONLY_IN_TRANSFORMS:  # asked for through `v2`
            found = globals()[name]
        elif (found := _step_named(name)) is None:
            raise _missing.no_such_name(__name__, name, _sys._getframe(1))
        return globals().setdefault(name, found)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_sys.modules[__name__].__all__})
