"""The loops of each instruction set. A level that the processor lacks runs as the next below."""

import ctypes
import mmap
import os

import level_cases
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from oracle import assert_same

from augpad._kernels import narrowest_simd


@pytest.mark.skipif(narrowest_simd != "baseline", reason="needs a build with AUGPAD_ALL_LEVELS=1")
def test_every_level_gives_the_same_bytes(python):
    baseline, *wider = (
        python(level_cases.__file__, 700, AUGPAD_SIMD=level).splitlines()
        for level in ("baseline", "avx2", "avx512")
    )
    assert len(baseline) == 700
    assert wider == [baseline, baseline]


def test_128_bit_vectors_round_to_float16_as_numpy_does(python):
    code = """
        import numpy as np, torch, augpad
        halves = np.arange(0x7C01, dtype="u2").view("f2").astype("f4")
        ties = np.append((halves[:-2] + halves[1:-1]) / 2, np.float32(65520))
        values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, 1e6)])
        values = np.concatenate([values, -values, np.float32([np.nan, 1e30, 1e-30] * 8)])
        with np.errstate(over="ignore"):
            expected = values.astype("f2")
        found = augpad.ToTensor(dtype=torch.float16, layout="HW")(values[None]).numpy().ravel()
        assert np.array_equal(found.view("u2"), expected.view("u2"))
    """
    pytest.importorskip("torch")
    python(code=code, AUGPAD_SIMD="baseline")


def test_128_bit_vectors_blend_packed_pixels_as_they_do_single_channels(python):
    code = """
        import numpy as np, augpad
        pixels = np.random.default_rng(0).integers(256, size=(70, 90, 4), dtype="u1")
        warp = augpad.RandomAffine(180, scale=(0.5, 2), interpolation="bilinear")
        for image in pixels, pixels[..., :3], pixels[..., :3].copy():
            for key in range(20):
                planes = [warp(plane.copy(), key=key) for plane in np.moveaxis(image, -1, 0)]
                assert np.array_equal(warp(image, key=key), np.dstack(planes))
    """
    python(code=code, AUGPAD_SIMD="baseline")


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.parametrize("at_end", [False, True])
def test_no_loop_reads_past_its_input(at_end):
    """The sanitizers do not see masked loads and gathers, but a protected page does."""
    page, size = mmap.PAGESIZE, 256 << 20  # only the ends are touched
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), "u1")
    for guard in 0, page + size:
        address = ctypes.c_void_p(memory.ctypes.data + guard)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    for seed in range(700, 1100):
        transform, images = level_cases.random_call(seed)
        reaches = np.subtract(images.shape, 1) * images.strides
        before, after = -reaches.clip(max=0).sum(), reaches.clip(0).sum() + images.itemsize
        first = page + (size - after if at_end else before)
        guarded = as_strided(
            memory[first:][: images.itemsize].view(images.dtype), images.shape, images.strides
        )
        guarded[...] = images
        assert_same(transform(guarded, key=0), transform(images, key=0))
