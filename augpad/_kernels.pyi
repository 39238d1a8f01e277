from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

_Host = NDArray[Any]
_Call = tuple[Any, ...] | dict[str, Any]
_Batch = TypeVar("_Batch", bound=tuple[Any, ...])
_Code = tuple[list[int], list[int], list[int], list[int], Sequence[str]]

simd: str
narrowest_simd: str  # of the levels that were built

def set_thread_policy(policy: Callable[[], int], /) -> None: ...
def prepare_for_exit() -> None: ...
def call_natively(cls: type, /) -> None: ...
def set_helpers(**helpers: object) -> None: ...

# Transforms.
class SegmentState:
    def __init__(
        self,
        *,
        forms: dict[object, Any],
        layout: tuple[Any, ...],  # as it is declared
        unread_names: dict[str, bool],  # as `Walk::read` in csrc/python/calls.h takes
        checked_forms: dict[object, None],
        next_words: tuple[Callable[[], int], ...],  # for each source of randomness, without a key
        seeds: tuple[int, ...],  # and with one
        numbers: tuple[float, ...],
    ) -> None: ...

class Form:
    source: Any  # the `Form` of run/_forms.py
    def __init__(self, source: object, /) -> None: ...

# It gives None, having drawn nothing, if Python has to see the call.
def run(
    state: SegmentState,
    batch: _Batch,
    key: object,
    indices: _Host | None,
    out: _Host | None,
    log: list[Any] | None,
    /,
) -> _Batch | None: ...
def signature(
    call: _Call, layout: tuple[Any, ...], is_indexed: bool, unread_names: dict[str, bool], /
) -> tuple[bytes, list[object]] | None: ...

# Pad functions. `kind` is None for a NumPy array, and a tensor's class and dtype.
def apply(
    state: tuple[Any, ...],
    array: _Host,
    numbers: tuple[Any, ...],
    arguments: tuple[Any, ...],
    out: object,
    kind: object,
    /,
) -> Any: ...
def fingerprint(
    numbers: tuple[Any, ...],
    arguments: tuple[Any, ...],
    rank: int,
    order: tuple[int, ...] | None,
    /,
) -> tuple[bytes, tuple[int, ...]] | None: ...
def view_arrow(
    capsule: object,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    pixel_bytes: int,
    band_bytes: int,
    /,
) -> _Host: ...

# MixUp and CutMix. ops/_mix.py says what the table holds.
def mix(
    source: _Host, target: _Host, scalar: str, table: _Host, shift: int, threads: int, /
) -> None: ...

# Tiles. tools/_means.py says what it does.
def blend(
    means: _Host,
    values: _Host,
    curves: tuple[_Host, ...],
    neighbours: tuple[tuple[int, ...], ...],
    least: float,
    /,
) -> None: ...

class Code:
    def __init__(
        self,
        instructions: list[int],
        draws: list[int],
        guards: list[int],
        outputs: list[int],
        operations: Sequence[str],
        /,
    ) -> None: ...
    def holds(self, inputs: Sequence[float], /) -> bool: ...
    def draw(
        self,
        inputs: Sequence[float],
        words: Sequence[int],
        key: tuple[int | NDArray[np.int64], ...],
        numbered: bool,
        samples: int,
        /,
    ) -> NDArray[np.int64]: ...
    def tabulate(
        self, inputs: Sequence[float], choices: _Host | None, samples: int, /
    ) -> tuple[tuple[int, ...], NDArray[np.int64]]:
        """The outputs that no draw changes, and a row for each other. Reals come as their bits."""

class Route:
    def __init__(
        self,
        code: _Code,
        passes: Sequence[dict[str, Any]],
        sample_axis: int,
        is_ragged: bool,
        dtype: np.dtype[Any] | None,
        /,
    ) -> None: ...
    @property
    def has_passes(self) -> bool: ...
    def holds(self, inputs: Sequence[float], /) -> bool: ...
    def move_rings(
        self, vertices: _Host, ends: _Host, inputs: Sequence[float], choices: _Host | None, /
    ) -> tuple[_Host, _Host]: ...
    def set_endings(
        self,
        finish: Callable[[_Host], Any] | None,
        write: Callable[[_Host, Any], Any] | None,
        listed_coordinates: int,
        keeps_integers: bool,
        /,
    ) -> None: ...
    def run(
        self,
        array: _Host,
        inputs: Sequence[float],
        choices: _Host | None,
        indices: _Host | None,
        out: _Host | None,
        /,
    ) -> _Host: ...

def cut_rings(
    vertices: _Host, ends: _Host, left: float, top: float, right: float, bottom: float, /
) -> tuple[_Host, _Host]: ...
def fill_rings(vertices: _Host, ends: _Host, owners: _Host, planes: _Host, /) -> None: ...

# Image files. A stamp, a request and a window are as in data/_files.py and arrays/_pil.py.

_Content = bytes | memoryview
reads_files: bool

class NativeReader:
    def read(self, window: tuple[int, ...], /) -> _Host: ...

class IndexSlot:
    @staticmethod
    def total_bytes() -> int: ...
    @staticmethod
    def set_limit(size: int, /) -> int:
        """For all slots together. Returns the limit before."""

def read_files(requests: tuple[Any, ...], most_bytes: int, /) -> list[list[_Content] | None]:
    """None for each that fails. It leaves out the rest once it has read so many bytes."""

def describe_jpeg(content: _Content, /) -> tuple[int, int, int, int] | None:
    """The stored height and width, the components, and the orientation or 0 if that is unclear.

    None for a file that the window decoder does not take.
    """

def jpeg_reader(
    content: _Content,
    name: str,
    orientation: int,
    channels: int,
    index: IndexSlot | _Content | None,
    /,
) -> NativeReader:
    """With 0 channels, a grey file has no axis for them."""

def jpeg_index(content: _Content, name: str, /) -> bytes: ...
def checksum(array: _Host, /) -> int:
    """XXH64 of its memory, which is in C order."""

def raw_reader(
    path: str, stamp: tuple[int, int], offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], /
) -> NativeReader: ...
