"""The recipes for a GPU, in augpad's names or torchvision's. The tests count their launches."""

from types import ModuleType
from typing import Any

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def recipes(library: ModuleType, to_floats: Any) -> dict[str, tuple[int, int, list[Any]]]:
    """Each has the side of its images, their number in a batch, and its steps."""
    T, floats = library, [to_floats, library.Normalize(MEAN, STD)]
    flip, policy = T.RandomHorizontalFlip(), T.TrivialAugmentWide()
    shift, crop = [T.RandomCrop(32, 4), flip], [T.RandomResizedCrop(224), flip]
    colours = [T.RandomApply([T.ColorJitter(0.8, 0.8, 0.8, 0.2)], p=0.8), T.RandomGrayscale(0.2)]
    blur = T.RandomApply([T.GaussianBlur(23, (0.1, 2))], p=0.5)
    jitter = [T.ScaleJitter((256, 256)), T.RandomCrop(256, pad_if_needed=True)]
    return {
        "CIFAR": (32, 512, [*shift, *floats]),
        "CIFAR, TrivialAugment, erasing": (32, 512, [*shift, policy, *floats, T.RandomErasing()]),
        "CIFAR, SimCLR": (32, 512, [T.RandomResizedCrop(32), flip, *colours, *floats]),
        "Resized crop": (256, 64, [*crop, *floats]),
        "Resized crop, TrivialAugment": (256, 64, [*crop, policy, *floats]),
        "SimCLR with blur": (256, 64, [*crop, *colours, blur, *floats]),
        "Scale jitter, crop": (256, 128, jitter),
    }
