"""A scene: a script for one frame, ready to run on every leaf of a call."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..engine._arrays import Array, Host, is_tensor
from ..engine._cache import Cache
from ..engine._execute import execute
from ..engine._plan import Plan
from . import _pil
from ._coordinates import move_coordinates
from ._draws import Draw, Sampler
from ._inputs import PIXEL_ROLES, Leaf, reference
from ._layout import Frame, as_tensor_layout, fit
from ._lowering import lower
from ._script import Mirror, Op, Reframe, Tensorize


class Scene:
    def __init__(
        self, frame: Frame, ops: Sequence[Op], sizes: Mapping[str, int], draws: Sequence[Draw] = ()
    ) -> None:
        self.frame, self.ops = frame, ops
        self.sizes = sizes  # afterwards
        self.sampler = Sampler(draws)
        self._passes: Cache[list[Plan]] = Cache(16)

    def frame_after(self) -> Frame:
        frame = self.frame._replace(sizes=self.sizes)
        if any(isinstance(op, Tensorize) for op in self.ops):
            return frame._replace(layout=as_tensor_layout(frame.layout), kind="tensor")
        return frame

    def passes(self, leaf: Leaf, frame: Frame, keep: bool = True) -> list[Plan]:
        key = (leaf.signature(), frame.samples is None) if keep else None
        passes = self._passes.get(key)
        if passes is None:
            batched = frame.samples is not None
            passes = self._passes.keep(key, lower(self.ops, leaf, *self.fit(leaf, frame), batched))
        return passes

    def fit(self, leaf: Leaf, frame: Frame) -> tuple[str, dict[str, int]]:
        if leaf.role != "masks" and leaf.kind == frame.kind and _is_exactly(leaf, frame):
            return frame.layout, dict.fromkeys(frame.sizes, 1)
        return fit(leaf, frame)

    def run(
        self, leaves: Sequence[Leaf], choices: Array, indices: Host | None = None, keep: bool = True
    ) -> None:
        """Replace each leaf's value by its result. `indices` picks the samples of each first."""
        for leaf in leaves:
            frame, row = self.frame, choices
            if type(choices) is not np.ndarray and not _can_use(leaf.value, choices):
                row = choices.numpy(force=True)
            if frame.samples is not None and leaf.nesting and leaf.role != "image":
                sample = _own_sample(leaf, reference(leaves), frame.samples)
                if sample is not None:
                    frame, row = frame.one_sample(), row[sample : sample + 1]
            if leaf.role in PIXEL_ROLES:
                leaf.value = _run_passes(leaf, self.passes(leaf, frame, keep), row, indices)
            else:
                leaf.value = move_coordinates(leaf, frame, self.ops, self.sizes, row)


class Undoing(Scene):
    """The geometry of some scenes, backwards, for data of any channels and extra axes."""

    def __init__(self, frame: Frame, ops: Sequence[Op], fill: Any, layout: str | None) -> None:
        sizes, undone = dict(frame.sizes), []
        for op in reversed(ops):
            if isinstance(op, (Reframe, Mirror)):
                undone.append(op.undone(fill) if isinstance(op, Reframe) else op)
                sizes[op.axis] = op.length
        super().__init__(frame, undone, sizes)
        self.layout = layout

    def fit(self, leaf: Leaf, frame: Frame) -> tuple[str, dict[str, int]]:
        return fit(leaf, frame, self.layout, lenient=True)


def _can_use(value: Any, choices: Array) -> bool:
    """Whether choices in a tensor, from a trace or from a key on a device, serve this value."""
    return is_tensor(value) and (choices.is_cpu or not value.is_cpu)


def _is_exactly(leaf: Leaf, frame: Frame) -> bool:
    lengths = dict(zip(frame.layout, leaf.shape, strict=False))
    return (
        len(leaf.shape) == len(frame.layout)
        and lengths.get("N") == frame.samples
        and all(lengths[axis] == length for axis, length in frame.sizes.items())
    )


def _run_passes(leaf: Leaf, passes: list[Plan], choices: Array, indices: Host | None) -> Any:
    data = _pil.read(leaf.value) if leaf.kind == "pil" else leaf.value
    for plan in passes:
        data, indices = execute(plan, data, choices, indices), None
    return _pil.write(data, leaf.value) if leaf.kind == "pil" and keeps_kind(passes) else data


def keeps_kind(passes: list[Plan]) -> bool:
    return not any(plan.to_tensor or plan.conversion for plan in passes)


def _own_sample(leaf: Leaf, image: Leaf | None, samples: int) -> int | None:
    """Which sample a leaf belongs to, if it stands in a list with an entry for each."""
    around_image = [id(items) for items, _ in image.nesting] if image else []
    places = [
        (type(items) is not list, index)
        for items, index in leaf.nesting
        if len(items) == samples and id(items) not in around_image
    ]
    return min(places, key=lambda place: place[0])[1] if places else None  # the outermost list


def sample_list(image: Leaf | None, layout: str | None) -> list[Any] | None:
    """The list that holds the first image, if the call is a batch that is given as lists."""
    if image and layout and "N" in layout and len(image.shape) < len(layout):
        for items, _ in reversed(image.nesting):
            if isinstance(items, list):
                return items
    return None


def by_sample(leaves: Sequence[Leaf], samples: int) -> list[list[Leaf]]:
    groups: list[list[Leaf]] = [[] for _ in range(samples)]
    image = reference(leaves)
    lists = [items for items, _ in image.nesting if isinstance(items, list)] if image else []
    batch = lists[-1] if lists and len(lists[-1]) == samples else None
    for leaf in leaves:
        beside_image = [index for items, index in leaf.nesting if items is batch]
        sample = beside_image[0] if beside_image else _own_sample(leaf, image, samples)
        if sample is None:
            raise ValueError(
                f"The batch is a list of {samples}, but the {leaf} is in no list of that length. "
                "Give one entry per sample."
            )
        groups[sample].append(leaf)
    return groups
