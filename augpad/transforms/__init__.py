"""Every step of augpad, as a stand-in for `torchvision.transforms`.

It also has the conversion steps and constants that torchvision's recipes are written with.

>>> from augpad import transforms
>>> transforms.Compose([transforms.RandomCrop(32, padding=4), transforms.ToTensor()])
Compose([RandomCrop(size=32, padding=4), ToTensor()])
"""

import importlib as _importlib
import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING

from .. import _HOME_OF as _HOME_IN_AUGPAD

# torchvision's spellings, which the top level of augpad does not offer, and their modules.
_ONLY_HERE = {
    "AutoAugmentPolicy": "augpad.transforms._constants",
    "ConvertImageDtype": "augpad.transforms._conversions",
    "InterpolationMode": "augpad.transforms._constants",
    "PILToTensor": "augpad.transforms._conversions",
    "ToDtype": "augpad.transforms._conversions",
    "ToImage": "augpad.transforms._conversions",
    # augpad's own steps never need these two, but many recipes have them.
    "ToPILImage": "torchvision.transforms.v2",
    "ToPureTensor": "torchvision.transforms.v2",
}
_HOME_OF = _ONLY_HERE | {
    name: f"augpad.{home}"
    for name, home in _HOME_IN_AUGPAD.items()
    if home.startswith("transforms.") and name[0].isupper()
}

if _TYPE_CHECKING:
    from torchvision.transforms.v2 import ToPILImage as ToPILImage, ToPureTensor as ToPureTensor

    from .. import *  # noqa: F403
    from . import v2 as v2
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
else:
    __all__ = sorted(name for name, home in _HOME_OF.items() if home.startswith("augpad."))

    def __getattr__(name: str) -> object:
        if name == "v2":
            return _importlib.import_module("augpad.transforms.v2")
        if name not in _HOME_OF:
            from ._missing import no_such_name

            raise no_such_name(__name__, name, _sys._getframe(1))
        globals()[name] = getattr(_importlib.import_module(_HOME_OF[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
