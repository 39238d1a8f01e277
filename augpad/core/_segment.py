"""A segment: neighbouring augpad steps, which draw and run as one."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from ..expressions._draws import Key
from ..expressions._symbols import Number, input_symbols
from ..expressions._values import Trace, Values, find_variant, keep_variant
from ..ops._effect import OPAQUE, Effect
from ..support import _native, _pil
from ..support._arrays import Array, Host, precision_for
from ..support._cache import Cache
from ._checks import Effects, InputChecks
from ._drawing import check_replayable, draw_table, take_words, traced_tensor
from ._forms import Form, make_form
from ._labels import at, paths_to
from ._layout import Frame, History, Layout, as_tensor_layout, frame_of
from ._leaves import PIXEL_ROLES, Call, Leaf, Parts, Roles
from ._program import Program
from ._roles import size_ratio, take_apart
from ._samples import Group, groups_of
from ._script import Script, Step
from ._stage import Stage
from ._streams import Source, as_key, new_handle

# For each group of a call, its program, the program's inputs and the choices.
Log: TypeAlias = list[tuple[Program, Sequence[int], Array]]


class Segment(Stage):
    per_sample = runs_ahead = True
    is_random = False

    def __init__(self, layout: str | None, inputs: Roles | None) -> None:
        self.layout, self.inputs = layout, inputs
        self.checks = InputChecks()
        self.sources: list[Source] = []
        self.handle = new_handle(self)
        self._steps: list[tuple[Step, int, int]] = []
        self._programs: Cache[list[Program]] = Cache(64)
        self._forms: Cache[Form] = Cache(256)
        # For csrc/python/runner.cpp: the forms, the declared layout, and the sources' words.
        self.state: tuple[Any, ...] = self._forms, self._forms.recent, Layout(layout), (), ()

    def add(self, step: Step, place: int, source: Source) -> None:
        self._steps.append((step, place, self._number_of(source) if step._is_random else 0))
        for own in getattr(step, "member_sources", ()):  # the steps of a choice may have seeds
            self._number_of(own)
        self.makes_tensors |= step._makes_tensors
        self.reads_mask |= getattr(step, "_reads_mask", False)

    def _number_of(self, source: Source) -> int:
        if source.is_global or source not in self.sources:  # see `Script.describe`
            self.sources.append(source)
            self.is_random = True
            words = zip(*[(each.next_word, each.seed) for each in self.sources], strict=True)
            self.state = *self.state[:3], *words
        return self.sources.index(source)

    # Running -------------------------------------------------------------------------------------

    def run(
        self,
        call: Call,
        key: Any,
        layout: Layout,
        indices: Host | None = None,
        out: Host | None = None,
        log: Log | None = None,
    ) -> tuple[Call, Layout]:
        """`indices` picks the samples of stacked images and masks first.

        `out` is an offer of memory for the first image, with an axis for the samples if they are a
        list. If the kernels have taken it, `out` itself stands in the result for that image.
        """
        kernels, state = _native.kernels, self.state if log is None else (*self.state, log)
        # C++ runs the call if it knows its form and has its programs. If not, it does nothing.
        done = kernels and kernels.run(state, call, key, layout, indices, out)
        if done:
            return done[0], done[1].after
        return self._run_in_python(call, key, layout, indices, out, log)

    def _run_in_python(
        self,
        call: Call,
        key: Any,
        layout: Layout,
        indices: Host | None,
        out: Host | None,
        log: Log | None,
    ) -> tuple[Call, Layout]:
        """For any array on any device, and for each call that has to be described first."""
        parts = self.take_apart(call, layout)
        for leaf in parts.leaves if indices is not None else ():
            if leaf.role in PIXEL_ROLES and not leaf.nesting:
                leaf.shape = (len(indices), *leaf.shape[1:])  # type: ignore[arg-type]
        traced = traced_tensor(parts.leaves)
        key_parts = () if key is None else as_key(key)
        groups = groups_of(call, parts.leaves, layout, key_parts)
        after = layout
        for group in groups:
            program, inputs = self.program_for(group.image, group.layout, traced is None)
            values = Values(inputs)
            samples = None if program.frame.samples is None else values(program.frame.samples)
            if group is groups[0]:
                after = program.after
                frame = in_numbers(program.frame, inputs)
                is_checked = self.checks.check(
                    parts, layout, frame, program.effects, self.is_random, samples=indices
                )
                if (
                    is_checked
                    and traced is None
                    and self._learn_form(call, layout, indices, parts, groups, program, samples)
                ):
                    return self.run(call, key, layout, indices, out, log)
                if self.is_random:
                    check_replayable(parts.leaves, key_parts)
                words = take_words(self.sources, key_parts, traced)
            choices = draw(program, inputs, words, key_parts, group.number, traced is not None)
            choices = program.search(
                group.leaves, group.image, inputs, choices, parts.has_empty_masks, indices
            )
            if log is not None:
                log.append((program, inputs, choices))
            offer = out if group.number is None else None
            program.run(
                group.leaves,
                group.image,
                inputs,
                choices,
                indices=indices,
                out=offer,
                keep=traced is None,
            )
        return parts.rebuild(), after

    def take_apart(self, call: Call, layout: Layout) -> Parts:
        parts = take_apart(call, self.inputs, layout)
        for leaf in parts.leaves:
            if leaf.kind == "pil":
                _pil.look(leaf.value)  # loads a file, which may change its size
                leaf.describe()
        return parts

    def effects(self, frame: Frame) -> Sequence[Effect]:
        try:
            return self.program_for_frame(frame)[0].effects.in_order
        except ValueError:  # a stage before this one may change the frame
            return [OPAQUE]

    def _learn_form(
        self,
        call: Call,
        layout: Layout,
        indices: Host | None,
        parts: Parts,
        groups: Sequence[Group],
        program: Program,
        samples: int | None,
    ) -> bool:
        """Tell C++ about calls like this one. Return whether that is news to it."""
        kernels = _native.kernels
        signed = kernels and kernels.signature(call, layout, indices is not None)
        if not signed or any(group.image.role not in PIXEL_ROLES for group in groups):
            return False
        if program.searches and any(
            leaf.lists_around > (samples is not None) for leaf in parts.leaves
        ):
            return False  # a list of instances is stacked for the search
        signature, named = signed
        known = self._forms.get(signature)
        programs = [self._variants(group.image.key(group.layout)) for group in groups]
        accepts = _StillPassing(parts) if parts.passing else None
        form = make_form(parts, groups, programs, program.searches, samples, accepts, named)
        if known is None or _routing(known) != _routing(form):
            self._forms.keep(signature, form)
        return known is None

    # Programs ------------------------------------------------------------------------------------

    def program_for(
        self, image: Leaf, layout: Layout, keep: bool = True
    ) -> tuple[Program, Sequence[int]]:
        """The program for a call's first image, and its inputs."""
        if image.role not in PIXEL_ROLES:
            return self.program_for_frame(frame_of(image, layout))

        def frame_from(shape: Sequence[Number]) -> Frame:
            return frame_of(image.with_shape(shape), layout)

        def layout_after(program: Program) -> Layout:
            frame = program.result
            after = layout.with_history(program.effects.history_after(image, layout.history))
            if image.role == "image":
                return after.with_axes(
                    frame.layout, layout.batched, layout.listed, len(frame.layout), frame.channels
                )
            letters = layout.letters  # a mask's own shape does not tell an image's
            letters = as_tensor_layout(letters) if letters and self.makes_tensors else letters
            return after.with_axes(letters, layout.batched, layout.listed, len(image.shape))

        program = self._find(
            image.key(layout) if keep else None,
            image.shape,
            frame_from,
            layout_after,
            layout.history,
        )
        if keep:
            return program, image.shape
        # A tracer may leave the batch's length open, and no other.
        is_open = program.frame.samples
        symbols = zip(image.shape, range(len(image.shape)), strict=True)
        return program, [
            n if getattr(is_open, "data", -1) == axis else int(n) for n, axis in symbols
        ]

    def program_for_frame(self, frame: Frame) -> tuple[Program, Sequence[int]]:
        """The same for a frame of plain numbers, such as a plan stores."""
        inputs = [int(n) for n in (frame.samples or 0, *frame.sizes.values())]

        def frame_from(symbols: Sequence[Number]) -> Frame:
            sizes = dict(zip(frame.sizes, symbols[1:], strict=True))
            return frame._replace(
                sizes=sizes, samples=None if frame.samples is None else symbols[0]
            )

        key = frame.layout, frame.kind, *frame.sizes, frame.samples is None, frame.channels
        return self._find(key, inputs, frame_from, lambda program: Layout(), History()), inputs

    def _variants(self, key: Hashable | None) -> list[Program]:
        variants = self._programs.get(key)
        return self._programs.keep(key, []) if variants is None else variants

    def _find(
        self,
        key: Hashable | None,
        inputs: Sequence[int],
        frame_from: Callable[[Sequence[Number]], Frame],
        layout_after: Callable[[Program], Layout],
        history: History,
    ) -> Program:
        variants = self._variants(key)
        if program := find_variant(variants, inputs):
            return program
        with Trace(Values(inputs)) as trace:
            frame = frame_from(input_symbols(0, len(inputs)))
            script = Script(frame, self.sources)
            effects: list[Effect] = []
            for step, place, source in self._steps:
                script.describe(step, place, source)
                effects += [op.effect()._replace(step=step) for op in script.ops[len(effects) :]]
        program = Program(
            frame, script, trace.guards, len(inputs), Effects(effects), history.mask_fills
        )
        program.after = layout_after(program)
        return keep_variant(variants, program)


class _StillPassing:
    """Whether an array has no role depends on its size, which is no part of a form."""

    def __init__(self, parts: Parts) -> None:
        call = parts.root.model
        self._paths = [path for leaf in parts.passing for path in paths_to(leaf.value, call)]
        self._answers: Cache[bool] = Cache(256)

    def __call__(self, call: Call, program: Program, inputs: tuple[int, ...]) -> bool:
        arrays = [at(call, path) for path in self._paths]
        shapes = tuple([tuple(x.shape) if hasattr(x, "shape") else x.size[::-1] for x in arrays])
        if (answer := self._answers.get((inputs, shapes))) is None:
            frame = in_numbers(program.frame, inputs)
            answer = not any(size_ratio(shape, frame) for shape in shapes)
            self._answers.keep((inputs, shapes), answer)
        return answer


def _routing(form: Form) -> object:
    """What may differ between the forms of two calls that C++ cannot tell apart."""
    return form.samples, [(id(group.programs), group.leaves) for group in form.groups]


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
    samples = None if program.frame.samples is None else Values(inputs)(program.frame.samples)
    table = draw_table(program.sampler, inputs, words, key, number, samples, traced)
    with precision_for(table):
        program.check_draws(inputs, table)
        return table[: program.draws]
