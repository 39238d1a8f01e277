"""`Script`: what a step describes itself to, with sizes and draws as symbols."""

import contextlib
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from ..batch._layout import SPATIAL, Frame, History, spelled
from ..expr._code import Draw
from ..expr._draws import MAX_COUNT, drawn
from ..expr._streams import Seeding
from ..expr._symbols import (
    Expr,
    Number,
    floor,
    is_constant,
    is_drawn,
    maximum,
    minimum,
    nearest,
    operands_first,
    where,
)
from ..ops._keyed import NoiseKey
from ..ops._only import OnlyOn
from ..ops._op import Op
from ..ops._search import Search
from ..ops._window import ClipBoxes, Outside, Window


class Describable(Protocol):
    _name: str
    _makes_tensors: bool

    @property
    def _is_random(self) -> bool: ...

    def _split(self) -> tuple[Hashable, tuple[Any, ...]]:
        """What its programs are made for, and the arguments whose numbers are their inputs."""

    def _with_numbers(self, numbers: tuple[Any, ...]) -> "Describable":
        """A copy to describe, with these in place of those arguments."""

    def _describe(self, script: "Script") -> None: ...


def with_members(steps: Iterable[Describable]) -> Iterator[Describable]:
    """These steps, and those inside the choices among them."""
    for step in steps:
        yield step
        for entries in getattr(step, "entries", ()):
            yield from with_members([entry.step for entry in entries if entry.step is not None])


class Check(NamedTuple):
    """A condition, and the error for a sample that fails it."""

    holds: Number
    step: Describable
    complaint: str  # with a {} for each of the numbers
    numbers: tuple[object, ...]

    def error(self) -> ValueError:
        shown = [spelled(each) if isinstance(each, dict) else each for each in self.numbers]
        return ValueError(f"{self.step!r} {self.complaint.format(*shown)}")


_NO_HISTORY = History()
_PRIME = 2**30 - 35  # the greatest whose square fits an expression


class ChannelDraws(NamedTuple):
    """A real of a range for each channel, however many an image has."""

    by_label: dict[str, Number]  # for the channels of the first image
    bounds: tuple[Number, Number]
    seed: Number | None  # of which those of further channels are a hash; None if all share one

    def of(self, channel: int) -> Number:
        values, (low, high) = list(self.by_label.values()), self.bounds
        if self.seed is None or channel < len(values):
            return values[min(channel, len(values) - 1)]
        mixed = self.seed
        for _ in range(3):
            mixed = (mixed + 387420489 * channel) % _PRIME
            mixed = mixed * mixed % _PRIME
        return low + mixed * (1 / _PRIME) * (high - low)


class Script:
    """Each step in turn reads `sizes`, asks for its draws, and adds its ops."""

    def __init__(
        self, frame: Frame, sources: Sequence[Seeding] = (), history: History = _NO_HISTORY
    ) -> None:
        self.history = history  # of the stages before
        self.sources = sources  # in the order of the call's words
        self.frame = frame  # as the steps so far leave it, but for the sizes
        self.sizes = dict(frame.sizes)
        self.when: Number = 1  # 0 for a sample that does not take the present branch
        self.ops: list[Op] = []
        self.draws: list[Expr] = []
        self.labels: list[str] = []  # of the draws, under which a stored plan has them
        self.checks: list[Check] = []  # those that depend on draws
        self.late_checks: list[Check] = []  # and those that depend on what a search finds
        self._found: set[Expr] = set()
        self._branch, self._used = "", set[str]()
        self._global_words = (n for n, source in enumerate(sources) if source.is_global)
        self._global_word: int | None = None  # the present step's, if it has no seed

    def describe(self, step: Describable, place: int, source: int) -> None:
        self.start(step, place, source)
        frame, first = self.frame, len(self.ops)
        step._describe(self)
        if on := frozenset(getattr(step, "on", None) or ()):
            self.ops[first:] = [OnlyOn(op, on) for op in self.ops[first:]]
            self.frame = self.frame if on & frame.address else frame

    @contextlib.contextmanager
    def aside(self) -> Iterator[list[Op]]:
        """Gives the list of the ops that are added inside, which an op of the step's will hold."""
        outer, self.ops = self.ops, []
        yield self.ops
        self.ops = outer

    def start(self, step: Describable, place: int, source: int) -> None:
        """`place` counts the steps of the flattened `Compose`, and `source` picks the word.

        Without a key, each random step that follows the global generator has a word to itself,
        so `sources` lists that generator once for each.
        """
        self._step, self.place, self.source = step, place, source
        is_global = step._is_random and self.sources[source].is_global
        self._global_word = next(self._global_words) if is_global else None

    @contextlib.contextmanager
    def branch(self, name: str, when: Number) -> Iterator[None]:
        """Steps that are described inside apply only `when`, and have draws of their own."""
        outer = self._step, self.source, self._global_word, self._branch, self.when
        self._branch, self.when = f"{self._branch}{self._step._name}/{name}/", self.when & when  # type: ignore[operator]
        yield
        self._step, self.source, self._global_word, self._branch, self.when = outer

    # Errors --------------------------------------------------------------------------------------

    def fault(self, complaint: str) -> ValueError:
        return ValueError(f"{self._step!r} {complaint}")

    def require(self, holds: Number, complaint: str, *numbers: object) -> None:
        """The error is the step, then `complaint` with the numbers or dicts of sizes filled in."""
        numbers = tuple([dict(each) if isinstance(each, dict) else each for each in numbers])
        check = Check(holds, self._step, complaint, numbers)
        if is_drawn(holds):
            checks = self.late_checks if self._rests_on_search(holds) else self.checks
            checks.append(check._replace(holds=where(self.when, holds, 1)))
        elif not holds:
            raise check.error()

    # Sizes ---------------------------------------------------------------------------------------

    def length(self, axis: str) -> Number:
        if axis not in self.sizes:
            raise self.fault(
                f"works on axis {axis}, but the input's spatial axes are {''.join(self.sizes)}. "
                "Pass a layout that has it."
            )
        return self.sizes[axis]

    def needs(self, axes: Iterable[str]) -> None:
        for axis in sorted(axes):
            self.length(axis)

    def per_axis(self, values: Any, name: str) -> dict[str, Number]:
        if not isinstance(values, tuple):
            return dict.fromkeys(self.sizes, values)
        if len(values) != len(self.sizes):
            raise self.fault(
                f"has {len(values)} values in {name}, but the input's spatial axes are "
                f"{''.join(self.sizes)}. Give one int, or one per axis."
            )
        return dict(zip(self.sizes, values, strict=True))

    # Draws ---------------------------------------------------------------------------------------

    def draw(
        self, label: str, count: Number, is_chance: bool = False, alternate: bool = False
    ) -> Number:
        """An integer below `count`. Each of a step's draws needs its own label, and keeps it.

        The labels "D", "H", "W" and "" share the step's salt, and any other is added to it.
        """
        if self._rests_on_search(count):  # which comes after all draws
            return floor(self.uniform(label) * count)
        self.require(
            count <= MAX_COUNT,
            "has {} positions to draw from, but the limit is 2**32. Use a smaller padding or "
            "image.",
            count,
        )
        name, axis = self._step._name, 0
        if label in (*SPATIAL, ""):
            axis = (*SPATIAL, "").index(label)
        else:
            name = f"{name}.{label}"
        salt, position = zlib.crc32((self._branch + name).encode()), 4 * self.place + axis
        draw = Draw(len(self.draws), self.source, salt, position, is_chance, alternate)
        if self._global_word is not None:
            # Where the step stands plays no part, so that steps which draw nothing change nothing.
            salt = zlib.crc32(name.encode())
            draw = draw._replace(
                unkeyed=draw._replace(source=self._global_word, salt=salt, position=axis)
            )
        whole_label = f"{self.place} {self._branch}{self._step._name}.{label}"
        if whole_label in self._used:
            raise RuntimeError(
                f"{self._step._name} has two draws with the label {label!r}, which would always be "
                "equal. Give each a label of its own."
            )
        self._used.add(whole_label)
        self.labels.append(whole_label)
        self.draws.append(drawn(draw, count))
        return self.draws[-1]

    def chance(self, label: str, p: Number, alternate: bool = False) -> Number:
        """1 with probability `p`, and else 0."""
        return self.draw(label, nearest(p * MAX_COUNT), True, alternate)

    def sometimes(self, p: Number, label: str = "") -> Number:
        """The `when` of an op with probability `p`. 0 and 1 are no draw, so sizes stay fixed."""
        return self.when * (0 if p == 0 else 1 if p == 1 else self.chance(label, p))

    def key(self, label: str) -> NoiseKey:
        """For keyed noise."""
        return self.draw(f"{label}0", MAX_COUNT), self.draw(f"{label}1", MAX_COUNT)

    def among(self, label: str, bounds: Any) -> Number:
        """An integer of a range `(low, high)`, with both ends. One value is no draw."""
        low, high = bounds
        return low if low == high else low + self.draw(label, high - low + 1)

    def uniform(self, label: str, low: Number = 0.0, high: Number = 1.0) -> Number:
        """A real from `low` up to `high`, in 2**32 steps."""
        return low + self.draw(label, MAX_COUNT) * (1 / MAX_COUNT) * (high - low)

    def within(self, label: str, bounds: Any) -> Number:
        """`uniform` for a range `(low, high)`. One value is no draw, so sizes from it are fixed."""
        low, high = bounds
        return low if low == high else self.uniform(label, low, high)

    def for_channels(self, label: str, bounds: Any, per_channel: bool) -> ChannelDraws:
        """`within`, once for all channels or once for each."""
        first, count = len(self.draws), (self.frame.channels or 1) if per_channel else 1
        labels = [label, *[f"{label} {channel}" for channel in range(1, count)]]
        values = {each: self.within(each, bounds) for each in labels}
        differ = per_channel and len(self.draws) > first
        return ChannelDraws(values, bounds, self.draws[first] if differ else None)

    def search(self, kind: type[Search], labels: Iterable[str], **fields: Any) -> list[Number]:
        """Add a search, and return an integer for each label, which it will find in an input."""
        number, slot = sum(isinstance(op, Search) for op in self.ops), len(self.draws)
        found = [self.draw(f"found {label}", 1) for label in labels]  # 0, until it has run
        self._found.update(self.draws[slot:])
        self.add(kind(step=self._step._name, number=number, slot=slot, **fields))
        return found

    def _rests_on_search(self, number: Number) -> bool:
        return bool(self._found) and not self._found.isdisjoint(operands_first([number]))

    # Ops -----------------------------------------------------------------------------------------

    def add(self, op: Op) -> None:
        """Inside a branch, the op must do nothing for a sample whose `when` is 0."""
        self.ops.append(op)

    def add_for_all(self, op: Op) -> None:
        """For an op that cannot spare some samples."""
        if not is_constant(self.when, 1):
            raise self.fault(
                "changes the dtype or the range of values, which must be the same for all "
                "samples. Put it outside the RandomApply or RandomChoice."
            )
        self.add(op)

    def window(
        self,
        axis: str,
        size: Number,
        offset: Number,
        outside: Outside,
        places: Number | None = None,
    ) -> None:
        """Take a window at `offset`, or at a drawn one of `places` that start there."""
        start, greatest = offset, offset
        if places is not None:
            start, greatest = offset + self.draw(axis, places), offset + places - 1
        self.window_at(axis, size, start, (offset, greatest), outside)

    def window_at(
        self,
        axis: str,
        size: Number,
        start: Number,
        bounds: tuple[Number, Number],
        outside: Outside,
    ) -> None:
        """Take the window at `start`, which lies within `bounds` whatever is drawn."""
        length, (least, greatest) = self.sizes[axis], bounds
        if not is_constant(self.when, 1):
            size, start = length + self.when * (size - length), self.when * start
            least, greatest = minimum(least, 0), maximum(greatest, 0)
        self.add(Window(axis, length, size, start, least, greatest, outside))
        self.sizes[axis] = size

    def clip(self) -> None:
        """End a geometric step."""
        self.add(ClipBoxes(dict(self.sizes), self.when))
