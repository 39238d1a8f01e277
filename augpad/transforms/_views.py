"""`Views`."""

import itertools
from collections.abc import Iterator

from ..core._leaves import Roles
from ..core._members import Members, mixes_samples
from ..core._stage import Entry
from ..core._streams import Seed, Source
from ..core._views import ViewsStage
from ._arguments import Inputs
from ._members import Steps, WithMembers, as_members


class Views(WithMembers):
    """Make one view of the sample with each transform. Each view has draws of its own.

    Each moved input becomes a tuple of views, and the rest stays: `(image, label)` gives
    `((first, second), label)`. Later steps of a `Compose` run on each view, fused with its
    transform, up to the first that takes the whole call, such as a plain function or `MixUp`.

    Args:
        transforms: One for each view. The same transform may stand several times.
        layout: One letter per axis, such as "NHWC".
        inputs: The role of each input, such as `("image", "mask")`.
        seed: An int or a generator, for the transforms that have none.

    >>> import numpy as np, augpad
    >>> views = augpad.Views([augpad.RandomCrop(24), augpad.RandomCrop(12)])
    >>> (large, small), label = views(np.zeros((32, 32, 3), np.uint8), 7)
    >>> large.shape, small.shape, label
    ((24, 24, 3), (12, 12, 3), 7)
    """

    def __init__(
        self,
        transforms: Steps,
        *,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        self._set_up(layout, inputs, transforms=as_members(transforms, "Views"), seed=seed)

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Source) -> Iterator[Entry]:
        own, entries = self._gather([[step] for step in self.transforms], layout, inputs, outer)
        if any(mixes_samples(entry, 0) for entry in itertools.chain(*entries)):
            raise TypeError(
                f"{self!r} holds a step that mixes samples, but the views share their labels. "
                "Put it after the Views."
            )
        yield own._replace(step=Members(self, entries), make_stage=ViewsStage)
