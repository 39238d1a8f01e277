"""Finds the classes and the image files in a folder, in torchvision's order."""

import contextlib
import errno
import os
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..support._progress import with_progress

EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".ppm", ".bmp", ".pgm"),
    *(".tif", ".tiff", ".webp", ".avif", ".gif"),
)
_HELD_OUT_SPLITS = ("val", "valid", "validation", "test")
# Made by macOS's archiver, Synology's servers, Windows, Linux file systems and Python.
_SYSTEM_FOLDERS = frozenset(
    ["__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found", "__pycache__"]
)


class _Folder(NamedTuple):
    path: str
    # Where it and each folder on the way to it really lie, each with a separator at its end.
    real_paths: tuple[str, ...]

    @staticmethod
    def at(path: str) -> "_Folder":
        return _Folder(path, (_real_path(path),))


def list_folder(
    root: str, classes: Iterable[str] | None, extensions: str | Iterable[str] | None
) -> tuple[list[str], list[tuple[str, int]]]:
    """Return the classes, and a `(path, label)` for each image."""
    endings = EXTENSIONS if extensions is None else _as_endings(extensions)
    folders = dict(sorted(_entries(_Folder.at(root))[0].items()))
    if not folders:
        raise FileNotFoundError(
            f"{root} has no subfolders, but should have one for each class, with that class's "
            "images in it. For a single class, pass a folder that holds only this one."
        )
    given = _training_classes(root, folders) if classes is None else _as_classes(classes)
    names = list(folders) if given is None else given
    labels = _labels(folders, names)
    if unknown := [name for name in folders if name not in labels]:
        raise ValueError(
            f"{root} has the folders {unknown[:5]}, which are not in classes, and so have no "
            "label. Add them to classes, or move them away."
        )
    no_file = f"has no file that ends in {', '.join(endings)}. For other files, pass extensions=."
    samples: list[tuple[str, int]] = []
    for name in with_progress(folders, "Listing", "class", len(folders)):
        label, before = labels[name], len(samples)
        for path, files in sorted(_walk(folders[name], endings)):
            prefix = os.path.join(path, "")
            samples += [(prefix + file, label) for file in files]
        if len(samples) == before and given is None:
            raise FileNotFoundError(
                f"{folders[name].path} {no_file} Otherwise remove it, or pass classes= to keep a "
                "class without images."
            )
    if not samples:
        raise FileNotFoundError(f"{root} {no_file}")
    return names, samples


def files_under(root: str, endings: tuple[str, ...]) -> list[str]:
    """The paths of those in a folder and all below it, in order."""
    folders = sorted(_walk(_Folder.at(root), endings))
    return [os.path.join(path, name) for path, names in folders for name in names]


def _as_endings(extensions: str | Iterable[str]) -> tuple[str, ...]:
    is_many = isinstance(extensions, Iterable) and not isinstance(extensions, str)
    endings = list(extensions) if is_many else [extensions]
    if not endings or not all(isinstance(ending, str) for ending in endings):
        raise TypeError(
            f'extensions must be endings such as (".jpg", ".png"), but got {extensions!r}.'
        )
    return tuple([str(ending).lower() for ending in endings])


def _as_classes(classes: Iterable[str]) -> list[str]:
    is_ordered = isinstance(classes, Iterable) and not isinstance(classes, (str, set, frozenset))
    names = list(classes) if is_ordered and not hasattr(classes, "keys") else None
    if names is None or not all(isinstance(name, str) for name in names):
        raise TypeError(
            f"classes must be a list of folder names, in the labels' order, but got {classes!r}."
        )
    if len(set(names)) < len(names):
        raise ValueError(f"classes must name each class once, but got {names}.")
    return [str(name) for name in names]


def _training_classes(root: str, own: Iterable[str]) -> list[str] | None:
    """For a held-out split, the classes of the `train` beside it, if they include its own."""
    for path in os.path.abspath(root), os.path.realpath(root):
        parent, split = os.path.split(path)
        if split.lower() not in _HELD_OUT_SPLITS:
            continue
        for sibling in "train", "Train", "TRAIN":
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                names = sorted(_entries(_Folder.at(os.path.join(parent, sibling)))[0])
                if _labels(own, names).keys() == set(own):
                    return names
    return None


def _labels(folders: Iterable[str], classes: list[str]) -> dict[str, int]:
    """The label of each folder that is among the classes.

    macOS may store "é" as "e" and an accent, which looks the same and counts as the same name.
    """
    labels = {unicodedata.normalize("NFC", name): label for label, name in enumerate(classes)}
    labels |= {name: label for label, name in enumerate(classes)}
    found = {
        name: labels.get(name, labels.get(unicodedata.normalize("NFC", name))) for name in folders
    }
    return {name: label for name, label in found.items() if label is not None}


def _walk(folder: _Folder, endings: tuple[str, ...]) -> Iterator[tuple[str, list[str]]]:
    """Yield the path of each folder from this one down, with the sorted names of its images."""
    subfolders, files = _entries(folder)
    yield folder.path, sorted([name for name in files if name.lower().endswith(endings)])
    for subfolder in subfolders.values():
        yield from _walk(subfolder, endings)


def _entries(folder: _Folder) -> tuple[dict[str, _Folder], list[str]]:
    """The subfolders by name, and the files' names, without what is hidden or leads in a circle."""
    subfolders: dict[str, _Folder] = {}
    files: list[str] = []
    with os.scandir(folder.path) as entries:
        for entry in entries:
            if (name := entry.name)[0] == ".":
                continue
            try:
                if not entry.is_dir():
                    files.append(name)
                elif name not in _SYSTEM_FOLDERS and (subfolder := _entered(folder, entry)):
                    subfolders[name] = subfolder
            except OSError as error:
                if error.errno != errno.ELOOP:  # which a link to itself raises
                    raise
    return subfolders, files


def _entered(parent: _Folder, entry: os.DirEntry[str]) -> _Folder | None:
    """None for a link back up, which would list the same files over and over.

    Paths tell this, and not inode numbers, as some network file systems make those all 0.
    """
    if entry.is_symlink() or os.name == "nt":  # Windows does not count its junctions as links
        real = _real_path(entry.path)
        if any(visited.startswith(real) for visited in parent.real_paths):
            return None
    else:
        real = parent.real_paths[-1] + entry.name + os.sep
    return _Folder(entry.path, (*parent.real_paths, real))


def _real_path(path: str) -> str:
    return os.path.join(os.path.realpath(path), "")
