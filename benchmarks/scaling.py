"""How time and memory grow with the batch, the area, the padding and the data set."""

import sys
import tempfile
import tracemalloc
from functools import partial

import numpy as np
from rows import geometry, pixels, recipe
from timing import Table, duration, race, threads

import augpad


def epoch(count: int, folder: str):
    images = np.lib.format.open_memmap(f"{folder}/{count}.npy", "w+", "u1", (count, 32, 32, 3))
    images[:] = pixels(32, 32, 3)
    images.flush()
    loader = augpad.Loader(images, batch_size=512, transform=recipe())
    return lambda: sum(len(batch) for (batch,) in loader)


def peak_bytes(function) -> int:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    table = Table("scaling", "Ten times the", "Time", "Ratio", "Peak allocation")
    batch = pixels(512, 32, 32, 3)
    with tempfile.TemporaryDirectory() as folder, threads(1):
        pairs = {
            "batch: 512 to 5,120": [
                partial(geometry(4), pixels(n, 32, 32, 3)) for n in (512, 5120)
            ],
            "area: 640² to 2,024²": [partial(geometry(4), pixels(n, n, 3)) for n in (640, 2024)],
            "padding: 4 to 40, reflect": [partial(geometry(n, "reflect"), batch) for n in (4, 40)],
            "padding: 10⁸ to 10⁹, reflect": [
                partial(geometry(10**n, "reflect"), batch) for n in (8, 9)
            ],
            "memory map: 50,000 to 500,000": [epoch(n, folder) for n in (50_000, 500_000)],
        }
        for name, pair in pairs.items():
            small, large = race(dict(enumerate(pair))).values()
            peaks = " to ".join(f"{peak_bytes(function) / 1e6:.1f} MB" for function in pair)
            table.add(
                name, f"{duration(small)} to {duration(large)}", f"{large / small:.1f}x", peaks
            )
    if "--write" in sys.argv:
        table.write()


if __name__ == "__main__":
    main()
