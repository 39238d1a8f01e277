"""A trial: tile one zarr array into another that is larger than the memory allowed. Needs Linux.

It runs for a tenth of the rows and then for all, each time in a new process, and checks each pixel.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import zarr

import augpad

CAP = 10**9  # bytes
ALLOWED_GROWTH = 1.1
CHUNK = 256  # so that even a tenth of the rows has many rows of chunks


def band(top, shape):
    """Rows of a pattern that tells places apart, and that compresses well."""
    rows = np.arange(top, min(top + CHUNK, shape[0]), dtype="f4")
    return np.add.outer(rows * 256, np.arange(shape[1], dtype="f4") % 251)


def write(folder, shape):
    scene = zarr.create_array(folder / "scene", shape=shape, chunks=(CHUNK, CHUNK), dtype="f4")
    for top in range(0, shape[0], CHUNK):
        scene[top : top + CHUNK] = band(top, shape)


def predict(folder, shape):
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    try:
        np.empty(CAP, np.uint8)
    except MemoryError:
        pass
    else:
        raise RuntimeError("This system does not enforce the cap on memory.")
    scene = zarr.open_array(folder / "scene", mode="r")
    out = zarr.create_array(folder / "out", shape=shape, chunks=(CHUNK, CHUNK), dtype="f4")
    started = time.perf_counter()
    augpad.predict_tiled(np.negative, scene, 512, out=out, progress=sys.stderr.isatty())
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def check(folder, shape):
    out = zarr.open_array(folder / "out", mode="r")
    for top in range(0, shape[0], CHUNK):
        np.testing.assert_array_equal(out[top : top + CHUNK], -band(top, shape))


def in_new_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main(side):
    # By default glibc keeps some of what zarr's threads have freed, which blurs the comparison.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "65536"
    peaks = []
    for shape in (side // 10, side), (side, side):
        with tempfile.TemporaryDirectory() as name:
            _, (seconds, peak), _ = [
                in_new_process(f, Path(name), shape) for f in (write, predict, check)
            ]
        peaks.append(peak)
        print(
            f"{shape[0]:,}x{shape[1]:,} float32, {shape[0] * shape[1] * 4 / 1e6:,.0f} MB in and as "
            f"many out: {seconds:.1f} s, at most {peak / 1e6:.0f} MB of memory",
            flush=True,
        )
    if peaks[1] > ALLOWED_GROWTH * peaks[0]:
        sys.exit(f"Ten times the rows took {peaks[1] / peaks[0]:.2f} times the memory.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20_000)
