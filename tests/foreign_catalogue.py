"""The cells of foreign_sweep.py: every public step, each kind of input, and the targets."""

import functools
import inspect
import itertools
from typing import NamedTuple

import albumentations as A
import numpy as np
import torch
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2

HEIGHT, WIDTH, SAMPLES = 36, 44, 3
KINDS = {  # each makes its kind from an HWC array
    "array": lambda x: x,
    "CHW array": lambda x: x.transpose(2, 0, 1).copy(),
    "PIL": Image.fromarray,
    "tensor": lambda x: torch.from_numpy(x.transpose(2, 0, 1).copy()),
    "HWC tensor": lambda x: torch.from_numpy(x.copy()),
}
TARGETS = (), ("mask",), ("bboxes",), ("keypoints",), ("mask", "bboxes", "keypoints")


@functools.cache
def torchvision_arguments(library):
    members = [library.RandomCrop(30), library.RandomInvert()]
    pixels = 3 * HEIGHT * WIDTH
    return {
        **dict.fromkeys(["CenterCrop", "FiveCrop", "RandomCrop", "TenCrop"], (24,)),
        **dict.fromkeys(["RandomResizedCrop", "Resize"], (20,)),
        **dict.fromkeys(["Compose", "RandomOrder"], (members,)),
        "ColorJitter": (0.5, 0.5, 0.5, 0.2),
        "ConvertBoundingBoxFormat": ("XYWH",),
        "ConvertImageDtype": (torch.float32,),
        "GaussianBlur": (3,),
        "JPEG": ((20, 80),),
        "LinearTransformation": (torch.zeros(pixels, pixels).fill_diagonal_(2), torch.ones(pixels)),
        "Normalize": ([0.4, 0.5, 0.6], [0.2, 0.3, 0.4]),
        "Pad": (3,),
        "RandomAdjustSharpness": (2,),
        "RandomAffine": (20, (0.1, 0.1), (0.8, 1.2)),
        "RandomApply": ([library.RandomVerticalFlip(), library.ColorJitter(0.5)],),
        "RandomChoice": ([library.RandomRotation(20), library.ColorJitter(0.5)],),
        "RandomErasing": (1,),
        "RandomPosterize": (3,),
        "RandomResize": (20, 50),
        "RandomRotation": (30,),
        "RandomShortestSize": ([20, 24, 28, 32],),
        "RandomSolarize": (100,),
        "ScaleJitter": ((30, 30), (0.5, 2)),
        "SetClampingMode": ("hard",),
        "ToDtype": (torch.float32, True),
    }


def albumentations_arguments():
    size = {"height": 24, "width": 28}

    def members():
        return [A.VerticalFlip(), A.RandomBrightnessContrast(), A.Affine(rotate=(-20, 20))]

    return {
        **dict.fromkeys(
            ["AtLeastOneBBoxRandomCrop", "CenterCrop", "CropNonEmptyMaskIfExists"], size
        ),
        **dict.fromkeys(["RandomCrop", "RandomSizedBBoxSafeCrop", "Resize"], size),
        "LongestMaxSize": {"max_size": 30},
        "SmallestMaxSize": {"max_size": 30},
        **{
            name: {"transforms": members()}
            for name in ["Compose", "OneOf", "RandomOrder", "ReplayCompose", "Sequential", "SomeOf"]
        },
        "Affine": {"rotate": (-20, 20), "scale": (0.8, 1.2)},
        "ConstrainedCoarseDropout": {"mask_indices": [10]},
        "Crop": {"x_min": 3, "y_min": 2, "x_max": 35, "y_max": 30},
        "CropAndPad": {"px": 3},
        "GridElasticDeform": {"num_grid_xy": (3, 3), "magnitude": 3},
        "OneOrOther": {"first": A.HorizontalFlip(), "second": A.InvertImg()},
        "Pad": {"padding": 3},
        "PadIfNeeded": {"min_height": 40, "min_width": 50},
        "RandomResizedCrop": {"size": (24, 28)},
        "RandomSizedCrop": {"min_max_height": (20, 30), "size": (24, 28)},
        "RandomSunFlare": {"src_radius": 20},
        "SelectiveChannelTransform": {"transforms": [A.InvertImg(p=1)], "channels": (0, 1)},
        "XYMasking": {"num_masks_x": 2, "mask_x_length": 4},
    }


_OTHER_INPUTS = "needs inputs besides these"
_VOLUMES = "takes volumes; test_foreign_steps.py tries some"
LEFT_OUT = {
    **dict.fromkeys(
        ["Transform", "BaseCompose", "BasicTransform", "DualTransform"], "a base class"
    ),
    **dict.fromkeys(["ImageOnlyTransform", "Transform3D"], "a base class"),
    **dict.fromkeys(["FDA", "HistogramMatching", "PixelDistributionAdaptation"], _OTHER_INPUTS),
    **dict.fromkeys(
        ["Mosaic", "OverlayElements", "RandomCropNearBBox", "TextImage"], _OTHER_INPUTS
    ),
    **dict.fromkeys(["CenterCrop3D", "CoarseDropout3D", "CubicSymmetry", "Pad3D"], _VOLUMES),
    **dict.fromkeys(["PadIfNeeded3D", "RandomCrop3D", "ToTensor3D"], _VOLUMES),
    **dict.fromkeys(["CutMix", "MixUp"], "needs labels, which test_foreign_steps.py gives it"),
    "UniformTemporalSubsample": "takes clips, which test_foreign_steps.py covers",
    "Lambda": "called as any other callable is",
}
TAKE_FLOATS = ("LinearTransformation", "Normalize", "FromFloat")


def public_steps():
    """Yield the library's name, the step's name, and the step or the reason that it is left out."""
    for library, module in ("v1", v1), ("v2", v2), ("albumentations", A):
        arguments = albumentations_arguments() if module is A else torchvision_arguments(module)
        for name, cls in sorted(vars(module).items()):
            is_step = inspect.isclass(cls) and any("__call__" in vars(c) for c in cls.__mro__)
            if not is_step or not cls.__module__.startswith(module.__name__):
                continue
            if name in LEFT_OUT:
                yield library, name, LEFT_OUT[name]
            elif module is A:
                yield library, name, cls(**arguments.get(name, {}), p=1)
            elif name.startswith("Sanitize"):
                yield library, name, cls(labels_getter=None)
            else:
                yield library, name, cls(*arguments.get(name, ()))


class Cell(NamedTuple):
    library: str
    name: str
    step: object
    kind: str
    is_batch: bool
    targets: tuple


def cells(steps):
    for library, name, step in steps:
        for rest in itertools.product(KINDS, (False, True), TARGETS):
            yield Cell(library, name, step, *rest)


def make_sample(rng):
    """Smooth colours with some noise, and targets that are symmetric in no way."""
    coarse = Image.fromarray(rng.integers(0, 236, (5, 6, 3), np.uint8))
    image = np.asarray(coarse.resize((WIDTH, HEIGHT), Image.BILINEAR))
    starts = rng.uniform(1, 18, (3, 2))
    return {
        "image": image + rng.integers(0, 20, image.shape, np.uint8),
        "mask": rng.choice(np.uint8([0, 10, 200]), (9, 11)).repeat(4, 0).repeat(4, 1),
        "bboxes": np.hstack([starts, starts + rng.uniform(6, 16, (3, 2))]).astype("f4"),
        "keypoints": rng.uniform(1, 33, (4, 2)).astype("f4"),
    }


def in_kind(kind, role, value):
    if role == "image":
        return KINDS[kind](value)
    if kind == "PIL":
        return Image.fromarray(value) if role == "mask" else value.tolist()
    return torch.from_numpy(value.copy()) if "tensor" in kind else value.copy()


def stack(values):
    if isinstance(values[0], (np.ndarray, torch.Tensor)):
        return (np.stack if isinstance(values[0], np.ndarray) else torch.stack)(values)
    return values
