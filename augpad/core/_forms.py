"""A call's form: all that C++ needs to know to run any call with the same structure and types.

csrc/python/runner.cpp walks a call, spells out its structure, and looks the form up by that.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..executors._coordinates import COORDINATE_ROLES
from ..executors._execute import tensors
from ..ops._foreground import FindForeground
from ..support import _lazy, _native, _pil
from ..support._arrays import is_masked
from ..support._cache import Cache
from ._leaves import TV_ROLES, Container, Leaf, Part, Parts, kind_of, refilled
from ._program import Program, route_key
from ._samples import Group, own_sample, searched_masks
from ._streams import OUTER_SEED, global_word, host_key, torch_word

# A leaf's number; a container's parts; None for what passes through; ... for what is copied.
Template: TypeAlias = Any


class FormGroup(NamedTuple):
    programs: list[Program]
    image: int  # the number of the leaf whose lengths are the program's inputs
    # Each leaf's number, the key of its routes, its own sample or -1, whether indices apply, and
    # whether it is searched and not transformed. The searches come first.
    leaves: tuple[tuple[int, object, int, bool, bool], ...]


class Form(NamedTuple):
    template: Template
    groups: tuple[FormGroup, ...]
    leaf_count: int
    is_list: bool
    samples: int | None  # if lists were matched to a stacked batch, its length, or -1 for no batch
    accepts: Callable[[Any, Program, tuple[int, ...]], bool] | None  # a check that depends on sizes
    named: list[object]  # keeps alive the types that the signature names by address


def make_form(
    parts: Parts,
    groups: Sequence[Group],
    programs: Sequence[list[Program]],
    searches: Sequence[FindForeground],
    samples: int | None,
    accepts: Callable[[Any, Program, tuple[int, ...]], bool] | None,
    named: list[object],
) -> Form:
    """Any list in `programs` may still be empty. All their programs have the same `searches`."""
    numbers = {id(leaf): number for number, leaf in enumerate(parts.leaves)}
    described = []
    for group, variants in zip(groups, programs, strict=True):
        jobs: list[tuple[Leaf, int | None, FindForeground | None]] = [
            (mask, own, search)
            for search in searches
            for (mask,), own in searched_masks(
                search.step, group.leaves, group.image, samples, parts.has_empty_masks
            )
        ]
        jobs += [(leaf, own_sample(leaf, group.image, samples), None) for leaf in group.leaves]
        leaves = [
            (
                numbers[id(leaf)],
                route_key(leaf, own is not None, search),
                -1 if own is None else own,
                leaf.role not in COORDINATE_ROLES and not leaf.nesting,
                search is not None,
            )
            for leaf, own, search in jobs
        ]
        described.append(FormGroup(variants, numbers[id(group.image)], tuple(leaves)))
    is_list = groups[0].number is not None
    has_lists = not is_list and any(
        (leaf.nesting and leaf.role != "image") or own_sample(leaf, groups[0].image, samples) == 0
        for leaf in parts.leaves
    )
    matched = (-1 if samples is None else samples) if has_lists else None
    return Form(
        _template(parts.root, numbers),
        tuple(described),
        len(numbers),
        is_list,
        matched,
        accepts,
        named,
    )


def _template(part: Part, numbers: Mapping[int, int]) -> Template:
    if isinstance(part, Leaf):
        return numbers[id(part)]
    if not isinstance(part, Container):
        return None
    parts = tuple([_template(item, numbers) for item in part.parts])
    is_flat = isinstance(part.model, (list, tuple)) and all(item in (None, ...) for item in parts)
    return ... if is_flat and _only_numbers(part.model) else parts


def _only_numbers(value: Any) -> bool:
    """Whether a list holds no array and no dict, so that its length is no part of the form."""
    if isinstance(value, (list, tuple)):
        return all(map(_only_numbers, value))
    return not isinstance(value, Mapping) and kind_of(value) is None


def _looker_for(value: object) -> Callable[[Any], Any] | bool:
    """How C++ gets at a value of this type: True if it passes through, False if it cannot.

    A function gives None if it cannot this time, or else a tag and either an array or a shape.
    """
    kind = kind_of(value)
    if kind is None:
        looker: Callable[[Any], Any] | bool = not isinstance(value, Mapping)
    elif kind == "pil":
        looker = _pil.look
    elif _lazy.is_lazy(value):
        looker = _lazy.look
    elif kind == "array":
        looker = isinstance(value, np.ndarray) and not is_masked(value) and _look_at_subclass
    else:
        looker = _look_at_shape if TV_ROLES.get(kind) in COORDINATE_ROLES else tensors().look
    return _LOOKERS.keep(type(value), looker)


def _look_at_subclass(array: Any) -> tuple[None, Any]:
    return None, np.asarray(array)


def _look_at_shape(tensor: Any) -> tuple[Any, tuple[int, ...]] | None:
    """For boxes and points whose route runs in Python."""
    return (
        None if tensors().is_traced() or not tensor.is_cpu else (tensor.dtype, tuple(tensor.shape))
    )


_LOOKERS: Cache[Callable[[Any], Any] | bool] = Cache(256)

if _native.kernels:
    _native.kernels.set_helpers(
        _LOOKERS, _looker_for, refilled, host_key, global_word, torch_word, _pil.read, OUTER_SEED
    )
