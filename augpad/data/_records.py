"""One item of a pack: its structure as JSON, and the bytes that the JSON points to.

_pack_format.py specifies this. Nothing is pickled, so reading a record runs no foreign code.
"""

import json
import math
import os
import pathlib
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays._arrays import backend_of, is_array, is_masked, to_host
from ..arrays._images import LazyImage
from ..arrays._lazy import loaded
from ..arrays._types import Host, dtype_name
from ..batch._fields import CocoKeypoints, kind_of
from ._encoded import EncodedImage, ImageOptions
from ._files import OFFSETS, Content, Request, raw_image

_CLASSES = ("Image", "Video", "Mask", "BoundingBoxes", "KeyPoints")  # of `tv_tensors`
_parse = json.JSONDecoder().raw_decode  # in half the time of `json.loads`
# The format's defaults, in the order of `ImageOptions`.
_OPTIONS = {"mode": None, "exif": True, "max_size": None, "deep": None, "is_map": False}
_TEXT_START = 12  # of the item in a record's JSON, after its CRC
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
        rest = json.dumps(self._as_json(item), separators=(",", ":")) + "]"
        self.text = f"[{zlib.crc32(rest.encode()):10},{rest}"

    def _as_json(self, value: Any) -> object:
        if value is None or type(value) in _SCALARS:
            return value
        if isinstance(value, PackedFile):
            return self._file(value)
        if isinstance(value, PackedPixels):
            start = len(self.pixels)
            self.pixels += value.array.tobytes()
            return {"pixels": start, "dtype": value.array.dtype.str, "shape": value.array.shape}
        if isinstance(value, list):
            return [self._as_json(part) for part in value]
        if isinstance(value, tuple):
            return {"tuple": [self._as_json(part) for part in value]}
        if isinstance(value, Mapping):
            return {"dict": [[self._as_json(k), self._as_json(v)] for k, v in value.items()]}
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
        if type(value) is CocoKeypoints:
            return {"coco_keypoints": self._array(value)}
        if kind_of(value) == "array" and not is_masked(value):
            return self._array(to_host(loaded(value)))
        raise _refused(f"a {type(value).__name__}")

    def _file(self, file: PackedFile) -> dict[str, object]:
        """An index has a checksum of itself and the file, so neither needs a CRC."""
        place = self._columns.get(id(file)) or self._add(file.content)[:2]
        entry: dict[str, object] = {"file": place}
        if file.marks:
            entry["index"] = self._add(file.marks)[:2]
        else:
            entry["crc"] = zlib.crc32(file.content)
        options = {name: getattr(file.options, name) for name in _OPTIONS}
        return entry | {name: x for name, x in options.items() if x != _OPTIONS[name]}

    def _add(self, content: bytes) -> list[int]:
        self.data += content
        return [len(self.data) - len(content), len(self.data), zlib.crc32(content)]

    def _array(self, array: Host) -> dict[str, object]:
        if array.dtype.kind not in "biufcSUmM" or array.dtype.isbuiltin == 2:
            raise _refused(f"an array of dtype {array.dtype}")
        return {"array": self._add(array.tobytes()), "dtype": array.dtype.str, "shape": array.shape}

    def _tensor(self, tensor: Any) -> dict[str, object]:
        import torch

        plain = tensor.detach().cpu().as_subclass(torch.Tensor).resolve_conj()
        content = plain.flatten().clone(memory_format=torch.contiguous_format).view(torch.uint8)
        entry = {
            "tensor": self._add(content.numpy().tobytes()),
            "dtype": dtype_name(plain.dtype),
            "shape": plain.shape,
        }
        if (kind := kind_of(tensor)) in _CLASSES:
            names = [x for x in ("format", "canvas_size", "clamping_mode") if hasattr(tensor, x)]
            arguments = {name: getattr(x := getattr(tensor, name), "name", x) for name in names}
            entry |= {"class": kind, "arguments": self._as_json(arguments)}
        return entry


def _refused(what: str) -> TypeError:
    return TypeError(
        f"A pack cannot store {what}. It takes images, arrays, tensors, numbers, strings, bytes, "
        "paths and None, in tuples, lists and dicts."
    )


class RecordReader:
    """`cells` are the offsets of the record's raw pixels, its text, its data and its files."""

    def __init__(
        self,
        name: str,
        request: Request,
        file_columns: list[str],
        pixels_start: int,
        cells: Sequence[Content],
    ) -> None:
        self._name, self._request, self._file_columns = name, request, file_columns
        self._pixels_start, self._cells = pixels_start, cells

    def read(self) -> Any:
        text = self._cells[1]
        try:
            (crc, item), _ = _parse(str(text, "utf-8"))
            _checked(text[_TEXT_START:], crc)
            return self._value(item)
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise OSError(f"Cannot read {self._name}: the pack is damaged ({error}).") from error

    def _value(self, entry: Any) -> Any:
        if type(entry) is list:
            return [self._value(part) for part in entry]
        if type(entry) is not dict:
            return entry
        if "tuple" in entry:
            return tuple(map(self._value, entry["tuple"]))
        if "file" in entry:
            return self._file(entry)
        if "pixels" in entry:
            return self._pixels(entry["pixels"], tuple(entry["shape"]), np.dtype(entry["dtype"]))
        if "dict" in entry:
            return {self._value(key): self._value(part) for key, part in entry["dict"]}
        if "array" in entry:
            array = np.frombuffer(self._bytes(*entry["array"]), entry["dtype"])
            return array.reshape(entry["shape"]).copy()
        if "tensor" in entry:
            return self._tensor(entry)
        if "coco_keypoints" in entry:
            return self._value(entry["coco_keypoints"]).view(CocoKeypoints)
        if "scalar" in entry:
            return self._value(entry["scalar"])[()]
        if "bytes" in entry:
            return bytes(self._bytes(*entry["bytes"]))
        return pathlib.Path(entry["path"])

    def _bytes(self, start: int, stop: int, crc: int | None = None) -> Content:
        data = self._cells[2]
        if not 0 <= start <= stop <= len(data):
            raise ValueError("a value lies outside its record")
        return data[start:stop] if crc is None else _checked(data[start:stop], crc)

    def _file(self, entry: dict[str, Any]) -> EncodedImage:
        place = entry["file"]
        if type(place) is str:
            file = self._cells[3 + self._file_columns.index(place)]
        else:
            file = self._bytes(*place)
        options = ImageOptions(*map(entry.get, _OPTIONS, _OPTIONS.values()))
        if "index" in entry:
            return EncodedImage(file, self._name, options, self._bytes(*entry["index"]))
        return EncodedImage(_checked(file, entry["crc"]), self._name, options)

    def _pixels(self, start: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> LazyImage:
        (first, stop), (path, stamp, _) = OFFSETS.unpack(self._cells[0]), self._request
        if stamp is None or not 0 <= start <= stop - first - math.prod(shape) * dtype.itemsize:
            raise ValueError("an image lies outside its record")
        return raw_image(path, stamp, self._pixels_start + first + start, shape, dtype)

    def _tensor(self, entry: dict[str, Any]) -> Any:
        import torch

        dtype, content = vars(torch)[entry["dtype"]], self._bytes(*entry["tensor"])
        if content:
            tensor = torch.frombuffer(bytearray(content), dtype=dtype)
        else:
            tensor = torch.empty(0, dtype=dtype)
        tensor = tensor.reshape(entry["shape"])
        if entry.get("class") not in _CLASSES:
            return tensor
        from torchvision import tv_tensors

        if not hasattr(tv_tensors, entry["class"]):
            raise ImportError(f"{self._name} holds {entry['class']}, which need torchvision 0.23.")
        arguments = self._value(entry["arguments"])
        # Before 0.23 torchvision takes no such argument, but augpad's steps follow the attribute.
        clamping = {name: arguments.pop(name) for name in arguments.keys() & {"clamping_mode"}}
        wrapped = getattr(tv_tensors, entry["class"])(tensor, **arguments)
        vars(wrapped).update(clamping)
        return wrapped


def _checked(content: Content, crc: int) -> Content:
    if zlib.crc32(content) != crc:
        raise ValueError("a value does not match its checksum")
    return content
