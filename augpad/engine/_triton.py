"""The fused GPU executor: a batched plan as one Triton launch. Opt in with AUGPAD_TRITON=1."""

import contextlib
import math
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from . import _portable
from ._arrays import Array, Host, constant, inverse
from ._boundary import period_of
from ._cache import Cache
from ._plan import Plan

BLOCK = 1024
_MOVABLE = {torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.float64}
_FLOATS = {torch.float16, torch.bfloat16, torch.float32}
_constants: Cache[torch.Tensor] = Cache(256)


@triton.jit
def _gather(  # type: ignore[no-untyped-def]
    out,
    source,
    choices,
    indices,
    fill,
    coefficients,
    sample_stride,
    AXES: tl.constexpr,
    SLOTS: tl.constexpr,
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
        size, first, extent, stride, mode, period, fill_step, channel_step, _moves = AXES[axis]
        position = rest % size
        rest = rest // size
        fill_at += position * fill_step
        channel += position * channel_step
        for move in tl.static_range(len(AXES[axis][8])):
            flip, shift, slot, scale = AXES[axis][8][move]
            choice = flip
            if AXES[axis][8][move][2] >= 0:
                choice = tl.load(choices + sample * SLOTS + slot).to(INDEX)
            if AXES[axis][8][move][0]:
                position += choice * (shift - 2 * position)
            else:
                position += shift + scale * choice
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


def serves(plan: Plan, tensor: torch.Tensor) -> bool:
    converts = plan.conversion is None or getattr(torch, plan.conversion.dtype) in _FLOATS
    has_elements = tensor.numel() > 0 and all(axis.size and axis.extent for axis in plan.axes)
    plain = tensor.dtype in _MOVABLE | _FLOATS and not tensor.is_neg()
    return plan.batched and plain and converts and has_elements


def run(plan: Plan, tensor: torch.Tensor, choices: Array, indices: Host | None) -> torch.Tensor:
    out, arguments = prepare(plan, tensor, choices, indices)
    programs = len(out) * triton.cdiv(arguments["SAMPLE"], BLOCK)
    with torch.cuda.device_of(tensor) if tensor.is_cuda else contextlib.nullcontext():
        _gather[(programs,)](**arguments)
    if plan.hole is None:
        return out
    return _portable.finish(Plan(plan.axes, order=plan.order, hole=plan.hole), out, choices)


def prepare(
    plan: Plan, tensor: torch.Tensor, choices: Array, indices: Host | None
) -> tuple[torch.Tensor, dict[str, Any]]:
    """Return the output, unwritten, and the kernel's arguments."""
    largest_choice = 2**32  # unless it can be read without waiting for the device
    if isinstance(choices, np.ndarray):
        largest_choice, choices = int(choices.max(initial=0)), constant(choices, tensor)
    order, conversion = plan.order or tuple(range(len(plan.axes))), plan.conversion
    dtype = getattr(torch, conversion.dtype) if conversion else tensor.dtype
    out = tensor.new_empty([plan.shape[axis] for axis in order], dtype=dtype)
    fill = None if plan.fill is None else np.ascontiguousarray(plan.fill)
    axes, reach = [], math.prod(plan.shape[1:]) + BLOCK
    for place in reversed(order[1:]):
        axis = plan.axes[place]
        stride = tensor.stride(axis.source) if axis.source >= 0 else 0
        varies = fill is not None and fill.shape[place] > 1
        fill_step = fill.strides[place] // fill.itemsize if fill is not None and varies else 0
        is_channel = (
            conversion is not None and place == conversion.axis and len(conversion.shift) > 1
        )
        rule = _MODE_CODES[axis.mode], period_of(axis.mode, axis.extent)
        moves = tuple([(int(flip), *rest) for flip, *rest in reversed(axis.moves)])
        axes.append(
            (axis.size, axis.first, axis.extent, stride, *rule, fill_step, int(is_channel), moves)
        )
        reach += (axis.first + axis.extent) * stride + axis.size + axis.extent
        reach += sum(abs(move.offset) + abs(move.scale) * largest_choice for move in axis.moves)
    pairs = conversion and np.array([conversion.shift, conversion.scale], np.float32).T
    has_choices = choices is not None and choices.shape[1] > 0
    return out.permute(inverse(order)), {
        "out": out,
        "source": tensor,
        "choices": choices.contiguous() if has_choices else None,
        "indices": None if indices is None else constant(indices, tensor),
        "fill": _kept(fill, tensor, tensor.dtype),
        "coefficients": _kept(pairs, tensor, torch.float32),
        "sample_stride": tensor.stride(plan.axes[0].source),
        "AXES": tuple(axes),
        "SLOTS": choices.shape[1] if has_choices else 0,
        "SAMPLE": math.prod(plan.shape[1:]),
        "INDEX": tl.int32 if reach < 2**28 else tl.int64,  # 64-bit division is slow on a GPU
        "BLOCK": BLOCK,
    }


def _kept(values: Any, like: torch.Tensor, dtype: torch.dtype) -> torch.Tensor | None:
    """Small constants stay on the device between calls."""
    if values is None:
        return None
    key = values.tobytes(), values.dtype, like.device, dtype
    kept = _constants.get(key)
    return _constants.keep(key, constant(values, like, dtype)) if kept is None else kept
