"""The real NVRTC and NVIDIA's real bindings, neither of which needs a GPU."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from host_build import COMPILER
from simulated_cuda import simulated_cuda

import augpad as A
from augpad.cuda import _route

pytest.importorskip("cuda.bindings")
_compiler = pytest.importorskip("augpad.cuda._compiler")
TEXT = 'extern "C" __global__ void route(int* x) { *x = 7; }'


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "augpad"


@pytest.fixture(scope="module")
def texts():
    """Between them they have every pass, and each of its branches that a constant picks."""
    images = torch.randint(256, (2, 3, 12, 16), dtype=torch.uint8)
    values = [A.ColorJitter(hue=0.1), A.RandomEqualize(), A.RandomAutocontrast(), A.MedianBlur()]
    values += [A.RandomAdjustSharpness(2), A.GaussianBlur(5), A.RandomGamma(), A.GaussianNoise()]
    values += [A.MotionBlur(), A.RandomChannelPermutation(), A.CoarseDropout()]
    warps = [A.RandomPerspective(), A.ElasticTransform(), A.RandomRotation(9, "bicubic")]
    resizes = [A.Resize(9, "nearest"), A.Resize(11, "lanczos"), A.RandomErasing(value="random")]
    volumes = [
        A.Resize((4, 8, 8)),
        A.RandomAffine3D(9),
        A.GridDistortion(),
        A.Standardize(),
        A.PadCrop(1),
    ]
    calls = [
        (A.Compose([*values, A.ToTensor(), A.Normalize(0.5, 0.5), A.RandomErasing()]), images),
        (A.Compose([*warps, *resizes]), images),
        (A.Compose(volumes, layout="NDHW"), images.half()),
        (A.AugMix(mixture_width=1, chain_depth=1), images.double() / 255),
        (A.RandomChoice([A.MixUp(), A.CutMix()], inputs=("image", None)), images, torch.eye(2)),
        (lambda x: A.pad_backward(x, ((0, 0), (0, 0), (1, 2), (3, 1)), "reflect"), images / 2),
    ]
    with simulated_cuda(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(_route, "_loaded", {})
        for transform, *inputs in calls:
            transform(*[x.to("meta") for x in inputs])
        return [text for text, *_ in _route._loaded]


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90"])
def test_nvrtc_compiles_every_kernel(architecture, texts):
    for header in (_compiler.SOURCES / "cuda").glob("*.h"):
        is_pass = f" {header.stem}_pass(" in header.read_text("utf-8")
        assert not is_pass or any(f"{header.stem}_pass(*this" in text for text in texts)
    for text in texts:
        assert _compiler.machine_code(text, architecture).startswith(b"\x7fELF")


def test_nvrtcs_complaint_is_passed_on():
    with pytest.raises(RuntimeError, match='"nonsense" is undefined'):
        _compiler.machine_code(TEXT.replace("7", "nonsense"), "sm_80")


def test_the_cache_is_by_text_headers_and_architecture(cache, monkeypatch):
    first = _compiler.machine_code(TEXT, "sm_80")
    assert _compiler.machine_code(TEXT, "sm_90") != first
    assert _compiler.machine_code(TEXT.replace("7", "8"), "sm_80") != first
    monkeypatch.setattr(_compiler, "_compile", lambda *arguments: b"anew")
    assert _compiler.machine_code(TEXT, "sm_80") == first
    monkeypatch.setitem(_compiler.headers(), b"cuda/work.h", b"")
    assert _compiler.machine_code(TEXT, "sm_80") == b"anew"


def test_a_damaged_or_unusable_cache_only_costs_time(cache, monkeypatch):
    code = _compiler.machine_code(TEXT, "sm_80")
    (path,) = cache.iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:-9])
    assert _compiler.machine_code(TEXT, "sm_80") == code and path.read_bytes() == whole
    monkeypatch.setenv("XDG_CACHE_HOME", str(path))  # a file, so no folder can be made there
    assert _compiler.machine_code(TEXT, "sm_80") == code


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_ranks_that_start_together_get_whole_files(cache, python):
    code = f"""
        import multiprocessing
        from augpad.cuda._compiler import machine_code

        def rank(_):
            return [machine_code({TEXT!r}.replace("7", str(n)), "sm_80") for n in range(8)]

        with multiprocessing.get_context("fork").Pool(4) as pool:
            results = pool.map(rank, range(4), 1)
        assert results == [rank(None)] * 4
    """
    python(code=code)
    assert [path.is_file() for path in cache.iterdir()] == [True] * 8


@pytest.mark.skipif(sys.platform != "linux", reason="it builds a library for Linux")
def test_the_bindings_hand_the_driver_what_is_meant(tmp_path, python):
    """The simulated GPU replaces the bindings too. Here they are real, and the library prints."""
    library, source = tmp_path / "libcuda.so.1", Path(__file__).parents[1] / "printing_driver.cpp"
    subprocess.run([*COMPILER, source, "-Wl,-soname,libcuda.so.1", "-o", library], check=True)
    code = f"""
        import ctypes, types, torch
        ctypes.CDLL({str(library)!r})
        from augpad.cuda._driver import LoadedKernel

        torch.cuda.get_device_capability = lambda device: (8, 0)
        kernel = LoadedKernel({TEXT!r}, torch.device("cuda", 1))
        for handle in 0, 0x7F0000000001:
            torch.cuda.current_stream = lambda device: types.SimpleNamespace(cuda_stream=handle)
            kernel.launch([(0, 2), (2, 3)][: 1 + bool(handle)], [-5, 2**40], 2**31 - 1, 96)
    """
    launch = (
        "launch 0xf0 blocks 2147483647 threads 256 shared 96 stream {} words {} -5 1099511627776"
    )
    assert python(code=code).splitlines() == [
        *["retain 101", "push 0xc0", "load ELF", "get 0xa0 route", "pop"],
        *["push 0xc0", launch.format("0x1", "0 2"), "pop"],
        *["push 0xc0", *[launch.format("0x7f0000000001", x) for x in ("0 2", "2 3")], "pop"],
    ]
