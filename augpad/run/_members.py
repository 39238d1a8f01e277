"""The members of a step that holds steps, and the pipelines that are made of them."""

import copy
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..batch._fields import Roles, merged_roles
from ..expr._draws import Key, mix, on_host
from ..expr._streams import Seeding, as_key
from ._pipeline import Pipeline
from ._stage import Entry, ForEachView, is_own


class Members:
    """A step with the flattened steps of each of its members. It stands in an `Entry`."""

    def __init__(self, step: object, entries: Sequence[Sequence[Entry]]) -> None:
        self.step, self.entries = step, entries

    def with_inputs(self, inputs: Roles | None) -> list[list[Entry]]:
        """The entries, with these roles where they have none."""
        return [
            [e._replace(inputs=merged_roles(inputs, e.inputs)) for e in own] for own in self.entries
        ]

    def __repr__(self) -> str:
        return repr(self.step)


def own_pipeline(
    entries: Iterable[Entry], name: str, *numbers: int, for_each_view: ForEachView | None = None
) -> Pipeline:
    """A pipeline counts its places from 0, so under a key it needs seeds that no other has."""
    salt = zlib.crc32(name.encode())

    def reseeded(entry: Entry) -> Entry:
        stream, seed = entry.source
        return entry._replace(source=Seeding(stream, mix(seed, salt, *numbers)))

    return Pipeline([with_each(entry, reseeded) for entry in entries], 0, for_each_view)


def with_each(entry: Entry, change: Callable[[Entry], Entry]) -> Entry:
    """The entry changed, and those of its members too."""
    step = entry.step
    if isinstance(step, Members):
        step = copy.copy(step)
        step.entries = [[with_each(each, change) for each in own] for own in step.entries]
    return change(entry._replace(step=step))


def with_row_names(entries: list[Entry]) -> list[Entry]:
    """What one step has in its `fields`, another must not leave behind when it changes the rows."""

    def names_in(entry: Entry) -> Iterator[str]:
        step = entry.step
        for member in itertools.chain(*step.entries) if isinstance(step, Members) else ():
            yield from names_in(member)
        yield from step._arguments.get("fields") or () if is_own(step) else ()

    names = tuple(sorted({name for entry in entries for name in names_in(entry)}))
    if not names:
        return entries
    return [with_each(x, lambda own: own._replace(row_names=names)) for x in entries]


def works_per_sample(entry: Entry, place: int) -> bool:
    """Whether the step treats each sample on its own, unlike mixing or an unknown callable."""
    return not entry.make_stage or entry.make_stage(entry, place).per_sample


def mixes_samples(entry: Entry, place: int) -> bool:
    return entry.make_stage is not None and entry.make_stage(entry, place).mixes > 0


def key_on_host(key: object) -> Key:
    """A call's key as ints and NumPy arrays, fetched from a device if need be."""
    parts = () if key is None else as_key(key)
    return tuple(map(on_host, parts))
