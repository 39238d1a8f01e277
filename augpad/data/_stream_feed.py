"""The order of a stream, whose items one thread reads and others decode."""

import os
import sys
import weakref
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..arrays._arrays import is_array
from ..support._limits import check_inputs
from ._cursors import Cursor, has_state
from ._feeds import Feed
from ._hugging_face import (
    copy_of_stream,
    forget_loaded_states,
    is_hugging_face_stream,
    loses_samples_in_state,
    undecoded_stream,
)
from ._jobs import Job, Mark, PassContext, Skipped
from ._keys import MAX_SAMPLES
from ._openings import OPENING_LENGTH
from ._order import SampleOrder
from ._skipping import check_most_are_readable
from ._stacking import Snapshots, shape_of

_DECODING_ADVICE = (
    "A stream that decodes its own images ends at a bad file. To have that skipped, first cast the "
    "column to datasets.Image(decode=False)."
)


class StreamFeed(Feed):
    kind = "stream"
    advice = " If only its captions or labels are drawn at random, give each item a __key__."

    def __init__(self, source: Any, settings: SampleOrder, split: bool | None) -> None:
        super().__init__(source, settings, split)
        self.is_copied_for_passes = is_hugging_face_stream(source)
        self._has_loaded_state = False

    def _open(self, context: PassContext, mark: Mark | None) -> Cursor:
        stream: Any = self.source
        if not isinstance(stream, Iterable):
            _set_epoch(stream := stream(), context.epoch)
        _check_not_batched(stream)
        keeps_state = has_state(stream)
        if is_hugging_face_stream(stream):
            # A copy, as it would go back to a loaded state whenever it repeats that state's epoch.
            keeps_state, own = not loses_samples_in_state(stream), copy_of_stream(stream)
            stream = undecoded_stream(own) if stream is self.source else own
            stream.set_epoch(context.epoch)
        if self._has_loaded_state:
            forget_loaded_states(stream)
        self._has_loaded_state = mark is not None and mark.state is not None
        return _StreamCursor(weakref.proxy(self), context, stream, keeps_state, mark)

    def _set_epoch(self, epoch: int) -> None:
        _set_epoch(self.source, epoch)

    def _check_not_empty(self, context: PassContext) -> None:
        if self.is_shared(context.world_size) or self.settings.even:
            where = f" on rank {context.rank}" * (context.world_size > 1)
            raise ValueError(
                f"The stream gave no samples{where} in epoch {context.epoch}. It must start again "
                "each time that it is iterated over, and with split=False have some for each rank."
            )


def _set_epoch(stream: Any, epoch: int) -> None:
    if type(stream).__name__ == "detshuffle":  # WebDataset's, which adds 1 as a pass starts
        stream.epoch = epoch - 1
    elif hasattr(stream, "set_epoch"):
        stream.set_epoch(epoch)
    for part in _members(stream, "pipeline") + _members(stream, "datasets"):
        _set_epoch(part, epoch)


def _check_not_batched(stream: object) -> None:
    """A batch would pass for one sample of several images, which share their draws."""
    for last in _members(stream, "pipeline")[-1:]:
        if getattr(getattr(last, "f", None), "__name__", None) == "_batched":
            raise ValueError(
                "The WebDataset ends with batched or listed, but a Loader takes single samples, "
                "and makes the batches itself. Leave that stage out."
            )


def _members(stream: object, name: str) -> list[Any]:
    """WebDataset's stages are a `pipeline`. Its mixes, and torch's chains, have `datasets`."""
    parts = getattr(stream, name, None)
    return list(parts) if isinstance(parts, (list, tuple)) else []


class _StreamCursor(Cursor):
    def __init__(
        self,
        feed: StreamFeed,
        context: PassContext,
        stream: Any,
        keeps_state: bool,
        mark: Mark | None,
    ) -> None:
        super().__init__(lambda: stream, stream if keeps_state else None, mark)
        self._feed, self._context, self._stream = feed, context, stream
        is_shared = feed.is_shared(context.world_size)
        self._ranks = (0, 1) if is_shared else (context.rank, context.world_size)
        self._all_skipped: list[Skipped] = []

    def _items(self, count: int) -> Iterator[object]:
        try:
            for item in self._units(count):
                if not self.read:
                    check_inputs((item,))
                self.read, self.checksum = self.read + 1, _checksum(item, self.checksum)
                if self.read <= OPENING_LENGTH:
                    self.opening += (self.checksum,)
                yield item
        except Exception as error:
            error.add_note(f"The Loader was reading item {self.read} of the stream.")
            if self._context.skips and is_hugging_face_stream(self._stream):
                error.add_note(_DECODING_ADVICE)
            raise

    def _skip(self, count: int) -> None:
        for _ in self._items(count):
            pass

    def _take(self, count: int, own: slice) -> int:
        self._round: dict[int, object] = {}  # by place
        self._skipped: list[Skipped] = []
        if (check := self._context.check) is None:
            used = range(count)[own]
            for number, item in enumerate(self._items(count)):
                is_used = number == 0 or number in used
                self._round[self.read - 1] = _snapshot(item) if is_used else None
            return len(self._round)
        # Each rank checks the others' items too, so that all agree on how the rest are dealt.
        while wanted := count - len(self._round):
            items = {
                n: _snapshot_or_skipped(x, n) for n, x in enumerate(self._items(wanted), self.read)
            }
            for place, item in zip(items, check(items), strict=True):
                if isinstance(item, Skipped):
                    self._skipped.append(item)
                    self._all_skipped.append(item)
                else:
                    self._round[place] = item
            check_most_are_readable(self._all_skipped, self.read)  # or this might never end
            if len(items) < wanted:
                break
        return len(self._round)

    def job(self, own: slice) -> Job:
        places = list(self._round)[own]
        items = {place % MAX_SAMPLES: self._round[place] for place in places}
        keys = self._feed.keys_for(np.array(places, np.int64), 0, *self._ranks)
        mark = self._mark()
        return Job(keys, items, (), mark, len(self._round) + len(self._skipped), self._skipped)


def _snapshot(item: object) -> object:
    """The stream is read ahead, and its next item may come in the same buffer."""
    return Snapshots(sys.maxsize).of(item)


def _snapshot_or_skipped(item: object, place: int) -> object:
    try:
        return _snapshot(item)
    except OSError as error:  # copying a PIL image decodes it
        return Skipped.of(place, error)


def _checksum(item: object, before: int) -> int:
    """Of what tells samples apart. Pixels count only if nothing else does, as they may be drawn."""
    if isinstance(item, Mapping) and "__key__" in item:
        parts = [item["__key__"]]
    else:
        parts = _parts_of(item)
    signs = [sign for part in parts if (sign := _sign_of(part)) is not None]
    signs = signs or [_middle_of(part) for part in parts]
    return zlib.crc32(ascii(signs).encode(), before)


def _parts_of(item: object) -> list[Any]:
    """A list inside an item may be long, as a polygon's is, and is left out."""
    if not isinstance(item, (tuple, list, Mapping)):
        return [item]
    entries = item.values() if isinstance(item, Mapping) else item
    return [part for entry in entries if type(entry) is not list for part in _parts_of(entry)]


def _sign_of(part: Any) -> object:
    if isinstance(part, bytes):
        return part[-64:]  # files of one kind begin alike
    if isinstance(part, (int, str, os.PathLike)):
        return str(part)
    return str(part.item()) if getattr(part, "shape", None) == () else None


def _middle_of(part: Any) -> object:
    """Of an image that is not decoded yet, only the shape."""
    shape = shape_of(part)
    is_decoded = is_array(part) and shape and all(shape)
    return shape, is_decoded and part[tuple([length // 2 for length in shape])].item()
