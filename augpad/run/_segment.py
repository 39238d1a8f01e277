"""A segment: neighbouring augpad steps, which draw and run as one."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from ..arrays import _native, _pil
from ..arrays._arrays import to_host
from ..arrays._types import Array, Host
from ..batch._addresses import give_addresses
from ..batch._batch import UNKNOWN, Batch
from ..batch._boxes import box_fields
from ..batch._fields import PIXEL_ROLES, Field, Roles, polygon_names
from ..batch._layout import Frame
from ..batch._parts import Parts
from ..batch._samples import Group, groups_of
from ..batch._visibility import BoxTable, Visibility, box_tables, combined
from ..expr._streams import Seeding, as_key, new_handle
from ..ops._effect import OPAQUE, Effect
from ..ops._search import ReadSpacing
from ..support._cache import cached_property
from ._checks import InputChecks, depends_on_values
from ._drawing import check_replayable, take_words, traced_tensor
from ._forms import Selections, has_polygons_as_expected, make_form, selections_of
from ._program import Program
from ._programs import FusedStep, Programs, draw, in_numbers
from ._script import Describable, with_members
from ._searching import search
from ._selecting import SelectStage
from ._stage import BoxChange, Done, Entry, Stage

# For each group of a call, its program, the program's inputs and the choices.
Log: TypeAlias = list[tuple[Program, Sequence[int], Array]]


class Segment(Stage):
    per_sample = runs_ahead = reads_windows = True
    is_random = False
    box_changes = BoxChange.NOTED
    state: Any = None  # what C++ needs to run a call, from the first one on
    expected = UNKNOWN  # of a direct call
    box_role: str | None = None  # if a step gives the boxes another format
    selector: SelectStage | None = None  # if its last step drops rows

    def __init__(self, layout: str | None, inputs: Roles | None) -> None:
        self.layout, self.inputs = layout, inputs
        self.sources: list[Seeding] = []
        self.handle = new_handle(self)
        self._steps: list[FusedStep] = []
        self._checked_forms: dict[object, None] = {}  # whose values have passed its own checks

    def fuse(self, entry: Entry, place: int, stage: Stage | None) -> bool:
        """Add a step, unless it needs the stage that it would otherwise have."""
        if isinstance(stage, SelectStage) and stage.runs_ahead:
            self.selector, self.inner, stage.ends_segment = stage, [stage], True
            self.changes_rows, self.needs_visibility = True, stage.needs_visibility
        elif stage:
            return False
        if (step := entry.step) is not None:
            source = self._number_of(entry.source) if step._is_random else 0
            self._steps.append(FusedStep(step, place, source))
            for own in getattr(step, "member_sources", ()):  # the steps of a choice may have seeds
                self._number_of(own)
            self.box_role = getattr(step, "_box_role", self.box_role)
            self.makes_tensors |= step._makes_tensors
            self.reads_inputs |= any(
                getattr(x, "_reads_inputs", False) for x in with_members([step])
            )
        return True

    def _number_of(self, source: Seeding) -> int:
        if source.is_global or source not in self.sources:  # see `Script.start`
            self.sources.append(source)
            self.is_random = True
        return self.sources.index(source)

    @cached_property
    def programs(self) -> Programs:
        inputs = tuple(self.inputs.items()) if isinstance(self.inputs, dict) else self.inputs
        return Programs(
            self._steps, self.sources, (inputs, self.selector and self.selector.row_names)
        )

    @cached_property
    def addresses(self) -> dict[str | int, object]:
        """The names and positions in its steps' `on`, each with a step that has it."""
        steps = with_members([each.step for each in self._steps])
        return {label: step for step in steps for label in getattr(step, "on", None) or ()}

    @cached_property
    def checks(self) -> InputChecks:
        return InputChecks()

    def with_steps(self, *steps: Describable) -> "Segment":
        """A segment for steps with other numbers, whose inputs count as checked if these do."""
        other = object.__new__(Segment)
        vars(other).update(vars(self), checks=self.checks)
        other._steps = [old._replace(step=new) for old, new in zip(self._steps, steps, strict=True)]
        other.state = None
        vars(other).pop("programs", None)
        return other

    def cut_before(self, count: int) -> "tuple[Segment, Segment]":
        """Two segments that draw as this one does, the first with so many of its steps."""
        head, tail = Segment(self.layout, self.inputs), Segment(self.layout, self.inputs)
        for part, steps in (head, self._steps[:count]), (tail, self._steps[count:]):
            part.sources, part.is_random, part._steps = self.sources, self.is_random, steps
            part.makes_tensors = any(each.step._makes_tensors for each in steps)
        head.box_role = self.box_role
        return head, tail

    def effects(self, frame: Frame) -> Sequence[Effect]:
        try:
            return self.programs.effects_of(self.programs.for_frame(frame)[0]).in_order
        except ValueError:  # a stage before this one may change the frame
            return [OPAQUE]

    def check_visibility(self, earlier: Sequence[Done], step: object) -> Sequence[Done]:
        earlier = super().check_visibility(earlier, step)
        return self.selector.check_visibility(earlier, step) if self.selector else earlier

    # Running -------------------------------------------------------------------------------------

    def run(
        self, batch: Batch, key: Any, indices: Host | None = None, out: Host | None = None
    ) -> Batch:
        """`indices` picks the samples of stacked images and masks first.

        `out` is an offer of memory for the first image, with an axis for the samples if they are a
        list. If the kernels have taken it, `out` itself stands in the result for that image.
        """
        # C++ runs the call if it knows its form and has its programs. If not, it does nothing.
        kernels = _native.kernels
        if kernels and not (batch.visibility and batch.visibility.lost_by):
            state = self.state or self.make_state()
            if done := kernels.run(state, batch, key, indices, out, None):
                return done
        if batch.visibility is None and self.selector is None:
            return self._run_in_python(batch, key, indices, out, None)
        return self._run_with_rows(batch, key, indices)

    def _run_with_rows(self, batch: Batch, key: Any, indices: Host | None) -> Batch:
        """Python follows the boxes and drops their rows. With a log, C++ leaves both to it."""
        log: Log = []
        visibility = batch.visibility or (Visibility() if self.needs_visibility else None)
        before = self._boxes_before(batch, indices, visibility) if visibility else []
        kernels = _native.kernels
        run = kernels and kernels.run(
            self.state or self.make_state(), batch, key, indices, None, log
        )
        result = run or self._run_in_python(batch, key, indices, None, log)
        result = result._replace(visibility=visibility)
        if visibility and before:
            _note_shares(visibility, before, box_fields(result.read(self.inputs).fields), log)
        result = self.selector.run(result, key) if self.selector else result
        return batch.followed_by(result.call, result.layout)

    def make_state(self) -> Any:
        """C++ asks for it too, when a step is first called."""
        if _native.kernels is None:
            return None
        sources, programs = self.sources, self.programs
        self.state = _native.kernels.SegmentState(
            forms=programs.forms,
            layout=self.expected.with_axes(self.layout) if self.layout else self.expected,
            unread_names=self._unread_names(),
            checked_forms=self._checked_forms,
            next_words=tuple([source.next_word for source in sources]),
            seeds=tuple([source.seed for source in sources]),
            numbers=programs.numbers,
        )
        return self.state

    def _unread_names(self) -> dict[str, bool]:
        """An entry with the role None passes through unread, unless it may have rows to drop."""
        roles = {} if self.selector or not isinstance(self.inputs, dict) else self.inputs
        return polygon_names(self.inputs) | {x: False for x, role in roles.items() if role is None}

    def _run_in_python(
        self, batch: Batch, key: Any, indices: Host | None, out: Host | None, log: Log | None
    ) -> Batch:
        """For any array on any device, and for each call that has to be described first."""
        parts, layout = self.take_apart(batch, indices), batch.layout
        traced = traced_tensor(parts.fields)
        key_parts = () if key is None else as_key(key)
        groups, after = groups_of(parts, layout, key_parts), layout
        tied = self.selector.find_ties(parts, layout, groups) if self.selector and groups else None
        refits = self.selector is not None and self.selector.step.refit
        selections = selections_of(tied) if tied and not refits else None
        fields = [group.fields for group in groups]
        for group in groups:
            program, inputs = self.programs.for_image(group.image, group.layout, traced is None)
            if group is groups[0]:
                after, frame = program.after, in_numbers(program.frame, inputs)
                effects = self.programs.effects_of(program)
                is_checked = self.checks.check(
                    parts, layout, frame, effects, self.is_random, samples=indices
                )
                if is_checked and traced is None:
                    self._learn_form(batch, indices, parts, groups, program, frame, selections)
                if self.is_random:
                    check_replayable(parts.fields, key_parts)
                words = take_words(self.sources, key_parts, traced)
            if traced is None and _native.kernels:
                program.prepare_verdicts(group.fields, group.image, inputs, selections is not None)
            choices = draw(program, inputs, words, key_parts, group.number, traced is not None)
            choices = search(program, inputs, choices, parts, fields, group.number or 0, indices)
            if log is not None:
                log.append((program, inputs, choices))
            offer = out if group.number is None else None
            program.run(
                group.fields,
                group.image,
                inputs,
                choices,
                indices=indices,
                out=offer,
                keep=traced is None,
            )
        return batch.followed_by(parts.rebuild(), after)

    def take_apart(self, batch: Batch, indices: Host | None = None) -> Parts:
        """The fields with the shapes that the program gets."""
        parts = batch.take(self.inputs)
        if self.addresses:
            give_addresses(parts, batch.layout, self.addresses)
        for field in parts.fields:
            if field.kind == "pil":
                _pil.form_of(field.value)  # loads a file, which may change its size
                field.describe()
            elif indices is not None and field.role in PIXEL_ROLES and not field.nesting:
                field.shape = (len(indices), *field.shape[1:])
        return parts

    def _boxes_before(
        self, batch: Batch, indices: Host | None, visibility: Visibility
    ) -> list[list[tuple[BoxTable, Host]]]:
        """For each field of boxes, each sample's table and what was left of its rows."""
        return [
            [(x, visibility.shares(field.value, n, len(x.corners))) for n, x in enumerate(tables)]
            for field, tables in box_tables(self.take_apart(batch, indices), batch.layout).items()
        ]

    def _learn_form(
        self,
        batch: Batch,
        indices: Host | None,
        parts: Parts,
        groups: Sequence[Group],
        program: Program,
        frame: Frame,
        selections: Selections | None,
    ) -> None:
        """Tell C++ about calls like this one."""
        kernels, layout, forms = _native.kernels, batch.layout, self.programs.forms
        if kernels is None or any(group.image.role not in PIXEL_ROLES for group in groups):
            return
        if any(isinstance(op, ReadSpacing) for op in program.searches):
            return  # C++ reads only fields
        if parts.has_reopened:
            return  # C++ would read the file as the call has it
        is_batch = frame.samples is not None
        if program.searches and any(field.lists_around > is_batch for field in parts.fields):
            return  # a list of instances is stacked for the search
        names = self._unread_names()
        if not has_polygons_as_expected(parts.root, names, layout.listed):
            return
        signed = kernels.signature(batch.call, layout, indices is not None, names)
        if not signed:
            return
        signature, named = signed
        programs = [self.programs.variants(group.image.key(group.layout)) for group in groups]
        effects = self.programs.effects_of(program)
        is_by_value = depends_on_values(parts, layout, effects, self.is_random)
        known = forms.get(signature)
        is_by_value |= known is not None and known.source.needs_own_check  # for another program
        form = make_form(parts, groups, programs, program, frame, selections, is_by_value, named)
        if known is None or known.source.routing() != form.routing():
            known = forms.keep(signature, kernels.Form(form))
        if len(self._checked_forms) > forms.capacity:
            self._checked_forms.clear()
        self._checked_forms[known] = None


def _note_shares(
    visibility: Visibility,
    before: Sequence[Sequence[tuple[BoxTable, Host]]],
    moved: Sequence[Field],
    log: Log,
) -> None:
    for tables, field in zip(before, moved, strict=True):
        shares = []
        for table, earlier in tables:
            program, inputs, choices = log[table.group]
            own = to_host(choices)[:, table.column : table.column + 1]
            shares.append(combined(field, earlier, program.shares_kept(table.corners, inputs, own)))
        visibility.note(field.value, shares)
