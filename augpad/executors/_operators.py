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

from ..expressions._code import Code
from ..expressions._symbols import is_drawn
from ..expressions._values import Values
from ..support import _native
from ..support._arrays import dtype_name
from ._pass import Pass, route_arguments
from ._portable import in_order
from ._tensors import look, needs_grad, wrapper

HAS_OPERATORS = hasattr(torch.library, "EffectType")


def needs_operators(what: str, remedy: str) -> None:
    if not HAS_OPERATORS:
        raise RuntimeError(
            f"{what} needs torch 2.10 or later, but this is {torch.__version__}. Upgrade it, or "
            f"{remedy}."
        )


def run_as_operator(passes: Sequence[Pass], tensor: torch.Tensor, values: Values) -> torch.Tensor:
    what, remedy = "Tracing a step that draws a size", "call it before the traced part"
    needs_operators(what, remedy)
    arguments = route_arguments(passes) if _native.kernels else None
    if arguments is None or needs_grad(tensor):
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


def _decode(entry: dict[str, str]) -> object:
    return bytes.fromhex(entry["bytes"]) if "bytes" in entry else np.dtype(entry["dtype"])


@functools.lru_cache(64)
def _compiled(text: str) -> Any:
    version, code, passes, *rest = json.loads(text, object_hook=_decode)
    if version != _version() or _native.kernels is None:
        raise RuntimeError(
            f"This program holds a step that draws a size, which needs augpad {version} with its "
            "native kernels. Install that, or export the model again."
        )
    passes = [(*each[:2], *map(tuple, each[2:4]), *each[4:]) for each in passes]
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
        looked, table = look(tensor.detach().cpu()), choices.contiguous().numpy(force=True)
        assert looked
        result = _compiled(route).run(looked[1], inputs, table, None, None)
        return wrapper(dtype)(result).contiguous().to(tensor.device)


def _fake(tensor: torch.Tensor, *rest: Any) -> torch.Tensor:
    *_, shape, dtype = rest
    context = torch.library.get_ctx
    lengths = [context().new_dynamic_size() if type(n) is int and n < 0 else n for n in shape]
    return tensor.new_empty(lengths, dtype=dtype)


if HAS_OPERATORS:
    # Exported programs name this, so it keeps its name and its arguments.
    _route = torch.library.custom_op("augpad::route", _run, mutates_args=())
    _route.register_fake(_fake)
