"""The steps that choose among steps, for each sample on its own."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated

from ..batch._fields import Roles, merged_roles
from ..expr._streams import Seeding
from ..run._branches import Choice, ChoiceStage
from ..run._compositing import CompositeStage
from ..run._members import mixes_samples
from ..run._mixing import MixStage
from ..run._stage import Entry, Stage
from ._arguments import Probability, as_floats
from ._declaration import Argument
from ._members import StepList, Steps, WithMembers


class _Choosing(WithMembers, is_base=True):
    def _branches(self) -> tuple[Sequence[Steps], Sequence[float]]:
        """The steps of each branch, and its probability."""
        raise NotImplementedError

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Seeding) -> Iterator[Entry]:
        branches, shares = self._branches()
        own, entries = self._member_entries(branches, layout, inputs, outer)
        own = own._replace(step=Choice(self, entries, shares))
        members = [entry for entry in itertools.chain(*entries) if entry.step is not None]
        if changing := [x.step for x in members if getattr(x.step, "_changes_roles", False)]:
            raise ValueError(
                f"{changing[0]!r} changes the form of the targets, which must be the same for all "
                "samples. Put it outside the RandomApply or RandomChoice."
            )
        if any(mixes_samples(entry, 0) for entry in members):
            yield own._replace(make_stage=self._mixing_stage(entries))
            return
        fuses = all(
            not entry.make_stage
            and entry.layout in (None, own.layout)
            and merged_roles(own.inputs, entry.inputs) == own.inputs
            for entry in members
        )
        yield own if fuses else own._replace(make_stage=ChoiceStage)

    def _mixing_stage(self, branches: Sequence[Sequence[Entry]]) -> Callable[[Entry, int], Stage]:
        each = [[e.make_stage for e in entries if e.step is not None] for entries in branches]
        for stage in MixStage, CompositeStage:
            if all(stages in ([], [stage]) for stages in each):
                return stage
        raise TypeError(
            f"{self!r} mixes samples, so each of its branches must be one of augpad's MixUp and "
            "CutMix, a choice of them, or an empty Compose; or else the same with Mosaic and "
            "CopyPaste. Give the other steps a choice of their own."
        )


class RandomApply(_Choosing):
    """With probability `p`, run all the steps in order. Each sample has a draw of its own.

    augpad's steps stay fused with their neighbours. Any other step is called sample by sample.

    Args:
        transforms: The steps. `ToTensor` and `Normalize` belong outside, as a batch has one dtype.
        p: The probability that a sample takes them.
        seed: An int or a generator, for the choice and for the steps that have none.

    >>> import numpy as np, augpad
    >>> sometimes = augpad.RandomApply([augpad.Cutout(4), augpad.PadCrop(2)], p=0.25)
    >>> sometimes(np.ones((16, 32, 32, 3), np.uint8)).shape
    (16, 32, 32, 3)
    """

    transforms: StepList
    p: Probability = 0.5

    def _branches(self) -> tuple[Sequence[Steps], Sequence[float]]:
        return [self.transforms], [self.p]


class RandomChoice(_Choosing):
    """Run one step, drawn from a list. Each sample has a draw of its own.

    augpad's steps stay fused with their neighbours. Any other step is called sample by sample.

    Args:
        transforms: The steps. One may be a `Compose`, and an empty one leaves the sample as it is.
        p: A weight for each step, by default equal. They need not add up to 1.
        seed: An int or a generator, for the choice and for the steps that have none.

    >>> import numpy as np, augpad
    >>> flips = [augpad.RandomHorizontalFlip(1), augpad.RandomVerticalFlip(1)]
    >>> augpad.RandomChoice(flips, p=[0, 1])(np.array([[1, 2], [3, 4]])).tolist()
    [[3, 4], [1, 2]]
    """

    transforms: StepList
    p: Annotated[Sequence[float], Argument(as_floats)] | None = None

    def _check(self) -> None:
        super()._check()
        weights, count = self.p, len(self.transforms)
        if weights and (len(weights) != count or min(weights) < 0 or max(weights) == 0):
            raise ValueError(
                f"p={weights} must give each of the {count} steps a weight of 0 or more, and at "
                "least one weight must be above 0."
            )

    def _branches(self) -> tuple[Sequence[Steps], Sequence[float]]:
        weights = self.p or (1.0,) * len(self.transforms)
        scaled = [weight / max(weights) for weight in weights]  # whose sum cannot overflow
        return [[step] for step in self.transforms], [share / math.fsum(scaled) for share in scaled]
