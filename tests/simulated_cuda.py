"""The simulated device as an NVIDIA GPU, on which augpad's real launch code runs the host build.

Work is done at once. But each tensor remembers the stream that made it, and another stream may use
it only after waiting for that one and telling torch's allocator.
"""

import contextlib
import os
import shutil
import sys
import threading
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from host_build import Compiler, Driver
from simulated_device import Device, OnDevice, simulated_device
from torch.utils._python_dispatch import _get_current_dispatch_mode

from augpad import AugpadWarning
from augpad.arrays import _native, _torch, _torch_devices
from augpad.cuda import _route

CACHE = Path(__file__).parents[1] / "build" / "host-kernels"  # the test processes share it
_LOADED = {}  # and the tests of one process share these


class Stream:
    def __init__(self, number):
        self.cuda_stream, self.done = number, 0  # how many operators it has run
        self.has_seen = {}  # of each other stream's operators, how many it has waited for

    def record_event(self):
        return self, self.done

    def wait_event(self, event):
        other, done = event
        self.has_seen[other] = max(self.has_seen.get(other, 0), done)


class Gpu(Device):
    def __init__(self, has_float64):
        super().__init__(has_float64)
        self.streams, self._thread = [Stream(0)], threading.local()
        self.upload_streams, self.kernel_streams = [], []
        self.free_bytes, self.is_capturing = 2**33, False
        self.driver = Driver(self._note_launch)

    def current_stream(self, device=None):
        return getattr(self._thread, "stream", self.streams[0])

    def new_stream(self, device=None):
        self.streams.append(Stream(0x100 * len(self.streams)))
        return self.streams[-1]

    @contextlib.contextmanager
    def on_stream(self, stream):
        """Another thread takes part in the simulation for so long."""
        before, self._thread.stream = self.current_stream(), stream
        with contextlib.nullcontext() if _get_current_dispatch_mode() else _Beside(self):
            yield
        self._thread.stream = before

    def _note_launch(self, stream):
        assert stream == (self.current_stream().cuda_stream or 1)
        self.launches.append("kernel")
        self.kernel_streams.append(self.current_stream())

    def check_upload(self, tensor, non_blocking):
        self.upload_streams.append(self.current_stream())
        if not (non_blocking and getattr(tensor.untyped_storage(), "is_simulated_pin", False)):
            assert self.may_wait, "An upload from memory that is not pinned waits for the device."
            self.waits.append("upload")

    def check_use(self, tensors, results):
        stream = self.current_stream()
        stream.done += 1
        for storage in map(torch.Tensor.untyped_storage, tensors):
            maker, done = getattr(storage, "made", (stream, 0))
            if maker is not stream:
                assert stream.has_seen.get(maker, 0) >= done, "It may not be there yet."
                assert stream in getattr(storage, "users", ()), (
                    "Its memory may be reused too early."
                )
        for result in filter(torch.is_tensor, results):
            vars(result.untyped_storage()).setdefault("made", (stream, stream.done))

    def address_for_kernel(self, tensor):
        self.check_use([tensor.held], [])
        return tensor.held.data_ptr()


class _Beside(Device):
    def __init__(self, gpu):
        super().__init__(gpu.has_float64)
        self.gpu = gpu

    def __torch_dispatch__(self, *given):
        return self.gpu.__torch_dispatch__(*given)


def _no_fallback():
    """Or a kernel that fails its trial would pass every test."""
    return warnings.catch_warnings(action="error", category=AugpadWarning)


def _pinned(tensor):
    copy = tensor.clone()
    copy.untyped_storage().is_simulated_pin = True
    return copy


def _record_stream(tensor, stream):
    vars(tensor.held.untyped_storage()).setdefault("users", []).append(stream)


@contextlib.contextmanager
def simulated_cuda(compiler=None, cache=CACHE):
    """With a `compiler` of its own, it starts as a new process does, with no kernel loaded."""
    if not (sys.platform == "linux" and shutil.which("g++") and _native.kernels):
        pytest.skip("the host build of the kernels needs g++ on Linux, and the native kernels")
    pytest.importorskip("cuda.bindings")
    from augpad.cuda import _compiler, _driver

    with simulated_device(cls=Gpu) as gpu, contextlib.ExitStack() as stack:
        replacements = {
            torch.cuda: {
                "Stream": gpu.new_stream,
                "current_stream": gpu.current_stream,
                "device": contextlib.nullcontext,
                "get_device_capability": lambda device: (9, 0),
                "is_current_stream_capturing": lambda: gpu.is_capturing,
                "mem_get_info": lambda device: (gpu.free_bytes, 2**34),
                "stream": gpu.on_stream,
            },
            torch.Tensor: {"pin_memory": _pinned},
            OnDevice: {
                "data_ptr": lambda tensor: gpu.address_for_kernel(tensor),
                "record_stream": _record_stream,
            },
            _torch: {"_PLAIN_CLASSES": (*_torch._PLAIN_CLASSES, OnDevice)},
            torch.version: {"cuda": torch.version.cuda or "13.0"},
            _torch_devices: {"_CUDA": "meta"},
            _route: {"_loaded": {} if compiler else _LOADED},
            _compiler: {"nvrtc": compiler or Compiler()},
            _driver: {"driver": gpu.driver},
        }
        for holder, names in replacements.items():
            stack.enter_context(mock.patch.multiple(holder, **names))
        stack.enter_context(mock.patch.dict(os.environ, XDG_CACHE_HOME=str(cache)))
        stack.enter_context(_no_fallback())
        yield gpu
        assert not gpu.driver.contexts, "A context was left current."


@contextlib.contextmanager
def any_gpu(kind):
    """The "simulated" or a "real" one, with what tests can ask of both."""
    if kind == "real" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    with simulated_cuda() if kind == "simulated" else contextlib.nullcontext() as simulated:
        from augpad.cuda._driver import LoadedKernel

        launches, launch = [], LoadedKernel.launch

        def counted(kernel, spans, *arguments):
            launches.extend(spans)
            launch(kernel, spans, *arguments)

        with mock.patch.object(LoadedKernel, "launch", counted), _no_fallback():
            yield SimpleNamespace(
                name="meta" if simulated else "cuda",
                launches=launches,
                unwaited=simulated.without_waiting if simulated else cuda_without_waiting,
            )


@contextlib.contextmanager
def cuda_without_waiting():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
