"""The base of the steps that hold other steps."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, TypeAlias

from ..batch._fields import Roles, merged_roles
from ..expr._streams import Seeding
from ..run._stage import Entry, entries_of
from ._declaration import Argument
from ._nesting import as_steps
from ._step import Seeded

Steps: TypeAlias = Iterable[Callable[..., Any]]


StepList = Annotated[Sequence[Callable[..., Any]], Argument(as_steps)]


class WithMembers(Seeded, is_base=True):
    def _check(self) -> None:
        if not self._arguments["transforms"]:
            raise ValueError(f"{self._name} got no steps. Give it at least one.")

    def _member_entries(
        self, members: Iterable[Steps], layout: str | None, inputs: Roles | None, outer: Seeding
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
