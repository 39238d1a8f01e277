"""A stand-in for `torchvision.transforms.v2`, in which each name means what it means there.

>>> import torch
>>> from augpad.transforms import v2
>>> v2.RandomCrop(24)(torch.zeros(16, 3, 32, 32)).shape  # a clip, with one crop for all frames
torch.Size([16, 3, 24, 24])
"""

from typing import Any as _Any

from .. import _names


def __getattr__(name: str) -> _Any:
    return _names.look_up(__name__, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_names.all_names(__name__)})
