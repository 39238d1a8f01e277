"""Writes the C++ of a route's kernel: a type for each pass, and a function that calls them in turn.

The text holds no size, fill or other number of a step, so that one compilation serves them all.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays._types import SCALARS, DType, dtype_name, storage_dtype
from ..expr._symbols import Expr, Number, is_constant, is_drawn, is_real
from ._forms import CudaPass

KERNEL_NAME = "route"
THREADS = 256  # of a block; the same as in csrc/cuda/work.h

# The C++ type of each setting that is a text.
_ENUMS = {
    "adjustments": "Adjustment",
    "filter": "Filter",
    "kind": "Neighbours",
    "map": "MapKind",
    "mode": "Mode",
    "modes": "Mode",
    "nearest_rule": "NearestRule",
    "outline": "Outline",
    "possible": "Adjustment",
    "steps": "CurveStep",
    "turns": "Turns",
}


class KernelText:
    """Beside the `text`, it lists what a launch must bring."""

    def __init__(self, passes: Sequence[CudaPass], source_rank: int) -> None:
        self.shared: list[Number] = []  # which go into the kernel's argument
        self.drawn: list[Number] = []  # the rows of the table that is uploaded
        self.constants = bytearray()
        self._spelled: dict[Expr, str] = {}
        self._types: dict[str, str] = {}  # each one's name, by its members
        writers = [self._applies(each) for each in passes if not each.form.is_view]
        calls = [self._call(number, each) for number, each in enumerate(passes)]
        headers = ["route", *sorted({each.form.name for each in passes})]
        launch = f"Launch<{source_rank}, {len(self.shared)}>"
        lines = [
            *[f'#include "cuda/{name}.h"' for name in headers],
            "using namespace augpad;",
            *[f"struct {name} {{\n{members}\n}};" for members, name in self._types.items()],
            'extern "C" __global__ void __launch_bounds__(kThreads)',
            f"{KERNEL_NAME}(const {launch} given) {{",
            f"  Walk<{launch}> walk(given, {' + '.join(writers)});",
            "  const auto image0 = walk.source();",
            *calls,
            "}\n",
        ]
        self.text = "\n".join(lines)

    def _applies(self, pass_: CudaPass) -> str:
        return f"({self._number(pass_.when)} != 0)"

    def _call(self, number: int, pass_: CudaPass) -> str:
        given = f"{self._object(pass_)}, image{number}, {self._few(pass_.shape)}"
        call = f"viewed({given})" if pass_.form.is_view else f"walk.through({number}, {given})"
        if not is_constant(pass_.when, 1):
            call = f"{self._applies(pass_)} ? {call} : image{number}"
        return f"  [[maybe_unused]] const auto image{number + 1} = {call};"

    def _object(self, pass_: CudaPass) -> str:
        """An expression for one sample's pass. Passes that differ only in numbers share a type."""
        form = pass_.form
        members = [f"{_type_of(own)} {name};" for name, own in form.parameters.items()]
        values = list(map(self._few, form.parameters.values()))
        settings = {
            **{f"{letter.lower()}_axis": pass_.letters.find(letter) for letter in "DHWC"},
            "order": pass_.order,
            **form.settings,
        }
        for end, dtype in ("from", pass_.source_dtype), ("to", pass_.dtype):
            members.append(f"static constexpr Scalar {end} = Scalar::{_scalar(dtype)};")
            settings[f"{end}_size"] = storage_dtype(dtype).itemsize
        for name, setting in settings.items():
            member, value = self._setting(name, setting)
            members.append(member)
            values += [value] * bool(value)
        run = f"{form.name}_pass(*this, work);"
        members.append(f"template <class Given> void run(const Given& work) const {{ {run} }}")
        text = "\n".join(f"  {member}" for member in members)
        return f"{self._types.setdefault(text, f'Pass{len(self._types)}')}{{{', '.join(values)}}}"

    def _setting(self, name: str, setting: Any) -> tuple[str, str]:
        """Its declaration, and its value unless that is in the declaration."""
        if isinstance(setting, bytes):
            return f"Bytes<{len(setting)}> {name};", self._stored(setting)
        is_list = isinstance(setting, (list, tuple))
        items = list(setting) if is_list else [setting]
        if items and isinstance(items[0], float):
            with np.errstate(over="ignore"):
                both = np.array(items).tobytes() + np.array(items, np.float32).tobytes()
            return f"Reals<{len(items)}> {name};", self._stored(both)
        kind = _ENUMS.get(name, "int")
        spelled = [f"{kind}::{item}" if name in _ENUMS else str(int(item)) for item in items]
        if is_list:
            return f"List<{', '.join([kind, *spelled])}> {name};", "{}"
        return f"static constexpr {kind} {name} = {spelled[0]};", ""

    def _stored(self, content: bytes) -> str:
        offset = len(self.constants)
        self.constants += content + bytes(-len(content) % 8)
        return f"{{given.constants + {offset}}}" if content else "{}"

    def _few(self, numbers: Sequence[Number]) -> str:
        return f"{_type_of(numbers)}{{{', '.join(map(self._number, numbers))}}}"

    def _number(self, number: Number) -> str:
        if not isinstance(number, Expr):
            # These come from a pass's structure, such as a step of 1, and spare it much arithmetic.
            is_folded = isinstance(number, int) and abs(number) <= 1
            return str(int(number)) if is_folded else self._passed(number)
        if number not in self._spelled:
            self._spelled[number] = self._passed(number)
        return self._spelled[number]

    def _passed(self, number: Number) -> str:
        home = self.drawn if is_drawn(number) else self.shared
        word = f"given.drawn({len(home)})" if is_drawn(number) else f"given.shared[{len(home)}]"
        home.append(number)
        return f"bit_cast<double>({word})" if is_real(number) else word


def _type_of(numbers: Sequence[Number]) -> str:
    return f"Few<{'double' if any(map(is_real, numbers)) else 'Index'}, {len(numbers)}>"


def _scalar(dtype: DType) -> str:
    name = dtype_name(dtype)
    return "boolean" if name == "bool" else name if name in SCALARS else "other"
