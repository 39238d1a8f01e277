"""Finds the photos, the label files and the classes of one split of a YOLO data set."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..support._warnings import AugpadWarning
from ._annotated import Listings, folded, read_text
from ._files import read_whole
from ._listing import EXTENSIONS, files_under

_USUAL_CONFIGURATIONS = ("data.yaml", "dataset.yaml", "data.yml", "dataset.yml")
_CLASS_LIST = "classes.txt"  # which labelling tools leave among the label files
MOST_CLASSES = 2**20


class YoloFiles(NamedTuple):
    photos: list[str]
    labels: list[str | None]  # None for a photo without a label file
    classes: list[str] | None
    points: tuple[int, ...]  # how many keypoints a row has, and how many numbers each; or empty
    swaps: list[tuple[int, int]]


def find_yolo_files(location: str, split: str, listings: Listings) -> YoloFiles:
    if not os.path.exists(location):
        raise FileNotFoundError(f"Found no YOLO data set at {location}.")
    path = _configuration_in(location, listings) if os.path.isdir(location) else location
    settings = _read_configuration(path) if path else {}
    home = os.path.dirname(path) if path else location
    sources = list(_sources(settings, split, home, path, listings))
    photos: list[str] = []
    labels: list[str | None] = []
    folders: dict[str, str] = {}  # of the labels, for each folder of photos
    for source in sources:
        own = list(_photos_in(source, home, listings))
        places = {x: _label_folder(x, listings) for x in dict.fromkeys(map(os.path.dirname, own))}
        found = [
            listings.find_in(places[folder], f"{os.path.splitext(name)[0]}.txt")
            for folder, name in map(os.path.split, own)
        ]
        if own and not any(found) and folded(split) != "test":
            _check_are_backgrounds(own[0], places, listings)
        photos, labels, folders = photos + own, labels + found, folders | places
    if not photos:
        raise FileNotFoundError(f"The split {split!r} of {location} has no photos in {sources}.")
    if all(map(os.path.isdir, sources)):
        _warn_of_unused(set(folders.values()), set(labels), listings)
    names = settings.get("names")
    if names is None and "nc" not in settings:
        lists = [listings.find_in(folder, _CLASS_LIST) for folder in (home, *folders.values())]
        names = next(filter(None, lists), None)
    try:
        return YoloFiles(photos, labels, _classes(names, settings, home), *_keypoints(settings))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Cannot use the names, nc, kpt_shape or flip_idx of {path}: {error}"
        ) from None


def _configuration_in(folder: str, listings: Listings) -> str | None:
    found = [name for name in listings.names_in(folder) if name.endswith((".yaml", ".yml"))]
    found = [name for name in found if name in _USUAL_CONFIGURATIONS] or found
    if len(found) > 1:
        raise ValueError(
            f"{folder} has several YAML files, {sorted(found)}. Pass the one you mean."
        )
    return listings.find_in(folder, found[0]) if found else None


def _read_configuration(path: str) -> dict[str, Any]:
    try:
        import yaml
    except ModuleNotFoundError as error:
        raise ImportError(f"{path} needs PyYAML. Install it with `pip install pyyaml`.") from error
    try:  # with every value as text, or a class named "no" would be False
        settings = yaml.load(read_whole(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is not YAML: {error}") from None
    if not isinstance(settings, dict):
        raise ValueError(f"{path} must have entries such as 'train' and 'names'.")
    return {folded(name): x for name, x in settings.items() if x not in ("", "null", "~")}


def _sources(
    settings: dict[str, Any], split: str, home: str, path: str | None, listings: Listings
) -> Iterator[str]:
    """The split's folders and list files."""
    if path is None:
        usual = [f"images/{split}", f"{split}/images", f"{split}.txt", split]
        yield _first_found(usual, [home], listings, f"The split {split!r}")
        return
    given = settings.get(folded(split))
    given = given if isinstance(given, list) else [given]
    if not all(isinstance(each, str) for each in given):
        splits = [name for name in ("train", "val", "valid", "test") if name in settings]
        raise ValueError(
            f"{path} gives no folder or list for the split {split!r}. It has {splits}."
        )
    # A data set that has been moved or unpacked still has the `path` of its old place.
    roots = [_joined(home, str(settings.get("path", ""))), home]
    for each in given:
        # Roboflow's exports start each split with a step up that is not there.
        spellings = [each, each.replace("\\", "/").removeprefix("../")]
        yield _first_found(spellings, roots, listings, f"The split {split!r} of {path}")


def _joined(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, os.path.expanduser(path.replace("\\", "/"))))


def _first_found(paths: Sequence[str], roots: Sequence[str], listings: Listings, what: str) -> str:
    tried = list(dict.fromkeys([_joined(root, path) for path in paths for root in roots]))
    if found := next(filter(None, map(listings.find, tried)), None):
        return found
    raise FileNotFoundError(f"{what} is not at {' or '.join(tried)}.")


def _photos_in(source: str, home: str, listings: Listings) -> Iterator[str]:
    if os.path.isdir(source):
        yield from files_under(source, EXTENSIONS)
        return
    for number, line in enumerate(read_text(source).splitlines(), 1):
        if line.strip():
            what = f"The photo of line {number} of {source}"
            # CVAT's exports start each line with a folder that is not there.
            spellings = [line.strip(), line.strip().removeprefix("data/")]
            yield _first_found(spellings, [os.path.dirname(source), home], listings, what)


def _label_folder(photos: str, listings: Listings) -> str:
    parts = photos.split(os.sep)
    for place in reversed(range(len(parts))):
        if folded(parts[place]) == "images":
            labels = os.sep.join([*parts[:place], "labels", *parts[place + 1 :]])
            return listings.find(labels) or photos
    return photos


def _label_files(folders: set[str], listings: Listings) -> Iterator[str]:
    for folder in sorted(folders):
        for key, names in listings.names_in(folder).items():
            if key.endswith(".txt") and key != _CLASS_LIST:
                yield from (os.path.join(folder, name) for name in names)


def _check_are_backgrounds(photo: str, folders: dict[str, str], listings: Listings) -> None:
    """Where no photo has a label file, only an empty folder of labels shows that this is meant."""
    has_folders = all(own != labels for own, labels in folders.items())
    if not has_folders or any(_label_files({*folders, *folders.values()}, listings)):
        raise FileNotFoundError(
            f"Found no labels for photos such as {photo}. They belong in .txt files of the same "
            "stems: in a folder 'labels' in the place of 'images', or without that beside the "
            "photos. If none of them has objects, give one an empty file."
        )


def _warn_of_unused(folders: set[str], used: set[str | None], listings: Listings) -> None:
    unused = [x for x in _label_files(folders, listings) if x not in used and os.path.getsize(x)]
    if unused:
        message = f"{len(unused)} of the label files have no photo, such as {min(unused)}."
        warnings.warn(message, AugpadWarning, stacklevel=1)


def _classes(names: Any, settings: dict[str, Any], home: str) -> list[str] | None:
    if isinstance(names, str):  # a file with a name in each line
        names = [line.strip() for line in read_text(_joined(home, names)).rstrip().splitlines()]
    if not names and "nc" not in settings:
        return None
    by_label = dict(enumerate(names or ())) if not isinstance(names, dict) else names
    by_label = {int(label): str(name) for label, name in by_label.items()}
    count = max(by_label, default=-1) + 1 if names else int(settings.get("nc", 0))
    if int(settings.get("nc", count)) != count:
        raise ValueError(f"nc is {settings['nc']}, but there are {count} names.")
    if min(by_label, default=0) < 0 or count > MOST_CLASSES:
        raise ValueError(f"labels must be from 0 to {MOST_CLASSES - 1}.")
    return [by_label.get(label, str(label)) for label in range(count)]


def _keypoints(settings: dict[str, Any]) -> tuple[tuple[int, ...], list[tuple[int, int]]]:
    shape = tuple(map(int, settings.get("kpt_shape", ())))
    if shape and (shape[1:] not in ((2,), (3,)) or shape[0] < 1):
        raise ValueError("kpt_shape must be the number of keypoints, and then 2 or 3.")
    others = list(map(int, settings.get("flip_idx", ())))
    pairs = set(enumerate(others))
    if {(b, a) for a, b in pairs} != pairs or (others and shape[:1] != (len(others),)):
        raise ValueError("flip_idx must give each keypoint its mirror image.")
    return shape, sorted([(a, b) for a, b in pairs if a < b])
