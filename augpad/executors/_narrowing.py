"""Finds the window of a source that a route needs, and the passes that work on that alone.

It goes backwards. Each pass is cut down to the part of its output that the next one reads, and says
what it reads for that. Every pixel keeps the bits that it has in the whole.
"""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..expressions._symbols import Number, clamp, floor, is_constant, maximum, minimum, real, where
from ._colour import Adjustment, ColourPass
from ._filter import FilterPass
from ._gather import GatherPass, gather_pass, unmoved
from ._pass import Pass, Span
from ._resample import AxisScaling, ResamplePass
from ._taps import FILTERS
from ._vectors import VectorPass
from ._warp import _FAR, _UNIT, WarpPass

Spans: TypeAlias = dict[int, Span]  # by axis; one that is left out is whole

_READ_ALL = {Adjustment.CONTRAST, Adjustment.AUTOCONTRAST, Adjustment.EQUALIZE}


class _Source(NamedTuple):
    shape: Sequence[Number]
    wraps: bool  # a span may run past the end of its axis, and then goes on from the start


def narrow(
    passes: Sequence[Pass], shape: Sequence[Number], wraps: bool = False
) -> tuple[Spans, list[Pass]]:
    """The spans that are read of a source of this shape, and the passes for that window of it.

    With `wraps`, the reader of the window takes a span that runs past the end of its axis.
    """
    local = list(itertools.takewhile(_is_local, passes))
    sources = [_Source(shape, wraps), *[_Source(each.shape, False) for each in local]]
    wanted: Spans = {}
    narrowed = list(passes[len(local) :])
    for each, source in reversed(list(zip(local, sources, strict=False))):
        if not (wanted or isinstance(each, (GatherPass, ResamplePass))):
            narrowed.insert(0, each)
            continue
        needed, parts = _narrowed(each, wanted, source)
        narrowed[:0] = parts
        for axis, span in needed.items():  # a sample that skips the pass is handed on as it is
            skipped = wanted.get(axis, (0, source.shape[axis]))
            needed[axis] = (
                where(each.when, span[0], skipped[0]),
                where(each.when, span[1], skipped[1]),
            )
        wanted = {axis: span for axis, span in needed.items() if not _is_all(span, source, axis)}
    return wanted, narrowed


def _is_local(pass_: Pass) -> bool:
    """Whether a part of its output can be made from a part of its source."""
    if isinstance(pass_, ColourPass):
        return _READ_ALL.isdisjoint(pass_.possible)
    if isinstance(pass_, VectorPass):
        return not pass_.mirrored
    return isinstance(pass_, (GatherPass, ResamplePass, WarpPass, FilterPass))


def _is_all(span: Span, source: _Source, axis: int) -> bool:
    return is_constant(span[0], 0) and is_constant(span[1] - source.shape[axis], 0)


def _shape_of(spans: Spans, whole: Sequence[Number]) -> tuple[Number, ...]:
    return tuple([spans[a][1] - spans[a][0] if a in spans else n for a, n in enumerate(whole)])


def covering(
    low: Number, high: Number, extent: Number, mode: str | None, wraps: bool
) -> tuple[Span, Number]:
    """The span of an axis that the positions from `low` to `high` read under a boundary rule.

    On that span alone, the rule gives the same for the positions less the shift that is returned.
    """
    if mode is None:
        return (low, high + 1), low
    if mode == "constant":
        first = clamp(low, 0, extent)
        return (first, clamp(high + 1, first, extent)), first
    last = extent - 1
    if mode == "wrap":
        first, count = low % maximum(extent, 1), high + 1 - low
        fits = count <= (extent if wraps else extent - first)
        return (where(fits, first, 0), where(fits, first + count, extent)), where(fits, low, 0)
    shift: Number = 0
    is_mirrored: Number = 0
    if mode != "edge":
        # By whole periods, bring `low` into the array, or into its mirror image just before it.
        gap = int(mode == "symmetric")
        period = maximum(2 * (last + gap), 1)
        phase = low % period
        is_mirrored = phase > last
        shift = low - phase + is_mirrored * period
        low, high = low - shift, high - shift
        low, high = (
            where(is_mirrored, -high - gap, minimum(low, period - gap - high)),
            maximum(high, -low - gap),
        )
    first = maximum(minimum(low, last), 0)
    stop = minimum(maximum(high, first) + 1, extent)
    return (first, stop), shift + where(is_mirrored, -first, first)


@functools.singledispatch
def _narrowed(pass_: Pass, wanted: Spans, source: _Source) -> tuple[Spans, list[Pass]]:
    """What `wanted` of the output needs of the source, and the passes from just that to just that.

    This one is for a pass that makes each pixel from the one in its place.
    """
    return dict(wanted), [dataclasses.replace(pass_, shape=_shape_of(wanted, pass_.shape))]


@_narrowed.register
def _gather(pass_: GatherPass, wanted: Spans, source: _Source) -> tuple[Spans, list[Pass]]:
    needed, axes = {}, list(pass_.axes)
    for place, axis in enumerate(axes):
        if place in wanted:
            axis = axis.shifted(wanted[place][0], wanted[place][1] - wanted[place][0])
        is_all = axis.mode is None and is_constant(axis.size - source.shape[axis.source], 0)
        if not axis.moves or is_all:
            continue
        low = axis.start
        if not is_constant(axis.step, 1):
            low += minimum(axis.step, 0) * (axis.size - 1)
        wraps = source.wraps and is_constant(axis.extent - source.shape[axis.source], 0)
        (first, stop), shift = covering(low, low + axis.size - 1, axis.extent, axis.mode, wraps)
        needed[axis.source] = axis.first + first, axis.first + stop
        axes[place] = axis._replace(first=0, extent=stop - first, start=axis.start - shift)
    paste = pass_.paste
    if paste:
        sides = [(a, start - wanted.get(a, (0, 0))[0], size) for a, start, size in paste.sides]
        paste = paste._replace(sides=tuple(sides))
    shape = _shape_of(wanted, pass_.shape)
    return needed, [dataclasses.replace(pass_, axes=tuple(axes), shape=shape, paste=paste)]


@_narrowed.register
def _resample(pass_: ResamplePass, wanted: Spans, source: _Source) -> tuple[Spans, list[Pass]]:
    needed, scalings, shape = {}, {}, _shape_of(wanted, pass_.shape)
    for letter, scaling in pass_.scalings.items():
        place = pass_.letters.index(letter)
        offset = wanted.get(place, (0, 0))[0]
        scaling = scaling._replace(start=scaling.start + scaling.step * offset)
        first, stop = _blended(scaling, shape[place], pass_.interpolation, pass_.antialias)
        needed[pass_.sources[place]] = scaling.first + first, scaling.first + stop
        scalings[letter] = scaling._replace(first=-first)
    return needed, [dataclasses.replace(pass_, scalings=scalings, shape=shape)]


def _blended(scaling: AxisScaling, count: Number, interpolation: str, antialias: bool) -> Span:
    """The pixels of a window that `count` outputs blend. `_taps.Kernel` has the arithmetic."""
    _, n, m, start, step = scaling
    if is_constant(count - m, 0):
        return 0, n
    half = maximum(n, m) if antialias and interpolation != "nearest" else m
    reach = half
    if interpolation not in ("nearest", "box"):
        reach = where(n == m, half, 2 * half * FILTERS.index(interpolation))
    low = minimum(start, start + step * (count - 1))
    first = clamp(((2 * low + 1) * n - reach + m) // (2 * m), 0, n)
    stop = clamp(((2 * (low + count) - 1) * n + reach + m) // (2 * m), first, n)
    return first, where(count == 0, first, stop)


@_narrowed.register
def _warp(pass_: WarpPass, wanted: Spans, source: _Source) -> tuple[Spans, list[Pass]]:
    needed, shape = dict(wanted), _shape_of(wanted, pass_.shape)
    columns, rows = map(pass_.letters.index, "WH")
    left, top = (wanted.get(axis, (0, 0))[0] for axis in (columns, rows))
    matrix: list[Number] = []
    for axis, line in (columns, pass_.matrix[:3]), (rows, pass_.matrix[3:]):
        # Once they are rounded as the kernel rounds them, all these sums are exact.
        per_column, per_row, start = (floor(real(x) * _UNIT + 0.5) / _UNIT for x in line)
        start = start + per_column * left + per_row * top
        across, down = per_column * (shape[columns] - 1), per_row * (shape[rows] - 1)
        first_tap = start + (1 - pass_.taps / 2)
        low, high = (
            floor(clamp(first_tap + end(across, 0) + end(down, 0), -_FAR, _FAR))
            for end in (minimum, maximum)
        )
        high += pass_.taps - 1
        needed[axis], shift = covering(low, high, source.shape[axis], pass_.mode, source.wraps)
        matrix += per_column, per_row, start - shift
    return needed, [dataclasses.replace(pass_, matrix=tuple(matrix), shape=shape)]  # type: ignore[arg-type]


@_narrowed.register
def _filter(pass_: FilterPass, wanted: Spans, source: _Source) -> tuple[Spans, list[Pass]]:
    """It filters a margin too, where a false border spoils it, and a crop drops that."""
    needed, margins = dict(wanted), dict(zip("HW", pass_.margins, strict=True))
    for axis, (first, stop) in wanted.items():
        margin = margins.get(pass_.letters[axis], 0)
        needed[axis] = maximum(first - margin, 0), minimum(stop + margin, source.shape[axis])
    filtered = dataclasses.replace(pass_, shape=_shape_of(needed, pass_.shape))
    axes = list(itertools.starmap(unmoved, enumerate(filtered.shape)))
    for axis, (first, stop) in wanted.items():
        axes[axis] = axes[axis].shifted(first - needed[axis][0], stop - first)
    fields = {"order": pass_.order, "batched": pass_.batched, "when": pass_.when}
    return needed, [filtered, gather_pass(axes, pass_.dtype, **fields)]
