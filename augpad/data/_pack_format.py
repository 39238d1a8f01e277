"""The names and the metadata of a pack's files, as docs/packs.md specifies them."""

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
