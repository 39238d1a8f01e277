"""The ImageNet recipe from JPEG files, beside torchvision's in a DataLoader."""

import atexit
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import torch
from images import photo_paths
from PIL import Image
from timing import Row, each
from torch.utils.data import DataLoader
from torchvision import datasets
from torchvision.transforms import v2

import augpad

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH_SIZE = 21  # an epoch of the 252 photos is then 12 full batches


def epoch(loader: Iterable[tuple[torch.Tensor, ...]], threads: int = 1) -> Callable[[], object]:
    def run() -> torch.Tensor:
        before = augpad.get_num_threads()
        augpad.set_num_threads(threads)
        for images, _ in loader:  # noqa: B007
            pass
        augpad.set_num_threads(before)
        return images

    return run


def is_normalised_batch(images: torch.Tensor) -> bool:
    is_in_range = -2.2 < images.min() < -1 < 1 < images.max() < 2.7
    return images.shape == (BATCH_SIZE, 3, 224, 224) and is_in_range


def from_files() -> Iterator[Row]:
    root = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, root)
    (root / "photos").mkdir()
    paths = [shutil.copyfile(p, root / "photos" / f"{n}.jpg") for n, p in enumerate(photo_paths())]

    def ours(cache: bool) -> augpad.Loader:
        steps = [augpad.RandomResizedCrop(224), augpad.RandomHorizontalFlip(), augpad.ToTensor()]
        transform = augpad.Compose([*steps, augpad.Normalize(MEAN, STD)])
        folder = augpad.ImageFolder(root, cache=cache)
        return augpad.Loader(folder, batch_size=BATCH_SIZE, transform=transform)

    def theirs(workers: int) -> DataLoader:
        # As torchvision's guide advises for speed: resize uint8 tensors, and convert last.
        steps = [v2.PILToTensor(), v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
        steps += [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
        folder = datasets.ImageFolder(root, v2.Compose(steps))
        return DataLoader(
            folder, BATCH_SIZE, True, num_workers=workers, persistent_workers=workers > 0
        )

    shared = {"check": is_normalised_batch, "items": len(paths)}
    decoding = each(lambda path: Image.open(path).load(), paths)
    yield Row(
        "23",
        "JPEG files in a `Loader`: `RandomResizedCrop(224)`, flip",
        epoch(ours(cache=False)),
        {"Pillow's decoding": decoding, "torchvision": epoch(theirs(0))},
        within={"Pillow's decoding": 1.25},
        headline="JPEG files: decode, resized crop, flip",
        **shared,
    )
    yield Row(
        "23",
        "JPEG files in a `Loader`, on two threads",
        epoch(ours(cache=False), threads=2),
        {"one thread": epoch(ours(cache=False)), "torchvision with 2 workers": epoch(theirs(2))},
        beats={"one thread": 1.7},
        **shared,
    )
    yield Row(
        "24",
        "JPEG files in a `Loader` with `cache=True`, second epoch",
        epoch(ours(cache=True)),
        {"torchvision from files": epoch(theirs(0))},
        beats={"torchvision from files": 15},
        **shared,
    )


GROUPS = {"23,24": from_files}
