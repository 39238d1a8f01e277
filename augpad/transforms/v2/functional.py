"""A stand-in for `torchvision.transforms.v2.functional`. It needs torchvision.

>>> import torch
>>> from augpad.transforms.v2 import functional
>>> functional.resize(torch.zeros(3, 375, 500), [224]).shape
torch.Size([3, 224, 298])
"""

from .._functions import offer_functions as _offer_functions

_offer_functions(globals())
