"""How time and memory grow with the batch, the area, the padding and the data set."""

import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
from images import cifar_batch, noise, photo
from rows import geometry, recipe
from timing import Table, duration, race, threads

import augpad

Work = tuple[Callable[[], object], Callable[[], object]]  # augpad's, and a plain copy's


def crop(images: np.ndarray, pad: int = 4, mode: str = "constant") -> Work:
    return partial(geometry(pad, mode), images), images.copy


def resize(images: np.ndarray) -> Work:
    """The output is as large as the input, like the copy."""
    steps = [
        augpad.RandomResizedCrop(images.shape[-3:-1], (0.5, 0.5)),
        augpad.RandomHorizontalFlip(),
    ]
    return partial(augpad.Compose(steps), images), images.copy


def colour(images: np.ndarray) -> Work:
    steps = [augpad.ColorJitter(0.4, 0.4, 0.4, 0.1), augpad.RandomGrayscale(1)]
    return partial(augpad.Compose(steps), images), images.copy


def epoch(count: int, folder: str) -> Work:
    images = np.lib.format.open_memmap(f"{folder}/{count}.npy", "w+", "u1", (count, 32, 32, 3))
    images[:] = noise(32, 32, 3)
    images.flush()
    loader = augpad.Loader(images, batch_size=512, transform=recipe())

    def cast() -> None:
        for indices in np.array_split(np.random.permutation(count), count // 512):
            images[indices].astype("f4")

    return lambda: sum(len(batch) for (batch,) in loader), cast


def peak_bytes(function) -> int:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    table = Table("Ten times the", "Time", "Ratio", "A plain copy's", "Peak allocation")
    batches, areas = [cifar_batch(n) for n in (512, 5120)], [photo(n, n) for n in (640, 2024)]
    batch = batches[0]
    with tempfile.TemporaryDirectory() as folder, threads(1):
        pairs = {
            f"{growth}, {work.__name__}": list(map(work, sizes))
            for work in (crop, resize, colour)
            for growth, sizes in (("batch: 512 to 5,120", batches), ("area: 640² to 2,024²", areas))
        } | {
            "padding: 4 to 40, reflect": [crop(batch, n, "reflect") for n in (4, 40)],
            "padding: 10⁸ to 10⁹, reflect": [crop(batch, 10**n, "reflect") for n in (8, 9)],
            "memory map: 50,000 to 500,000": [epoch(n, folder) for n in (50_000, 500_000)],
        }
        for name, (lesser, greater) in pairs.items():
            small, small_copy, large, large_copy = race(
                dict(enumerate(lesser + greater)), 20
            ).values()
            peaks = " to ".join(f"{peak_bytes(work[0]) / 1e6:.1f} MB" for work in (lesser, greater))
            ratios = f"{large / small:.1f}x", f"{large_copy / small_copy:.1f}x"
            table.add(name, f"{duration(small)} to {duration(large)}", *ratios, peaks)


if __name__ == "__main__":
    main()
