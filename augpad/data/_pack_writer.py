"""Writes records to a pack's Arrow files, which get their names only once all are whole."""

import contextlib
import json
import os
import zlib
from pathlib import Path
from typing import Any

from ._pack_format import (
    DATA,
    FORMAT,
    METADATA_KEY,
    PIXELS,
    TEXT,
    UNFINISHED,
    file_name,
    import_arrow,
)
from ._records import PackedFile, RecordWriter, entries_by_name

# A file is one record batch, which is held in memory until it is written. It ends at either limit.
FILE_BYTES, FILE_ROWS = 128 << 20, 1 << 16
MOST_RECORD_BYTES = (2 << 30) - FILE_BYTES  # as a column's offsets have 32 bits
_PLAIN_TYPES = {bool: "bool", int: "int64", float: "double", str: "string"}


class PackWriter:
    """A context at whose end the pack is whole, or after an error gone."""

    def __init__(self, folder: Path, classes: list[Any] | None) -> None:
        self._arrow, self._folder, self._classes = import_arrow(), folder, classes
        self._types: dict[str, type] | None = None  # of the first item's entries that get a column
        self._records: list[RecordWriter] = []
        self._bytes = 0  # of those records
        self._written: list[tuple[int, int, str]] = []  # each file's rows, bytes and checksum
        self._checksum = 0  # of the file at hand, to tell it from another pack's
        self._own: list[Path] = []  # to remove after an error

    def __enter__(self) -> "PackWriter":
        if self._folder.exists() and (held := min(self._folder.iterdir(), default=None)):
            what = "an unfinished pack" if held.suffix == UNFINISHED else held.name
            raise FileExistsError(
                f"{self._folder} holds {what}, and pack never overwrites anything. Delete the "
                "folder, or choose another."
            )
        self._has_made_folder = not self._folder.exists()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._claim()  # so that of two processes only one goes on
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with contextlib.ExitStack() as failure:
            failure.callback(self._remove)
            if error_type is None:
                self._write(is_last=True)
                self._publish()
                failure.pop_all()

    def add(self, item: object) -> None:
        if self._types is None:
            self._types = {
                name: type(value)
                for name, value in entries_by_name(item).items()
                if type(name) is str and name not in (TEXT, DATA, PIXELS) and name.isprintable()
                if type(value) in (PackedFile, *_PLAIN_TYPES)
            }
        record = RecordWriter(item, self._file_columns())
        for name in self._file_columns():
            if isinstance(value := record.entries.get(name), bytes):
                raise OSError(
                    f"The first item's {name!r} is an image file, but {value[:20]!r} starts none."
                )
        contents: list[bytes | bytearray] = [record.text.encode(), record.data, record.pixels]
        contents += [x.content for x in record.entries.values() if type(x) is PackedFile]
        size = sum(map(len, contents))
        if size > MOST_RECORD_BYTES:
            raise ValueError(f"Got an item of {size} bytes, but the limit is {MOST_RECORD_BYTES}.")
        if self._bytes >= FILE_BYTES or len(self._records) >= FILE_ROWS:
            self._write(is_last=False)
            self._claim()
        record.entries = {name: self._cell(record.entries.get(name), name) for name in self._types}
        self._records.append(record)
        self._bytes += size
        for content in contents:
            self._checksum = zlib.crc32(content, self._checksum)

    def _file_columns(self) -> set[str]:
        return {name for name, kind in (self._types or {}).items() if kind is PackedFile}

    def _cell(self, value: Any, name: str) -> object:
        """Numbers and strings are copies for other readers, so one that does not fit is null."""
        if self._types is None or type(value) is not self._types[name]:
            return None
        if type(value) is PackedFile:
            return {"bytes": value.content, "path": None}
        if type(value) is str:
            return value.encode(errors="replace").decode()
        return None if type(value) is int and not -(2**63) <= value < 2**63 else value

    def _claim(self) -> None:
        path = self._folder / f"{len(self._own):05}{UNFINISHED}"
        path.touch(exist_ok=False)
        self._own.append(path)

    def _write(self, is_last: bool) -> None:
        arrow, records, checksum = self._arrow, self._records, f"{self._checksum:08x}"
        file = arrow.struct({"bytes": arrow.binary(), "path": arrow.string()})
        columns = {
            name: arrow.array([x.entries[name] for x in records], _PLAIN_TYPES.get(kind, file))
            for name, kind in (self._types or {}).items()
        }
        columns[TEXT] = arrow.array([record.text for record in records], "string")
        columns[DATA] = arrow.array([record.data for record in records], "binary")
        columns[PIXELS] = arrow.array([record.pixels for record in records], "binary")
        own: dict[str, object] = {"format": FORMAT, "checksum": checksum}
        if is_last:  # so that opening the pack has to open no other file
            own |= {"files_before": self._written, "classes": self._classes}
        features = {name: {"_type": "Image"} for name in sorted(self._file_columns())}
        metadata = {METADATA_KEY: own, b"huggingface": {"info": {"features": features}}}
        batch = arrow.record_batch(
            columns, metadata={k: json.dumps(v) for k, v in metadata.items()}
        )
        with open(self._own[-1], "wb") as sink:
            with arrow.ipc.new_file(sink, batch.schema) as writer:
                writer.write_batch(batch)
            sink.flush()
            os.fsync(sink.fileno())  # or a power cut could leave a whole name on half a file
            self._written.append((len(records), sink.tell(), checksum))
        self._records, self._bytes, self._checksum = [], 0, 0

    def _publish(self) -> None:
        for number, path in enumerate(self._own):
            self._own[number] = path.rename(self._folder / file_name(number, len(self._own)))

    def _remove(self) -> None:
        for path in self._own:
            path.unlink(missing_ok=True)
        if self._has_made_folder:
            with contextlib.suppress(OSError):  # someone else has put something there
                self._folder.rmdir()
