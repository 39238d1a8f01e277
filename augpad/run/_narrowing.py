"""Finds the window of a source that a route needs, and the passes that work on that alone.

It goes backwards. Each pass is cut down to the part of its output that the next one reads, and says
what it reads for that. Every pixel keeps the bits that it has in the whole.
"""

import itertools
import math
from collections.abc import Sequence

from ..expr._symbols import Number, is_constant, may, where
from ..ops._gather import view_pass
from ..ops._pass import Pass
from ..ops._regions import Extent, Span, Spans

_SMALL = 64 * 64 * 3  # elements; on so few, finding a window costs as much as it saves


def narrow(
    passes: Sequence[Pass], shape: Sequence[Number], wraps: bool = False
) -> tuple[Spans, list[Pass]]:
    """The spans that are read of a source of this shape, and the passes for that window of it.

    With `wraps`, the reader of the window takes a span that runs past the end of its axis.
    """
    local = list(itertools.takewhile(lambda each: each.is_local, passes))
    sources = [Extent(shape, wraps), *[Extent(each.shape, False) for each in local]]
    wanted: Spans = {}
    narrowed = list(passes[len(local) : len(local) + 1])
    narrowed += narrow_in_memory(passes[len(local) + 1 :], narrowed[0].shape) if narrowed else []
    for each, source in reversed(list(zip(local, sources, strict=False))):
        if not (wanted or each.may_skip_source):
            narrowed.insert(0, each)
            continue
        needed, parts = each.narrowed(wanted, source)
        narrowed[:0] = parts
        for axis, span in needed.items():  # a sample that skips the pass is handed on as it is
            skipped = wanted.get(axis, (0, source.shape[axis]))
            needed[axis] = (
                where(each.when, span[0], skipped[0]),
                where(each.when, span[1], skipped[1]),
            )
        wanted = {axis: span for axis, span in needed.items() if not _is_all(span, source, axis)}
    return wanted, narrowed


def narrow_in_memory(passes: Sequence[Pass], shape: Sequence[Number]) -> list[Pass]:
    """Passes for the whole source, which compute no more than a later crop keeps if that pays."""
    local = list(itertools.takewhile(lambda each: each.is_local, passes))
    if local and local[0].sample_axis <= 0 and _computes_too_much(local):
        spans, narrowed = narrow(passes, shape)
        first = passes[0]
        return [view_pass(spans, shape, first.source_dtype, batched=first.batched), *narrowed]
    done, rest = list(passes[: len(local) + 1]), passes[len(local) + 1 :]
    return done + narrow_in_memory(rest, done[-1].shape) if rest else done


def _computes_too_much(passes: Sequence[Pass]) -> bool:
    """Whether a pass may make twice the elements that come out of a later window."""
    windows = [place for place, each in enumerate(passes) if each.takes_window]
    if not windows or len({each.batched for each in passes}) > 1:
        return False
    kept = _elements(passes[windows[-1]])
    for each, following in itertools.pairwise(passes[: windows[-1] + 1]):
        if not each.computes_all_before(following):
            continue
        if may(_elements(each) > _SMALL) and may(_elements(each) >= 2 * kept):
            return True
    return False


def _elements(pass_: Pass) -> Number:
    return math.prod(pass_.shape[pass_.batched :])


def _is_all(span: Span, source: Extent, axis: int) -> bool:
    return is_constant(span[0], 0) and is_constant(span[1] - source.shape[axis], 0)
