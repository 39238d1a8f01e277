"""augpad as a guest in a program: forks, signals, imports and installs."""

import importlib.util
import os
import re
import sys
import tomllib
import types
from pathlib import Path

import numpy as np
import pytest

import augpad

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")
ROOT = Path(__file__).parents[2]


@posix_only
def test_a_fork_while_other_threads_describe_draw_and_share_work(python):
    code = """
        import os, signal, sys, threading, warnings
        import numpy as np, augpad
        from augpad import Compose, PadCrop, RandomResizedCrop

        warnings.simplefilter("ignore", DeprecationWarning)
        image, shared = np.arange(1_500_000).astype("u1").reshape(1000, 500, 3), PadCrop(4)

        def work():
            fresh = Compose([RandomResizedCrop(9), PadCrop(2)], seed=0)
            return fresh(image[:20, :20]).sum(), shared(image, key=1)[::9, ::9].sum()

        def for_ever():
            while True:
                work()

        augpad.set_num_threads(3)
        expected = work()
        sys.setswitchinterval(1e-4)
        for _ in range(2):
            threading.Thread(target=for_ever, daemon=True).start()
        for _ in range(40):
            if os.fork() == 0:
                signal.alarm(30)
                os._exit(work() != expected)
            status = os.waitstatus_to_exitcode(os.wait()[1])
            assert status == 0, "the child hung" if status == -signal.SIGALRM else status
    """
    if "libasan" in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("the sanitizer's own malloc does not survive a fork beside threads")
    # Without the GIL, CPython's own locks do not survive such a fork: see docs/processes.md.
    assert python(code=code, PYTHON_GIL="1") == ""


@posix_only
def test_a_child_inherits_no_lock_from_a_prefetching_thread(python):
    code = """
        import os, threading, time, warnings
        import numpy as np, augpad

        warnings.simplefilter("ignore", DeprecationWarning)
        lock, is_reading = threading.Lock(), threading.Event()

        class Locked:
            def __len__(self):
                return 40

            def __getitem__(self, index):
                with lock:
                    is_reading.set()
                    time.sleep(0.01)
                return np.zeros((8, 8)), index

        batches = iter(augpad.Loader(Locked(), batch_size=2, shuffle=False, prefetch=8))
        next(batches)
        is_reading.clear()
        is_reading.wait()
        if os.fork() == 0:
            os._exit(lock.locked())
        print(os.wait()[1], sum(len(labels) for _, labels in batches))
    """
    assert python(code=code) == "0 38\n"


@posix_only
def test_an_interrupt_at_any_moment_leaves_a_transform_right(python):
    code = """
        import random, signal
        import numpy as np, augpad
        from augpad import Compose, Lambda, PadCrop, RandomApply, RandomResizedCrop

        def make():
            return Compose([RandomApply([PadCrop(4)]), Lambda(np.copy), RandomResizedCrop(30)])

        def work(transform):
            results = [transform(image=x, mask=x[..., 0], key=1) for x in (large[:9, :9], large)]
            return [value.tobytes() for result in results for value in result.values()]

        augpad.set_num_threads(3)
        large = np.arange(1_500_000).astype("u1").reshape(1000, 500, 3)
        expected, interrupts = work(make()), 0
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for seed in range(40):
            transform = make()
            try:
                signal.setitimer(signal.ITIMER_REAL, random.Random(seed).uniform(1e-5, 8e-3))
                for _ in range(100):
                    work(transform)
            except KeyboardInterrupt:
                interrupts += 1
            assert work(transform) == expected
        print(interrupts > 30)  # Python drops one that comes inside a weak reference's callback
    """
    assert python(code=code).splitlines()[-1] == "True"


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_the_pool_starts_only_if_allowed_and_takes_no_signal(python):
    code = """
        import os, signal
        import numpy as np, augpad

        def threads_after_a_large_call():
            augpad.pad(np.ones((2000, 2000), "u1"), 1)
            return len(os.listdir("/proc/self/task"))

        print(threads_after_a_large_call())
        del os.environ["OMP_NUM_THREADS"]
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(threads_after_a_large_call())
        augpad.set_num_threads(3)
        print(threads_after_a_large_call())
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)
        print(signal.sigwait([signal.SIGTERM]).name)
    """
    output = python(code=code, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    assert output.split() == ["1", "1", "3", "SIGTERM"]


def test_libraries_that_are_half_imported_are_left_alone(monkeypatch, batch):
    names = "torch torch.distributed torch.utils.data torchvision.tv_tensors PIL.Image jax"
    for name in *names.split(), "torchvision.transforms.v2", "albumentations":
        module = types.ModuleType(name)
        module.__spec__ = importlib.util.spec_from_loader(name, None)
        module.__spec__._initializing = True
        monkeypatch.setitem(sys.modules, name, module)
    steps = [augpad.PadCrop(4), augpad.Lambda(np.copy), augpad.Pad(1), augpad.Cutout(3, seed=0)]
    images, _ = next(
        iter(augpad.Loader(batch, range(12), batch_size=5, transform=augpad.Compose(steps)))
    )
    assert images.shape == (5, 34, 34, 3)
    assert augpad.RandomCrop(8)(batch[0], "label")[0].shape == (8, 8, 3)
    assert augpad.pad(np.ones((2000, 2000)), 1).sum() == 2000**2


def test_the_source_avoids_what_other_threads_can_break():
    """See `imported` and `cached_property` in augpad/support."""
    pattern = r"""sys\.modules\.get\(["'].*|functools\.cached_property"""
    found = [
        (path.name, use)
        for path in Path(augpad.__file__).parent.rglob("*.py")
        for use in re.findall(pattern, path.read_text("utf-8"))
    ]
    # These two are in every call's path, and each allows for a name that torch does not have yet.
    allowed = ['sys.modules.get("torch"), "Tensor", ()))', 'sys.modules.get("torch")']
    assert found == [("_arrays.py", use) for use in allowed]


def test_without_kernels_the_first_call_says_so_once_and_gives_the_same_result(python):
    code = """
        import sys, warnings
        sys.modules["augpad._kernels"] = None
        warnings.simplefilter("always")
        import numpy as np, augpad
        transform = augpad.PadCrop(4)
        print(augpad.backend_info()["native"], flush=True)
        result = transform(np.eye(9), key=1)
        augpad.pad(transform(result), 1)
        print(result.argmax())
    """
    native, warning, _, place = python(code=code).splitlines()
    assert re.search(r"script\.py:8: SlowRuntimeWarning: .*portable executor", warning)
    assert (native, int(place)) == ("False", augpad.PadCrop(4)(np.eye(9), key=1).argmax())


def test_wheels_are_configured_for_each_python_that_is_claimed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    classifiers = " ".join(project["project"]["classifiers"])
    minors = list(map(int, re.findall(r"Python :: 3\.(\d+)", classifiers)))
    claimed = [f"cp3{n}-*" for n in minors] + [f"cp3{n}t-*" for n in minors if n >= 14]
    assert project["tool"]["cibuildwheel"]["build"] == claimed
    assert project["project"]["requires-python"] == f">=3.{min(minors)}"
