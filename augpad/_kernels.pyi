from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

simd: str

def fingerprint(array: NDArray[Any], arguments: object, /) -> Hashable | None: ...
def set_thread_policy(policy: Callable[[], int], /) -> None: ...

class Kernel:
    def __init__(
        self,
        like: NDArray[Any],
        axes: Sequence[tuple[int, int, int, int, str | None, Sequence[tuple[bool, int, int, int]]]],
        order: Sequence[int],
        batched: bool,
        fill: NDArray[Any] | None,
        conversion: tuple[str, str, int, Sequence[float], Sequence[float]] | None,
        hole: tuple[Sequence[tuple[int, int, tuple[bool, int, int, int]]], NDArray[Any]] | None,
        out_dtype: np.dtype[Any] | None,
        /,
    ) -> None: ...
    def run(
        self,
        array: NDArray[Any],
        choices: NDArray[np.int64] | None,
        indices: NDArray[np.int64] | None,
        out: NDArray[Any] | None,
        /,
    ) -> NDArray[Any] | None: ...

class Sampler:
    def __init__(self, draws: Sequence[tuple[int, int, int, int, int, bool]], /) -> None: ...
    def draw(
        self,
        words: list[int],
        key: tuple[int | NDArray[np.int64], ...],
        numbered: bool,
        samples: int,
        /,
    ) -> NDArray[np.int64]: ...

class Shortcut:
    def __init__(
        self,
        kernel: Kernel,
        sampler: Sampler,
        next_word: Callable[[], object] | None,
        cell: NDArray[np.int64] | None,
        finish: Callable[[NDArray[Any]], Any] | None,
        /,
    ) -> None: ...
    def run(self, array: NDArray[Any], /) -> Any: ...
