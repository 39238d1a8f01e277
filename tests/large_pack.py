"""Packs a million samples, and measures the opening, and the memory while they are read."""

import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil
from jpeg_files import encoded

import augpad

PHOTO = encoded(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype="u1"), quality=95)


class Samples:
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return PHOTO, index


def megabytes():
    return psutil.Process().memory_info().rss / 1e6


def read(folder):
    started = time.perf_counter()
    shards = augpad.Shards(folder)
    seconds = time.perf_counter() - started
    print(f"Opened {len(shards):,} samples in {seconds:.2f} s, with the imports.")
    loader, sizes = augpad.Loader(shards, batch_size=250, transform=augpad.RandomCrop(8)), []
    seen = np.zeros(len(shards), bool)
    for number, (_, labels) in enumerate(loader):
        seen[labels] = True
        if number % (len(loader) // 10) == 0:
            sizes.append(round(megabytes()))
    print("Memory through one epoch, in MB:", sizes)
    assert seconds < 1 and seen.all() and max(sizes) < sizes[1] + 30


if __name__ == "__main__" and len(sys.argv) > 1:
    read(sys.argv[1])
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        augpad.pack(Samples(1_000_000), folder)
        print(f"Packed {len(PHOTO) / 1e3:.1f} GB, with {megabytes():.0f} MB of memory at the end.")
        subprocess.run([sys.executable, __file__, folder], check=True)
