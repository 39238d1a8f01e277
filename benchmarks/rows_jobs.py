"""What larger jobs need of a `Loader`: other sources, worker processes, and very many samples."""

import functools
import itertools
from collections.abc import Callable, Iterator

import datasets
import h5py
import numpy as np
import webdataset
import zarr
from rows_files import as_tar, first_epoch
from rows_loader import (
    epoch,
    is_normalised_batch,
    our_loader,
    photo_folder,
    scratch_folder as scratch,
)
from timing import Row

import augpad

FOLDER = "a folder's first epoch"


def sources() -> Iterator[Row]:
    """Each call makes a new loader, so that no index of a JPEG is kept."""
    root = photo_folder()
    paths, tar = sorted(root.glob("*/*.jpg")), as_tar(root)
    files = [{"bytes": path.read_bytes(), "path": None} for path in paths]
    rows = datasets.Dataset.from_dict({"image": files, "label": [0] * len(paths)})
    rows.cast_column("image", datasets.Image(mode="RGB")).save_to_disk(folder := scratch())
    rows = datasets.load_from_disk(folder)
    rows.to_parquet(parquet := scratch() / "photos.parquet")
    streamed = datasets.load_dataset("parquet", data_files=str(parquet), streaming=True)["train"]
    shards = functools.partial(augpad.Shards, tar, columns=("jpg", "cls"))
    samples = webdataset.WebDataset(str(tar), shardshuffle=False).to_tuple("jpg", "cls")

    def generator() -> Iterator[tuple[bytes, int]]:
        return ((path.read_bytes(), 0) for path in paths)

    def images_of(make_data: Callable[[], object], **options: object) -> Callable[[], object]:
        def pairs() -> Iterator[tuple[object, ...]]:
            for batch in our_loader(make_data(), **options):
                yield tuple(batch.values()) if isinstance(batch, dict) else batch

        return lambda: epoch(pairs())()

    skip = {"on_error": "skip"}
    for work, run in {
        "Tar files in `Shards`": images_of(shards),
        "A Hugging Face data set": images_of(lambda: rows),
        "A Hugging Face stream, from Parquet": images_of(lambda: streamed),
        "A WebDataset stream": images_of(lambda: samples),
        "A generator of files' bytes": images_of(lambda: generator),
        'The same with `on_error="skip"`': images_of(lambda: generator, **skip),
        'A folder with `on_error="skip"`': images_of(lambda: augpad.ImageFolder(root), **skip),
    }.items():
        shared = {"check": is_normalised_batch, "items": len(paths)}
        within = {} if "skip" in work else {FOLDER: 1.15}
        yield Row("F8", work, run, {FOLDER: first_epoch(root)}, within=within, **shared)


class Numbers:
    """As many small images as are asked for, in no memory."""

    def __init__(self, count: int) -> None:
        self.count, self.image = count, np.zeros((8, 8, 3), np.uint8)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        return self.image, index


def first_batch(count: int, state: dict | None = None, **options: object) -> object:
    loader = augpad.Loader(Numbers(count), batch_size=256, shuffle=True, seed=0, **options)
    if state:
        loader.load_state_dict(state)
    return next(iter(loader))


def many_samples() -> Iterator[Row]:
    count = 13_000_000
    weights, peer = np.random.default_rng(0).random(count), "no weights"
    plain = functools.partial(first_batch, count)
    work = "The first batch of 13 million samples, with `weights`"
    yield Row(
        "C6", work, functools.partial(plain, weights=weights), {peer: plain}, within={peer: 2}
    )

    count, ranks = 100_000_000, {"rank": 63, "world_size": 64}
    stopped = augpad.Loader(Numbers(count), batch_size=512, shuffle=True, seed=0, **ranks)
    stopped.set_epoch(1, batch=len(stopped) // 2)
    start = functools.partial(first_batch, count, **ranks)
    yield Row("C6", "The first batch of 100 million samples, on one of 64 ranks", start, {})
    resume = functools.partial(first_batch, count, stopped.state_dict(), rank=47, world_size=48)
    yield Row("C6", "The same after a resume in mid-epoch, on 48 ranks", resume, {})
    options = {"weights": np.ones(count), **ranks}
    stopped = augpad.Loader(Numbers(count), batch_size=256, seed=0, **options)
    stopped.set_epoch(1, batch=len(stopped) // 2)
    resume = functools.partial(first_batch, count, stopped.state_dict(), **options)
    yield Row("C6", "The same with `weights`, on 64 ranks", resume, {})


def lazy_arrays() -> Iterator[Row]:
    count, size, rng = 20_000, 256, np.random.default_rng(0)
    images = rng.integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    in_zarr = zarr.create_array(scratch() / "images", data=images, chunks=(256, 32, 32, 3))
    in_hdf5 = h5py.File(scratch() / "images.h5", "w").create_dataset("images", data=images)
    steps = [augpad.PadCrop(4), augpad.RandomHorizontalFlip()]
    for name, array, batches in ("zarr", in_zarr, 4), ("h5py", in_hdf5, count // size):
        loader = augpad.Loader(array, batch_size=size, transform=augpad.Compose(steps))

        def ours(loader=loader, batches=batches) -> object:
            return [len(x) for (x,) in itertools.islice(loader, batches)]

        def theirs(array=array, batches=batches) -> object:
            order = rng.permutation(count)[: batches * size].reshape(batches, size)
            return [len(array[np.sort(indices)]) for indices in order]

        peer, work = f"{name}'s own indexing", f"32x32 images in {name}, shuffled: crop and flip"
        yield Row("C7", work, ours, {peer: theirs}, within={peer: 1.3}, items=batches * size)


def python_steps() -> Iterator[Row]:
    """Two cores, as threads cannot share Python code."""
    root = photo_folder()
    data = augpad.ImageFolder(root)
    data.samples = list(data.samples) * 4

    def slow(image: np.ndarray) -> np.ndarray:
        sum(range(100_000))
        return image

    def loader(workers: int) -> Callable[[], object]:
        made = our_loader(data, num_workers=workers)
        made.transform = augpad.Compose([made.transform, augpad.Lambda(slow)])
        return epoch(made)

    work = "A folder and a slow `Lambda`, with `num_workers=2`"
    peers = {"no workers": loader(0), "one worker": loader(1)}
    yield Row("W", work, loader(2), peers, check=is_normalised_batch, items=len(data))


GROUPS = {"F8": sources, "C6": many_samples, "C7": lazy_arrays, "W": python_steps}
