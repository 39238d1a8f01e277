"""`Shards`: a data set over a pack, or over WebDataset's tar files."""

import glob
import operator
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex, TypeAlias

from ..storage._pickles import Stored
from ..support._cache import cached_property
from ._pack_reader import PackReader, holds_pack
from ._tar_reader import TarReader

Location: TypeAlias = "str | os.PathLike[str]"

_BRACES = re.compile(r"\{(?:(\d+)\.\.(\d+)|([^{}]*,[^{}]*))\}")


class Shards(Stored):
    """A data set over a folder that `pack` has written, or over local WebDataset tar files.

    Any sample can be read, so a `Loader` shuffles, shares out and resumes it exactly. Images are
    lazy, as `open_image`'s are. A packed item has the structure that it had before. A tar item is a
    dict by lower-case extension, with its `__key__`. Nothing is ever unpickled.

    Args:
        source: A pack's folder. Or uncompressed tar files: one, a folder of them, a glob, a brace
            pattern such as `"train-{000..127}.tar"`, or a list of those.
        columns: The entries to give, as a tuple, such as `("jpg", "cls")`. `"jpg;png"` takes
            whichever of those a sample has.

    >>> import tempfile, numpy as np, augpad
    >>> items = [(np.zeros((60, 80, 3), np.uint8), label) for label in range(3)]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     augpad.pack(items, folder)
    ...     image, label = augpad.Shards(folder)[2]
    >>> image.shape, label
    ((60, 80, 3), 2)
    """

    def __init__(
        self, source: "Location | Sequence[Location]", *, columns: Sequence[str] | None = None
    ) -> None:
        if columns is not None and not (
            isinstance(columns, (tuple, list)) and columns and all(type(x) is str for x in columns)
        ):
            raise TypeError(f'columns must be a tuple such as ("jpg", "cls"), but got {columns!r}.')
        given = [source] if isinstance(source, (str, bytes, os.PathLike)) else list(source)
        self._paths = [path for each in given for path in _found(os.fsdecode(each))]
        self._columns = columns and tuple(columns)
        if not self._paths:
            raise ValueError("Got an empty list, but expected at least one tar file.")
        if len(self._reader) and columns:  # a wrong name is better refused now
            self[0]

    @cached_property
    def _reader(self) -> PackReader | TarReader:
        """It is made when it is needed, so that a pickle opens even if the files have gone."""
        packs = [path for path in self._paths if os.path.isdir(path)]
        if packs and len(self._paths) > 1:
            raise ValueError(
                f"Got the pack {packs[0]} among other sources. Open each pack alone, and join them "
                "with torch's ConcatDataset."
            )
        return (
            PackReader(packs[0], self._columns) if packs else TarReader(self._paths, self._columns)
        )

    @property
    def classes(self) -> list[Any] | None:
        """The `classes` of the data set that was packed, or None.

        >>> import tempfile, augpad
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     augpad.pack([{"label": 0}], folder)
        ...     print(augpad.Shards(folder).classes)
        None
        """
        return self._reader.classes

    def __len__(self) -> int:
        return len(self._reader)

    def __getitem__(self, index: SupportsIndex) -> Any:
        if not -len(self) <= (place := operator.index(index)) < len(self):
            raise IndexError(f"There is no item {place} among {len(self)}.")
        return next(self._borrow([place % len(self)]))

    def _borrow(self, indices: Sequence[int]) -> Iterator[Any]:
        return self._reader.read(indices)

    _kind = "Shards"
    _own_attributes = ("_paths", "_columns", "_reader")

    def _state(self) -> dict[str, Any]:
        return {"paths": self._paths, "columns": self._columns}

    def _restore(self, paths: list[str], columns: tuple[str, ...] | None) -> None:
        self._paths, self._columns = paths, columns

    def __repr__(self) -> str:
        more = f" and {len(self._paths) - 1} more" if len(self._paths) > 1 else ""
        return f"<Shards at {self._paths[0]}{more}>"


def _found(source: str) -> Iterator[str]:
    """The absolute paths of a pack's folder, or of tar files. A name that exists is no pattern."""
    source = os.path.expanduser(source)
    if os.path.isdir(source):
        names = sorted([name for name in os.listdir(source) if not name.startswith(".")])
        tars = [name for name in names if name.lower().endswith((".tar", ".tar.gz", ".tgz"))]
        if not (tars or holds_pack(names)):
            raise FileNotFoundError(
                f"{source} holds no pack and no .tar file. For a folder of photos, use ImageFolder."
            )
        paths = [source] if holds_pack(names) else [os.path.join(source, name) for name in tars]
    elif os.path.exists(source):
        if source.endswith(".arrow"):
            raise ValueError(f"Got {source}, but a pack is opened whole. Pass its folder.")
        paths = [source]
    elif braces := _BRACES.search(source):
        before, after = source[: braces.start()], source[braces.end() :]
        paths = [path for x in _choices(*braces.groups()) for path in _found(before + x + after)]
    elif matches := sorted(glob.glob(source, recursive=True)):
        found = [path for match in matches if os.path.exists(match) for path in _found(match)]
        paths = list(dict.fromkeys(found))  # "**" matches a folder, and the files in it too
    else:
        advice = " Shards reads local files only, so download it first." * ("://" in source)
        raise FileNotFoundError(f"Found nothing at {source}.{advice}")
    return map(os.path.abspath, paths)


def _choices(first: str | None, last: str, listed: str) -> Iterator[str]:
    """As a shell has them: a range keeps its leading zeros, and may count down."""
    if first is None:
        return iter(listed.split(","))
    step = 1 if int(first) <= int(last) else -1
    width = max([len(end) for end in (first, last) if len(end) > 1 and end[0] == "0"], default=0)
    return (str(n).zfill(width) for n in range(int(first), int(last) + step, step))
