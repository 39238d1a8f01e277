"""The native code's safety. `make sanitize` runs these where a stray access is fatal."""

import ctypes
import gc
import mmap
import os
import random
import sys
import tracemalloc

import fuzz
import fuzz_small
import numpy as np
import oracle
import pytest
from oracle import MODES, assert_same

import augpad

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
SANITIZED = "libasan" in os.environ.get("LD_PRELOAD", "")


@pytest.fixture
def threads():
    before = augpad.get_num_threads()
    augpad.set_num_threads(3)
    yield
    augpad.set_num_threads(before)


def test_the_kernels_loaded():
    assert augpad.backend_info()["native"]
    if os.environ.get("AUGPAD_ALL_LEVELS") == "1":  # as in `make test`, and for a wheel
        assert augpad._kernels.narrowest_simd == "baseline"


def test_vector_code_can_be_turned_off(python):
    code = "import augpad; print(augpad.backend_info()['simd'])"
    assert python(code=code, AUGPAD_SIMD="baseline") == f"{augpad._kernels.narrowest_simd}\n"
    assert python(code=code, AUGPAD_SIMD="avx2") in ("avx2\n", "baseline\n")


@posix_only
@pytest.mark.parametrize("at_end", [False, True])
def test_inputs_beside_a_guarded_page(at_end):
    page, pages = mmap.PAGESIZE, 64
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * page), "u1")
    protect = ctypes.CDLL(None).mprotect
    for guard in 0, pages + 1:
        assert (
            protect(ctypes.c_void_p(memory.ctypes.data + guard * page), ctypes.c_size_t(page), 0)
            == 0
        )
    usable = memory[page:-page]

    def at_the_guard(rng, shape, dtype):
        order, size = rng.sample(range(len(shape)), len(shape)), np.prod(shape) * dtype.itemsize
        array = (usable[-size:] if at_end else usable[:size]).view(dtype)
        array[:] = np.arange(array.size) % 251
        return array.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))

    for seed in range(300):
        rng = random.Random(seed)
        chain, transform, layout, shape = fuzz.random_chain(rng, ["HWC", "CHW", "HW"], False)
        array = at_the_guard(rng, shape, np.dtype(rng.choice(["u1", "u2", "i4"])))
        assert_same(transform(array, key=0), oracle.run_chain(chain, array, layout, 5, (0,)))
        # The sanitizers do not see masked loads, which small images have.
        transform, expected, shape, dtype = fuzz_small.random_case(rng)
        fuzz_small.assert_calls_agree(transform, expected, at_the_guard(rng, shape, dtype))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(700, 900, 3), (3, 1_000_000, 1), (40, 50, 999)])
def test_threads_give_the_same_result(mode, shape, threads):
    array = np.random.default_rng(0).integers(0, 256, shape, "u1")
    widths = (2, 9), (33, 1), (0, 0)
    assert_same(augpad.pad(array, widths, mode), np.pad(array, widths, mode))
    steps = [
        augpad.PadCrop(4, padding_mode=mode),
        augpad.RandomHorizontalFlip(),
        augpad.Normalize(0, 1, scale=1),
    ]
    result = augpad.Compose(steps, layout="HWC")(array, key=1)
    assert_same(result, oracle.recipe(array, (1,), mode=mode).astype("f4"))


@pytest.mark.parametrize("shape", [(301, 403, 3), (2, 97, 1500, 4), (5, 40_000, 2)])
def test_the_planes_of_a_large_image_are_written_band_by_band(shape, threads):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    planar, layout = np.moveaxis(image, -1, -3), "TCHW"[-len(shape) :]
    steps = [augpad.Pad(2), augpad.RandomHorizontalFlip(1), augpad.Normalize(0, 1, scale=1)]
    expected = np.pad(planar, [(0, 0)] * (len(shape) - 2) + [(2, 2)] * 2)[..., ::-1]
    assert np.array_equal(augpad.Compose(steps, layout=layout)(planar), expected)


@posix_only
def test_threads_survive_a_fork(python):
    code = """
        import os, signal
        import numpy as np, augpad
        augpad.set_num_threads(3)
        array = np.ones((2000, 2000), "u1")
        augpad.pad(array, 1)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(int(augpad.pad(array, 1).sum() != array.size))
        print(os.wait()[1])
    """
    assert python(code=code).splitlines()[-1] == "0"


@pytest.mark.parametrize("count", [0, -1, 10**6])
def test_bad_thread_counts(count):
    with pytest.raises(ValueError, match="from 1 to"):
        augpad.set_num_threads(count)


def test_arrays_past_two_gibibytes(tmp_path):
    source = np.memmap(tmp_path / "sparse", "u1", "w+", shape=(5, 2**30))
    source[4, -3:] = 1, 2, 3
    assert augpad.crop(source, (4, 2**30 - 2), (1, 4), mode="reflect").tolist() == [[2, 3, 2, 1]]
    row = (np.arange(2**16) % 251).astype("u1")
    padded = augpad.pad(np.broadcast_to(row, (2**15, 2**16)), (1, 3), "wrap")
    assert padded.nbytes > 2**31
    assert_same(padded[-8:], np.tile(np.pad(row, (1, 3), "wrap"), (8, 1)))


@pytest.mark.skipif(sys.platform != "linux" or SANITIZED, reason="needs RLIMIT_AS, and room in it")
def test_refusals_need_neither_memory_nor_time(python):
    code = """
        import resource
        import numpy as np, augpad
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        image = np.ones((32, 32, 3), "u1")
        cases = [(width, mode) for width in (10**5, 2**62) for mode in ("wrap", "mean")]
        calls = [lambda case=case: augpad.pad(image, *case) for case in cases]
        calls += [lambda: augpad.Pad(10**7)(image), lambda: augpad.crop(image, 0, 2**70)]
        for call in calls:
            try:
                call()
            except (MemoryError, ValueError):
                print("refused")
        print(augpad.PadCrop(10**9, padding_mode="reflect")(image).shape)
    """
    assert python(code=code, OPENBLAS_NUM_THREADS="1") == "refused\n" * 6 + "(32, 32, 3)\n"


@pytest.mark.skipif(sys.platform != "linux" or SANITIZED, reason="reads the resident size")
def test_a_million_calls_and_a_stream_of_shapes_leak_nothing():
    def resident():
        gc.collect()
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * mmap.PAGESIZE

    image, transform = np.zeros((8, 8, 3), "f4"), augpad.PadCrop(4)

    def work(first):
        for index in range(first, first + 4000):
            sized = np.zeros((5 + index % 100, 5 + index // 100), "u1")
            transform(sized), augpad.pad(sized, 1), transform(image=image, mask=image, key=index)
        for _ in range(500_000):
            transform(image), augpad.pad(image, 1)

    def counts():
        return sys.getrefcount(image), sys.getrefcount(image.dtype) // 2000

    work(0)
    memory, references = resident(), counts()
    work(4000)
    assert resident() - memory < 8 * 2**20
    assert counts()[0] == references[0] and counts()[1] <= references[1] + 1


@pytest.mark.parametrize("rows", [1100, 34_000])
def test_large_outputs_are_aligned_and_otherwise_ordinary(rows):
    source = np.arange(rows * 250, dtype="i4").reshape(rows, 250)
    result, expected = augpad.pad(source, 1, "wrap"), np.pad(source, 1, "wrap")
    assert result.ctypes.data % 64 == 0 and result.flags.owndata
    assert np._core.multiarray.get_handler_name() == "default_allocator"
    for size in result.size + 1000, 10, 0:
        result.resize(size, refcheck=False), expected.resize(size, refcheck=False)
        assert_same(result, expected)


def test_padding_costs_no_memory(image):
    tracemalloc.start()
    augpad.PadCrop(10**9, padding_mode="wrap")(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
