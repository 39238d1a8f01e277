"""Runs passes in their kernel, once that has been compiled and has passed its trial on the GPU."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch

from ..arrays._torch import TORCH
from ..arrays._types import Host
from ..expr._values import Values
from ..support._warnings import AugpadWarning
from ._forms import CudaPass
from ._kernel import Kernel, Launching, Workload
from ._status import CudaError
from ._trial import OnHost, agrees

if TYPE_CHECKING:
    from ._driver import LoadedKernel

# None for a kernel that has failed, and is not tried again. Each way to launch has its own trial.
_loaded: dict[tuple[str, torch.device, Launching], "LoadedKernel | None"] = {}


class CudaRoute:
    def __init__(self, passes: Sequence[CudaPass], sample_axis: int, on_host: OnHost) -> None:
        self._passes, self._sample_axis, self._on_host = passes, sample_axis, on_host
        self._kernel: Kernel | None = None  # once a call has shown the rank of the source

    def run(self, source: torch.Tensor, values: Values, picks: Host | None) -> torch.Tensor | None:
        """None if the caller must do without the kernel. `picks` chooses the samples first."""
        axis = self._sample_axis
        rank = source.ndim - (axis >= 0)
        if not (rank and source.numel()):
            return None
        kernel = self._kernel = self._kernel or Kernel(self._passes, rank, axis)
        samples = 1 if axis < 0 else source.shape[axis]
        if picks is not None and len(picks) and not 0 <= picks.min() <= picks.max() < samples:
            raise ValueError("an index is out of range")  # as the host's kernels say
        load = kernel.workload_of(
            values.inputs, values.choices, samples if picks is None else len(picks)
        )
        if load is None:
            return None
        way = Launching(kernel.fits_blocks(load), picks is not None)
        key = kernel.text, source.device, way
        if key not in _loaded and not TORCH.is_capturing(source):  # which must not be waited for
            _loaded[key], fault = self._load(kernel, source, values, load, way)
            if fault:
                message = f"On {source.device}, augpad does without a kernel and is slower. {fault}"
                warnings.warn(message, AugpadWarning, stacklevel=1)
        if (loaded := _loaded.get(key)) is None:
            return None
        return kernel.run(loaded, source, load, picks, way.in_blocks)

    def _load(
        self, kernel: Kernel, source: torch.Tensor, values: Values, load: Workload, way: Launching
    ) -> "tuple[LoadedKernel | None, str]":
        """The kernel, or else why it cannot be used."""
        try:
            from ._driver import LoadedKernel
        except ImportError as error:
            major = str(torch.version.cuda).partition(".")[0]
            return None, f'Kernels need `pip install "cuda-bindings=={major}.*"` ({error}).'
        try:
            loaded = LoadedKernel(kernel.text, source.device)
        except RuntimeError as error:  # also the bindings' own, for a library that they cannot find
            return None, f"It could not be built: {error}"
        try:
            if agrees(kernel, loaded, self._on_host, source, values, load, way):
                return loaded, ""
        except CudaError as error:
            return None, f"It could not be launched: {error}"
        names = ", ".join(dict.fromkeys(each.form.name for each in self._passes))
        return None, f"It gave wrong values in its trial ({names}). Please report that."
