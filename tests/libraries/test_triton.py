"""Triton picks its interpreter at import, so each of these runs in a process of its own."""

from pathlib import Path

import pytest
from versions import needs_torch

pytest.importorskip("triton")

PRELUDE = """
    import random
    import fuzz, numpy as np, torch, augpad
    from oracle import MEAN, MODES, STD
    from augpad.executors import _route, _triton
    from augpad.support import _native

    def recipe(mode, dtype=None):
        crop = augpad.PadCrop(4, padding_mode=mode, fill=(1, 2, 3))
        values = [augpad.ToTensor(dtype=dtype), augpad.Normalize(MEAN, STD)]
        return augpad.Compose([crop, augpad.RandomHorizontalFlip(), *values])

    images = torch.randint(256, (5, 32, 32, 3), dtype=torch.uint8)
    _native.kernels = None
    portable, calls = _route.execute, []
"""


@pytest.fixture
def run(python):
    def run(code, **environment):
        code = PRELUDE.replace("\n    ", "\n        ") + code
        return python(code=code, PYTHONPATH=str(Path(__file__).parents[1]), **environment)

    return run


@needs_torch(2, 10)
def test_the_kernel_equals_the_portable_one_in_tritons_interpreter(run):
    code = """
        def both(pass_, tensor, values, indices=None):
            expected = portable(pass_, tensor, values, indices)
            if _triton.serves(pass_, tensor, values):
                actual = _triton.run(pass_, tensor, values, indices)
                torch.testing.assert_close(actual, expected, rtol=0, atol=0)
                calls.append(pass_)
            return expected

        _route.execute = both
        for mode in MODES:
            recipe(mode)(images)
            recipe(mode, torch.float16)(images.permute(0, 3, 1, 2))
            augpad.PadCrop(10**9, padding_mode=mode)(images)
            list(augpad.Loader(images, batch_size=3, transform=recipe(mode)))
        assert len(calls) == 25
        for seed in range(60):
            rng = random.Random(seed)
            layouts = ["NHWC", "NCHW", "NTHWC", "NCDHW", "HWN"]
            _, transform, _, shape = fuzz.random_chain(rng, layouts)
            dtype = rng.choice([torch.uint8, torch.int16, torch.float32])
            transform(torch.randint(99, shape, dtype=dtype))
        print(len(calls) >= 85)
    """
    assert run(code, TRITON_INTERPRET="1").endswith("True\n")


@needs_torch(2, 10)
@pytest.mark.parametrize("capability", [80, 90])
def test_the_kernel_compiles(capability, run, tmp_path):
    code = f"""
        import triton
        from triton.backends.compiler import GPUTarget
        from triton.runtime.jit import mangle_type

        def compile_for(pass_, tensor, values, indices=None):
            _, given = _triton.prepare(pass_, tensor, values, indices)
            fixed = {{k: v for k, v in given.items() if k.isupper() or v is None}}
            types = {{k: "constexpr" if k in fixed else mangle_type(v) for k, v in given.items()}}
            source = triton.compiler.ASTSource(_triton._gather, types, fixed)
            kernel = triton.compile(source, target=GPUTarget("cuda", {capability}, 32))
            print(len(kernel.asm["cubin"]) > 0 and "sm_{capability}" in kernel.asm["ptx"])
            return portable(pass_, tensor, values, indices)

        _route.execute = compile_for
        for mode in MODES:
            recipe(mode)(images)
        list(augpad.Loader(images, batch_size=5, transform=recipe("constant", torch.bfloat16)))
        augpad.PadCrop(10**9, padding_mode="reflect")(images)
        augpad.CenterCrop(9)(images)
    """
    assert run(code, TRITON_CACHE_DIR=str(tmp_path)).split() == ["True"] * 8
