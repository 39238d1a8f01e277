"""What the data sets of annotated photos share: their tables, their photos, and their pickles."""

import functools
import operator
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from multiprocessing.context import get_spawning_popen
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from ..arrays._images import LazyImage
from ..arrays._types import Host
from ..batch._polygons import read_rings, with_rings
from ..ops._cutting import cut
from ..steps._arguments import as_flag
from ..storage._pickles import Stored
from ..support._cache import cached_property
from ._files import read_whole, read_whole_files
from ._open_image import IndexSlots, checked_options
from ._shared_tables import SharedTables

Location = str | os.PathLike[str]


class Annotations(NamedTuple):
    """All that grows is in arrays, as a forked worker copies each Python object that it uses."""

    tables: Mapping[str, Host]  # "photos" has each photo's path, as bytes
    facts: Mapping[str, Any]  # such as the classes


class AnnotatedPhotos(Stored):
    """A subclass reads its files into `Annotations`, and makes an item of a photo's rows."""

    def __init__(self, mode: str | None, exif: bool, **arguments: Any) -> None:
        mode, exif, _ = checked_options(mode, exif, None)
        self._restore({"mode": mode, "exif": exif, **arguments})
        len(self)  # a wrong file is better refused now

    def _read(self) -> Annotations:
        raise NotImplementedError

    def _item(self, index: int, image: LazyImage) -> dict[str, Any]:
        raise NotImplementedError

    @cached_property
    def _annotations(self) -> Annotations:
        """They are read on first use, so that a pickle opens even if the files have gone."""
        return self._read()

    @cached_property
    def _is_deep(self) -> bool:
        from ._decoding import first_is_deep

        paths = map(self._path, range(len(self)))
        return self._arguments["mode"] is None and first_is_deep(paths)

    def __len__(self) -> int:
        return len(self._annotations.tables["photos"])

    @property
    def paths(self) -> list[str]:
        """The file of each item's photo. The list is made anew at each use.

        >>> import pathlib, tempfile, augpad
        >>> from PIL import Image
        >>> with tempfile.TemporaryDirectory() as root:
        ...     folders = [pathlib.Path(root, name) for name in ("images", "masks")]
        ...     for folder in folders:
        ...         folder.mkdir()
        ...         Image.new("L", (4, 4)).save(folder / "tom.png")
        ...     [pathlib.Path(path).name for path in augpad.SegmentationFolder(*folders).paths]
        ['tom.png']
        """
        return list(map(os.fsdecode, self._annotations.tables["photos"]))

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        if not -len(self) <= (place := operator.index(index)) < len(self):
            raise IndexError(f"There is no item {place} among {len(self)}.")
        return next(self._borrow([place % len(self)]))

    def _path(self, index: int) -> str:
        return os.fsdecode(self._annotations.tables["photos"][index])

    def _borrow(self, indices: Sequence[int]) -> Iterator[dict[str, Any]]:
        from ._encoded import EncodedImage, ImageOptions

        arguments, paths = self._arguments, list(map(self._path, indices))
        options = ImageOptions(arguments["mode"], arguments["exif"], None, self._is_deep)
        contents = read_whole_files(paths)
        for index, path in zip(indices, paths, strict=True):
            try:
                content = next(contents)
            except FileNotFoundError:
                raise FileNotFoundError(f"{path} is missing. {self._missing(index)}") from None
            yield self._item(index, EncodedImage(content, path, options, self._slots[path]))

    def _missing(self, index: int) -> str:
        return "It was there when the data set was opened."

    def _other_size(
        self, index: int, image: LazyImage, size: Sequence[int], where: str
    ) -> Exception:
        """The error for a height and a width that are not the photo's."""
        advice = "The annotations may be for another version of the photo."
        if tuple(size) == image.shape[1::-1]:
            advice = (
                "If they are for the photo as it is stored, before its EXIF turn, pass exif=False."
                if self._arguments["exif"]
                else "If they are for the photo as its EXIF turn shows it, pass exif=True."
            )
        return ValueError(
            f"{where} is {size[1]} wide and {size[0]} high, but {self._path(index)} is "
            f"{image.shape[1]} wide and {image.shape[0]} high. {advice}"
        )

    def __setattr__(self, name: str, value: object) -> None:
        is_own = type(self).__name__ == self._kind  # a subclass may apply a transform
        if name in ("transform", "transforms", "target_transform") and is_own:
            raise AttributeError(
                f"A {self._kind} applies no {name}. Give it to the Loader or the AugmentedDataset."
            )
        object.__setattr__(self, name, value)

    _own_attributes = ("_arguments", "_annotations", "_is_deep", "_slots", "_listings", "_shared")

    def _state(self) -> dict[str, Any]:
        shared = (self._shared, self._annotations.facts) if get_spawning_popen() else None
        return {"arguments": self._arguments, "shared": shared}

    @cached_property
    def _shared(self) -> SharedTables:
        tables, facts = self._annotations
        shared = SharedTables(tables)
        self._annotations = Annotations(shared.views(), facts)
        return shared

    def _restore(self, arguments: dict[str, Any], shared: Any = None) -> None:
        self._arguments, self._slots, self._listings = arguments, IndexSlots(), Listings()
        if shared:
            self._shared, facts = shared
            self._annotations = Annotations(self._shared.views(), facts)


class LabelledPhotos(AnnotatedPhotos):
    """Its facts have the "classes", without a background, and the "swaps" of keypoints."""

    def __init__(self, mode: str | None, exif: bool, background: bool, **arguments: Any) -> None:
        super().__init__(mode, exif, background=as_flag(background, "background"), **arguments)

    @property
    def classes(self) -> list[str]:
        """The name of each label.

        >>> import pathlib, tempfile, augpad
        >>> with tempfile.TemporaryDirectory() as root:
        ...     file = pathlib.Path(root, "empty.json")
        ...     _ = file.write_text('{"images": [], "categories": [{"id": 7, "name": "cat"}]}')
        ...     augpad.CocoFolder(root, file, background=True).classes
        ['background', 'cat']
        """
        return ["background"] * self._arguments["background"] + self._annotations.facts["classes"]

    @property
    def swap_keypoints(self) -> list[tuple[int, int]]:
        """The pairs of left and right joints, for a flip's argument of this name.

        >>> import json, pathlib, tempfile, augpad
        >>> face = {"id": 1, "name": "face", "keypoints": ["nose", "left_eye", "right_eye"]}
        >>> with tempfile.TemporaryDirectory() as root:
        ...     file = pathlib.Path(root, "faces.json")
        ...     _ = file.write_text(json.dumps({"images": [], "categories": [face]}))
        ...     augpad.CocoFolder(root, file).swap_keypoints
        [(1, 2)]
        """
        if (swaps := self._annotations.facts["swaps"]) is None:
            raise ValueError(
                "The categories have their left and right joints in different places, so no one "
                "swap_keypoints suits them all. Give them the same list of keypoints."
            )
        return list(swaps)

    def _labelled(self, image: LazyImage, corners: Host, labels: Host) -> dict[str, Any]:
        height, width = image.shape[:2]
        boxes = np.minimum(np.maximum(corners, 0), (width, height, width, height), dtype=np.float32)
        return {"image": image, "bboxes": boxes, "labels": labels + self._arguments["background"]}

    def _polygons(self, item: Mapping[str, Any], polygons: list[Any]) -> list[Any]:
        """Cut to the photo as the boxes are, or a pad would bring the rest into view."""
        rings, _ = read_rings(polygons)
        inside = cut(rings, (0, 0), item["image"].shape[1::-1])
        return polygons if inside is rings else with_rings(polygons, inside)

    def __repr__(self) -> str:
        return f"<{self._kind} of {len(self)} photos in {len(self.classes)} classes>"


def absolute(path: Location) -> str:
    return os.path.abspath(os.path.expanduser(os.fsdecode(path)))


def read_text(path: str) -> str:
    try:
        return read_whole(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"Line {line} of {path} is not UTF-8. Save the file as UTF-8.") from None


def as_table(paths: Iterable[str]) -> Host:
    return np.array(list(map(os.fsencode, paths)), bytes)


def folded(name: str) -> str:
    """The same for names that Windows and macOS take for one."""
    return unicodedata.normalize("NFC", name).casefold()


class Listings:
    """Finds files whose names were written on a system that ignores their letter case."""

    def __init__(self) -> None:
        self.names_in: Callable[[str], dict[str, list[str]]] = functools.cache(_names_in)

    def find(self, path: str) -> str | None:
        if os.path.exists(path):
            return path
        folder, name = os.path.split(path)
        found = self.find(folder) if name and folder else None
        return found and self.find_in(found, name)

    def find_in(self, folder: str, name: str) -> str | None:
        names = self.names_in(folder).get(folded(name), ())
        if len(names) > 1 and name not in names:
            raise ValueError(f"{name} may be any of {names} in {folder}. Rename all but one.")
        return os.path.join(folder, name if name in names else names[0]) if names else None


def _names_in(folder: str) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        names.setdefault(folded(name), []).append(name)
    return names
