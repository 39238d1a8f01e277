"""A script: what a chain of transforms does to an image of a given size, whatever the draws."""

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from ._draws import MAX_COUNT, Draw

SPATIAL = "DHW"


class Outside(NamedTuple):
    """What lies beyond an image's edge."""

    mode: str = "constant"
    fill: Any = 0
    mask_fill: Any = None


class Reframe(NamedTuple):
    """Along one axis, a window of `size` that starts at `offset + scale * choice`."""

    axis: str
    length: int  # of the axis beforehand
    size: int
    offset: int
    outside: Outside
    slot: int = -1
    places: int = 1  # how many values the choice takes
    scale: int = 1

    def starts(self) -> tuple[int, int]:
        """The least and the greatest."""
        other = self.offset + self.scale * (self.places - 1)
        return min(self.offset, other), max(self.offset, other)

    def undone(self, fill: Any) -> "Reframe":
        return self._replace(
            length=self.size,
            size=self.length,
            offset=-self.offset,
            scale=-self.scale,
            outside=Outside("constant", fill, fill),
        )


class Mirror(NamedTuple):
    axis: str
    length: int
    slot: int
    swaps: tuple[tuple[int, int], ...] = ()  # joints that trade places


class Clip(NamedTuple):
    """The end of a geometric step, where boxes are clipped."""

    sizes: Mapping[str, int]


class Erase(NamedTuple):
    spans: tuple[Reframe, ...]  # the region that lies in all these windows
    fill: Any


class Tensorize(NamedTuple):
    dtype: str
    memory_format: str | None


class Standardize(NamedTuple):
    mean: tuple[float, ...]
    std: tuple[float, ...]
    scale: float | None


Op: TypeAlias = Reframe | Mirror | Clip | Erase | Tensorize | Standardize


class Script:
    """Each step in turn reads `sizes`, asks for its draws, and adds its operations."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes = dict(sizes)
        self.ops: list[Op] = []
        self.draws: list[Draw] = []

    def begin(self, step: object, name: str, place: int, source: int) -> None:
        self._step = step
        self._identity = source, zlib.crc32(name.encode()), 4 * place

    def fault(self, complaint: str) -> ValueError:
        return ValueError(f"{self._step!r} {complaint}")

    def length(self, axis: str) -> int:
        if axis not in self.sizes:
            raise self.fault(
                f"works on axis {axis}, but the input's spatial axes are {''.join(self.sizes)}. "
                "Pass a layout that has it."
            )
        return self.sizes[axis]

    def per_axis(self, values: int | tuple[int, ...], name: str) -> dict[str, int]:
        if isinstance(values, int):
            return dict.fromkeys(self.sizes, values)
        if len(values) != len(self.sizes):
            raise self.fault(
                f"has {len(values)} values in {name}, but the input's spatial axes are "
                f"{''.join(self.sizes)}. Give one int, or one per axis."
            )
        return dict(zip(self.sizes, values, strict=True))

    def draw(
        self, axis: str | None, count: int, threshold: int = -1, alternate: bool = False
    ) -> int:
        """Ask for an integer below `count`, and return its slot. A step has one draw per axis."""
        if count > MAX_COUNT:
            raise self.fault(f"has {count} places to draw from, but the limit is 2**32.")
        source, salt, position = self._identity
        position += 3 if axis is None else SPATIAL.index(axis)
        self.draws.append(Draw(source, salt, position, count, threshold, alternate))
        return len(self.draws) - 1

    def chance(self, axis: str | None, p: float, alternate: bool = False) -> int:
        """Ask for a draw that is 1 with probability `p`, and else 0."""
        return self.draw(axis, MAX_COUNT, round(p * MAX_COUNT), alternate)

    def reframe(
        self, axis: str, size: int, offset: int, outside: Outside, places: int | None = None
    ) -> None:
        """Take a window at `offset`, or at a drawn one of `places` that start there."""
        slot = -1 if places is None else self.draw(axis, places)
        self.ops.append(Reframe(axis, self.sizes[axis], size, offset, outside, slot, places or 1))
        self.sizes[axis] = size

    def clip(self) -> None:
        self.ops.append(Clip(dict(self.sizes)))


def spelled(sizes: Mapping[str, int]) -> str:
    return "x".join(map(str, sizes.values()))
