"""A route's kernel: evaluates a call's parameters, gets its memory, and launches."""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from ..arrays import _native
from ..arrays._torch import TORCH
from ..arrays._types import Host, dtype_name, storage_dtype
from ..expr._code import compile_code
from ..expr._symbols import Number, is_drawn, maximum, negate
from ._forms import CudaPass
from ._text import THREADS, KernelText

if TYPE_CHECKING:
    from ._driver import LoadedKernel

_MOST_SHARED = 300  # a kernel's argument has at most 512 words, also for 64 axes
_ELEMENTS_PER_BLOCK = 12 * THREADS  # enough that a thread spends little of its time on starting
_ENOUGH_BLOCKS, _MOST_BLOCKS = 2**16, 2**31 - 1
# Every GPU gives a block 48 kB, which holds two such results and the workspace of 8 kB.
_MOST_BYTES_IN_BLOCK = 2**14
_MOST_ELEMENTS_IN_BLOCK = 2**15


class Workload(NamedTuple):
    """A call's numbers. The sizes are those of its largest sample."""

    shared: Sequence[int]
    table: Host  # a row for each drawn parameter, and a column for each sample
    shape: Sequence[int]  # of each sample's output
    elements: int  # that a pass writes
    spare_bytes: int  # that a pass before the last writes
    held_bytes: int


class Launching(NamedTuple):
    """Which code of a kernel a call goes through."""

    in_blocks: bool  # one block takes a sample through all the passes
    picks_samples: bool


class Kernel:
    def __init__(self, passes: Sequence[CudaPass], source_rank: int, sample_axis: int) -> None:
        """`sample_axis` is the source's, or -1 for one sample. The rank is without it."""
        self.passes, self.sample_axis = passes, sample_axis
        self.dtype: torch.dtype = getattr(torch, dtype_name(passes[-1].dtype))
        written = KernelText(passes, source_rank)
        self.text, self._counts = written.text, (len(written.shared), len(written.drawn))
        self._constants = np.frombuffer(bytes(written.constants), np.uint8)
        self._spans = [(n, n + 1) for n, each in enumerate(passes) if not each.form.is_view]
        self._alignment = max(storage_dtype(each.dtype).itemsize for each in passes)
        sizes = _sizes_of(passes)
        self._are_drawn = list(map(is_drawn, sizes))
        code = compile_code([*written.shared, *written.drawn, *sizes], (), draws=False)
        assert _native.kernels
        self._code = _native.kernels.Code(*code)

    def workload_of(
        self, inputs: Sequence[int], choices: Host | None, samples: int
    ) -> Workload | None:
        """None for a call that is not for a kernel, such as one with nothing to write."""
        shared_count, rows = self._counts
        if not 0 < samples <= _MOST_BLOCKS or shared_count > _MOST_SHARED:
            return None
        shared, table = self._code.tabulate(inputs, choices, samples)
        fixed = iter(shared[shared_count:])
        greatest = iter(table[rows:].max(axis=1).tolist() if len(table) > rows else ())
        sizes = [next(greatest if is_row else fixed) for is_row in self._are_drawn]
        unsuited, elements, spare_bytes, held_bytes, *ends = sizes
        shape = ends[::2]
        if unsuited or 0 in shape or any(map(sum, zip(shape, ends[1::2], strict=True))):
            return None
        return Workload(
            shared[:shared_count], table[:rows], shape, elements, spare_bytes, held_bytes
        )

    def fits_blocks(self, load: Workload) -> bool:
        """Whether one block can take a sample through all the passes, in its shared memory."""
        is_small = (
            load.spare_bytes <= _MOST_BYTES_IN_BLOCK and load.elements <= _MOST_ELEMENTS_IN_BLOCK
        )
        return is_small and len(self._spans) > 1

    def run(
        self,
        loaded: "LoadedKernel",
        source: torch.Tensor,
        load: Workload,
        picks: Host | None,
        in_blocks: bool,
    ) -> torch.Tensor:
        """All memory comes from torch for the current stream, so it may be freed on return."""
        samples, device = load.table.shape[1], source.device
        target, target_bytes = self._new_output(load.shape, samples, device)
        source_words, shape, strides = self._describe(source)
        scratch, scratch_words = self._new_scratch(load, target, target_bytes, in_blocks)
        constants = TORCH.constant(self._constants, source) if len(self._constants) else None
        rows = load.table if picks is None else np.concatenate([load.table, picks[None]])
        table = TORCH.to_device(torch.from_numpy(rows), device) if len(rows) else None
        blocks = 1 if in_blocks else math.ceil(load.elements / _ELEMENTS_PER_BLOCK)
        blocks = max(min(blocks, _ENOUGH_BLOCKS // samples), 1)
        words = [  # of a `Launch`, in csrc/cuda/route.h
            *(samples, blocks),
            *source_words,
            *(target.data_ptr(), target_bytes),
            *scratch_words,
            _address(constants),
            _address(table),
            0 if picks is None else _address(table) + load.table.nbytes,
            *shape,
            *strides,
            *(load.shared or [0]),
        ]
        spans = [(0, len(self.passes))] if in_blocks else self._spans
        loaded.launch(spans, words, samples * blocks, 2 * _rounded_up(load.spare_bytes) * in_blocks)
        del scratch  # only now, or the upload could have been given its memory
        return target

    def _new_output(
        self, shape: Sequence[int], samples: int, device: torch.device
    ) -> tuple[torch.Tensor, int]:
        """With the bytes of one sample."""
        strides, count = [0] * len(shape), 1
        for axis in reversed(self.passes[-1].order):
            strides[axis], count = count, count * shape[axis]
        if self.sample_axis >= 0:
            shape, strides = [samples, *shape], [count, *strides]
        output = torch.empty_strided(shape, strides, dtype=self.dtype, device=device)
        return output, count * self.dtype.itemsize

    def _new_scratch(
        self, load: Workload, target: torch.Tensor, target_bytes: int, in_blocks: bool
    ) -> tuple[torch.Tensor | None, list[int]]:
        """With the `Slots` of the two spares, and of what the samples hold."""
        samples = load.table.shape[1]
        spare_bytes, held_bytes = _rounded_up(load.spare_bytes), _rounded_up(load.held_bytes)
        # The output's memory is free until the last pass, so it serves as a spare if it can.
        is_spare = load.spare_bytes <= target_bytes and target_bytes % self._alignment == 0
        spares = 0 if in_blocks else min(len(self._spans) - 1, 1 if is_spare else 2)
        size = samples * (held_bytes + spares * spare_bytes)
        scratch = torch.empty(size, dtype=torch.uint8, device=target.device) if size else None
        held = _address(scratch)
        first = held + samples * held_bytes if spares else 0
        second = [first + samples * spare_bytes if spares else 0, spare_bytes]
        if spares and is_spare:
            second = [target.data_ptr(), target_bytes]
        return scratch, [first, spare_bytes, *second, held, held_bytes]

    def _describe(self, source: torch.Tensor) -> tuple[list[int], list[int], list[int]]:
        """Its address and the bytes from sample to sample; and one sample's shape and strides."""
        size, axis = source.element_size(), self.sample_axis
        shape, strides = list(source.shape), [stride * size for stride in source.stride()]
        if axis < 0:
            return [source.data_ptr(), 0], shape, strides
        del shape[axis]
        return [source.data_ptr(), strides.pop(axis)], shape, strides


def _sizes_of(passes: Sequence[CudaPass]) -> list[Number]:
    """What the host needs the greatest of. A length comes with its negative, to find the least."""

    def greatest(numbers: Sequence[Number]) -> Number:
        return functools.reduce(maximum, numbers or [0])

    def if_applied(each: CudaPass, number: Number) -> Number:
        return each.when * number if is_drawn(number) else number

    writers = [each for each in passes if not each.form.is_view]
    counts = [if_applied(each, math.prod(each.shape)) for each in writers]
    sizes = [storage_dtype(each.dtype).itemsize for each in writers]
    return [
        greatest([if_applied(each, negate(each.form.suits)) for each in passes]),
        greatest(counts),
        greatest([count * size for count, size in zip(counts, sizes, strict=True)][:-1]),
        greatest([if_applied(each, each.form.held_bytes) for each in passes]),
        *[end for length in passes[-1].shape for end in (length, -length)],
    ]


def _rounded_up(size: int) -> int:
    """So that a slot suits the alignment of any element."""
    return size + -size % 8


def _address(tensor: torch.Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()
