"""`ImageFolder`: a data set of image files, with a subfolder for each class."""

import math
import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, SupportsIndex

from ..arrays._images import LazyImage
from ..arrays._types import Host
from ..steps._arguments import as_flag
from ..storage._format_1 import folder_state
from ..storage._pickles import Stored
from ..support._progress import with_progress
from ._files import read_whole_files
from ._listing import list_folder
from ._open_image import IndexSlots, checked_options
from ._prefetch import map_on_threads, thread_count
from ._sample_list import Sample, SampleList, check_moved_once, relabelled

_SETTINGS = ("mode", "exif", "max_size", "deep", "base")


class ImageFolder(Stored):
    """A data set of `(HWC array, label)`, from a folder with a subfolder for each class.

    `classes`, `class_to_idx`, `samples` and `targets` are as in torchvision, but hidden files and
    folders are skipped. A file that cannot be read raises an `OSError` with its path.

    Args:
        root: The folder that holds the classes' subfolders.
        classes: The subfolders' names, in the order of their labels. It may name classes that this
            folder lacks. By default they are its own, sorted; but a root named `val`, `valid`,
            `validation` or `test` takes those of the `train` beside it, if they include its own.
        extensions: The endings of the files to list, in either case. By default, those of JPEG,
            PNG, WebP, AVIF, GIF, TIFF, BMP, PPM and PGM.
        mode: By default items are RGB: uint16 if the first file has more than 8 bits, and otherwise
            uint8. A picture that lies in its alpha alone is laid on white. Or a Pillow mode to
            convert to: "RGB", "RGBA", "L", "LA", "CMYK", "YCbCr" or "HSV" for uint8, where 16-bit
            values keep their high byte; or "F" for float32 grey, unscaled.
        exif: Whether to turn photos upright by their EXIF orientation.
        max_size: A limit on the longer side, in pixels. Larger images are shrunk as they are
            decoded.
        cache: Whether to keep the decoded pixels in memory. It raises `MemoryError` at once if they
            cannot fit.

    >>> import pathlib, tempfile, augpad
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as root:
    ...     pathlib.Path(root, "cat").mkdir()
    ...     Image.new("RGB", (80, 60)).save(f"{root}/cat/tom.jpg")
    ...     folder = augpad.ImageFolder(root)
    ...     image, label = folder[0]
    >>> image.shape, folder.classes[label]
    ((60, 80, 3), 'cat')
    """

    _deep: bool = False  # whether items are uint16
    _base: str = ""  # the working directory in which a relative root was given
    # Which of samples and targets was last assigned, and the samples before that.
    _last_assigned: tuple[str, Sequence[Sample]] | None = None

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        classes: Sequence[str] | None = None,
        extensions: str | Iterable[str] | None = None,
        mode: str | None = None,
        exif: bool = True,
        max_size: SupportsIndex | None = None,
        cache: bool = False,
    ) -> None:
        self._mode, self._exif, self._max_size = checked_options(mode, exif, max_size)
        self._slots = IndexSlots()
        self._cache: dict[str, Host] | None = {} if as_flag(cache, "cache") else None
        self.root = os.path.expanduser(os.fsdecode(root))
        if not os.path.isabs(self.root):
            self._base = os.getcwd()
        self.classes, samples = list_folder(self.root, classes, extensions)
        self._samples = SampleList(samples)
        self.class_to_idx = {name: label for label, name in enumerate(self.classes)}
        if mode is None:
            from ._decoding import first_is_deep

            self._deep = first_is_deep(path for path, _ in samples)
        if cache:
            self._check_memory()

    @property
    def samples(self) -> list[Sample]:
        """A `(path, label)` for each item. Edit or assign it to add, drop, move or relabel items.

        >>> import pathlib, tempfile, augpad
        >>> with tempfile.TemporaryDirectory() as root:
        ...     for name in "cat", "dog":
        ...         pathlib.Path(root, name).mkdir()
        ...         pathlib.Path(root, name, "1.jpg").touch()
        ...     folder = augpad.ImageFolder(root)
        >>> del folder.samples[0]
        >>> len(folder), folder.targets
        (1, [1])
        """
        return self._samples

    @samples.setter
    def samples(self, samples: Iterable[Sample]) -> None:
        self._assign("samples", SampleList(samples))

    @property
    def targets(self) -> list[int]:
        """The labels in `samples`, as a list. Edit or assign it to relabel items.

        >>> import pathlib, tempfile, augpad
        >>> with tempfile.TemporaryDirectory() as root:
        ...     pathlib.Path(root, "cat").mkdir()
        ...     pathlib.Path(root, "cat", "1.jpg").touch()
        ...     folder = augpad.ImageFolder(root)
        >>> folder.targets[0] = 7
        >>> folder.samples[0][1]
        7
        """
        return self._samples.targets

    @targets.setter
    def targets(self, targets: Iterable[int]) -> None:
        self._assign("targets", SampleList(relabelled(self._samples, targets)))

    def _assign(self, name: str, samples: SampleList) -> None:
        if self._last_assigned and self._last_assigned[0] != name:
            check_moved_once(self._last_assigned[1], samples)
        self._last_assigned = name, getattr(self, "_samples", ())
        self._samples = samples

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: SupportsIndex) -> tuple[Host, int]:
        ((image, label),) = self._borrow([operator.index(index)])
        return image[...] if isinstance(image, LazyImage) else image.copy(), label

    def _borrow(self, indices: Sequence[int]) -> Iterator[tuple[Host | LazyImage, int]]:
        """The items with lazy images, or with the cache's own arrays."""
        samples = [self._samples[index] for index in indices]
        paths = [path for path, _ in samples]
        images = self._open(paths) if self._cache is None else map(self._cached, paths)
        return zip(images, [label for _, label in samples], strict=True)

    def _cached(self, path: str) -> Host:
        assert self._cache is not None
        if path not in self._cache:
            self._cache[path] = next(self._open([path]))[...]
        return self._cache[path]

    def _open(self, paths: Sequence[str]) -> Iterator[LazyImage]:
        from ._encoded import EncodedImage, ImageOptions

        options = ImageOptions(self._mode, self._exif, self._max_size, self._deep)
        paths = [os.path.join(self._base, x) if self._base else os.fspath(x) for x in paths]
        for path, content in zip(paths, read_whole_files(paths), strict=True):
            yield EncodedImage(content, path, options, self._slots[path])

    def verify(self) -> list[str]:
        """Read every file, with a progress bar, and return the paths of those that fail.

        >>> import pathlib, tempfile, augpad
        >>> with tempfile.TemporaryDirectory() as root:
        ...     pathlib.Path(root, "cat").mkdir()
        ...     pathlib.Path(root, "cat", "empty.jpg").touch()
        ...     [pathlib.Path(path).name for path in augpad.ImageFolder(root).verify()]
        ['empty.jpg']
        """
        paths = [path for path, _ in self.samples]
        with map_on_threads(self._fails, paths, thread_count()) as results:
            failures = with_progress(results, "Verifying", "file", len(paths))
            return [path for fails, path in zip(failures, paths, strict=True) if fails]

    def _fails(self, path: str) -> bool:
        try:
            next(self._open([path]))[:1, :1]  # which finds damage anywhere
        except OSError:
            return True
        return False

    def _check_memory(self) -> None:
        free, needed = _free_memory(), 0
        samples = with_progress(self.samples, "Measuring", "file", len(self))
        for count, (path, _) in enumerate(samples, 1):
            needed += self._decoded_bytes(path)
            if needed > free:
                raise MemoryError(
                    f"cache=True needs about {needed / count * len(self) / 1e9:.3g} GB for the "
                    f"{len(self)} images in {self.root}, but {free / 1e9:.3g} GB are free. Pass a "
                    "smaller max_size, or cache=False."
                )

    def _decoded_bytes(self, path: str) -> int:
        from ._decoding import header_size, pixel_of

        try:
            width, height = header_size(path)
        except Exception:  # it is reported when the file's turn comes
            return 0
        scale = min(1, (self._max_size or math.inf) / max(width, height))
        (channels,), dtype = pixel_of(self._mode, self._deep)
        return round(width * height * scale**2) * channels * dtype.itemsize

    def __setattr__(self, name: str, value: object) -> None:
        # torchvision's folder would apply these. A subclass may do so too.
        if name in ("transform", "target_transform") and type(self) is ImageFolder:
            raise AttributeError(
                f"An ImageFolder applies no {name}. Give the transform to the Loader or the "
                "AugmentedDataset, and for other labels, assign to targets."
            )
        object.__setattr__(self, name, value)

    _kind = "ImageFolder"
    _own_attributes = (
        *("_samples", "_cache", "_slots", "_last_assigned"),
        *[f"_{name}" for name in _SETTINGS],
    )
    _from_format_1 = staticmethod(folder_state)

    def _state(self) -> dict[str, Any]:
        settings = {name: getattr(self, f"_{name}") for name in _SETTINGS}
        return settings | {"samples": list(self._samples), "caches": self._cache is not None}

    def _restore(self, samples: list[Sample], caches: bool, **settings: Any) -> None:
        vars(self).update({f"_{name}": settings[name] for name in _SETTINGS})
        self._samples, self._cache = SampleList(samples), {} if caches else None
        self._slots = IndexSlots()
        if not os.path.isdir(os.path.join(self._base, self.root)):
            self._base = ""  # the project has moved, so its relative paths start from here

    def __repr__(self) -> str:
        return f"<ImageFolder of {len(self)} images in {len(self.classes)} classes at {self.root}>"


def _free_memory() -> int:
    import psutil

    free: int = psutil.virtual_memory().available
    for name in "memory.max", "memory/memory.limit_in_bytes":  # a container's, which psutil misses
        file = Path("/sys/fs/cgroup", name)
        if file.exists() and (limit := file.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free
