"""A stand-in for `torchvision.transforms.functional`. It needs torchvision.

>>> from PIL import Image
>>> from augpad.transforms import functional
>>> functional.rotate(Image.new("RGB", (500, 375)), 90, expand=True).size
(375, 500)
"""

from ._functions import offer_functions as _offer_functions

_offer_functions(globals())
