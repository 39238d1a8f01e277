"""Measures how long a `Loader` holds the GIL for each photo, by sampling with py-spy.

A loop of plain Python, which holds the GIL all the time, tells how many samples make a second.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from rows_files import as_tar
from rows_loader import our_loader, photo_folder, scratch_folder
from timing import Table, duration

import augpad

SECONDS, BATCH_SIZES = 8, (64, 256)
COPIES = 8  # of the photos, so that an epoch is long beside its start
SOURCES = {
    "A folder": lambda root: augpad.ImageFolder(root / "folder"),
    "A pack": lambda root: augpad.Shards(root / "pack"),
    "A pack with `raw=True`": lambda root: augpad.Shards(root / "raw"),
    "Tar files": lambda root: augpad.Shards(root / "photos.tar", columns=("jpg", "cls")),
}


def spin() -> None:
    end = time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        pass


def load(loader: augpad.Loader) -> int:
    end, photos = time.perf_counter() + SECONDS, 0
    while time.perf_counter() < end:
        photos += sum(len(images) for images, _ in loader)
    return photos


def samples_with_gil(root: Path, source: str, batch_size: int = 0) -> tuple[int, int]:
    """How many samples found the GIL held, while the work ran; and how many photos it loaded."""
    command = [
        sys.executable,
        __file__,
        "--work",
        source,
        "--root",
        root,
        "--batch",
        str(batch_size),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as work:
        work.stdout.readline()  # it has warmed up
        spy = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking"]
        spy += ["-r", "500", "-f", "raw", "-o", root / "stacks", "-p", str(work.pid)]
        with subprocess.Popen(spy, stdout=subprocess.PIPE) as sampler:
            sampler.stdout.readline()
            photos = int(work.communicate(b"\n")[0])
            report = sampler.communicate()[0].decode()
    # A sample that fails has met a stack that was changing, and so the GIL was held then too.
    return sum(map(int, re.search(r"Samples: (\d+) Errors: (\d+)", report).groups())), photos


def work(root: Path, source: str, batch_size: int) -> None:
    augpad.set_num_threads(1)
    loader = our_loader(SOURCES[source](root), batch_size) if source in SOURCES else None
    for _ in loader or ():
        pass
    print(flush=True)
    input()
    print(load(loader) if loader else spin() or 0, flush=True)
    os._exit(0)  # as taking Python down would be sampled too


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", help=argparse.SUPPRESS)
    parser.add_argument("--root", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--batch", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        return work(args.root, args.work, args.batch)
    root, photos = scratch_folder(), photo_folder()
    for path in list(photos.glob("*/*.jpg")):
        for copy in range(1, COPIES):
            shutil.copyfile(path, path.with_stem(f"{path.stem}-{copy}"))
    (root / "folder").symlink_to(photos)
    (root / "photos.tar").symlink_to(as_tar(photos))
    augpad.pack(augpad.ImageFolder(photos), root / "pack")
    augpad.pack(augpad.ImageFolder(photos), root / "raw", raw=True)
    rate = samples_with_gil(root, "plain Python")[0] / SECONDS
    table = Table("Source", *[f"A photo, in batches of {n}" for n in BATCH_SIZES])
    for source in SOURCES:
        results = [samples_with_gil(root, source, size) for size in BATCH_SIZES]
        table.add(source, *[duration(samples / rate / count) for samples, count in results])


if __name__ == "__main__":
    main()
