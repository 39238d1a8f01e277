"""The ImageNet recipe from JPEG files, beside torchvision's in a DataLoader."""

import atexit
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import torch
from images import photo_paths
from timing import Row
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


def scratch_folder() -> Path:
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    return folder


def photo_folder() -> Path:
    root = scratch_folder()
    (root / "photos").mkdir()
    for number, path in enumerate(photo_paths()):
        shutil.copyfile(path, root / "photos" / f"{number}.jpg")
    return root


def our_loader(data: object, batch_size: int = BATCH_SIZE, **options: object) -> augpad.Loader:
    steps = [augpad.RandomResizedCrop(224), augpad.RandomHorizontalFlip(), augpad.ToTensor()]
    transform = augpad.Compose([*steps, augpad.Normalize(MEAN, STD)])
    return augpad.Loader(data, batch_size=batch_size, transform=transform, **options)


def their_loader(root: Path, workers: int = 0) -> DataLoader:
    # As torchvision's guide advises for speed: resize uint8 tensors, and convert last.
    steps = [v2.PILToTensor(), v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
    steps += [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    folder = datasets.ImageFolder(root, v2.Compose(steps))
    return DataLoader(folder, BATCH_SIZE, True, num_workers=workers, persistent_workers=workers > 0)


def from_files() -> Iterator[Row]:
    root = photo_folder()
    shared = {"check": is_normalised_batch, "items": len(photo_paths())}
    plain, cached = (our_loader(augpad.ImageFolder(root, cache=cache)) for cache in (False, True))
    theirs = epoch(their_loader(root))
    yield Row(
        "23",
        "JPEG files in a `Loader`: `RandomResizedCrop(224)`, flip",
        epoch(plain),
        {"torchvision": theirs},
        beats={"torchvision": 5},
        headline="JPEG files: decode, resized crop, flip",
        **shared,
    )
    yield Row(
        "23",
        "JPEG files in a `Loader`, on two threads",
        epoch(plain, threads=2),
        {"one thread": epoch(plain), "torchvision with 2 workers": epoch(their_loader(root, 2))},
        beats={"one thread": 1.85},
        **shared,
    )
    yield Row(
        "24",
        "JPEG files in a `Loader` with `cache=True`, second epoch",
        epoch(cached),
        {"torchvision from files": theirs},
        beats={"torchvision from files": 15},
        **shared,
    )


GROUPS = {"23,24": from_files}
