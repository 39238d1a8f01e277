"""Looks for cliffs over sizes, channel counts, dtypes, layouts, modes and call forms.

The first table gives augpad's lead over the fastest peer. The second, which sweep_steps.py
explains, gives a step's cost relative to its own cost on a plain batch.
"""

import argparse
import itertools
import statistics
from collections.abc import Iterator
from functools import partial

import numpy as np
import peers
import sweep_steps
import torch
from images import noise
from peers import BORDERS
from rows import geometry
from rows_resample import resizes
from timing import Contenders, Table, race, threads

import augpad

TIE = 1 / 1.1
# Without --all, large groups are thinned. These primes divide no axis, so each value is still met.
ONE_IN = {"crops": 11, "pads": 5}
Cells = Iterator[tuple[str, Contenders]]


def crops() -> Cells:
    sizes, dtypes = (28, 32, 64, 96, 224, 512, 2048), ("uint8", "uint16", "float32")
    for size, channels, dtype, layout in itertools.product(
        sizes, (1, 3, 4, 9), dtypes, ("HWC", "CHW")
    ):
        pad, first = size // 8, layout == "CHW"
        image = noise(*([channels, size, size] if first else [size, size, channels]), dtype=dtype)
        for mode, border in BORDERS.items():
            contenders = {"augpad": partial(geometry(pad, mode, layout=layout), image)}
            contenders["NumPy"] = partial(peers.numpy, image, pad, mode, first)
            if not first or channels == 1:
                contenders["OpenCV"] = partial(
                    peers.opencv, image[0] if first else image, pad, border
                )
            elif mode != "wrap" and dtype != "uint16":
                theirs = peers.torchvision(peers.v2, size, pad, mode)
                contenders["torchvision"] = partial(theirs, torch.from_numpy(image))
            # Four calls to a turn, so that each contender's turn is likely to hold a flip.
            yield (
                f"{size}x{size}x{channels} {dtype} {layout} {mode}",
                {
                    name: lambda f=f: (f().ndim, f().ndim, f().ndim, f().ndim)
                    for name, f in contenders.items()
                },
            )


def conversions() -> Cells:
    formats = torch.contiguous_format, torch.channels_last
    floats = torch.float32, torch.float16, torch.bfloat16
    shift, scale = (torch.tensor(values).view(3, 1, 1) * 255 for values in (peers.MEAN, peers.STD))
    for size, source, dtype, order in itertools.product(
        (32, 224), ("u1", "u2", "f4"), floats, formats
    ):
        images = noise(8, size, size, 3, dtype=source)
        steps = [
            augpad.ToTensor(dtype=dtype, memory_format=order),
            augpad.Normalize(peers.MEAN, peers.STD, scale=1 / 255 if source == "f4" else None),
        ]

        def by_torch(images=images, dtype=dtype, order=order):
            planes = torch.from_numpy(images).permute(0, 3, 1, 2)
            return (
                planes.to(torch.float32, memory_format=order, copy=True)
                .sub_(shift)
                .div_(scale)
                .to(dtype)
            )

        ours = partial(augpad.Compose([geometry(4), *steps]), images)
        yield (
            f"8 x {size}x{size}x3 {images.dtype} to {dtype}, {order}",
            {"augpad": ours, "torch": by_torch},
        )


def pads() -> Cells:
    modes = [(mode, {}) for mode in (*BORDERS, "linear_ramp", "maximum", "mean", "median", "empty")]
    modes += [("reflect", {"reflect_type": "odd"}), ("constant", {"constant_values": (1, 2)})]
    shapes = [
        ((5,), 1),
        ((3,), 10**5),
        ((4, 4), 300),
        ((10**5, 1), 1),
        ((10**5, 2), 2),
        ((300, 300, 3), 2),
    ]
    shapes += [((3,) * 7, 1), ((2,) * 9, 1), ((1000, 1000), 3)]
    for (shape, width), (mode, options), dtype in itertools.product(
        shapes, modes, ("uint8", "float64")
    ):
        array = noise(*shape, dtype=dtype)
        yield (
            f"`pad` {shape} {dtype} by {width}, {mode} {options or ''}",
            {
                "augpad": partial(augpad.pad, array, width, mode, **options),
                "np.pad": partial(np.pad, array, width, mode, **options),
            },
        )


def beside_peers(table: Table, group: str, cells: Cells, with_all: bool) -> None:
    leads = {}
    for cell, contenders in cells:
        times = race(contenders, 2, 0.002)
        if min(times, key=times.get) != "augpad":  # a close call gets a longer look
            times = race(contenders, 8, 0.002)
        ours, peer = times.pop("augpad"), min(times, key=times.get)
        leads[f"{cell.strip()}, beside {peer}"] = times[peer] / ours
    lost = sum(lead < TIE for lead in leads.values())
    worst = sorted(leads, key=leads.get)[: max(1, lost * with_all)]
    named = "; ".join(f"{cell}: {leads[cell]:.2f}x" for cell in worst)
    table.add(group, len(leads), f"{statistics.median(leads.values()):.1f}x", lost, named)


def main() -> None:
    groups = {group.__name__: group for group in (crops, conversions, pads, resizes)}
    names = [*groups, *sweep_steps.GROUPS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--all", action="store_true", help="skip no case, and name every cliff")
    args = parser.parse_args()
    if unknown := set(args.groups) - set(names):
        parser.error(f"there is no group {', '.join(unknown)}")

    table = Table("Work", "Cases", "Median lead", "Lost by over 10%", "The least lead")
    with threads(1):
        for group in filter(groups.get, args.groups):
            step = 1 if args.all else ONE_IN.get(group, 1)
            cells = itertools.islice(groups[group](), 0, None, step)
            beside_peers(table, group, cells, args.all)
        print()
        sweep_steps.summarise(table, list(filter(sweep_steps.GROUPS.get, args.groups)), args.all)


if __name__ == "__main__":
    main()
