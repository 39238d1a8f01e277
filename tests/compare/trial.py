"""Makes a case's calls, and sums up what each one gave."""

import pickle
import random
import re
import sys
import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

FAILED = object()


class Summary(NamedTuple):
    """What is recorded of a call. All but `error` are 16-bit checksums."""

    error: str  # the exception's type, if there was one
    types: int = 0  # with containers, shapes, dtypes, memory orders, and what is not a copy
    values: int = 0
    generators: int = 0


class Call(NamedTuple):
    action: str
    subject: object  # how the thing that was called was made
    arguments: tuple
    options: dict
    result: object  # or the exception
    generators: tuple = ()

    def summary(self):
        if isinstance(self.result, Exception):
            builtin = next(c for c in type(self.result).__mro__ if c.__module__ == "builtins")
            return Summary(builtin.__name__)
        # The inputs come first: they must be unchanged, and a result may be one of them.
        types, values = describe((self.arguments, self.options, self.result))
        parts = " ".join(types).encode(), b"".join(values), repr(self.generators).encode()
        return Summary("", *[zlib.crc32(part) & 0xFFFF for part in parts])


class Trial:
    """The calls of one case. They are summed up at its end, so none may alter an earlier one."""

    def __init__(self, number, released_pickles=None):
        self.calls, self.pickles = [], {}
        self.subject = None
        self._number, self._released_pickles = number, released_pickles
        self._seed_generators()

    def _seed_generators(self):
        seed = self._number * 64 + len(self.calls)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)

    def call(self, action, function, /, *arguments, **options):
        """The function's result, or FAILED."""
        try:
            result = function(*arguments, **options)
        except Exception as error:
            self.calls.append(Call(action, self.subject, arguments, options, error))
            self._seed_generators()  # whether a call draws before it fails is no promise
            return FAILED
        torch = sys.modules.get("torch")
        states = random.random(), np.random.random(), torch and torch.rand(()).item()
        self.calls.append(Call(action, self.subject, arguments, options, result, states))
        return result

    def reopen(self, value):
        """The value as the released commit pickled it at this point, or else FAILED."""
        place = len(self.calls)

        def dump_and_load():
            self.pickles[place] = pickle.dumps(value, 4)
            return pickle.loads((self._released_pickles or {}).get(place, self.pickles[place]))

        return self.call("open the released pickle", dump_and_load)

    def copy(self, value):
        return self.call("pickle and open", lambda: pickle.loads(pickle.dumps(value)))


def describe(value):
    """Words for the types of everything in the value, and its bytes."""
    types, values, seen = [], [], {}

    def add_array(array):
        long = [axis for axis, length in enumerate(array.shape) if length > 1 and array.size]
        order = sorted(long, key=array.strides.__getitem__, reverse=True)
        types.append(f"{array.dtype.str}{array.shape}{order}{'' if array.flags.writeable else 'r'}")
        if array.dtype.hasobject:
            add(array.tolist())
        elif array.dtype.kind in "fc":  # a NaN's bits depend on the processor
            values.append(np.where(array != array, 77, array).tobytes())
        else:
            values.append(array.tobytes())

    def add(item):
        kind, torch, pil = type(item), sys.modules.get("torch"), sys.modules.get("PIL.Image")
        if item is None or isinstance(item, (int, float, str, np.generic, range)):
            types.append(kind.__name__)
            values.append(str(item).encode())
        elif isinstance(item, (tuple, list, Mapping)):
            types.append(f"{kind.__name__}(")
            for part in item.items() if isinstance(item, Mapping) else item:
                add(part)
            types.append(")")
        elif not (hasattr(item, "shape") or (pil and isinstance(item, pil.Image))):
            types.append("object")
        elif id(item) in seen:
            types.append(f"the same as {seen[id(item)][0]}")
        else:
            seen[id(item)] = len(seen), item
            types.append(kind.__name__)
            if isinstance(item, np.ma.MaskedArray):
                add_array(item.data)
                values.append(np.ma.getmaskarray(item).tobytes())
            elif isinstance(item, np.ndarray):
                add_array(item)
            elif torch and isinstance(item, torch.Tensor):
                facts = [getattr(item, name, "") for name in _TV_ATTRIBUTES]
                plain = item if kind is torch.Tensor else item.as_subclass(torch.Tensor)
                types.append(f"{plain.dtype}{plain.requires_grad}{facts}")
                add_array(
                    (plain.float() if plain.dtype == torch.bfloat16 else plain).numpy(force=True)
                )
            else:
                types.append(f"{item.mode}{item.size}{item.info}")
                values.append(item.tobytes() + bytes(item.getpalette() or b""))

    add(value)
    return types, values


_TV_ATTRIBUTES = ("canvas_size", "format", "clamping_mode")


def without_addresses(value):
    return re.sub(r" at 0x\w+", "", repr(value))
