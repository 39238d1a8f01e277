"""`Plan`: one draw of a transform, to repeat or to undo."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays._arrays import untraced
from ..arrays._types import Host, host_dtype
from ..batch._addresses import give_addresses
from ..batch._batch import Batch
from ..batch._fields import BOX_ROLES, TV_ROLES, Call, Field, Roles, as_call, as_result, reference
from ..batch._layout import Frame, History, Layout, check_layout, frame_of, spelled
from ..batch._samples import by_sample, groups_of
from ..expr._symbols import Number, is_drawn
from ..expr._values import Values
from ..ops._effect import Effect
from ..ops._moves import matrix_of
from ..storage._pickles import reduced
from ..support._fills import as_fill
from ._checks import Effects
from ._drawing import check_not_traced, take_words
from ._field_passes import Undo
from ._members import key_on_host
from ._program import Program
from ._programs import draw
from ._searching import search
from ._segment import Segment

_ABSENT: Any = object()


class Drawn(NamedTuple):
    """A segment's program with its sizes and draws, for one image or stacked batch."""

    frame: Frame  # in plain numbers
    program: Program
    inputs: Sequence[int]
    choices: Host

    def values(self) -> Values:
        return Values(self.inputs, self.choices, self.frame.samples is not None)

    def frame_after(self) -> Frame:
        sizes = self.program.sizes_after(self.inputs, self.choices)
        return self.program.result._replace(sizes=sizes, samples=self.frame.samples)


class Plan:
    """One draw of a transform, which `transform.sample` returns. It prints and pickles.

    >>> import numpy as np, augpad
    >>> plan = augpad.PadTo(multiple=4).sample(np.zeros((4, 5)))
    >>> plan
    Plan(4x5 -> 4x8: H offset 0, W offset -1)
    """

    def __init__(self, transform: Any, samples: list[list[Drawn]], is_list: bool) -> None:
        self._transform = transform
        self._samples = samples  # one, or one per entry of a list; each has a draw per segment
        self._is_list = is_list

    @property
    def size(self) -> Any:
        """The output's spatial size, in the order D, H, W. For a list of images, a list of them.

        >>> import numpy as np, augpad
        >>> augpad.PadTo(multiple=4).sample(np.zeros((4, 5))).size
        (4, 8)
        """
        sizes = [tuple(drawn[-1].frame_after().sizes.values()) for drawn in self._samples]
        return sizes if self._is_list else sizes[0]

    @property
    def matrix(self) -> Any:
        """The float64 affine map from an input point `(x, y, 1)` to its place in the output.

        It is 3x3, or 4x4 for `(x, y, z, 1)` in a volume, with a leading axis for a stacked batch.
        For a list of images it is a list. Points lie on pixel centres.

        >>> import numpy as np, augpad
        >>> augpad.RandomHorizontalFlip(p=1).sample(np.zeros((4, 5))).matrix @ (1, 2, 1)
        array([3., 2., 1.])
        """
        matrices = [
            functools.reduce(np.matmul, map(_matrix, reversed(drawn))) for drawn in self._samples
        ]
        return matrices if self._is_list else matrices[0]

    def apply(self, *inputs: Any, **named: Any) -> Any:
        """Repeat the draw on inputs in any of the transform's call forms.

        Args:
            *inputs: Images and targets of the size that the plan was made for.
            **named: Or the inputs by keyword.

        >>> import numpy as np, augpad
        >>> image = np.arange(64).reshape(8, 8)
        >>> plan = augpad.PadCrop(2).sample(image)
        >>> np.array_equal(plan.apply(image) * 2, plan.apply(mask=image * 2)["mask"])
        True
        """
        return untraced(self._apply, as_call(inputs, named))

    def _apply(self, call: Call) -> Any:
        history = History()
        for index, segment in enumerate(self._transform._pipeline.segments):
            known = self._layout_for(index).with_history(history)
            parts = segment.take_apart(Batch(call, known))
            for group, drawn in zip(self._groups(parts.fields), self._samples, strict=True):
                frame, program, inputs, choices = drawn[index]
                if drawn is self._samples[0]:
                    effects = segment.programs.effects_of(program)
                    segment.checks.check(parts, known, frame, effects, False)
                    history = effects.history_after(reference(group), history)
                program.run(group, reference(group), inputs, choices)
            call = parts.rebuild()
        return as_result(call)

    def _search(self, call: Call, index: int, runs: bool) -> Call:
        """Complete one segment's choices from the inputs. If it `runs`, it transforms them."""
        parts = self._transform._pipeline.segments[index].take_apart(
            Batch(call, self._layout_for(index))
        )
        groups = self._groups(parts.fields)
        for number, (group, drawn) in enumerate(zip(groups, self._samples, strict=True)):
            frame, program, inputs, choices = drawn[index]
            choices = search(program, inputs, choices, parts, groups, number)
            drawn[index] = Drawn(frame, program, inputs, choices)
            if runs:
                program.run(group, reference(group), inputs, choices)
        return parts.rebuild()

    def invert(
        self, y: Any = _ABSENT, *others: Any, fill: Any = 0, layout: str | None = None, **named: Any
    ) -> Any:
        """Undo the geometry on inputs in any of the call forms of `apply`.

        Args:
            y: Something of the transform's output size, with any channels.
            *others: Further inputs, with the roles that they have in a call.
            fill: What takes the place of the parts that were cropped away. Borders are discarded.
            layout: That of the inputs. It is needed if the output's size fits on several of their
                axes.
            **named: Or the inputs by keyword, in place of `y`.

        >>> import numpy as np, augpad
        >>> plan = augpad.PadTo(multiple=8).sample(np.zeros((5, 6, 3)))
        >>> plan.invert(np.zeros((1, 21, 8, 8))).shape
        (1, 21, 5, 6)
        >>> plan.invert(bboxes=[[1, 1, 7, 6]])
        {'bboxes': [[0, 0, 6, 5]]}
        """
        roles = self._transform._pipeline.segments[-1].inputs
        if y is not _ABSENT and named and isinstance(roles, dict) and "y" in roles:
            y, named = _ABSENT, named | {"y": y}
        if self._is_list and not others and getattr(y, "shape", ())[:1] == (len(self._samples),):
            y = list(y)  # a network's output for the stacked results
        call = as_call(() if y is _ABSENT else (y, *others), named)
        return untraced(self._invert, call, as_fill(fill, "fill"), check_layout(layout))

    def _invert(self, call: Call, fill: Any, layout: str | None) -> Any:
        if layout and self._is_list:
            layout = layout.replace("N", "")
        segment = self._transform._pipeline.segments[-1]
        roles = segment.inputs
        if isinstance(roles, tuple) and not _has_entry_for_each(call, roles):
            roles = None  # one positional input, such as a network's output
        known = Layout(layout, listed=self._is_list)
        parts = Batch(call, known).take(roles)
        _check_unnamed_flow(parts.fields, segment.inputs)
        for field in parts.fields:
            if field.undecided and host_dtype(field.dtype).kind == "f":  # a network's second output
                field.role, field.undecided = "image", False
        for group, drawn in zip(self._groups(parts.fields), self._samples, strict=True):
            if drawn is self._samples[0]:
                pairs = zip(self._transform._pipeline.segments, drawn, strict=True)
                done = [own.programs.effects_of(each.program) for own, each in pairs]
                blends = [each.blending for each in done if each.blending]
                moves = [each.moving for each in done if each.moving]
                effects = Effects([Effect(x.step, x.moves, x.blends) for x in blends + moves])
                segment.checks.check(
                    parts, known, drawn[-1].frame_after(), effects, False, are_predictions=True
                )
            boxes = {x: x.role for x in group if x.role in BOX_ROLES and x.kind not in TV_ROLES}
            for index, (_, program, inputs, choices) in reversed(list(enumerate(drawn))):
                for field, role in boxes.items():
                    field.role = self._box_role(index) or role
                program.run(group, reference(group), inputs, choices, undo=Undo(fill, layout))
                for field in group:
                    field.describe()
        return as_result(parts.rebuild())

    def _layout_for(self, index: int) -> Layout:
        """What is known of the inputs of one of the transform's segments."""
        letters = self._samples[0][index].frame.layout if self._samples else None
        known = self._transform._pipeline.first_layout.with_axes(letters, listed=self._is_list)
        return known.with_history(History(box_role=self._box_role(index)))

    def _box_role(self, index: int) -> str | None:
        """The format that the segments before this one have given the boxes."""
        programs = [drawn.program for drawn in self._samples[0][:index]] if self._samples else []
        roles = [effect.box_role for program in programs for _, effect in program.effects]
        return next(filter(None, reversed(roles)), None)

    def _groups(self, fields: list[Field]) -> list[list[Field]]:
        if self._samples and not fields:
            raise TypeError("Found no image, mask, boxes or keypoints for the plan to move.")
        return by_sample(fields, len(self._samples)) if self._is_list else [fields]

    def __repr__(self) -> str:
        samples = []
        for drawn in self._samples:
            sizes = f"{spelled(drawn[0].frame.sizes)} -> {spelled(drawn[-1].frame_after().sizes)}"
            phrases = [phrase for part in drawn for phrase in _phrases(part)]
            samples.append(f"{sizes}: {', '.join(phrases)}" if phrases else sizes)
        return f"Plan({'; '.join(samples)})"

    def __reduce__(self) -> tuple[Any, ...]:
        samples = [
            {
                "frame": drawn[0].frame._asdict(),
                "draws": [
                    dict(zip(part.program.labels, part.choices.tolist(), strict=True))
                    for part in drawn
                ],
            }
            for drawn in self._samples
        ]
        state = {"transform": self._transform, "samples": samples, "is_list": self._is_list}
        return reduced("Plan", state)

    def _restore(self, transform: Any, samples: list[dict[str, Any]], is_list: bool) -> None:
        """Each segment's draws are a dict of rows by label, or else a list of rows in order."""
        self._transform, self._samples, self._is_list = transform, [], is_list
        for sample in samples:
            frame, drawn = Frame(**sample["frame"]), []
            for segment, rows in zip(transform._pipeline.segments, sample["draws"], strict=True):
                program, inputs = segment.programs.for_frame(frame)
                rows = [rows[label] for label in program.labels] if isinstance(rows, dict) else rows
                columns = 1 if frame.samples is None else int(frame.samples)
                choices = np.array(rows, np.int64).reshape(program.draws, columns)
                drawn.append(Drawn(frame, program, inputs, choices))
                frame = drawn[-1].frame_after()
            self._samples.append(drawn)


def _has_entry_for_each(call: Call, roles: tuple[str | None, ...]) -> bool:
    if isinstance(call, dict) or len(call) > 1:
        return True
    return isinstance(call[0], (tuple, list)) and len(call[0]) == len(roles)


def _check_unnamed_flow(fields: list[Field], roles: Roles | None) -> None:
    """A network's prediction of flow would pass for an image, whose vectors stay as they are."""
    places = roles if isinstance(roles, Mapping) else dict(enumerate(roles or ()))
    place = next((name for name, role in places.items() if role == "flow"), None)
    if place is None or not fields or fields[0].declared or 2 not in fields[0].shape:
        return
    if isinstance(place, str):
        form = f"{place}=prediction"
    else:
        form = ", ".join("prediction" if n == place else "None" for n in places)
    raise TypeError(
        f"Got an {fields[0]} that may be flow. If it is, give it its role: plan.invert({form}). If "
        "not, call plan.invert(image=prediction)."
    )


def sample_plan(transform: Any, call: Call, key: Any, word: int | None = None) -> Plan:
    """A `word` stands for each that the steps would take from their generators."""
    pipeline = transform._pipeline
    for stage, entry in zip(pipeline.stages, pipeline.entries, strict=True):
        selector = stage.selector if isinstance(stage, Segment) else None
        if selector or not isinstance(stage, Segment):
            step = selector.step if selector else entry.step
            raise TypeError(
                f"Cannot make a plan of {step!r}: foreign steps, views, mixing and "
                "sanitising have none. Sample from a Compose of augpad's other transforms."
            )
    first, key_parts = pipeline.segments[0], key_on_host(key)
    known = pipeline.first_layout.with_axes(first.layout)
    parts = Batch(call, known).read(first.inputs)
    if addresses := {
        label: step for each in pipeline.segments for label, step in each.addresses.items()
    }:
        give_addresses(parts, known, addresses)
    groups = groups_of(parts, known, key_parts)
    if groups and not key_parts and any(segment.is_random for segment in pipeline.segments):
        check_not_traced(groups[0].image.value, "sample")
    sources = [segment.sources for segment in pipeline.segments]
    words = [take_words(x, key_parts) if word is None else [word] * len(x) for x in sources]
    samples: list[list[Drawn]] = [[] for _ in groups]
    plan = Plan(transform, samples, is_list=not groups or groups[0].number is not None)
    last = max([n for n, each in enumerate(pipeline.segments) if each.reads_inputs], default=-1)
    for index, segment in enumerate(pipeline.segments):
        for group, drawn in zip(groups, samples, strict=True):
            frame = drawn[-1].frame_after() if drawn else frame_of(group.image, group.layout)
            program, numbers = segment.programs.for_frame(frame)
            choices = draw(program, numbers, words[index], key_parts, group.number)
            drawn.append(Drawn(frame, program, numbers, choices))
        if index <= last:
            call = plan._search(call, index, runs=index < last)
    for drawn in samples:
        drawn[-1].frame_after()  # which refuses a stack whose sizes differ
    return plan


def _matrix(drawn: Drawn) -> Host:
    moves = [move for op in drawn.program.ops for move in op.moves()]
    return matrix_of(moves, drawn.values(), "WHD" if "D" in drawn.frame.sizes else "WH")


def _phrases(drawn: Drawn) -> list[str]:
    values = Values(drawn.inputs, drawn.choices, batched=True)

    def shown(number: Number, as_type: type | None = None) -> str:
        found = np.asarray(values(number), as_type)
        found = found.round(4) if found.dtype.kind == "f" else found
        if is_drawn(number) and len(found) != 1:
            return np.array2string(found, threshold=8)
        return str(found.item())

    return [phrase for op in drawn.program.ops for phrase in op.phrases(shown)]
