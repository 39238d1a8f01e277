"""The fused GPU executor: a batched gather as one Triton launch. Opt in with AUGPAD_TRITON=1."""

import contextlib
import dataclasses
import math
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from ..expressions._symbols import is_drawn
from ..expressions._values import Values
from ..support._arrays import Host, constant, dtype_name, inverse, is_tensor, namespace, upload
from . import _portable
from ._boundary import period_of
from ._gather import GatherPass

BLOCK = 1024
_MOVABLE = {torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.float64}
_FLOATS = {torch.float16, torch.bfloat16, torch.float32}


@triton.jit
def _gather(  # type: ignore[no-untyped-def]
    out,
    source,
    windows,
    indices,
    fill,
    coefficients,
    sample_stride,
    AXES: tl.constexpr,
    COLUMNS: tl.constexpr,
    SAMPLE: tl.constexpr,
    INDEX: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """Each program writes BLOCK consecutive elements of one sample. AXES run innermost first."""
    blocks: tl.constexpr = (SAMPLE + BLOCK - 1) // BLOCK
    sample = (tl.program_id(0) // blocks).to(tl.int64)
    element = (tl.program_id(0) % blocks).to(INDEX) * BLOCK + tl.arange(0, BLOCK)
    rest, inside = element, element < SAMPLE
    offset, fill_at, channel = element * 0, element * 0, element * 0
    for axis in tl.static_range(len(AXES)):
        (
            size,
            first,
            extent,
            stride,
            mode,
            period,
            fill_step,
            channel_step,
            fixed_start,
            fixed_step,
            column,
        ) = AXES[axis]
        position = rest % size
        rest = rest // size
        fill_at += position * fill_step
        channel += position * channel_step
        if AXES[axis][10] >= 0:
            start = tl.load(windows + sample * COLUMNS + column).to(INDEX)
            step = tl.load(windows + sample * COLUMNS + column + 1).to(INDEX)
            position = start + step * position
        else:
            position = fixed_start + fixed_step * position
        if AXES[axis][5] > 0:
            phase = (position % period + period) % period  # the remainder has the dividend's sign
            position = tl.where(phase < extent, phase, period - (mode == 3) - phase)
        elif AXES[axis][4] == 0:
            inside &= (position >= 0) & (position < extent)
        elif AXES[axis][4] > 0:
            position = tl.minimum(tl.maximum(position, 0), extent - 1)
        offset += (first + position) * stride

    picked = sample
    if indices is not None:
        picked = tl.load(indices + sample)
    values = tl.load(source + picked * sample_stride + offset, mask=inside)
    if fill is not None:
        values = tl.where(inside, values, tl.load(fill + fill_at))
    if coefficients is not None:
        values = values.to(tl.float32) - tl.load(coefficients + 2 * channel)
        values *= tl.load(coefficients + 2 * channel + 1)
    tl.store(out + sample * SAMPLE + element, values, mask=element < SAMPLE)


_MODE_CODES = {None: -1, "constant": 0, "edge": 1, "reflect": 2, "symmetric": 3, "wrap": 4}


def serves(pass_: GatherPass, tensor: torch.Tensor, values: Values) -> bool:
    converts = pass_.conversion is None or getattr(torch, dtype_name(pass_.dtype)) in _FLOATS
    sizes = [values(size) for axis in pass_.axes for size in (axis.size, axis.extent)]
    plain = tensor.dtype in _MOVABLE | _FLOATS and not tensor.is_neg()
    return pass_.batched and plain and converts and tensor.numel() > 0 and all(sizes)


def run(
    pass_: GatherPass, tensor: torch.Tensor, values: Values, indices: Host | None
) -> torch.Tensor:
    out, arguments = prepare(pass_, tensor, values, indices)
    programs = len(out) * triton.cdiv(arguments["SAMPLE"], BLOCK)
    with torch.cuda.device_of(tensor) if tensor.is_cuda else contextlib.nullcontext():
        _gather[(programs,)](**arguments)
    if pass_.paste is None:
        return out
    return _portable.finish(dataclasses.replace(pass_, conversion=None), out, values)


def prepare(
    pass_: GatherPass, tensor: torch.Tensor, values: Values, indices: Host | None
) -> tuple[torch.Tensor, dict[str, Any]]:
    """Return the output, unwritten, and the kernel's arguments."""
    order, conversion = pass_.order or tuple(range(len(pass_.axes))), pass_.conversion
    samples = tensor.shape[pass_.sample_axis] if indices is None else len(indices)
    shape = [samples, *map(values, pass_.shape[1:])]
    dtype = getattr(torch, dtype_name(pass_.dtype))
    out = tensor.new_empty([shape[axis] for axis in order], dtype=dtype)
    fill = None if pass_.fill is None else np.ascontiguousarray(pass_.fill)
    columns: list[Any] = []
    axes, reach = [], math.prod(shape[1:]) + BLOCK
    for place in reversed(order[1:]):
        axis = pass_.axes[place]
        size, first, extent, start, step = map(values, (*axis[1:4], axis.start, axis.step))
        stride = tensor.stride(axis.source) if axis.source >= 0 else 0
        varies = fill is not None and fill.shape[place] > 1
        fill_step = fill.strides[place] // fill.itemsize if fill is not None and varies else 0
        is_channel = (
            conversion is not None and place == conversion.axis and len(conversion.shift) > 1
        )
        # How far a start on the device reaches cannot be read without waiting for it.
        reach += 2**62 if is_tensor(start) else int(np.max(np.abs(start)))
        reach += (first + extent) * stride + size + extent
        window = start, step, -1
        if is_drawn(axis.start) or is_drawn(axis.step):
            window = 0, 0, len(columns)
            columns += start + 0 * step, step + 0 * start  # both with a value per sample
        rule = _MODE_CODES[axis.mode], period_of(axis.mode, extent)
        axes.append((size, first, extent, stride, *rule, fill_step, int(is_channel), *window))
    windows = namespace(columns[0]).stack(columns, axis=1) if columns else None
    pairs = conversion and np.array([conversion.shift, conversion.scale], np.float32).T
    return out.permute(inverse(order)), {
        "out": out,
        "source": tensor,
        "windows": None if windows is None else upload(windows, tensor),
        "indices": None if indices is None else upload(indices, tensor),
        "fill": None if fill is None else constant(fill, tensor, tensor.dtype),
        "coefficients": None if pairs is None else constant(pairs, tensor),
        "sample_stride": tensor.stride(pass_.sample_axis),
        "AXES": tuple(axes),
        "COLUMNS": len(columns),
        "SAMPLE": math.prod(shape[1:]),
        "INDEX": tl.int32 if reach < 2**28 else tl.int64,  # 64-bit division is slow on a GPU
        "BLOCK": BLOCK,
    }
