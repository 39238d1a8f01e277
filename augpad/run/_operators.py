"""A route as one operator of a torch graph, for passes whose sizes are drawn.

A graph needs the size of every step's result, so such a route is a single step, which runs the
kernels on the host. The operator holds the route as JSON, so an exported program keeps it.
"""

import functools
import importlib.metadata
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..arrays import _native
from ..arrays._arrays import in_order
from ..arrays._torch import TORCH
from ..arrays._torch_devices import HAS_OPERATORS, needs_operators
from ..arrays._types import dtype_name
from ..expr._code import Code
from ..expr._symbols import is_drawn
from ..expr._values import Values
from ..ops._pass import Pass, route_arguments


def run_as_operator(passes: Sequence[Pass], tensor: torch.Tensor, values: Values) -> torch.Tensor:
    what, remedy = "Tracing a step that draws a size", "call it before the traced part"
    needs_operators(what, remedy)
    arguments = route_arguments(passes) if _native.kernels else None
    if arguments is None or TORCH.needs_gradient(tensor):
        raise RuntimeError(
            f"{what} runs the native kernels, so they must be installed and take the dtype "
            f"({tensor.dtype}), and there is no gradient. Detach the input, or {remedy}."
        )
    last = passes[-1]
    shape = [-1 if is_drawn(length) else values(length) for length in last.shape]
    dtype = getattr(torch, dtype_name(last.dtype))
    text = json.dumps([_version(), *arguments], default=_encode)
    return in_order(_route(tensor, values.choices, text, values.inputs, shape, dtype), last.order)


@functools.cache
def _version() -> str:
    return importlib.metadata.version("augpad")


def _encode(value: bytes | np.dtype[Any]) -> dict[str, str]:
    return {"bytes": value.hex()} if isinstance(value, bytes) else {"dtype": value.str}


def _decode(entry: dict[str, Any]) -> object:
    if "bytes" in entry:
        return bytes.fromhex(entry["bytes"])
    return np.dtype(entry["dtype"]) if "dtype" in entry else entry


@functools.lru_cache(64)
def _compiled(text: str) -> Any:
    version, code, passes, *rest = json.loads(text, object_hook=_decode)
    if version != _version() or _native.kernels is None:
        raise RuntimeError(
            f"This program holds a step that draws a size, which needs augpad {version} with its "
            "native kernels. Install that, or export the model again."
        )
    return _native.kernels.Route(Code(*code), passes, *rest)


def _run(
    tensor: torch.Tensor,
    choices: torch.Tensor,
    route: str,
    inputs: Sequence[int],
    shape: Sequence[int],
    dtype: torch.dtype,
) -> torch.Tensor:
    with torch.utils._python_dispatch._disable_current_modes():
        memory, table = TORCH.memory(tensor.detach().cpu()), choices.contiguous().numpy(force=True)
        assert memory is not None
        result = _compiled(route).run(memory, inputs, table, None, None)
        return TORCH.from_host(result, dtype).contiguous().to(tensor.device)


def _fake(tensor: torch.Tensor, *rest: Any) -> torch.Tensor:
    *_, shape, dtype = rest
    context = torch.library.get_ctx
    lengths = [context().new_dynamic_size() if type(n) is int and n < 0 else n for n in shape]
    return tensor.new_empty(lengths, dtype=dtype)


if HAS_OPERATORS:
    # Exported programs name this, so it keeps its name and its arguments.
    _route = torch.library.custom_op("augpad::route", _run, mutates_args=())
    _route.register_fake(_fake)
