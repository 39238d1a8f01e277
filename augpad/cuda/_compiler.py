"""Compiles a kernel's text with NVRTC, and keeps the result on disk."""

import contextlib
import functools
import hashlib
import os
import tempfile
from pathlib import Path

from cuda.bindings import nvrtc

from ._status import CudaError, checked

SOURCES = Path(__file__).parents[1] / "csrc"
# Without fused multiply-adds, a GPU gives the bits of the host.
_OPTIONS = b"--std=c++17", b"--fmad=false", b"--device-as-default-execution-space"
_DIGEST_BYTES = 32


@functools.cache
def headers() -> dict[bytes, bytes]:
    """By the name that includes each."""
    paths = sorted([*SOURCES.glob("cuda/*.h"), *SOURCES.glob("pixels/*.h")])
    return {path.relative_to(SOURCES).as_posix().encode(): path.read_bytes() for path in paths}


def machine_code(text: str, architecture: str) -> bytes:
    """For an architecture such as "sm_90". Unlike PTX, it needs no driver as new as NVRTC."""
    options = [*_OPTIONS, f"--gpu-architecture={architecture}".encode()]
    recipe = text, options, headers(), nvrtc.nvrtcVersion()[1:]
    name = hashlib.sha256(repr(recipe).encode()).hexdigest()
    # A cache that cannot be read or written only costs time. Without a home, it is a RuntimeError.
    with contextlib.suppress(OSError, RuntimeError):
        stored = (_folder() / name).read_bytes()
        digest, code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if digest == hashlib.sha256(code).digest():  # the driver takes no length, and trusts it
            return code
    code = _compile(text, options)
    with contextlib.suppress(OSError, RuntimeError):
        _write(_folder() / name, hashlib.sha256(code).digest() + code)
    return code


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "augpad")


def _write(path: Path, content: bytes) -> None:
    """Ranks that start together each compile, and each puts a whole file in place at once."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        (own := Path(folder, path.name)).write_bytes(content)
        own.replace(path)


def _compile(text: str, options: list[bytes]) -> bytes:
    names, contents = list(headers()), list(headers().values())
    program = checked(
        nvrtc.nvrtcCreateProgram, text.encode(), b"route.cu", len(names), contents, names
    )
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
            log = bytearray(checked(nvrtc.nvrtcGetProgramLogSize, program))
            checked(nvrtc.nvrtcGetProgramLog, program, log)
            raise CudaError("NVRTC failed: " + log.rstrip(b"\0\n").decode(errors="replace"))
        code = bytearray(checked(nvrtc.nvrtcGetCUBINSize, program))
        checked(nvrtc.nvrtcGetCUBIN, program, code)
        return bytes(code)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
