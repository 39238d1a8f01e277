"""Finds out when a source without a state has started over after a resume.

Its own generator, or a counter, may run on from pass to pass. In a new process it then gives the
first epochs again. So a state keeps how the first few passes began, as a program may peek first.
"""

import zlib
from collections.abc import Sequence
from typing import TypeAlias

OPENING_LENGTH = 32  # samples, which two shuffles are most unlikely to share
_PASSES_KEPT = 4

Openings: TypeAlias = Sequence[Sequence[int]]  # each as its length and its checksum


def with_opening(earlier: Openings, opening: tuple[int, ...]) -> Openings:
    if len(earlier) >= _PASSES_KEPT or not opening:
        return earlier
    return [*earlier, _summary(opening)]


def is_among(earlier: Openings, opening: tuple[int, ...]) -> bool:
    return any(_summary(opening[:length]) == [length, checksum] for length, checksum in earlier)


def _summary(opening: tuple[int, ...]) -> list[int]:
    return [len(opening), zlib.crc32(repr(opening).encode())]
