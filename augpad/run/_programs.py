"""Finds a segment's programs, and describes its steps when there is none yet.

The numbers among the steps' arguments are inputs to a program. So all segments whose steps differ
only in those share what they have learnt, and a step that is built for one call starts warm.
"""

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, NoReturn

from ..arrays import _native
from ..arrays._arrays import backend_of
from ..arrays._types import Array
from ..batch._fields import PIXEL_ROLES, Field
from ..batch._layout import Frame, History, Layout, as_tensor_layout, frame_of
from ..expr._draws import Key
from ..expr._inputs import with_symbols, without_numbers
from ..expr._streams import Seeding
from ..expr._symbols import Number, input_symbols
from ..expr._values import Trace, Values, find_variant, keep_variant
from ..ops._effect import Effect
from ..support._cache import Cache, cached_property
from ._checks import Effects
from ._drawing import draw_table
from ._program import Program
from ._script import Describable, Script


class FusedStep(NamedTuple):
    step: Describable
    place: int  # in the flattened `Compose`
    source: int  # the number of its word


class _Shared(NamedTuple):
    programs: Cache[list[Program]]
    forms: Cache[Any]  # of calls, for C++


_SHARED: Cache[_Shared] = Cache(256)


class Programs:
    def __init__(
        self, steps: Sequence[FusedStep], sources: Sequence[Seeding], reading: Hashable
    ) -> None:
        """`reading` is all else that decides how a call is read, and so what its form is."""
        self._steps, self._sources = steps, sources
        numbers: list[Any] = []
        key: list[object] = [source.stream is None for source in sources]
        key.append(reading)
        for step, place, source in steps:
            settings, arguments = step._split()
            key += settings, place, source
            without_numbers(arguments, numbers, key)
            key += map(sources.index, getattr(step, "member_sources", ()))
        self.numbers, kind = tuple(numbers), tuple(key)
        shared = _SHARED.get(kind) or _SHARED.keep(kind, _Shared(Cache(64), Cache(256)))
        self._programs, self.forms = shared

    def for_image(
        self, image: Field, layout: Layout, keep: bool = True
    ) -> tuple[Program, Sequence[int]]:
        """The program for a call's first image, and its inputs.

        Without `keep`, it is for one trace of torch's, whose graph holds the numbers as constants.
        """
        if image.role not in PIXEL_ROLES:
            return self.for_frame(frame_of(image, layout), keep)

        def frame_from(shape: Sequence[Number]) -> Frame:
            return frame_of(image.with_shape(shape), layout)

        def layout_after(program: Program) -> Layout:
            frame = program.result
            after = layout.with_history(
                self.effects_of(program).history_after(image, layout.history)
            )
            if image.role == "image":
                return after.with_axes(
                    frame.layout, layout.batched, layout.listed, len(frame.layout), frame.channels
                )
            letters = layout.letters  # a mask's own shape does not tell an image's
            if letters and any(each.step._makes_tensors for each in self._steps):
                letters = as_tensor_layout(letters)
            return after.with_axes(letters, layout.batched, layout.listed, len(image.shape))

        program = self._find(
            image.key(layout) if keep else None,
            image.shape,
            frame_from,
            layout_after,
            layout.history,
        )
        if keep:
            return program, (*self.numbers, *image.shape)
        # A tracer may leave the batch's length open, and no other.
        open_axis = getattr(program.frame.samples, "data", -1)  # an input's `data` is its index
        return program, [n if axis == open_axis else int(n) for axis, n in enumerate(image.shape)]

    def for_frame(self, frame: Frame, keep: bool = True) -> tuple[Program, Sequence[int]]:
        """The same for a frame of plain numbers, such as a plan stores."""
        inputs = [int(n) for n in (frame.samples or 0, *frame.sizes.values())]

        def frame_from(symbols: Sequence[Number]) -> Frame:
            sizes = dict(zip(frame.sizes, symbols[1:], strict=True))
            return frame._replace(
                sizes=sizes, samples=None if frame.samples is None else symbols[0]
            )

        key = (
            frame.layout,
            frame.kind,
            *frame.sizes,
            frame.samples is None,
            frame.channels,
            frame.address,
        )
        program = self._find(
            key if keep else None, inputs, frame_from, lambda program: Layout(), History()
        )
        return program, (*self.numbers, *inputs) if keep else inputs

    def effects_of(self, program: Program) -> Effects:
        """With these very steps in them, for errors to name."""
        if (effects := self._effects.get(program)) is None:
            own = [effect._replace(step=self._steps[n].step) for n, effect in program.effects]
            effects = self._effects.keep(program, Effects(own))
        return effects

    @cached_property
    def _effects(self) -> Cache[Effects]:
        return Cache(64)

    def variants(self, key: Hashable | None) -> list[Program]:
        """The programs for one kind of image. Each holds for the inputs that pass its guards."""
        key = key and (key, _native.kernels is None)
        variants = self._programs.get(key)
        return self._programs.keep(key, []) if variants is None else variants

    def _find(
        self,
        key: Hashable | None,
        lengths: Sequence[int],
        frame_from: Callable[[Sequence[Number]], Frame],
        layout_after: Callable[[Program], Layout],
        history: History,
    ) -> Program:
        variants = self.variants(key)
        if key is None:
            program = self._describe((), lengths, frame_from, history)
        elif known := find_variant(variants, (*self.numbers, *lengths)):
            return known
        else:
            try:
                program = self._describe(self.numbers, lengths, frame_from, history, is_shared=True)
            except ValueError as error:
                self._refuse(error, lengths, frame_from, history)
        program.after = layout_after(program)
        return keep_variant(variants, program)

    def _refuse(self, error: ValueError, *arguments: Any) -> NoReturn:
        """Describe once more, without symbols, for an error that shows the user's own step."""
        try:
            self._describe((), *arguments)
        except ValueError as own:
            error = own
        raise error from None

    def _describe(
        self,
        numbers: Sequence[Any],
        lengths: Sequence[int],
        frame_from: Callable[[Sequence[Number]], Frame],
        history: History,
        is_shared: bool = False,
    ) -> Program:
        inputs, effects = (*numbers, *lengths), list[tuple[int, Effect]]()
        with Trace(Values(inputs)) as trace:
            frame = frame_from(input_symbols(len(numbers), len(lengths)))
            script, places = Script(frame, self._sources, history), itertools.count()
            for number, (step, place, source) in enumerate(self._steps):
                if is_shared:
                    step = step._with_numbers(with_symbols(step._split()[1], places))
                script.describe(step, place, source)
                effects += [(number, op.effect()) for op in script.ops[len(effects) :]]
        return Program(frame, script, trace.guards, len(inputs), effects, history.mask_fills)


def in_numbers(frame: Frame, inputs: Sequence[int]) -> Frame:
    """A program's frame for one call."""
    values = Values(inputs)
    sizes = {axis: values(length) for axis, length in frame.sizes.items()}
    samples = None if frame.samples is None else values(frame.samples)
    return frame._replace(sizes=sizes, samples=samples)


def draw(
    program: Program,
    inputs: Sequence[int],
    words: list[Any],
    key: Key,
    number: int | None,
    traced: bool = False,
) -> Array:
    """The choices for a group, which is sample `number` of a list if that is given."""
    program.check_key(key)
    samples = program.count_samples(inputs)
    table = draw_table(program.drawer, inputs, words, key, number, samples, traced)
    with backend_of(table).full_precision(table):
        program.check_draws(inputs, table)
        return table[: program.draws]
