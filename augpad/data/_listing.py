"""Finds the classes and the image files in a folder, in torchvision's order."""

import os
from collections.abc import Iterable, Iterator

from ..support._progress import with_progress

EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def list_folder(
    root: str, classes: Iterable[str] | None
) -> tuple[list[str], list[tuple[str, int]]]:
    """Return the classes, and a `(path, label)` for each image."""
    folders = sorted(_entries(root)[0])
    if not folders:
        raise FileNotFoundError(
            f"{root} has no subfolders, but should have one for each class, with that class's "
            "images in it. For a single class, pass a folder that holds only this one."
        )
    names = folders if classes is None else _as_classes(classes)
    labels = {name: label for label, name in enumerate(names)}
    if unknown := [name for name in folders if name not in labels]:
        raise ValueError(
            f"{root} has the folders {unknown[:5]}, which are not in classes, and so have no "
            "label. Add them to classes, or move them away."
        )
    samples: list[tuple[str, int]] = []
    for name in with_progress(folders, "Listing", "class", len(folders)):
        label, before = labels[name], len(samples)
        for folder, files in sorted(_walk(os.path.join(root, name), (_identity(root),))):
            prefix = os.path.join(folder, "")
            samples += [(prefix + file, label) for file in files]
        if len(samples) == before and classes is None:
            raise FileNotFoundError(
                f"{os.path.join(root, name)} has no file that ends in {', '.join(EXTENSIONS)}. "
                "Remove it, or pass classes= to keep a class without images."
            )
    if not samples:
        raise FileNotFoundError(f"{root} has no file that ends in {', '.join(EXTENSIONS)}.")
    return names, samples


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


def _walk(folder: str, parents: tuple[tuple[int, int], ...]) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder from this one down, with the sorted names of its images."""
    identity = _identity(folder)
    if identity in parents:  # a link to a parent, which would list the same files over and over
        return
    folders, files = _entries(folder)
    yield folder, sorted([name for name in files if name.lower().endswith(EXTENSIONS)])
    for name in folders:
        yield from _walk(os.path.join(folder, name), (*parents, identity))


def _entries(folder: str) -> tuple[list[str], list[str]]:
    """The names of the subfolders and of the files that are not hidden."""
    folders: list[str] = []
    files: list[str] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name[0] != ".":
                (folders if entry.is_dir() else files).append(entry.name)
    return folders, files


def _identity(folder: str) -> tuple[int, int]:
    status = os.stat(folder)
    return status.st_dev, status.st_ino
