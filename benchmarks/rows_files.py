"""The ImageNet recipe from folders, packs and tar files, and reading with `max_size`."""

import functools
import io
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from images import photo, photo_paths
from PIL import Image
from rows_loader import (
    BATCH_SIZE,
    epoch,
    is_normalised_batch,
    our_loader,
    photo_folder,
    scratch_folder,
    their_loader,
)
from timing import Row

import augpad


def first_epoch(root: Path) -> Callable[[], object]:
    """A new folder has no indices yet. Listing it is timed too."""
    return lambda: epoch(our_loader(augpad.ImageFolder(root)))()


def packed(root: Path, **options: object) -> tuple[Callable[[], object], str]:
    """With its size. `Shards` keeps nothing of a photo, so every epoch is as the first."""
    folder = scratch_folder()
    augpad.pack(augpad.ImageFolder(root), folder, **options)
    size = f"{size_of(folder) / size_of(root):.3g} times the size"
    return epoch(our_loader(augpad.Shards(folder))), size


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*.*"))


def as_tar(root: Path) -> Path:
    path = scratch_folder() / "photos.tar"
    with tarfile.open(path, "w") as archive:
        for file in sorted(root.glob("*/*.jpg")):
            archive.add(file, file.name)
            label = tarfile.TarInfo(f"{file.stem}.cls")
            label.size = 1
            archive.addfile(label, io.BytesIO(b"0"))
    return path


def rows(number: str, root: Path, ours: dict[str, tuple[Callable[[], object], float]]) -> list[Row]:
    peers = {"torchvision": epoch(their_loader(root))}
    shared = {"check": is_normalised_batch, "items": len(augpad.ImageFolder(root))}
    return [
        Row(number, work, run, peers, beats={"torchvision": gain} if gain else {}, **shared)
        for work, (run, gain) in ours.items()
    ]


def imagenet() -> list[Row]:
    root = photo_folder()
    ours = {
        "A folder, first epoch": (first_epoch(root), 3),
        "A folder, later epochs": (epoch(our_loader(augpad.ImageFolder(root))), 5),
    }
    for name, options, gain in [
        ("the defaults", {}, 5.5),
        ("`max_size=512, quality=90`", {"max_size": 512, "quality": 90}, 9),
        ("`raw=True`", {"raw": True}, 22),
    ]:
        run, size = packed(root, **options)
        ours[f"Packed with {name}: {size}"] = run, gain
    shards = augpad.Shards(as_tar(root), columns=("jpg", "cls"))
    ours["Tar files, later epochs"] = epoch(our_loader(shards)), 5
    return rows("F", root, ours)


@functools.cache
def large_folder() -> Path:
    """Photos of 4000x3000 at quality 90. Each is 64 real ones, so its detail is real too."""
    root = scratch_folder()
    (root / "photos").mkdir()
    tiles = np.array([photo(375, 500, n) for n in range(len(photo_paths()))])
    for number in range(BATCH_SIZE):
        chosen = np.random.default_rng(number).choice(tiles, (8, 8))
        pixels = chosen.transpose(0, 2, 1, 3, 4).reshape(3000, 4000, 3)
        Image.fromarray(pixels).save(root / "photos" / f"{number}.jpg", quality=90)
    return root


def large_photos() -> list[Row]:
    root = large_folder()
    ours = {
        "12 megapixels, first epoch": (first_epoch(root), 3.5),
        "12 megapixels, later epochs": (epoch(our_loader(augpad.ImageFolder(root))), 5.5),
        "12 megapixels, packed with `max_size=1024`": (packed(root, max_size=1024)[0], 40),
    }
    return rows("F6", root, ours)


def shrinking() -> Iterator[Row]:
    def shrunk(path: Path, limit: int) -> np.ndarray:
        return np.asarray(augpad.open_image(path, max_size=limit))

    def thumbnail(path: Path, limit: int) -> None:
        Image.open(path).thumbnail((limit, limit))

    large, small = large_folder() / "photos" / "0.jpg", photo_paths()[0]
    for name, path, limit in (
        ("a photo", small, 400),
        *[("12 megapixels", large, n) for n in (1024, 256)],
    ):
        peers = {
            "Pillow's whole decoding": lambda path=path: Image.open(path).load(),
            "Pillow's `thumbnail`": functools.partial(thumbnail, path, limit),
            "augpad's whole decoding": lambda path=path: np.asarray(augpad.open_image(path)),
        }
        ours, within = functools.partial(shrunk, path, limit), {"Pillow's whole decoding": 1}
        yield Row("FM", f"All of {name} with `max_size={limit}`", ours, peers, within=within)


GROUPS = {"F": imagenet, "F6": large_photos, "FM": shrinking}
