"""The base of the steps that hold other steps."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from ..core._leaves import Roles, merged_roles
from ..core._stage import Entry
from ..core._streams import Source
from ..foreign._stages import entries_of
from ._nesting import as_steps
from ._transform import Transform

Steps: TypeAlias = Iterable[Callable[..., Any]]


def as_members(transforms: Steps, name: str) -> tuple[Callable[..., Any], ...]:
    members = as_steps(transforms, name)
    if not members:
        raise ValueError(f"{name} got no steps. Give it at least one.")
    return members


class WithMembers(Transform):
    transforms: tuple[Callable[..., Any], ...]

    def _gather(
        self, members: Iterable[Steps], layout: str | None, inputs: Roles | None, outer: Source
    ) -> tuple[Entry, list[list[Entry]]]:
        """This step's own entry, as yet without a step, and the flattened steps of each member.

        The members take the layout as it is followed, and so keep only one that they declare.
        """
        source = self._source(outer)
        entries = [list(entries_of(steps, None, None, source)) for steps in members]
        layout = self.layout or next(filter(None, [own[0].layout for own in entries]), layout)
        declared = [entry.inputs for entry in itertools.chain(*entries)]
        # Its own roles prevail over its first member's, and those over the later members'.
        roles = functools.reduce(merged_roles, [*reversed(declared), self.inputs], inputs)
        return Entry(None, layout, roles, source), entries

    def __repr__(self) -> str:
        shown = [repr(list(self.transforms))]
        for name, value in self._arguments.items():
            if name != "transforms" and value is not None:
                shown.append(f"{name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"
