"""Batches on a GPU: whether the host waits, and the time beside torchvision, kornia and a cast."""

import argparse
import itertools
import timeit
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import kornia.augmentation as K
import numpy as np
import peers
import torch
from gpu_recipes import recipes
from images import cifar_batch, photo
from peers import MEAN, STD, v2
from rows import recipe
from timing import Contenders, Table, duration, race
from torch.nn import functional

import augpad

TARGET = 1.5  # the basic recipe's time, as a multiple of `x.float()`
TARGET_OVER_KORNIA = 10  # for every recipe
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


def basic_recipe(cifar: torch.Tensor) -> Iterator[Case]:
    """On all images at once, so that the GPU's time shows and not the host's."""
    mean, std = (torch.tensor(v, device=cifar.device).view(3, 1, 1) * 255 for v in (MEAN, STD))
    by_kornia = peers.kornia(32, 4, normalize=True)
    others = {
        "torchvision": partial(peers.torchvision(v2, 32, 4, normalize=True), cifar),
        "kornia": lambda: by_kornia(cifar / 255),
        "by hand": lambda: (by_gather(cifar) - mean) / std,
    }
    yield "Recipe: basic", cifar, recipe(), others


def kornias_recipes() -> list[list[torch.nn.Module]]:
    """In the order of `recipes`. kornia has no jitter of the scale, so it crops and resizes."""
    flip, policy, normalize = (
        K.RandomHorizontalFlip(),
        K.auto.TrivialAugment(),
        K.Normalize(MEAN, STD),
    )
    shift, crop = [K.RandomCrop((32, 32), 4), flip], [K.RandomResizedCrop((224, 224)), flip]
    colours = [K.ColorJitter(0.8, 0.8, 0.8, 0.2, p=0.8), K.RandomGrayscale(p=0.2)]
    return [
        [*shift, normalize],
        [*shift, policy, normalize, K.RandomErasing()],
        [K.RandomResizedCrop((32, 32)), flip, *colours, normalize],
        [*crop, normalize],
        [*crop, policy, normalize],
        [*crop, *colours, K.RandomGaussianBlur(23, (0.1, 2)), normalize],
        [K.RandomResizedCrop((256, 256))],
    ]


def whole_recipes(by_side: dict[int, torch.Tensor]) -> Iterator[Case]:
    ours, theirs = recipes(augpad, augpad.ToTensor()), recipes(v2, v2.ToDtype(torch.float32, True))
    for (name, (side, count, steps)), kornias in zip(ours.items(), kornias_recipes(), strict=True):
        images, by_kornia = by_side[side][:count], torch.nn.Sequential(*kornias)
        others = {
            "torchvision": partial(v2.Compose(theirs[name][2]), images),
            "kornia": lambda images=images, by_kornia=by_kornia: by_kornia(images / 255),
        }
        yield f"Recipe: {name}", images, augpad.Compose(steps), others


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
    photos = np.stack([photo(256, 256, index) for index in range(min(args.images, 128))])
    cifar, photos = (
        torch.from_numpy(array).permute(0, 3, 1, 2).contiguous().to(args.device)
        for array in (cifar_batch(args.images), photos)
    )

    table = Table("Work", "augpad", "Of that, the host", "Beside it", "Waits", "Ratios")
    warnings.simplefilter("error", augpad.AugpadWarning)  # such as that a kernel is not used
    cases = basic_recipe(cifar), whole_recipes({32: cifar, 256: photos}), single_steps(photos)
    for work, images, transform, others in itertools.chain(*cases):
        ours = partial(transform, images)
        torch.manual_seed(0)
        on_cpu = transform(images.cpu())
        check(work, ours, on_cpu)
        has_waited = is_cuda and waits(ours)
        cast = partial(images.to, torch.float32, copy=True)
        contenders = {"augpad": ours, **others, "`x.float()`": cast}
        times = race({name: lambda f=f: (f(), synchronize()) for name, f in contenders.items()}, 3)
        own = times.pop("augpad")
        host = min(timeit.repeat(ours, synchronize, number=1, repeat=20))
        over_cast, gain = own / times["`x.float()`"], times["kornia"] / own
        ratios = f"{over_cast:.2f}x a cast", f"{gain:.1f}x kornia"
        if work.startswith("Recipe"):
            is_met = gain >= TARGET_OVER_KORNIA and (over_cast <= TARGET or work != "Recipe: basic")
            ratios += ("met" if is_met and not has_waited else "**missed**",)
        table.add(
            f"{work}, {'x'.join(map(str, images.shape))}",
            duration(own),
            duration(host),
            ", ".join(f"{name} {duration(seconds)}" for name, seconds in times.items()),
            "yes" if has_waited else "no",
            ", ".join(ratios),
        )
    print("\ntorchvision draws once for a whole batch, and the others for each sample.")
    if is_cuda:
        print(f"The card: {torch.cuda.get_device_name()}.")


if __name__ == "__main__":
    main()
