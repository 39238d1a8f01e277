"""Callers on many threads. `make races` runs these under ThreadSanitizer, and with no GIL."""

import contextlib
import itertools
import os
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import assert_same

import augpad
from augpad.arrays import _cgroups, _threads
from augpad.run import _programs
from augpad.support._cache import Cache

CALLERS = 4
PIXELS = np.random.default_rng(0).integers(0, 256, (900, 900, 3), np.uint8)
BATCH = PIXELS.reshape(-1, 30, 30, 3)
STEPS = [
    "PadCrop(4, padding_mode='reflect'), RandomHorizontalFlip(), Normalize(0.5, 0.25)",
    "RandomResizedCrop(40, scale=(0.8, 1)), RandomVerticalFlip()",
    "RandomRotation(20, interpolation='bilinear'), Cutout(8)",
    "ColorJitter(0.4, 0.4, 0.4, 0.1), RandomEqualize(), GaussianBlur(5)",
    "RandomApply([RandomErasing(1, value='random')]), TrivialAugmentWide()",
    "Views([PadCrop(2), Lambda(lambda image, rng: image // np.uint8(rng.integers(1, 9)))])",
]


@pytest.fixture(autouse=True)
def a_pool_and_quick_switches(monkeypatch):
    monkeypatch.setattr(_threads, "_setting", None)
    augpad.set_num_threads(3)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def together(function, count):
    """`function(i)` for each i, on threads that start at the same moment."""
    barrier = threading.Barrier(CALLERS)

    def share(first):
        barrier.wait()
        return [function(i) for i in range(first, count, CALLERS)]

    with ThreadPoolExecutor(CALLERS) as pool:
        shares = list(pool.map(share, range(CALLERS)))
    return [shares[i % CALLERS][i // CALLERS] for i in range(count)]


def composed(steps, **options):
    return augpad.Compose(eval(f"[{steps}]", {"np": np, **vars(augpad)}), **options)


@pytest.mark.skipif(
    not sysconfig.get_config_var("Py_GIL_DISABLED") or os.environ.get("PYTHON_GIL") == "1",
    reason="needs free-threaded Python",
)
def test_the_gil_stays_off():
    assert augpad.backend_info()["native"] and not sys._is_gil_enabled()


@pytest.mark.parametrize("steps", STEPS)
def test_a_new_transform_is_shared_while_its_caches_fill(steps):
    def call(transform, key):
        side = (24, 31, 200, 200, 201, 700)[key // CALLERS % 6]
        if key % 7 == 6:
            return [transform(BATCH[: 450 if side > 200 else 40], key=key)]
        image, boxes = PIXELS[:side, :side], np.array([[1.0, 2, 9, 20]])
        return list(transform(image=image, mask=image[..., 0], bboxes=boxes, key=key).values())

    shared, private = composed(steps), composed(steps)
    for key, results in enumerate(together(lambda key: call(shared, key), 48)):
        for result, expected in zip(results, call(private, key), strict=True):
            assert_same(np.asarray(result), np.asarray(expected))


@pytest.mark.parametrize("steps", [*STEPS, "ForegroundCrop(8)"])
def test_a_cache_may_lose_any_entry_just_after_it_is_stored(steps, monkeypatch):
    """As it does when another thread stores the same key, or fills the cache."""
    keep = Cache.keep

    def call(transform):
        image = PIXELS[:50, :50]
        return transform(image=image, mask=image[..., 0] // 128, key=1)

    def forgetful(cache, key, value):
        keep(cache, key, value)
        if next(stores) == lost:
            cache.clear()
        return value

    expected = call(composed(steps))
    monkeypatch.setattr(Cache, "keep", forgetful)
    for lost in itertools.count():
        _programs._SHARED.clear()
        stores, transform = itertools.count(), composed(steps)
        for result in call(transform), call(transform):
            for name in expected:
                assert_same(np.asarray(result[name]), np.asarray(expected[name]))
        if next(stores) <= lost:
            break
    assert lost > 0


def test_a_gather_replaces_its_last_kernel_while_others_run_it():
    def call(transform, key):
        return transform(BATCH[:90, :, : 29 + key // 3 % 2], key=key).sum(axis=(0, 3))

    shared, private = composed(STEPS[0]), composed(STEPS[0])
    for key, result in enumerate(together(lambda key: call(shared, key), 200)):
        assert_same(result, call(private, key))


def test_caches_start_afresh_while_others_read_them(image):
    transform = augpad.Pad(1)

    def call(i):
        name, fill = f"extra{i // 2}", i // 2 % 256
        moved = transform(image=image, **{name: i})
        return moved[name], moved["image"][1, 1, 0], augpad.pad(image, 1, fill=fill)[0, 0, 0]

    expected = [(i, image[0, 0, 0], i // 2 % 256) for i in range(600)]
    assert together(call, 600) == expected


def test_mixing_is_shared():
    labels = np.arange(len(BATCH)) % 10
    mix = augpad.RandomChoice([augpad.MixUp(num_classes=10), augpad.CutMix(num_classes=10)])
    for key, (images, weights) in enumerate(together(lambda key: mix(BATCH, labels, key=key), 8)):
        assert_same(images, mix(BATCH, labels, key=key)[0])
        assert_same(weights, mix(BATCH, labels, key=key)[1])


def test_a_shared_stream_gives_each_draw_once():
    grid = np.arange(2500).reshape(50, 50)
    shared, private = augpad.RandomCrop(1, seed=3), augpad.RandomCrop(1, seed=3)
    drawn = together(lambda _: shared(grid).item(), 2000)
    assert sorted(drawn) == sorted(private(grid).item() for _ in range(2000))


def test_loaders_share_a_transform_with_their_prefetching_threads():
    items, transform = [(PIXELS[: 150 + i, :200], i) for i in range(24)], composed(STEPS[1])

    def epoch(prefetch):
        loader = augpad.Loader(items, batch_size=6, transform=transform, seed=0, prefetch=prefetch)
        return np.concatenate([images for images, _ in loader])

    for result in together(lambda _: epoch(2), CALLERS):
        assert_same(result, epoch(0))


def test_containers_that_another_thread_changes_crash_nothing(image):
    transform, ended = augpad.RandomHorizontalFlip(1), threading.Event()
    call, widths = {"image": image, "labels": [1.5], "more": [[2.5]]}, [[1, 1], [1, 1], [0, 0]]

    def change():
        while not ended.is_set():
            call["image"], widths[0] = image.copy(), [1, 1]
            for length in 40, 1:
                call["labels"][:] = np.arange(length, dtype=float).tolist()
                call["more"][:] = np.ones((length, 3)).tolist()

    thread = threading.Thread(target=change)
    thread.start()
    try:
        flipped = []
        for _ in range(3000):
            assert augpad.pad(image, widths).shape == (34, 34, 3)
            with contextlib.suppress(ValueError, IndexError):  # as Python's own loops may raise
                flipped.append(transform(call)["image"])
    finally:
        ended.set()
        thread.join()
    assert len(flipped) > 1500 and (np.array(flipped) == image[:, ::-1]).all()


def test_threads_import_the_public_names_at_once(python):
    code = """
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor
        import augpad

        def load(first):
            barrier.wait()
            return {getattr(augpad, name) for name in (2 * augpad.__all__)[7 * first :]}

        sys.setswitchinterval(1e-5)
        barrier = threading.Barrier(8)
        with ThreadPoolExecutor(8) as pool:
            print({len(found) for found in pool.map(load, range(8))} == {len(augpad.__all__)})
    """
    assert python(code=code) == "True\n"


# The default count ------------------------------------------------------------------------------


@pytest.mark.parametrize(
    ("variable", "cores", "quota", "expected"),
    [
        (None, 8, None, 8),
        (None, 8, 3, 3),
        (None, 2, 3, 2),
        ("1", 8, None, 1),
        (" 4,2", 8, 6, 4),
        ("64", 8, None, 8),
        *[(junk, 8, None, 8) for junk in ("", "0", "-2", "two", "1.5")],
    ],
)
def test_the_default_is_the_least_that_is_allowed(variable, cores, quota, expected, monkeypatch):
    monkeypatch.setattr(_threads, "_setting", None)
    monkeypatch.setattr(_threads, "cpu_quota", lambda: quota)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if variable is not None:
        monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert augpad.get_num_threads() == expected
    augpad.set_num_threads(12)
    assert augpad.get_num_threads() == 12


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/", {"cpu.max": "5000 100000"}, 1),
        ("0::/a/b:c", {"a/cpu.max": "250000 100000", "a/b:c/cpu.max": "max 100000"}, 3),
        ("0::/a/b", {"a/cpu.max": "800000 100000", "a/b/cpu.max": "200000 50000"}, 4),
        ("0::/a", {"b/cpu.max": "100000 100000"}, None),
        ("4:cpu,cpuacct:/docker/x\n0::/", {"cpu/cpu.cfs_quota_us": "150000"}, 2),
        ("4:cpu:/a", {"cpu/a/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_quota_us": "-1"}, 4),
        ("3:cpuset:/a\n4:cpu:/", {"cpu/a/cpu.cfs_quota_us": "100000"}, None),
        ("junk", {"cpu.max": "1 0"}, None),
        (None, {}, None),
    ],
)
@pytest.mark.skipif(os.name != "posix", reason="cgroups have names that Windows refuses")
def test_a_cgroups_quota(memberships, files, expected, tmp_path):
    def write(path, text):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text + "\n")

    if memberships:
        write("proc/self/cgroup", memberships)
    for path, text in files.items():
        write(f"sys/fs/cgroup/{path}", text)
        if "quota" in path:
            write(f"sys/fs/cgroup/{path.replace('quota', 'period')}", "100000")
    assert _cgroups.cpu_quota(str(tmp_path)) == expected
