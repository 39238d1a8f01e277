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
