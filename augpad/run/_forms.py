"""A call's form: all that C++ needs to know to run any call with the same structure and types.

csrc/python/prepared_call.cpp walks a call, spells out its structure, and looks the form up by that.
"""

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arrays import _images, _lazy, _native, _pil
from ..arrays._arrays import backend_of, torch_backend
from ..arrays._backend import NUMPY
from ..batch._boxes import box_fields
from ..batch._fields import BOX_ROLES, COORDINATE_ROLES, TV_ROLES, Call, Field, kind_of
from ..batch._layout import Frame
from ..batch._parts import Container, Part, Parts, refilled
from ..batch._paths import at, names_in, paths_to
from ..batch._roles import size_ratio
from ..batch._rows import Opened, fields_in, has_rows, take_rows, value_of, walk
from ..batch._samples import Group, own_sample
from ..batch._ties import Tied
from ..expr._streams import OUTER_SEED, global_word, host_key, torch_word
from ..ops._search import Search
from ..support._cache import Cache
from ._field_passes import Verdict
from ._program import Program, route_key, verdicts_on
from ._programs import in_numbers
from ._searching import searched_by

# A slot's number; a container's parts; None for what passes through; ... for what is copied.
Pattern: TypeAlias = Any


class Selections(NamedTuple):
    root: Part  # the call's tree, with all the parts below
    tables: Sequence[tuple[Field, Sequence[Part]]]  # boxes, and the parts that lose the same rows


class FormJob(NamedTuple):
    """One run of a route."""

    slot: int
    route_key: object
    own_sample: int  # of a stacked batch, or -1
    is_indexed: bool  # a `Loader`'s indices apply
    aim: str  # "transform", "search", or the name of a `Verdict`


class FormGroup(NamedTuple):
    programs: list[Program]  # may still be empty
    image: int  # the slot whose lengths are the program's inputs
    jobs: list[FormJob]  # the searches come first


class FormSelection(NamedTuple):
    boxes: int
    tied: list[int]


class Form(NamedTuple):
    pattern: Pattern
    slots: int  # the fields, and then the other parts that lose rows
    groups: list[FormGroup]
    is_list: bool
    samples: int | None  # if lists were matched to a stacked batch, its length, or -1 for no batch
    accepts: Callable[[Any, Program, tuple[int, ...]], bool] | None  # a check that depends on sizes
    needs_own_check: bool  # it serves only a segment that has it among its `checked_forms`
    selections: list[FormSelection]
    needs_python_to_select: bool
    measures_all_boxes: bool  # so that it can tell a `Visibility` what is left of them
    least_visibility: float
    named: list[object]  # keeps alive the types that the signature names by address

    def routing(self) -> object:
        """What may differ between the forms of two calls that C++ cannot tell apart."""
        groups = [(id(group.programs), group.jobs) for group in self.groups]
        return self.samples, groups, self.selections, self.needs_own_check


def make_form(
    parts: Parts,
    groups: Sequence[Group],
    programs: Sequence[list[Program]],
    first: Program,
    frame: Frame,
    selections: Selections | None,
    needs_own_check: bool,
    named: list[object],
) -> Form:
    """`first` is the first group's program, and all others have its searches and verdicts."""
    samples = None if frame.samples is None else int(frame.samples)
    root, tables = selections or (parts.root, ())
    tied = [part for _, own in tables for part in own]
    slots = {part: slot for slot, part in enumerate(dict.fromkeys([*parts.fields, *tied]))}

    def job(field: Field, own: int | None, aim: Search | Verdict | None) -> FormJob:
        name = aim.name if isinstance(aim, Verdict) else "search" if aim else "transform"
        is_indexed = field.role not in COORDINATE_ROLES and not field.nesting
        key = route_key(field, own is not None, aim)
        return FormJob(slots[field], key, -1 if own is None else own, is_indexed, name)

    described = []
    for (fields, image, _, _), variants in zip(groups, programs, strict=True):
        jobs = [
            job(field, own, search)
            for search in first.searches
            for (field,), own in searched_by(search, fields, samples, parts)
        ]
        for field in fields:
            verdicts = verdicts_on(field, image, samples, selections is not None)
            jobs += [
                job(field, own_sample(field, image, samples), aim) for aim in (None, *verdicts)
            ]
        described.append(FormGroup(variants, slots[image], jobs))
    is_list = groups[0].number is not None
    has_lists = not is_list and any(
        (field.nesting and field.role != "image")
        or own_sample(field, groups[0].image, samples) == 0
        for field in parts.fields
    )
    return Form(
        _pattern(root, slots),
        len(slots),
        described,
        is_list,
        (-1 if samples is None else samples) if has_lists else None,
        _StillPassing(parts) if parts.passing else None,
        needs_own_check,
        [FormSelection(slots[boxes], [slots[x] for x in own]) for boxes, own in tables],
        first.selection is not None and selections is None,
        all(verdicts_on(x, groups[0].image, samples, False) for x in box_fields(parts.fields)),
        first.selection.thresholds.least_share if first.selection else 0.0,
        named,
    )


def selections_of(tied: Tied) -> Selections | None:
    """C++ takes rows of arrays and of lists of numbers, beside one table of boxes for a sample.

    None if something is tied in a way that only Python can follow.
    """
    nodes = _nodes(tied.root)
    by_sample = collections.defaultdict(list)
    for column in tied.columns:
        part, is_all_samples = column.part, tied.is_batch and column.sample is None
        is_plain = not isinstance(part, Container) or _is_table(part)
        if is_all_samples or part not in nodes or not (is_plain and has_rows(value_of(part))):
            return None
        by_sample[column.sample].append(column)
    selections = []
    for columns in by_sample.values():
        boxes = [field for column in columns for field in column.boxes]
        if len(boxes) != 1 or len(boxes[0].shape) != 2 or boxes[0].role not in BOX_ROLES:
            return None
        selections.append((boxes[0], [x.part for x in columns if x.part is not boxes[0]]))
    return Selections(tied.root, selections) if selections else None


def has_polygons_as_expected(part: Part, names: Mapping[str, bool], is_listed: bool) -> bool:
    """Whether its fields of polygons are just those that C++ takes for such, by their names."""
    if not isinstance(part, Container):
        return not (isinstance(part, Field) and part.role == "polygons")
    is_listed &= not isinstance(part.model, list)  # an entry of the batch's list is one sample's
    for name, each in zip(names_in(part), part.parts, strict=True):
        if names.get(name) and type(value_of(each)) is list:  # type: ignore[call-overload]
            own = each.parts if is_listed and isinstance(each, Container) else [each][is_listed:]
            if not own or not all(isinstance(x, Field) and x.role == "polygons" for x in own):
                return False
        elif not has_polygons_as_expected(each, names, is_listed):
            return False
    return True


def _nodes(part: Part) -> set[Part]:
    """The parts that C++ meets on its walk."""
    inner = part.parts if isinstance(part, Container) and not _is_table(part) else ()
    return {part}.union(*map(_nodes, inner))


def _pattern(part: Part, slots: Mapping[Part, int]) -> Pattern:
    if part in slots:
        return slots[part]
    is_untouched = isinstance(part, Opened) and slots.keys().isdisjoint(walk(part))
    if is_untouched or not isinstance(part, Container):
        return None
    return ... if _is_table(part) else tuple([_pattern(item, slots) for item in part.parts])


def _is_table(part: Container) -> bool:
    return (
        isinstance(part.model, (list, tuple)) and not fields_in(part) and _only_numbers(part.model)
    )


class _StillPassing:
    """Whether an array has no role depends on its size, which is no part of a form."""

    def __init__(self, parts: Parts) -> None:
        call = parts.root.model
        self._paths = [path for field in parts.passing for path in paths_to(field.value, call)]
        self._answers: Cache[bool] = Cache(256)

    def __call__(self, call: Call, program: Program, inputs: tuple[int, ...]) -> bool:
        arrays = [at(call, path) for path in self._paths]
        shapes = tuple([tuple(x.shape) if hasattr(x, "shape") else x.size[::-1] for x in arrays])
        if (answer := self._answers.get((inputs, shapes))) is None:
            frame = in_numbers(program.frame, inputs)
            answer = not any(size_ratio(shape, frame) for shape in shapes)
            self._answers.keep((inputs, shapes), answer)
        return answer


def _only_numbers(value: Any) -> bool:
    """Whether a list holds no array and no dict, so that its length is no part of the form."""
    if isinstance(value, (list, tuple)):
        return all(map(_only_numbers, value))
    return not isinstance(value, Mapping) and kind_of(value) is None


def _reader_for(value: object) -> Callable[[Any], Any] | bool:
    """How C++ gets at a value of this type: True if it passes through, False if it cannot.

    A function gives None if it cannot this time, or else a tag and either an array or a shape.
    """
    kind = kind_of(value)
    if kind is None:
        reader: Callable[[Any], Any] | bool = not isinstance(value, Mapping)
    elif kind == "pil":
        reader = _pil.form_of
    elif isinstance(value, _images.LazyImage):
        reader = _images.form_of
    elif _lazy.is_lazy(value):
        reader = _lazy.form_of
    elif kind == "array":
        reader = backend_of(value) is NUMPY and _read_subclass
    else:
        reader = _read_shape if TV_ROLES.get(kind) in COORDINATE_ROLES else torch_backend().form_of
    return _READERS.keep(type(value), reader)


def _read_subclass(array: Any) -> tuple[None, Any]:
    return None, np.asarray(array)


def _read_shape(tensor: Any) -> tuple[Any, tuple[int, ...]] | None:
    """For boxes and points whose route runs in Python."""
    if torch_backend().is_traced() or not tensor.is_cpu:
        return None
    return f"{tensor.dtype} {getattr(tensor, 'format', '')}", tuple(tensor.shape)


_READERS: Cache[Callable[[Any], Any] | bool] = Cache(256)

if _native.kernels:
    _native.kernels.set_helpers(
        readers=_READERS,
        reader_for=_reader_for,
        refilled=refilled,
        host_key=host_key,
        global_word=global_word,
        torch_word=torch_word,
        read_picture=_images.read_window,
        lazy_image=_images.LazyImage,
        take_rows=take_rows,
        outer_seed=OUTER_SEED,
    )
