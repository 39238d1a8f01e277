"""Makes one batch: gathers the samples, moves them to the device, and transforms them."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core._layout import Frame, Layout, frame_of, guess
from ..core._leaves import PIXEL_ROLES, Leaf, kind_of
from ..core._segment import Segment
from ..executors._execute import tensors
from ..executors._route import take_samples
from ..support._arrays import Array, Host, is_tensor
from ..transforms._transform import Compose


class Batches:
    def __init__(
        self, arrays: Sequence[Array], transform: Callable[..., Any] | None, seed: int, device: Any
    ) -> None:
        self._arrays, self._device = arrays, device
        self._pipeline = None if transform is None else Compose([transform], seed=seed)._pipeline
        stages = self._pipeline.stages if self._pipeline else []
        entries = self._pipeline.entries if self._pipeline else []
        self._roles = next((e.inputs for e in entries if isinstance(e.inputs, tuple)), ("image",))
        self._makes_tensors = device is not None or any(
            isinstance(stage, Segment) and stage.makes_tensors for stage in stages
        )
        self._fuses_gather = False
        if stages:
            self._check_roles(entries[0].layout)
            self._fuses_gather = isinstance(stages[0], Segment) and self._reads_in_place(stages[0])

    def _reads_in_place(self, first: Segment) -> bool:
        """Whether the first segment can take its samples straight from the data set."""
        roles = zip(self._arrays, self._roles, strict=False)
        return (
            (self._device is None or self._device.type == "cpu")
            and (first.inputs or ("image",)) == self._roles
            and all(array.ndim > 1 for array, role in roles if role in PIXEL_ROLES)
        )

    def _check_roles(self, layout: str | None) -> None:
        if len(self._roles) > len(self._arrays):
            raise ValueError(
                f"Got inputs={self._roles}, but the Loader has only {len(self._arrays)} arrays."
            )
        images = Leaf(self._arrays[0], str(kind_of(self._arrays[0])), "image", ())
        if layout is None and guess(images.kind, images.shape[1:]) is None:
            return  # the first augpad step will ask for a layout, if there is one
        frame = frame_of(images, Layout(layout, batched=True))
        for position, array in enumerate(self._arrays):
            if position >= len(self._roles) and _could_follow(array, frame):
                raise ValueError(
                    f"Array {position} of shape {tuple(array.shape)} fits the images, but would "
                    'not follow them. Give the transform inputs=("image", "mask") or the like, '
                    "with None for an array that passes through."
                )

    def make(self, indices: Host, epoch: int) -> tuple[Any, ...]:
        count = len(self._roles)
        batch: list[Any] = []
        for array, role in itertools.zip_longest(self._arrays, self._roles):
            if role and array.ndim == 1:  # an object array, with a target of any length per sample
                batch.append(list(array[indices]))
            elif role in PIXEL_ROLES and self._fuses_gather:
                batch.append(array)
            else:
                batch.append(self._deliver(take_samples(array, indices), self._device is not None))
        if self._pipeline:
            picks = indices if self._fuses_gather else None
            batch[:count] = self._pipeline.run(
                tuple(batch[:count]), (epoch, indices), Layout(batched=True), picks
            )[0]
        return tuple([self._deliver(part, self._makes_tensors) for part in batch])

    def _deliver(self, part: Any, as_tensor: bool) -> Any:
        if as_tensor and isinstance(part, np.ndarray) and part.dtype.kind in "biufc":
            part = tensors().from_array(np.ascontiguousarray(part))
        if self._device is None or not is_tensor(part) or part.device == self._device:
            return part
        if self._device.type == "cuda" and part.is_cpu:
            return part.pin_memory().to(self._device, non_blocking=True)
        return part.to(self._device)


def _could_follow(array: Array, frame: Frame) -> bool:
    """Whether its items have the images' size, or a whole multiple of it."""
    sizes, item = tuple(frame.sizes.values()), tuple(array.shape[1:])
    factors = [(at, length // sizes[0]) for at, length in enumerate(item) if length and sizes[0]]
    return any(item[at : at + len(sizes)] == tuple(k * n for n in sizes) for at, k in factors)
