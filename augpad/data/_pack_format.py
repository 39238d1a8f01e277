"""The format of a pack, which every later release must read.

This is format 1. A pack is a folder of uncompressed Arrow IPC files, named from
`data-00000-of-00012.arrow` on. Each has one record batch, of up to 65,536 rows or about 128 MiB.
Its schema's metadata `augpad` is JSON with the `format`, and a `checksum` that tells it from other
files. In the last file that also has the `classes`, and `files_before`: the rows, the bytes and the
checksum of each other file. A CRC below is zlib's CRC-32.

- `_item`: `[crc, item]`, as JSON in which `NaN` and `Infinity` may stand. The CRC is padded to 10
  characters, and covers the text after its comma.
- `_data`: the bytes that `_item` points to. A *range* below is `[start, stop, crc]` in these. Those
  of files and indices have no CRC.
- `_pixels`: raw images, each in C order.
- One for each file among the first item's entries: `{bytes, path}`, as Hugging Face has images. A
  tuple's entries are named `image`, `label`, `entry_2` and so on.
- One for each number and string among them: a copy for other readers, or null where a later item
  has another type.

In `_item`, numbers, strings, null and lists stand for themselves. An object is one of these:

- `{"tuple": [...]}`, `{"dict": [[key, value], ...]}`: a container.
- `{"file": column or range, "index": range}`, or with `"crc"` in place of `"index"`: an image file.
  It may also have `mode`, `exif` and `max_size`, as for `open_image`, and `deep`, which says
  whether RGB is uint16. The mode `"own"` means the file's own values. With `is_map`, it is read as
  a mask is, until a transform gives it the role of an image.
- `{"pixels": start, "dtype": "|u1", "shape": [...]}`: a raw image in `_pixels`.
- `{"array": range, "dtype": "<f4", "shape": [...]}`, `{"scalar": array}`: a NumPy array in C order,
  or a NumPy scalar.
- `{"coco_keypoints": array}`: points that have this role by their type, as annotation files give
  them.
- `{"tensor": range, "dtype": "float32", "shape": [...]}`: a tensor in C order, little-endian. One
  of `tv_tensors` also has its `class`, and its `arguments`.
- `{"bytes": range}`, `{"path": text}`: bytes, or a path.

A JPEG's index is little-endian. It starts with a uint16, the *spacing*. Each row of the JPEG's MCUs
has a mark at its first MCU, and then after every *spacing* MCUs. A mark is a uint32 and three
uint16: the MCU's position in bits, in the scan without its stuffed zeros and its markers, and each
component's DC prediction there. The index ends with the XXH64 of all its bytes before, seeded with
the XXH64 of the whole file.
"""

import re
from typing import Any

FORMAT = 1
METADATA_KEY = b"augpad"
UNFINISHED = ".unfinished"
# The columns that every file has: a record's JSON, its other bytes, and its raw images.
TEXT, DATA, PIXELS = "_item", "_data", "_pixels"
FILE_NAME = re.compile(r"data-(\d+)-of-(\d+)\.arrow")


def file_name(number: int, count: int) -> str:
    return f"data-{number:05}-of-{count:05}.arrow"


def import_arrow() -> Any:
    try:
        import pyarrow
    except ImportError as error:
        raise ImportError(
            "Packs need pyarrow, which is augpad's extra `arrow`. Run: pip install pyarrow"
        ) from error
    return pyarrow
