"""Passes over real photos for a long time, and fails if memory, threads or open files grow.

The passes take turns: threads and worker processes, a folder and a stream, whole epochs and ones
that are left early, interrupted or resumed. One file in a hundred is cut short.

Usage: python tests/soak.py SECONDS [PHOTOS]
"""

import faulthandler
import itertools
import multiprocessing
import signal
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import psutil

import augpad

PHOTOS = Path(__file__).parents[2] / "shared" / "data" / "imagenet"
ENDINGS = "whole", "left", "interrupted"
MOST_GROWTH = 32  # megabytes, from the second quarter of the passes to the last


def loaders(root, photos):
    (root / "photos").mkdir()
    for number, photo in enumerate(photos):
        content = photo.read_bytes()
        cut = len(content) // 2 if number % 100 == 7 else None
        (root / "photos" / f"{number:04}.jpg").write_bytes(content[:cut])
    folder = augpad.ImageFolder(root)
    native = augpad.Compose([augpad.RandomResizedCrop(224), augpad.ToTensor()])
    with_python = augpad.Compose([native, augpad.Lambda(abs)])

    def stream():
        return ((Path(path).read_bytes(), n) for n, (path, _) in enumerate(folder.samples))

    options = {"batch_size": 16, "num_workers": 2, "on_error": "skip", "even": False}
    return [
        augpad.Loader(*data, transform=transform, **options)
        for data in ([folder, range(len(folder))], [stream])
        for transform in (native, with_python)
    ]


def run_epoch(loader, ending, rng):
    """Returns the indices that it has used. A stop is followed by a resume."""
    checkpoint = loader.state_dict(), []

    def go_on(most=None):
        nonlocal checkpoint
        for batch in itertools.islice(loader, most):
            checkpoint = loader.state_dict(), checkpoint[1] + batch[-1].tolist()

    if ending == "left":
        go_on(rng.integers(1, 4))
    elif ending == "interrupted":
        try:
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.0001, 0.15))
            go_on()
            time.sleep(1)
        except KeyboardInterrupt:
            pass
    if ending != "whole":
        loader.load_state_dict(checkpoint[0])
    go_on()
    return checkpoint[1]


def usage():
    process = psutil.Process()
    return process.memory_info().rss >> 20, process.num_threads(), process.num_fds()


def main(seconds, count=None):
    warnings.simplefilter("ignore", augpad.AugpadWarning)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    photos = sorted(PHOTOS.glob("*/*.*"))[:count]
    sound = [number for number in range(len(photos)) if number % 100 != 7]
    rng, history, start = np.random.default_rng(0), [], time.monotonic()
    with tempfile.TemporaryDirectory() as root:
        turns = list(itertools.product(loaders(Path(root), photos), ENDINGS))
        while len(history) < 4 or time.monotonic() - start < seconds:
            faulthandler.dump_traceback_later(600, exit=True)  # shows where it hangs
            for loader, ending in turns:
                assert sorted(run_epoch(loader, ending, rng)) == sound, ending
            time.sleep(0.1)  # for the threads of multiprocessing's queues, which end by themselves
            assert not multiprocessing.active_children()
            history.append(usage())
    print(f"{len(history) * len(turns)} epochs in {time.monotonic() - start:.0f} s")
    quarters = [np.median(part, axis=0) for part in np.array_split(history, 4)]
    for name, values in zip(("MB", "threads", "open files"), np.transpose(quarters), strict=True):
        print(f"{name}, by quarter: {values.tolist()}")
    most = MOST_GROWTH if len(history) >= 20 else 8 * MOST_GROWTH  # a few medians are noisy
    assert (quarters[3] - quarters[1] <= (most, 0, 0)).all()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
