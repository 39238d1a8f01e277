"""Completes a program's choices with what its searches find in the inputs, before they move."""

from collections.abc import Sequence

import numpy as np

from ..arrays._arrays import backend_of, to_host
from ..arrays._types import Array, Host
from ..batch._addresses import rows_named
from ..batch._fields import BOX_ROLES, Field, reference
from ..batch._layout import Frame
from ..batch._parts import Parts
from ..batch._samples import searched_fields
from ..ops._box_searches import BoxSearch
from ..ops._search import ReadSpacing, Search
from ._program import Program


def searched_by(
    op: Search, fields: Sequence[Field], samples: int | None, parts: Parts
) -> list[tuple[list[Field], int | None]]:
    """What a search of masks or boxes reads: for the whole group, or for each sample by number."""
    image = reference(fields)
    assert image
    if isinstance(op, BoxSearch):
        found = searched_fields([x for x in fields if x.role in BOX_ROLES], image, samples, False)
        need = (
            "boxes for each sample, but got only {}. Pass them as bboxes=, or give them a role "
            'such as "xywh" in inputs.'
        )
    else:
        masks = [field for role in ("mask", "masks") for field in fields if field.role == role]
        found = searched_fields(masks, image, samples, parts.has_empty_masks)
        need = (
            "a mask for each sample, but got only {}. Pass it as mask=, or give it the role, as in "
            'inputs=("image", "mask"). For an image without objects, pass a mask of zeros.'
        )
    if found is None:
        raise TypeError(
            f"{op.step} needs {need.format(', '.join(dict.fromkeys(map(str, fields))))}"
        )
    return found


def search(
    program: Program,
    inputs: Sequence[int],
    choices: Array,
    parts: Parts,
    groups: Sequence[Sequence[Field]],
    number: int,
    indices: Host | None = None,
) -> Array:
    """The choices for one of the call's groups. `indices` picks the samples of stacked masks."""
    if not program.searches:
        return choices
    frame, fields, samples = program.frame, groups[number], program.count_samples(inputs)
    if any(backend_of(x).is_traced(x) for x in [choices, *[field.value for field in fields]]):
        raise RuntimeError(
            f"{program.searches[0].step} reads the values of an input, which a trace does not "
            "have. Call it before the part that is traced."
        )
    table = to_host(choices).copy()
    for op in program.searches:
        if isinstance(op, ReadSpacing):
            count = len(groups) if samples is None else samples
            rows = rows_named(parts.root.model, op.name, 3, count, samples is not None, op.step)
            table[op.slot : op.slot + 3] = op.found_in(rows[[number]] if samples is None else rows)
            continue
        for several, sample in searched_by(op, fields, samples, parts):
            field = _as_one(several, frame, sample)
            own = table if sample is None else table[:, sample : sample + 1]
            route = program.route(field, inputs, sample is not None, op)
            value, picks = field.value, None
            if not isinstance(op, BoxSearch):
                value, picks = backend_of(value).plain(value), None if field.nesting else indices
            found = np.atleast_2d(route.run(value, (*inputs, *field.shape), own, picks)).T
            own[op.slot : op.slot + len(found)] = found
    program.check_found(inputs, table)
    return table


def _as_one(masks: list[Field], frame: Frame, sample: int | None) -> Field:
    """A list of instances' masks, stacked."""
    if len(masks) == 1:
        return masks[0]
    planes = [to_host(mask.value) for mask in masks]
    axis = frame.samples is not None and sample is None
    return Field(np.stack(planes, int(axis)), "array", "masks", masks[0].nesting)
