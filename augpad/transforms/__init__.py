"""A stand-in for `torchvision.transforms`, in which each name means what it means there.

It also has the steps of `v2` that the first version lacks, and augpad's own.

>>> from PIL import Image
>>> from augpad import transforms
>>> train = transforms.Compose([transforms.RandomCrop(32, padding=4), transforms.ToTensor()])
>>> train(Image.new("RGB", (32, 32))).shape
torch.Size([3, 32, 32])
"""

from typing import Any as _Any

from . import _names


def __getattr__(name: str) -> _Any:
    return _names.look_up(__name__, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_names.all_names(__name__), "autoaugment", "transforms", "v2"})
