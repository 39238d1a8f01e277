"""Loads a kernel on one GPU, and launches it there.

Each call makes the GPU's primary context current, which is the one that torch uses, and then puts
back what the thread had. So a tensor need not be on the current device, and any thread may call.
"""

import array
from collections.abc import Iterable

import torch
from cuda.bindings import driver

from ._compiler import machine_code
from ._status import checked
from ._text import KERNEL_NAME, THREADS

# torch calls this stream 0, which a setting of the bindings would turn into the thread's own.
_LEGACY_STREAM = 1


class LoadedKernel:
    """It stays loaded for good, as a CUDA graph may hold it."""

    def __init__(self, text: str, device: torch.device) -> None:
        major, minor = torch.cuda.get_device_capability(device)
        code, self._device = machine_code(text, f"sm_{major}{minor}"), device
        ordinal = checked(driver.cuDeviceGet, device.index)
        self._context = checked(driver.cuDevicePrimaryCtxRetain, ordinal)
        checked(driver.cuCtxPushCurrent, self._context)
        try:
            module = checked(driver.cuModuleLoadData, code)
            self._function = checked(driver.cuModuleGetFunction, module, KERNEL_NAME.encode())
        finally:
            driver.cuCtxPopCurrent()

    def launch(
        self, spans: Iterable[tuple[int, int]], words: list[int], blocks: int, shared_bytes: int
    ) -> None:
        """On torch's current stream, once for each span of passes, which `words` follow."""
        stream = torch.cuda.current_stream(self._device).cuda_stream or _LEGACY_STREAM
        # The driver wants a list of the arguments' addresses, and has copied them when it returns.
        memory = array.array("q", [0, 0, 0, *words])
        address = memory.buffer_info()[0]
        memory[0] = address + memory.itemsize
        shape = blocks, 1, 1, THREADS, 1, 1, shared_bytes
        checked(driver.cuCtxPushCurrent, self._context)
        try:
            for memory[1], memory[2] in spans:
                checked(driver.cuLaunchKernel, self._function, *shape, stream, address, 0)
        finally:
            driver.cuCtxPopCurrent()
