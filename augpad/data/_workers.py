"""Makes batches in torch's worker processes, which a `DataLoader` starts, watches and ends.

Jobs and batches are pickled here. A `DataLoader`'s queues would do that on a thread of their own,
which drops an error, so that the loop would wait for ever.
"""

import functools
import io
import itertools
import pickle
import weakref
from collections.abc import Generator, Iterable
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ..arrays._types import suits_torch
from ..expr._draws import mix
from ..interop._generators import all_seeded
from ..support._interrupts import interrupts_held_back
from ._batches import Batches, Made
from ._jobs import Job

# From this size, shared memory is quicker than a pipe. Each block of it takes an open file.
_BYTES_TO_SHARE = 2**16


class _Maker(Dataset[bytes]):
    """To torch, a data set whose indices are jobs."""

    def __init__(self, batches: Batches[Any], epoch: int, seed: int) -> None:
        self._batches, self._epoch, self._seed = batches, epoch, seed

    def __getitem__(self, pickled: bytes | Exception) -> bytes:
        if isinstance(pickled, Exception):
            raise pickled
        job = pickle.loads(pickled)
        # By batch and not by worker, or a resume would repeat the draws of the epoch's start.
        with all_seeded(mix(self._seed, *job.keys[:1].tolist())):
            (made,) = self._batches.make(self._epoch, [job])
        _BatchPickler(file := io.BytesIO()).dump(made)
        return file.getvalue()


class _BatchPickler(ForkingPickler):
    """Chooses the way by the size, where torch would share all tensors and no arrays."""

    def reducer_override(self, value: Any) -> Any:
        is_large = type(value) is np.ndarray and value.nbytes >= _BYTES_TO_SHARE
        if is_large and suits_torch(value) and value.flags.writeable:
            return torch.Tensor.numpy, (torch.from_numpy(value),)
        if type(value) is torch.Tensor and value.nbytes < _BYTES_TO_SHARE and _suits_numpy(value):
            return torch.from_numpy, (value.numpy(),)
        return NotImplemented


def _suits_numpy(tensor: torch.Tensor) -> bool:
    is_common = tensor.dtype in (torch.bool, torch.uint8, torch.int32, torch.int64, torch.float32)
    return is_common and tensor.is_cpu and not tensor.requires_grad


def _pickled(job: Job) -> bytes | Exception:
    try:
        return pickle.dumps(job._replace(mark=None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:  # it comes back in its batch's turn
        return TypeError(f"A stream's items must be picklable to reach the workers, but: {error}")


def _received(pickled: bytes) -> Made:
    with interrupts_held_back():  # or the file of its shared memory could stay open
        made: Made = pickle.loads(pickled)
    return made


def _put(queue: Any, message: object) -> None:
    with interrupts_held_back():
        queue.__class__.put(queue, message)


def _as_it_is(pickled: bytes) -> bytes:
    return pickled


def make_in_workers(
    batches: Batches[Any], epoch: int, jobs: Iterable[Job], workers: int, ahead: int, seed: int
) -> Generator[Made, None, None]:
    """`ahead` counts a worker's batches. `seed` is for the workers' global generators."""
    pickled = map(_pickled, jobs)
    first = list(itertools.islice(pickled, workers * ahead))  # while Ctrl-C can still stop a stream
    loader = DataLoader(
        _Maker(batches, epoch, seed),
        batch_size=None,
        sampler=itertools.chain(iter(first), pickled),
        num_workers=workers,
        collate_fn=_as_it_is,  # type: ignore[arg-type]
        generator=torch.Generator().manual_seed(seed),  # or it would draw from the global one
        prefetch_factor=ahead,
        persistent_workers=True,  # so that they end below, and not within torch's last step
    )
    del first
    results: Any = None
    try:
        with interrupts_held_back():
            results = iter(loader)
            # Ctrl-C inside `put` could leave a queue locked, and ending the workers would hang.
            for queue in results._index_queues:
                queue.put = functools.partial(_put, weakref.proxy(queue))
        yield from map(_received, results)
    finally:
        if results is not None:
            with interrupts_held_back():
                results._shutdown_workers()  # or a traceback could keep them alive
                results._worker_result_queue._reader.close()  # which an interrupted wait would hold
                del results, loader  # whose finalisers close the other pipes
