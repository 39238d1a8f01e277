"""Batches on a GPU, beside kornia, a plain gather and a grid_sample shift. Needs CUDA."""

import argparse
import os
from functools import partial

import kornia.augmentation as K
import peers
import torch
from rows import recipe
from timing import Table, duration, race
from torch.nn import functional

import augpad


def by_gather(images: torch.Tensor, mode: str, flips: bool) -> torch.Tensor:
    count, channels, size, _ = images.shape
    padded, device = functional.pad(images, [4] * 4, mode), images.device
    rows, columns = torch.randint(9, (2, count, 1), device=device) + torch.arange(
        size, device=device
    )
    if flips:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    places = (rows[:, :, None] * (size + 8) + columns[:, None]).view(count, 1, -1)
    return padded.flatten(2).gather(2, places.expand(-1, channels, -1)).view(images.shape)


def by_grid_sample(images: torch.Tensor, mode: str, flips: bool) -> torch.Tensor:
    count, size, device = len(images), images.shape[-1], images.device
    affine = torch.eye(2, 3, device=device).repeat(count, 1, 1)
    affine[:, :, 2] = torch.randint(-4, 5, (count, 2), device=device) * 2 / size
    if flips:
        affine[:, 0, 0] = torch.randint(2, (count,), device=device) * 2 - 1
    grid = functional.affine_grid(affine, images.shape, align_corners=False)
    border = "zeros" if mode == "constant" else "border"
    return functional.grid_sample(images.float(), grid, "nearest", border, align_corners=False)


def with_triton(setting: str, transform, images: torch.Tensor) -> torch.Tensor:
    os.environ["AUGPAD_TRITON"] = setting
    return transform(images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu only tries the script out")
    parser.add_argument("--images", type=int, default=50_000)
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        print("Skipped: there is no CUDA device.")
        return
    backend = torch.get_device_module(args.device)
    mean, std = (
        torch.tensor(v, device=args.device).view(3, 1, 1) * 255 for v in (peers.MEAN, peers.STD)
    )
    cifar = torch.randint(256, (args.images, 3, 32, 32), dtype=torch.uint8, device=args.device)
    replay = torch.randint(256, (256, 9, 84, 84), dtype=torch.uint8, device=args.device)
    by_kornia, shift = (
        peers.kornia(32, 4, True),
        K.RandomCrop((84, 84), 4, padding_mode="replicate"),
    )

    def recipes(images: torch.Tensor) -> dict:
        return {
            "kornia": lambda: by_kornia(images / 255),
            "gather": lambda: (by_gather(images, "constant", True) - mean) / std,
            "grid_sample": lambda: (by_grid_sample(images, "constant", True) - mean) / std,
        }

    shifts = {
        "kornia": lambda: shift(replay.float()),
        "gather": partial(by_gather, replay, "replicate", False),
        "grid_sample": partial(by_grid_sample, replay, "replicate", False),
    }
    cases = [("recipe", images, recipe(), recipes(images)) for images in (cifar[:512], cifar)]
    cases += [("shift", replay, augpad.PadCrop(4, padding_mode="edge", layout="NCHW"), shifts)]
    table = Table(
        "gpu",
        "Work",
        "Triton",
        "Portable",
        "kornia",
        "gather",
        "grid_sample",
        "`x.float()`",
        "Triton over that (target 1.5x)",
    )
    for work, images, transform, others in cases:
        ours = {setting: partial(with_triton, setting, transform, images) for setting in "10"}
        contenders = ours | others | {"float": images.float}
        times = race(
            {name: lambda f=f: (f(), backend.synchronize()) for name, f in contenders.items()}, 3
        )
        table.add(
            f"{work}, {tuple(images.shape)}",
            *map(duration, times.values()),
            f"{times['1'] / times['float']:.2f}x",
        )
    if args.device == "cuda":
        table.say(f"\nThe card: {torch.cuda.get_device_name()}.")


if __name__ == "__main__":
    main()
