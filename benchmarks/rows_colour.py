"""The strong recipes on CIFAR-10: a policy with erasing, and SimCLR's."""

from collections.abc import Callable, Iterator

import albumentations as A
import kornia.augmentation as K
import numpy as np
import torch
from images import cifar
from timing import Per, Row
from torchvision.transforms import v2

import augpad

MEAN, STD = (0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616)
BATCH, FEW = 512, 128  # the slow peers get one batch of few images
HEADLINES = {"Trivial": "TrivialAugment and erasing", "SimCLR": "one view of SimCLR"}


def _cifar_row(
    number: str, work: str, steps: Callable[..., list], target: float, **peers: Per
) -> Row:
    """`steps(library, finish)` lists a recipe, where `finish` makes normalised tensors."""
    images, labels = cifar()
    ours = augpad.Compose(steps(augpad, [augpad.ToTensor(), augpad.Normalize(MEAN, STD)]))
    loader = augpad.Loader(images, labels, batch_size=BATCH, drop_last=True, transform=ours)
    theirs = v2.Compose(steps(v2, [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]))
    tensors = torch.from_numpy(images[:FEW]).permute(0, 3, 1, 2)

    def epoch() -> torch.Tensor:
        for batch, _ in loader:  # noqa: B007 (the last one is checked)
            pass
        return batch

    return Row(
        number,
        f"CIFAR-10 in a `Loader`: {work}",
        epoch,
        {
            "torchvision v2": Per(lambda: torch.stack([theirs(each) for each in tensors]), FEW),
            **peers,
        },
        beats={"torchvision v2": target},
        check=lambda batch: batch.shape[1:] == (3, 32, 32) and 0.5 < batch.std() < 2,
        items=len(loader) * BATCH,
        on_two_threads=BATCH * 3072 * 4 * ("Trivial" in work),
        headline=next((f"CIFAR-10: {name}" for key, name in HEADLINES.items() if key in work), ""),
    )


def strong_recipes() -> Iterator[Row]:
    for name, arguments, target in (
        ("TrivialAugmentWide", (), 100),
        ("RandAugment", (), 80),
        ("AutoAugment", (v2.AutoAugmentPolicy.CIFAR10,), 80),
    ):

        def steps(library, finish: list, name=name, arguments=arguments) -> list:
            moves = library.RandomCrop(32, padding=4), library.RandomHorizontalFlip()
            return [
                *moves,
                getattr(library, name)(*arguments),
                *finish,
                library.RandomErasing(0.25),
            ]

        yield _cifar_row("20", f"crop, flip, `{name}`, `RandomErasing`", steps, target)


def simclr() -> Iterator[Row]:
    def steps(library, finish: list) -> list:
        jitter = library.RandomApply([library.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8)
        moves = library.RandomResizedCrop(32), library.RandomHorizontalFlip()
        return [*moves, jitter, library.RandomGrayscale(0.2), *finish]

    images = np.ascontiguousarray(cifar()[0][:FEW])
    by_image = A.Compose(
        [
            A.RandomResizedCrop((32, 32)),
            A.HorizontalFlip(),
            A.ColorJitter(0.4, 0.4, 0.4, 0.1, p=0.8),
            A.ToGray(p=0.2),
            A.Normalize(MEAN, STD),
            A.ToTensorV2(),
        ]
    )
    by_batch = torch.nn.Sequential(
        K.RandomResizedCrop((32, 32)),
        K.RandomHorizontalFlip(),
        K.ColorJitter(0.4, 0.4, 0.4, 0.1, p=0.8),
        K.RandomGrayscale(p=0.2),
        K.Normalize(MEAN, STD),
    )
    yield _cifar_row(
        "21",
        "SimCLR's resized crop, flip, jitter and grey",
        steps,
        60,
        albumentations=Per(
            lambda: torch.stack([by_image(image=each)["image"] for each in images]), FEW
        ),
        kornia=Per(lambda: by_batch(torch.from_numpy(images).permute(0, 3, 1, 2) / 255), FEW),
    )


GROUPS = {"20": strong_recipes, "21": simclr}
