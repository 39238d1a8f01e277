"""Batches on a GPU: whether the host waits, and the time beside torchvision, kornia and a cast."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import kornia.augmentation as K
import numpy as np
import peers
import torch
from images import cifar_batch, photo
from peers import MEAN, STD, v2
from rows import recipe
from timing import Contenders, Table, duration, race
from torch.nn import functional

import augpad

TARGET = 1.5  # the basic recipe's time, as a multiple of `x.float()`
Case = tuple[str, torch.Tensor, Callable, Contenders]

# By the name that augpad and torchvision share: the arguments, and kornia's nearest step.
STEPS = {
    "Resize": (((160, 160),), K.Resize((160, 160), antialias=True)),
    "RandomResizedCrop": ((160,), K.RandomResizedCrop((160, 160))),
    "RandomRotation": ((30,), K.RandomRotation(30, "nearest", p=1)),
    "RandomAffine": ((30, (0.1, 0.1)), K.RandomAffine(30, (0.1, 0.1), resample="nearest", p=1)),
    "ColorJitter": ((0.4, 0.4, 0.4, 0.1), K.ColorJitter(0.4, 0.4, 0.4, 0.1)),
    "RandomGrayscale": ((1,), K.RandomGrayscale(p=1)),
    "RandomSolarize": ((128, 1), K.RandomSolarize(p=1)),
    "RandomPosterize": ((4, 1), K.RandomPosterize(4, p=1)),
    "RandomAutocontrast": ((1,), K.RandomAutoContrast(p=1)),
    "RandomEqualize": ((1,), K.RandomEqualize(p=1)),
    "RandomInvert": ((1,), K.RandomInvert(p=1)),
    "RandomAdjustSharpness": ((2, 1), K.RandomSharpness(p=1)),
    "GaussianBlur": ((9,), K.RandomGaussianBlur(9, (0.1, 2), p=1)),
    "TrivialAugmentWide": ((), K.auto.TrivialAugment()),
    "RandAugment": ((), K.auto.RandAugment(2, 9)),
    "AutoAugment": ((), K.auto.AutoAugment()),
    "RandomErasing": ((1,), K.RandomErasing(p=1)),
}
MIXING = {"MixUp": K.RandomMixUpV2(p=1), "CutMix": K.RandomCutMixV2(p=1)}


def by_gather(images: torch.Tensor) -> torch.Tensor:
    """The crop and flip as training scripts write them by hand."""
    count, channels, size, _ = images.shape
    padded, device = functional.pad(images, [4] * 4), images.device
    starts = torch.randint(9, (2, count, 1), device=device)
    rows, columns = starts + torch.arange(size, device=device)
    columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    places = (rows[:, :, None] * (size + 8) + columns[:, None]).view(count, 1, -1)
    return padded.flatten(2).gather(2, places.expand(-1, channels, -1)).view(images.shape)


def basic_recipes(cifar: torch.Tensor) -> Iterator[Case]:
    mean, std = (torch.tensor(v, device=cifar.device).view(3, 1, 1) * 255 for v in (MEAN, STD))
    by_kornia = peers.kornia(32, 4, normalize=True)
    for images in cifar[:512], cifar:
        others = {
            "torchvision": partial(peers.torchvision(v2, 32, 4, normalize=True), images),
            "kornia": lambda images=images: by_kornia(images / 255),
            "by hand": lambda images=images: (by_gather(images) - mean) / std,
        }
        yield "Basic recipe", images, recipe(), others


def single_steps(images: torch.Tensor) -> Iterator[Case]:
    floats = images / 255  # kornia takes nothing else
    for name, (arguments, kornias) in STEPS.items():
        theirs = getattr(v2, name)(*arguments)
        others = {"torchvision": partial(theirs, images), "kornia": partial(kornias, floats)}
        yield f"`{name}`", images, getattr(augpad, name)(*arguments), others
    labels = torch.eye(10, device=images.device)[torch.arange(len(images)) % 10]
    for name, kornias in MIXING.items():
        ours, theirs = getattr(augpad, name)(), getattr(v2, name)()
        others = {
            "torchvision": partial(theirs, floats, labels),
            "kornia": partial(kornias, floats),
        }
        yield f"`{name}`", floats, lambda x, ours=ours: ours(x, labels.to(x.device))[0], others


def check(work: str, function: Callable[[], torch.Tensor], on_cpu: torch.Tensor) -> None:
    torch.manual_seed(0)
    if (function().cpu().float() - on_cpu).abs().mean() > 0.01:
        raise SystemExit(f"{work} differs from its result on the CPU.")


def waits(function: Callable[[], object]) -> bool:
    torch.cuda.set_sync_debug_mode("error")
    try:
        function()
    except RuntimeError:
        return True
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu only tries the script out")
    parser.add_argument("--images", type=int, default=50_000, help="the most in a batch")
    args = parser.parse_args()
    is_cuda = args.device == "cuda"
    if is_cuda and not torch.cuda.is_available():
        print("Skipped: there is no CUDA device.")
        return
    synchronize = torch.get_device_module(args.device).synchronize
    photos = np.stack([photo(224, 224, index) for index in range(min(args.images, 128))])
    cifar, photos = (
        torch.from_numpy(array).permute(0, 3, 1, 2).contiguous().to(args.device)
        for array in (cifar_batch(args.images), photos)
    )

    table = Table("gpu", "Work", "augpad", "Beside it", "Waits", "Over a cast")
    for work, images, transform, others in (*basic_recipes(cifar), *single_steps(photos)):
        ours = partial(transform, images)
        torch.manual_seed(0)
        on_cpu = transform(images.cpu())
        check(work, ours, on_cpu)
        has_waited = is_cuda and waits(ours)
        cast = partial(images.to, torch.float32, copy=True)
        contenders = {"augpad": ours, **others, "`x.float()`": cast}
        times = race({name: lambda f=f: (f(), synchronize()) for name, f in contenders.items()}, 3)
        own = times.pop("augpad")
        ratio = own / times["`x.float()`"]
        verdict = "met" if ratio <= TARGET and not has_waited else "**missed**"
        table.add(
            f"{work}, {'x'.join(map(str, images.shape))}",
            duration(own),
            ", ".join(f"{name} {duration(seconds)}" for name, seconds in times.items()),
            "yes" if has_waited else "no",
            f"{ratio:.2f}x" + f" ({TARGET}x: {verdict})" * (work == "Basic recipe"),
        )
    table.say("\ntorchvision draws once for a whole batch, and the others for each sample.")
    if is_cuda:
        table.say(f"The card: {torch.cuda.get_device_name()}.")


if __name__ == "__main__":
    main()
