"""Finds the inputs that a step names: the images of its `on`, and numbers such as a spacing."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays._arrays import is_array, to_host
from ..arrays._types import Host
from ._fields import Address, Call, Field, reference
from ._layout import Layout
from ._parts import Container, Part, Parts
from ._paths import names_in
from ._samples import sample_list


def give_addresses(parts: Parts, layout: Layout, wanted: Mapping[str | int, object]) -> None:
    """Tell each image which of these names and positions mean it. Each comes with its step."""
    batch = sample_list(reference(parts.fields), layout)
    found = dict(_labels(parts.root, batch, (), None, is_call=True))
    images = [field for field in parts.fields if field.role == "image"]
    for field in images:
        field.address = Address(wanted.keys() & found[field])
    for label, step in wanted.items() if images else ():
        if not any(label in field.address for field in images):
            known = dict.fromkeys([each for field in images for each in found[field]])
            role = f'inputs={{"{label}": "image"}}' if isinstance(label, str) else "inputs"
            raise ValueError(
                f"{step!r} is to change the image {label!r}, but the call has only the images "
                f"{list(known)}. If that input is there, give it the role, as in {role}."
            )


def _labels(
    part: Part, batch: object, names: tuple[str, ...], position: int | None, is_call: bool = False
) -> Iterator[tuple[Field, Sequence[str | int]]]:
    """A field has each name on the way to it, and its place in the outermost tuple or list.

    A batch's list does not count, and nor does a call of one argument.
    """
    if isinstance(part, Field):
        yield part, [*names, *([position] if position is not None else [] if names else [0])]
    if not isinstance(part, Container):
        return
    is_named = isinstance(part.model, Mapping)
    counts = not (is_named or part.model is batch or (is_call and len(part.parts) == 1))
    for place, (name, each) in enumerate(zip(names_in(part), part.parts, strict=True)):
        own = (*names, name) if is_named and isinstance(name, str) else names
        yield from _labels(each, batch, own, place if counts and position is None else position)


def rows_named(
    call: Call, name: str, width: int, samples: int, is_stacked: bool, step: object
) -> Host:
    """The numbers under a name, as a row for each sample. One row serves all."""
    found = list(_values_named(call, name))
    try:
        rows = np.array(_on_host(found[0] if len(found) == 1 else found), np.float64)
    except (TypeError, ValueError):
        rows = np.zeros(0)
    firsts = [each[0] for each in found if isinstance(each, list) and each]
    is_collated = any(is_array(x) and not isinstance(x, np.ndarray) and x.ndim for x in firsts)
    if is_stacked and is_collated and rows.shape == (width, samples):
        raise ValueError(
            f"{step} got the input {name!r} as a list of {width} tensors, which is what a "
            "DataLoader makes of each sample's tuple. Let the data set give it as an array, so "
            "that the batch has a row for each sample."
        )
    if rows.shape not in ((width,), (1, width), (samples, width)):
        raise ValueError(
            f"{step} reads {width} numbers from the input {name!r}, for all samples or for each, "
            f"but got {found[0] if found else 'no such input'}. Pass them as {name}=, or under "
            "that key in a dict. A list of samples needs a layout that starts with N."
        )
    return np.broadcast_to(rows, (samples, width))


def _values_named(holder: Any, name: str) -> Iterator[Any]:
    if isinstance(holder, Mapping) and name in holder:
        yield holder[name]
    elif isinstance(holder, (Mapping, list, tuple)):
        for value in holder.values() if isinstance(holder, Mapping) else holder:
            yield from _values_named(value, name)


def _on_host(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(_on_host, value))
    return to_host(value) if is_array(value) else value
