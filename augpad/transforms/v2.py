"""The names of `augpad.transforms` again, as a stand-in for `torchvision.transforms.v2`.

>>> from augpad import transforms
>>> from augpad.transforms import v2
>>> v2.RandomResizedCrop is transforms.RandomResizedCrop
True
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from . import *  # noqa: F403
else:
    from . import __dir__, __getattr__  # noqa: F401
