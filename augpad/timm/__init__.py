"""timm's recipes, with its arguments and its distributions. timm need not be installed.

>>> from augpad.timm import create_transform
>>> create_transform(224, is_training=True, auto_augment="rand-m9-mstd0.5-inc1").transforms[2]
Policy(config='rand-m9-mstd0.5-inc1', interpolation='bilinear', fill=(124, 116, 104))
"""

from ._erasing import Erasing as Erasing
from ._mixup import Mixup as Mixup
from ._policy import Policy as Policy
from ._recipes import create_transform as create_transform
from ._resizing import ResizeKeepRatio as ResizeKeepRatio

__all__ = ["Erasing", "Mixup", "Policy", "ResizeKeepRatio", "create_transform"]
