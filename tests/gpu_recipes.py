"""The recipes whose launches are counted, each with the side of its images and its batch size."""

from oracle import MEAN, STD

import augpad as A

_FLIP, _FLOATS = A.RandomHorizontalFlip(), [A.ToTensor(), A.Normalize(MEAN, STD)]
_COLOURS = [A.RandomApply([A.ColorJitter(0.8, 0.8, 0.8, 0.2)], p=0.8), A.RandomGrayscale(0.2)]
_BLUR = A.RandomApply([A.GaussianBlur(23, (0.1, 2))], p=0.5)
_POLICY, _CROP = A.TrivialAugmentWide(), A.RandomResizedCrop(224)

RECIPES = {
    "CIFAR": (32, 512, [A.PadCrop(4), _FLIP, *_FLOATS]),
    "CIFAR policy": (32, 512, [A.PadCrop(4), _FLIP, _POLICY, *_FLOATS, A.RandomErasing()]),
    "CIFAR SimCLR": (32, 512, [A.RandomResizedCrop(32), _FLIP, *_COLOURS, *_FLOATS]),
    "photos": (256, 64, [_CROP, _FLIP, *_FLOATS]),
    "photos policy": (256, 64, [_CROP, _FLIP, _POLICY, *_FLOATS]),
    "photos SimCLR": (256, 64, [_CROP, _FLIP, *_COLOURS, _BLUR, *_FLOATS]),
    "scale jitter": (256, 128, [A.ScaleJitter((256, 256)), A.RandomCrop(256, pad_if_needed=True)]),
}
