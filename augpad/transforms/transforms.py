"""The steps of `augpad.transforms` again, for programs that import torchvision's from here."""

from ._names import offer_again as _offer_again

__getattr__, __all__ = _offer_again(__name__)
