"""The steps that choose among steps, for each sample on its own."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from ..core._branches import Choice, ChoiceStage
from ..core._leaves import Roles, merged_roles
from ..core._members import mixes_samples
from ..core._mixing import MixStage
from ..core._stage import Entry
from ..core._streams import Seed, Source
from ._arguments import Inputs, as_floats, as_probability
from ._members import Steps, WithMembers, as_members


class _Choosing(WithMembers):
    def _branches(self) -> tuple[Sequence[Steps], Sequence[float]]:
        """The steps of each branch, and its probability."""
        raise NotImplementedError

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Source) -> Iterator[Entry]:
        branches, shares = self._branches()
        own, entries = self._gather(branches, layout, inputs, outer)
        own = own._replace(step=Choice(self, entries, shares))
        members = [entry for entry in itertools.chain(*entries) if entry.step is not None]
        if any(mixes_samples(entry, 0) for entry in members):
            self._check_mixes_once(entries)
            yield own._replace(make_stage=MixStage)
            return
        fuses = all(
            not entry.make_stage
            and entry.layout in (None, own.layout)
            and merged_roles(own.inputs, entry.inputs) == own.inputs
            for entry in members
        )
        yield own if fuses else own._replace(make_stage=ChoiceStage)

    def _check_mixes_once(self, branches: Sequence[Sequence[Entry]]) -> None:
        for entries in branches:
            stages = [entry.make_stage for entry in entries if entry.step is not None]
            if stages not in ([], [MixStage]):
                raise TypeError(
                    f"{self!r} mixes samples, so each of its branches must be one of augpad's "
                    "MixUp and CutMix, a choice of them, or an empty Compose. Give the other steps "
                    "a choice of their own."
                )


class RandomApply(_Choosing):
    """With probability `p`, run all the steps in order. Each sample has a draw of its own.

    augpad's steps stay fused with their neighbours. Any other step is called sample by sample.

    Args:
        transforms: The steps. `ToTensor` and `Normalize` belong outside, as a batch has one dtype.
        p: The probability that a sample takes them.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator, for the choice and for the steps that have none.

    >>> import numpy as np, augpad
    >>> sometimes = augpad.RandomApply([augpad.Cutout(4), augpad.PadCrop(2)], p=0.25)
    >>> sometimes(np.ones((16, 32, 32, 3), np.uint8)).shape
    (16, 32, 32, 3)
    """

    p: float

    def __init__(
        self,
        transforms: Steps,
        p: float = 0.5,
        *,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        members = as_members(transforms, "RandomApply")
        self._set_up(layout, inputs, transforms=members, p=as_probability(p), seed=seed)

    def _branches(self) -> tuple[Sequence[Steps], Sequence[float]]:
        return [self.transforms], [self.p]


class RandomChoice(_Choosing):
    """Run one step, drawn from a list. Each sample has a draw of its own.

    augpad's steps stay fused with their neighbours. Any other step is called sample by sample.

    Args:
        transforms: The steps. One may be a `Compose`, and an empty one leaves the sample as it is.
        p: A weight for each step, by default equal. They need not add up to 1.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator, for the choice and for the steps that have none.

    >>> import numpy as np, augpad
    >>> flips = [augpad.RandomHorizontalFlip(1), augpad.RandomVerticalFlip(1)]
    >>> augpad.RandomChoice(flips, p=[0, 1])(np.array([[1, 2], [3, 4]])).tolist()
    [[3, 4], [1, 2]]
    """

    p: tuple[float, ...] | None

    def __init__(
        self,
        transforms: Steps,
        p: Iterable[float] | None = None,
        *,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        members = as_members(transforms, "RandomChoice")
        weights = None if p is None else as_floats(p, "p")
        if weights and (len(weights) != len(members) or min(weights) < 0 or max(weights) == 0):
            raise ValueError(
                f"p={p} must give each of the {len(members)} steps a weight of 0 or more, and at "
                "least one weight must be above 0."
            )
        self._set_up(layout, inputs, transforms=members, p=weights, seed=seed)

    def _branches(self) -> tuple[Sequence[Steps], Sequence[float]]:
        weights = self.p or (1.0,) * len(self.transforms)
        scaled = [weight / max(weights) for weight in weights]  # whose sum cannot overflow
        return [[step] for step in self.transforms], [share / math.fsum(scaled) for share in scaled]
