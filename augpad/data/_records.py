"""One item of a pack: its structure as JSON, and the bytes that the JSON points to.

docs/packs.md specifies this. Nothing is pickled, so reading a record runs no foreign code.
"""

import json
import math
import os
import pathlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..arrays._arrays import backend_of, is_array, is_masked, to_host
from ..arrays._lazy import loaded
from ..arrays._types import Host, dtype_name
from ..batch._fields import kind_of
from ._encoded import EncodedImage, ImageOptions
from ._files import Content, Stamp, raw_image

_CLASSES = ("Image", "Video", "Mask", "BoundingBoxes", "KeyPoints")  # of `tv_tensors`
_parse = json.JSONDecoder().raw_decode  # in half the time of `json.loads`
_SCALARS = (bool, int, float, str)


class PackedFile(NamedTuple):
    content: bytes
    marks: bytes  # its index; empty unless the window decoder takes the file
    options: ImageOptions


class PackedPixels(NamedTuple):
    """An HWC or HW image that is stored as it is, and read a window at a time."""

    array: Host


def entries_by_name(item: object) -> dict[Any, object]:
    """A dict's own entries; or a tuple's, under the names that a pack's columns have."""
    if isinstance(item, Mapping):
        return dict(item)
    entries = item if type(item) is list or _is_tuple(item) else (item,)
    names = ["image", *["label" if n == 1 else f"entry_{n}" for n in range(1, len(entries))]]  # type: ignore[arg-type]
    return dict(zip(names, entries, strict=False))  # type: ignore[call-overload]


def _is_tuple(value: object) -> bool:
    return isinstance(value, tuple) and not isinstance(value, (PackedFile, PackedPixels))


class RecordWriter:
    """`own_columns` names the item's entries whose files have a column to themselves."""

    def __init__(self, item: object, own_columns: set[str]) -> None:
        self.entries = entries_by_name(item)
        self.data, self.pixels = bytearray(), bytearray()
        self._columns = {id(self.entries.get(name)): name for name in sorted(own_columns)}
        self.text = json.dumps(self._spelled(item), separators=(",", ":"))

    def _spelled(self, value: Any) -> object:
        if value is None or type(value) in _SCALARS:
            return value
        if isinstance(value, PackedFile):
            place = self._columns.get(id(value)) or self._add(value.content)
            return {"file": place, "index": self._add(value.marks), "options": value.options}
        if isinstance(value, PackedPixels):
            start = len(self.pixels)
            self.pixels += value.array.tobytes()
            return {"pixels": start, "dtype": value.array.dtype.str, "shape": value.array.shape}
        if isinstance(value, list):
            return [self._spelled(part) for part in value]
        if isinstance(value, tuple):
            return {"tuple": [self._spelled(part) for part in value]}
        if isinstance(value, Mapping):
            return {"dict": [[self._spelled(k), self._spelled(v)] for k, v in value.items()]}
        if isinstance(value, (bytes, bytearray, memoryview)):
            return {"bytes": self._add(bytes(value))}
        if isinstance(value, os.PathLike):
            return {"path": os.fsdecode(value)}
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value))}
        if isinstance(value, _SCALARS):  # such as a member of an IntEnum
            return value
        if is_array(value) and backend_of(value).channels_first:
            return self._tensor(value)
        if kind_of(value) == "array" and not is_masked(value):
            return self._array(to_host(loaded(value)))
        raise _refused(f"a {type(value).__name__}")

    def _add(self, content: bytes) -> list[int]:
        self.data += content
        return [len(self.data) - len(content), len(self.data)]

    def _array(self, array: Host) -> dict[str, object]:
        if array.dtype.kind not in "biufcSUmM" or array.dtype.isbuiltin == 2:
            raise _refused(f"an array of dtype {array.dtype}")
        return {"array": self._add(array.tobytes()), "dtype": array.dtype.str, "shape": array.shape}

    def _tensor(self, tensor: Any) -> dict[str, object]:
        import torch

        plain = tensor.detach().cpu().as_subclass(torch.Tensor).resolve_conj()
        content = plain.flatten().clone(memory_format=torch.contiguous_format).view(torch.uint8)
        spelled = {
            "tensor": self._add(content.numpy().tobytes()),
            "dtype": dtype_name(plain.dtype),
            "shape": plain.shape,
        }
        if (kind := kind_of(tensor)) in _CLASSES:
            names = [x for x in ("format", "canvas_size", "clamping_mode") if hasattr(tensor, x)]
            facts = {name: getattr(x := getattr(tensor, name), "name", x) for name in names}
            spelled |= {"class": kind, "facts": self._spelled(facts)}
        return spelled


def _refused(what: str) -> TypeError:
    return TypeError(
        f"A pack cannot store {what}. It takes images, arrays, tensors, numbers, strings, bytes, "
        "paths and None, in tuples, lists and dicts."
    )


class RecordReader(NamedTuple):
    """Where one record's bytes are."""

    name: str  # for errors
    cells: Mapping[str, Content]  # of the columns of files
    data: Content
    path: str
    stamp: Stamp
    pixels: range  # the bytes of the file that hold its raw images

    def read(self, text: Content) -> Any:
        try:
            return self._value(_parse(str(text, "utf-8"))[0])
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise OSError(f"Cannot read {self.name}: the pack is damaged ({error}).") from error

    def _value(self, spelled: Any) -> Any:
        if type(spelled) is list:
            return [self._value(part) for part in spelled]
        if type(spelled) is not dict:
            return spelled
        kind, content = next(iter(spelled.items()))
        if kind == "tuple":
            return tuple([self._value(part) for part in content])
        if kind == "file":
            file = self.cells[content] if type(content) is str else self._bytes(content)
            index = self._bytes(spelled["index"]) or None
            return EncodedImage(file, self.name, ImageOptions(*spelled["options"]), index)
        if kind == "dict":
            return {self._value(key): self._value(part) for key, part in content}
        if kind == "pixels":
            shape, dtype = tuple(spelled["shape"]), np.dtype(spelled["dtype"])
            if not 0 <= content <= len(self.pixels) - math.prod(shape) * dtype.itemsize:
                raise ValueError("an image lies outside its record")
            return raw_image(self.path, self.stamp, self.pixels.start + content, shape, dtype)
        if kind == "array":
            array = np.frombuffer(self._bytes(content), spelled["dtype"])
            return array.reshape(spelled["shape"]).copy()
        if kind == "tensor":
            return self._tensor(spelled)
        if kind == "scalar":
            return self._value(content)[()]
        if kind == "bytes":
            return bytes(self._bytes(content))
        if kind == "path":
            return pathlib.Path(content)
        raise ValueError(f"it holds a {kind!r}")

    def _bytes(self, place: list[int]) -> Content:
        start, stop = place
        if not 0 <= start <= stop <= len(self.data):
            raise ValueError("a value lies outside its record")
        return self.data[start:stop]

    def _tensor(self, spelled: dict[str, Any]) -> Any:
        import torch

        dtype, content = vars(torch)[spelled["dtype"]], self._bytes(spelled["tensor"])
        tensor = (
            torch.frombuffer(bytearray(content), dtype=dtype)
            if content
            else torch.empty(0, dtype=dtype)
        )
        tensor = tensor.reshape(spelled["shape"])
        if spelled.get("class") not in _CLASSES:
            return tensor
        from torchvision import tv_tensors

        return getattr(tv_tensors, spelled["class"])(tensor, **self._value(spelled["facts"]))
