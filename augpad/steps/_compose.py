"""`Compose`."""

from collections.abc import Iterator

from ..batch._fields import Roles, merged_roles
from ..expr._streams import Seeding
from ..run._stage import Entry, entries_of
from ._members import StepList
from ._step import Seeded


class Compose(Seeded):
    """Run steps in order. Neighbouring steps of augpad are fused, and run as one native call.

    Steps of torchvision and albumentations work too: each gets its inputs in the form that it
    needs, and a draw for each sample. A plain callable gets what the `Compose` was called with.
    `layout`, `inputs` and `seed` apply to the steps that have none of their own.

    Args:
        transforms: A list of steps.

    >>> import numpy as np
    >>> from augpad import Compose, PadCrop, RandomHorizontalFlip
    >>> augment = Compose([PadCrop(4), RandomHorizontalFlip()], seed=0)
    >>> augment(np.zeros((32, 32, 3), np.uint8)).shape
    (32, 32, 3)
    """

    transforms: StepList

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Seeding) -> Iterator[Entry]:
        layout, inputs = self.layout or layout, merged_roles(inputs, self.inputs)
        source = self._source(outer)
        if not self.transforms:
            yield Entry(None, layout, inputs, source)  # no step, but still a copy
        yield from entries_of(self.transforms, layout, inputs, source)
