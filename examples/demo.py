"""Draws CIFAR's augmentation on a photo, and times it beside numpy.pad. Needs no torch."""

import argparse
import random
import timeit
from pathlib import Path

import cifar
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageOps

import augpad

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")
COLUMNS = 8
SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


def load(source: Path | None) -> np.ndarray:
    """A 32x32 RGB image for each mode."""
    if not (source and source.is_dir()):
        return np.stack([load_photo(source)] * len(MODES))
    if any(source.glob("test_batch*")) or any(source.glob("cifar-10-*/test_batch*")):
        return cifar.read(source, train=False)[0][: len(MODES)]
    paths = sorted(
        path
        for path in source.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(source).parts)
    )
    if not paths:
        raise SystemExit(f"{source} holds neither CIFAR-10 nor a file of {', '.join(SUFFIXES)}.")
    return np.stack([load_photo(paths[n * len(paths) // len(MODES)]) for n in range(len(MODES))])


def load_photo(source: Path | None) -> np.ndarray:
    try:
        picture = Image.open(source or get_sample_data("grace_hopper.jpg", asfileobj=False))
        small = ImageOps.fit(ImageOps.exif_transpose(picture), (32, 32))
    except OSError as error:
        raise SystemExit(f"Cannot read {source} as an image: {error}") from None
    if small.mode in ("I", "F") or small.mode.startswith("I;16"):  # convert() would clip these
        small = Image.fromarray(
            plt.cm.ScalarMappable(cmap="gray").to_rgba(np.asarray(small), bytes=True)
        )
    return np.asarray(small.convert("RGB"))


def with_numpy(image: np.ndarray) -> np.ndarray:
    top, left = random.randrange(9), random.randrange(9)
    window = np.pad(image, ((4, 4), (4, 4), (0, 0)))[top : top + 32, left : left + 32]
    return window[:, :: random.choice([1, -1])].copy()


def microseconds(function, images: np.ndarray, calls: int) -> float:
    return min(timeit.repeat(lambda: function(images), number=calls, repeat=5)) / calls * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "source", nargs="?", type=Path, help="an image, or a folder of photos or CIFAR-10"
    )
    parser.add_argument("--out", type=Path, default=Path("out/demo.png"))
    args = parser.parse_args()
    images = load(args.source)

    figure, grid = plt.subplots(len(MODES), 1 + COLUMNS, figsize=(9, 5.3), layout="constrained")
    for seed, (panels, image, mode) in enumerate(zip(grid, images, MODES, strict=True)):
        steps = [augpad.PadCrop(4, padding_mode=mode), augpad.RandomHorizontalFlip()]
        views = augpad.Compose(steps, seed=seed)(np.stack([image] * COLUMNS))
        for panel, view in zip(panels, [image, *views], strict=True):
            panel.imshow(view, interpolation="nearest")
            panel.set(xticks=[], yticks=[])
        panels[0].set_ylabel(mode)
    grid[0, 0].set_title("input")
    grid[0, 1 + COLUMNS // 2].set_title("PadCrop(4), RandomHorizontalFlip()")
    args.out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(args.out, dpi=80)
    print(f"Wrote {args.out}. Backend: {augpad.backend_info()}")

    augment = augpad.Compose([augpad.PadCrop(4), augpad.RandomHorizontalFlip()])
    image = np.ascontiguousarray(images[0])
    slow = microseconds(with_numpy, image, 500)
    print(f"Pad, crop and flip, per 32x32 image:\n  numpy.pad and a slice  {slow:6.2f} us")
    for name, time in {
        "augpad, one by one": microseconds(augment, image, 5000),
        "augpad, 512 at a time": microseconds(augment, np.stack([image] * 512), 50) / 512,
    }.items():
        print(f"  {name:22} {time:6.2f} us  {slow / time:.0f}x faster")


if __name__ == "__main__":
    main()
