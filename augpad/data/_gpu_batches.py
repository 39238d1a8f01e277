"""Batches of files for a GPU: decoded and cropped on the host, uploaded, and finished there."""

from typing import TYPE_CHECKING, Any, NamedTuple

from ..batch._fields import PIXEL_ROLES, Field
from ._batches import BatchOptions, Made
from ._columns import Path, map_columns
from ._item_batches import ItemBatches
from ._joining import fields_of, join, wants_stack
from ._keys import Integers
from ._sources import Items
from ._stacking import without_pil
from ._stages import Entries, Stages
from ._uploads import Arrival, Uploader

if TYPE_CHECKING:
    import torch


class _Unfinished(NamedTuple):
    """A batch before its deferred stages."""

    batch: Entries
    key: tuple[int, Integers]
    pictures: list[Path]
    arrival: Arrival | None = None  # once their upload has begun


class GpuBatches(ItemBatches):
    def __init__(
        self,
        source: Items,
        stages: Stages,
        options: BatchOptions,
        device: "torch.device",
        in_workers: bool,
    ) -> None:
        super().__init__(source, stages, options)
        self._gpu, self._in_workers = device, in_workers
        self._uploader = None if in_workers else Uploader(device)  # a worker must not touch CUDA

    def __reduce__(self) -> tuple[Any, ...]:
        return GpuBatches, (self.source, self.stages, self._options, self._gpu, True)

    def _completed(self, batch: Entries, key: tuple[int, Integers]) -> object:
        first = self.stages.deferred
        batch = self._run_later(batch, key, True, slice(first))
        fields = fields_of(batch, self.stages.inputs)
        composes = any(x.mixes and not wants_stack(x, fields) for x in self.stages.later[first:])
        if composes or not all(map(_can_be_uploaded, fields.values())):
            batch = self._run_later(batch, key, True, slice(first, None))
            return self._handed_over(batch, len(key[1]))
        pictures = [path for path, field in fields.items() if field.role in PIXEL_ROLES]
        entries = map_columns(
            lambda path, x: without_pil(x) if path in pictures else x, batch.entries
        )
        batch = join(batch._replace(entries=entries), fields, self.stages.later[first:])
        unfinished = _Unfinished(batch, key, pictures)
        return unfinished if self._in_workers else self._uploading(unfinished)

    def _uploading(self, unfinished: _Unfinished) -> _Unfinished:
        self._uploader = self._uploader or Uploader(self._gpu)
        batch, arrival = self._uploader.start(unfinished.batch, unfinished.pictures)
        return unfinished._replace(batch=batch, arrival=arrival)

    def concluded(self, made: Made) -> Made:
        if not isinstance(unfinished := made.batch, _Unfinished):
            return made
        batch, key, _, arrival = unfinished if unfinished.arrival else self._uploading(unfinished)
        assert arrival
        arrival.wait()
        batch = self._run_later(batch, key, True, slice(self.stages.deferred, None))
        return made._replace(batch=self._handed_over(batch, made.size))


def _can_be_uploaded(field: Field) -> bool:
    """It is uploaded as a NumPy array, to which the steps must do what they would do to it."""
    if field.kind == "pil":
        return field.role == "image" and field.value.mode in ("RGB", "L")
    return field.kind == "array" or field.role not in PIXEL_ROLES
