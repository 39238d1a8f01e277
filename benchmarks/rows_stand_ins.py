"""timm's recipe, torchvision's functions, and what the stand-ins add to a call."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np
import torch
import torchvision
from images import cifar_batch, photo, photos
from PIL import Image
from rows_loader import MEAN, STD, photo_folder
from timing import Row, each
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional

import augpad

BATCH_SIZE = 28  # an epoch of the 252 photos is then 9 full batches, of an even size as timm needs
RECIPE = {
    "is_training": True,
    "auto_augment": "rand-m9-mstd0.5-inc1",
    "interpolation": "bicubic",
    "re_prob": 0.25,
    "re_mode": "pixel",
}


class Decoded:
    def __init__(self, images: list, transform: Callable = lambda image: image) -> None:
        self.images, self.transform = images, transform

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple:
        return self.transform(self.images[index]), index


def last_batch(loader, mix: Callable = lambda *batch: batch) -> Callable[[], tuple]:
    def run() -> tuple:
        for batch in loader:
            result = mix(*batch)
        return result

    return run


def is_mixed_batch(batch: tuple) -> bool:
    images, labels = batch
    are_shares = torch.allclose(labels.sum(1), torch.ones(BATCH_SIZE)) and labels.min() > 0
    return images.shape == (BATCH_SIZE, 3, 224, 224) and images.min() < -1 and bool(are_shares)


def timm_recipe() -> Iterator[Row]:
    import timm.data

    theirs, mix = timm.data.create_transform(**RECIPE), timm.data.Mixup(0.8, 1.0)
    ours = augpad.Compose([augpad.timm.create_transform(**RECIPE), augpad.timm.Mixup(0.8, 1.0)])
    root, pictures = photo_folder(), list(map(Image.fromarray, photos()))
    for work, own, other, gain in [
        ("decoded photos", Decoded(photos()), Decoded(pictures, theirs), 15),
        (
            "JPEG files, later epochs",
            augpad.ImageFolder(root),
            torchvision.datasets.ImageFolder(root, theirs),
            7,
        ),
    ]:
        yield Row(
            "S8",
            f"timm's recipe (RandAugment, erasing, mixing, bicubic) on {work}",
            last_batch(augpad.Loader(own, batch_size=BATCH_SIZE, transform=ours)),
            {"timm": last_batch(DataLoader(other, BATCH_SIZE, True), mix)},
            beats={"timm": gain},
            check=is_mixed_batch,
            items=len(pictures),
        )


def augmix() -> Row:
    pictures = [Image.fromarray(photo(224, 224, n)) for n in range(40)]
    tensors = list(map(functional.pil_to_tensor, pictures))
    tensors = [tensor.contiguous() for tensor in tensors]
    return Row(
        "S9",
        "`v2.AugMix` on a tensor of 224x224",
        each(augpad.transforms.v2.AugMix(), tensors),
        {
            "torchvision": each(v2.AugMix(), tensors),
            "torchvision on PIL images": each(v2.AugMix(), pictures),
        },
        beats={"torchvision": 15},
        items=len(tensors),
    )


BILINEAR = v2.InterpolationMode.BILINEAR
CORNERS = [[0, 0], [499, 0], [499, 374], [0, 374]]
# For each function that augpad wraps, its arguments as a function of a share from 0 to 1.
ARGUMENTS = {
    "adjust_brightness": lambda x: (0.5 + x,),
    "adjust_contrast": lambda x: (0.5 + x,),
    "adjust_gamma": lambda x: (0.5 + x,),
    "adjust_hue": lambda x: (x - 0.5,),
    "adjust_saturation": lambda x: (0.5 + x,),
    "adjust_sharpness": lambda x: (0.5 + x,),
    "affine": lambda x: (30 * x, [9 * x, 3], 0.8 + x / 2, [5 * x, 0], BILINEAR),
    "autocontrast": lambda x: (),
    "equalize": lambda x: (),
    "gaussian_blur": lambda x: ([9, 9], [0.5 + x]),
    "jpeg": lambda x: (int(20 + 70 * x),),
    "perspective": lambda x: (CORNERS, [[int(90 * x), 9], *CORNERS[1:]]),
    "resize": lambda x: ([150 + int(200 * x)],),
    "resized_crop": lambda x: (int(50 * x), 9, 200 + int(99 * x), 300, [224, 224]),
    "rotate": lambda x: (90 * x, BILINEAR),
    "solarize": lambda x: (x,),
    "to_tensor": lambda x: (),
}


def with_new_arguments(function: Callable, image: object, name: str) -> Callable[[], object]:
    shares = (n * 0.6180339887 % 1 for n in itertools.count(1))
    is_float = getattr(image, "dtype", None) == torch.float32
    factor = 254 if name == "solarize" and not is_float else 1
    return lambda: function(image, *ARGUMENTS[name](next(shares) * factor + (factor > 1)))


def functions() -> Iterator[Row]:
    from augpad.transforms._function_steps import FASTER

    picture = Image.fromarray(photo(375, 500))
    bytes_ = functional.pil_to_tensor(picture).contiguous()
    images = {"PIL": picture, "uint8": bytes_, "float32": bytes_ / 255}
    for name, (kind, image) in itertools.product(ARGUMENTS, images.items()):
        form = "blended pil" if kind == "PIL" and name in ("affine", "rotate") else kind.lower()
        if form not in FASTER[name].on or (name, kind) == ("jpeg", "float32"):
            continue
        modules = augpad.transforms.v2.functional, functional
        if name == "to_tensor":  # which v2 has deprecated
            modules = augpad.transforms.functional, torchvision.transforms.functional
        ours, theirs = (with_new_arguments(getattr(x, name), image, name) for x in modules)
        yield Row("S9F", f"`{name}`, {kind}", ours, {"torchvision": theirs}, {"torchvision": 1})


def layer() -> Iterator[Row]:
    """Beside the same steps imported from `augpad`."""
    array = cifar_batch(1)[0]
    tensor = torch.from_numpy(array).permute(2, 0, 1).contiguous()
    mask = tv_tensors.Mask(torch.zeros(32, 32, dtype=torch.uint8))

    def geometry(library) -> list:
        return [library.RandomCrop(32, padding=4), library.RandomHorizontalFlip()]

    def recipe(T) -> Callable:
        return T.Compose([*geometry(T), T.ToTensor(), T.Normalize(MEAN, STD)])

    for work, make, inputs, module in [
        ("One step on a 32x32 tensor", lambda T: geometry(T)[0], [tensor], augpad.transforms),
        ("The CIFAR recipe on a PIL image", recipe, [Image.fromarray(array)], augpad.transforms),
        ("The CIFAR recipe on an array", recipe, [np.array(array)], augpad.transforms),
        (
            "Two steps on an `Image` and a `Mask`",
            lambda T: T.Compose(geometry(T)),
            [tv_tensors.Image(tensor), mask],
            augpad.transforms.v2,
        ),
    ]:
        ours, own = (functools.partial(make(library), *inputs) for library in (module, augpad))
        yield Row("SL", work, ours, {"augpad's own": own}, beyond={"augpad's own": 2e-6})


GROUPS = {"S8": timm_recipe, "S9": lambda: [augmix()], "S9F": functions, "SL": layer}
