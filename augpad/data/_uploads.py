"""Uploads a batch's pixels on a stream of its own, so that the copy overlaps with the model."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arrays._arrays import torch_backend
from ..arrays._types import suits_torch
from ..arrays._uploaded import uploaded
from ._columns import Path, map_columns
from ._stages import Entries

if TYPE_CHECKING:
    import torch


class Arrival(NamedTuple):
    """Copies that have been started."""

    tensors: "list[torch.Tensor]"
    event: "torch.cuda.Event"
    device: "torch.device"

    def wait(self) -> None:
        """Have the current stream's later work follow them. The host does not wait."""
        import torch

        stream = torch.cuda.current_stream(self.device)
        stream.wait_event(self.event)
        for tensor in self.tensors:  # or the next upload could get memory that is still being read
            tensor.record_stream(stream)


class Uploader:
    """It is made on the training thread, as every thread has a current device of its own."""

    def __init__(self, device: "torch.device") -> None:
        import torch

        self.device = torch_backend().with_index(device)
        self._stream = torch.cuda.Stream(self.device)

    def start(self, batch: Entries, paths: "list[Path]") -> tuple[Entries, Arrival]:
        """On any thread. The arrays in these columns become `Uploaded`."""
        import torch

        backend, tensors = torch_backend(), []

        def upload(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(upload, value))
            if type(value) is not np.ndarray or not (suits_torch(value) and value.flags.writeable):
                return value
            tensors.append(backend.to_device(torch.from_numpy(value), self.device))
            return uploaded(value, tensors[-1])

        # Alone, the stream would end by setting the thread's old device, and make a context there.
        with torch.cuda.device(self.device), torch.cuda.stream(self._stream):
            entries = map_columns(lambda path, x: upload(x) if path in paths else x, batch.entries)
        arrival = Arrival(tensors, self._stream.record_event(), self.device)
        return batch._replace(entries=entries), arrival
