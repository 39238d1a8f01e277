"""The functions of one output pixel compile for a GPU as they are. Nothing here runs on one."""

import ctypes
import importlib.util
from pathlib import Path

import pytest

import augpad

HEADERS = sorted((Path(augpad.__file__).parent / "csrc" / "pixels").glob("*.h"))
KERNELS = """
using namespace augpad;
extern "C" __global__ void warp(Picture to, Picture from, Sampler sampler, AffineMap a,
                                ProjectiveMap p) {
  const Index row = blockIdx.x, column = threadIdx.x;
  Byte* const pixel = to.data + row * to.row_stride + column * to.pixel_stride;
  sample_pixel<1>(pixel, to.channel_stride, from, sampler, place_of(a, 1, row, column));
  sample_pixel<2>(pixel, to.channel_stride, from, sampler, place_of(p, 2, row, column));
  sample_pixel<4>(pixel, to.channel_stride, from, sampler, place_of(p, 4, row, column));
}
extern "C" __global__ void curve(float* x, double* y) {
  *x = curve_step<CurveStep::power>(x[0], x[1], x[2]);
  *y = curve_step<CurveStep::sqrt>(y[0], y[1], y[2]);
}
"""


@pytest.fixture(scope="module")
def nvrtc():
    spec = importlib.util.find_spec("nvidia")
    folders = map(Path, spec.submodule_search_locations if spec else ())
    found = [path for folder in folders for path in folder.glob("*/lib/libnvrtc.so.*")]
    if not (found and HEADERS):
        pytest.skip("it needs augpad's C++ sources, and the NVRTC that comes with torch for CUDA")
    for builtins in found[0].parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(builtins)
    return ctypes.CDLL(found[0])


def texts(values):
    return (ctypes.c_char_p * len(values))(*[value.encode() for value in values])


def complaints(nvrtc, source):
    names, program = [f"pixels/{path.name}" for path in HEADERS], ctypes.c_void_p()
    source = "".join(f'#include "{name}"\n' for name in names) + source
    headers = texts([path.read_text("utf-8") for path in HEADERS])
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), source.encode(), b"test.cu", len(names), headers, texts(names)
    )
    options = ["--std=c++17", "--gpu-architecture=sm_80", "--fmad=false"]
    status, size = nvrtc.nvrtcCompileProgram(program, 3, texts(options)), ctypes.c_size_t()
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return (log.value.decode() or f"status {status}") if status else ""


def test_they_compile_with_no_other_header(nvrtc):
    assert complaints(nvrtc, KERNELS) == ""
    assert "vector" in complaints(nvrtc, "#include <vector>")
