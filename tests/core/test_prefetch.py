"""Prefetching threads: they change no result, and end however the pass does."""

import gc
import os
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest

import augpad
from augpad import Compose, Lambda, Loader, PadCrop, RandomCrop


class Recorded:
    """Notes which items were read, on which threads."""

    def __init__(self, faults=(), size=9):
        self.faults, self.size, self.reads = dict(faults), size, {}

    def __len__(self):
        return 40

    def __getitem__(self, index):
        self.reads[index] = threading.current_thread()
        if index in self.faults:
            raise self.faults[index]
        return np.full((self.size, self.size + index % 2, 3), index, np.uint8), index


def make(dataset, **options):
    defaults = {"batch_size": 4, "transform": RandomCrop(8), "shuffle": False, "prefetch": 2}
    return Loader(dataset, seed=0, **defaults | options)


def labels(batches):
    return [label for _, y in batches for label in y.tolist()]


@pytest.fixture(autouse=True)
def three_threads_and_none_left():
    count, before = augpad.get_num_threads(), set(threading.enumerate())
    augpad.set_num_threads(3)
    yield
    augpad.set_num_threads(count)
    assert set(threading.enumerate()) <= before


def test_other_data_sets_stay_on_the_callers_thread_by_default():
    dataset = Recorded()
    list(make(dataset, prefetch=None))
    assert set(dataset.reads.values()) == {threading.current_thread()}


def test_threads_read_so_many_batches_ahead_and_no_more():
    dataset = Recorded()
    loader = make(dataset)
    batches = iter(loader)
    next(batches)
    deadline = time.monotonic() + 60
    while len(dataset.reads) < 12 and time.monotonic() < deadline:
        time.sleep(0.001)
    time.sleep(0.02)
    assert sorted(dataset.reads) == list(range(12)) and loader.state_dict()["batch"] == 1
    assert threading.current_thread() not in dataset.reads.values()


def test_functions_run_in_order_on_the_callers_thread():
    calls = []

    def record(images):
        calls.append((threading.current_thread(), images[0, 0, 0, 0]))
        return images

    list(
        make(
            Recorded(), transform=Compose([RandomCrop(8), Lambda(record, per="batch"), PadCrop(1)])
        )
    )
    assert calls == [(threading.current_thread(), first) for first in range(0, 40, 4)]


@pytest.mark.parametrize("prefetch", [0, 3])
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt, SystemExit])
def test_the_first_error_comes_at_its_batch_and_the_state_resumes(error, prefetch):
    dataset, seen = Recorded({9: error("nine"), 11: error("eleven")}), []
    loader = make(dataset, prefetch=prefetch)
    with pytest.raises(error, match="nine"):
        for _, y in loader:
            seen += y.tolist()
    assert seen == list(range(8))
    dataset.faults.clear()
    loader.load_state_dict(loader.state_dict())
    assert labels(loader) == list(range(8, 40))


@pytest.mark.parametrize("prefetch", [0, 2])
def test_stop_iteration_in_a_data_set_does_not_end_the_epoch(prefetch):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(make(Recorded({5: StopIteration()}), prefetch=prefetch))


def test_threads_end_with_a_break_an_error_or_the_garbage_collector():
    loader, idle = make(Recorded()), threading.active_count()
    for _ in loader:
        assert threading.active_count() == idle + 3
        break
    assert threading.active_count() == idle
    with pytest.raises(ZeroDivisionError):
        for _ in loader:
            raise ZeroDivisionError
    assert threading.active_count() == idle
    loader.cycle = iter(loader)
    next(loader.cycle)
    del loader
    gc.collect()


@pytest.mark.parametrize("prefetch", [0, 2])
def test_memory_is_the_batches_and_an_image_for_each_thread(prefetch):
    image_bytes, loader = 3 * 1000**2, make(Recorded(size=1000), batch_size=20, prefetch=prefetch)
    tracemalloc.start()
    assert labels(loader) == list(range(40))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (3.5 if prefetch else 1.5) * image_bytes


PROGRAM = """
    import atexit, os, signal, sys, threading, time, warnings
    import numpy as np, augpad

    class Slow:
        def __len__(self):
            return 60

        def __getitem__(self, index):
            time.sleep(0.001)
            if index == 30 and sys.argv[1] == "interrupt":
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(0.1)
            return np.zeros((600, 600, 3), np.uint8), index

    def rest(batches):
        return [label for _, y in batches for label in y.tolist()]

    def for_ever():
        while True:
            rest(loader)

    atexit.register(lambda: sys.argv[1] == "daemon" or print("threads:", threading.active_count()))
    augpad.set_num_threads(3)
    crop = augpad.RandomCrop(590)
    loader = augpad.Loader(Slow(), batch_size=4, transform=crop, shuffle=False, prefetch=2)
    batches = iter(loader)
    next(batches)
    match sys.argv[1]:
        case "interrupt":
            signal.signal(signal.SIGINT, signal.default_int_handler)
            try:
                rest(batches)
            except KeyboardInterrupt:
                print("interrupted with threads:", threading.active_count())
        case "fork":
            warnings.simplefilter("ignore", DeprecationWarning)
            idle_child = os.fork()
            if not idle_child:
                sys.exit()
            child = os.fork()
            assert rest(batches) == list(range(4, 60)) and len(rest(loader)) == 60
            for process in (idle_child, child) if child else ():
                assert os.waitpid(process, 0)[1] == 0
        case "daemon":
            threading.Thread(target=for_ever, daemon=True).start()
            time.sleep(0.05)
        case "late":  # goes on after the main thread has ended
            threading.Thread(target=lambda: print(len(rest(batches) + rest(loader)))).start()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")
@pytest.mark.parametrize(
    ("ending", "output"),
    [
        ("exit", "threads: 1\n"),
        ("interrupt", "interrupted with threads: 1\nthreads: 1\n"),
        ("fork", "threads: 1\n" * 3),
        ("daemon", ""),
        ("late", "116\nthreads: 1\n"),
    ],
)
def test_a_process_ends_cleanly_in_mid_epoch(ending, output, python):
    if ending == "late" and (3, 12) <= sys.version_info < (3, 12, 3):
        pytest.skip("this Python starts no thread once the main one has ended")
    assert python(ending, code=PROGRAM, PYTHONUNBUFFERED="") == output


def test_exit_while_daemon_threads_are_in_native_calls(python):
    code = """
        import threading, time
        import numpy as np, augpad

        def work():
            images, crop = np.zeros((64, 128, 128, 3), np.uint8), augpad.PadCrop(4)
            while True:
                crop(images)
                started.set()

        started = threading.Event()
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        started.wait()
    """
    assert [python(code=code) for _ in range(3)] == [""] * 3
