"""The order of a stream, whose items one thread reads and others decode."""

import copy
import itertools
import os
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..support._limits import check_inputs
from ._feeds import Cursor, Feed, has_state
from ._hugging_face import (
    copy_of_stream,
    is_hugging_face_stream,
    loses_samples_in_state,
    undecoded_stream,
)
from ._jobs import Job, Mark, Skipped, Turn, skipped
from ._keys import MAX_SAMPLES
from ._skipping import check_most_are_readable
from ._stacking import Snapshots


class StreamFeed(Feed):
    kind = "stream"
    _is_used_up = False

    def _open(self, turn: Turn, mark: Mark | None) -> Cursor:
        stream = self.source
        if isinstance(stream, Iterator) and not has_state(stream):
            if self._is_used_up:
                raise ValueError(
                    f"The data is a {type(stream).__name__}, which can be read only once, and a "
                    "pass has begun to. Pass the function that makes it, and not its result."
                )
            self._is_used_up = True
        stream = stream if isinstance(stream, Iterable) else stream()
        _set_epoch(stream, turn.epoch)
        keeps_state = has_state(stream)
        if is_hugging_face_stream(stream):
            # A copy, as it would go back to a loaded state whenever it repeats that state's epoch.
            keeps_state, own = not loses_samples_in_state(stream), copy_of_stream(stream)
            stream = undecoded_stream(own) if stream is self.source else own
            stream.set_epoch(turn.epoch)
        if mark and mark.state is not None:
            stream.load_state_dict(copy.deepcopy(mark.state))
        return _StreamCursor(self, turn, stream, keeps_state)

    def _check_not_empty(self, turn: Turn) -> None:
        if self.is_shared(turn.world_size) or self._settings.even:
            where = f" on rank {turn.rank}" * (turn.world_size > 1)
            raise ValueError(
                f"The stream gave no samples{where} in epoch {turn.epoch}. It must start again "
                "each time that it is iterated over, and with split=False have some for each rank."
            )


def _set_epoch(stream: Any, epoch: int) -> None:
    if hasattr(stream, "set_epoch"):
        stream.set_epoch(epoch)
    stages = getattr(stream, "pipeline", None)
    for stage in stages if isinstance(stages, list) else ():
        if type(stage).__name__ == "detshuffle":  # WebDataset's, which adds 1 as a pass starts
            stage.epoch = epoch - 1


class _StreamCursor(Cursor):
    def __init__(self, feed: StreamFeed, turn: Turn, stream: Any, keeps_state: bool) -> None:
        self._feed, self._turn, self._stream, self._keeps_state = feed, turn, stream, keeps_state
        self._unread: Iterator[object] = iter(stream)
        self._ranks = (0, 1) if feed.is_shared(turn.world_size) else turn[2:4]

    def _items(self, count: int) -> Iterator[object]:
        try:
            for item in itertools.islice(self._unread, count):
                if not self.read:
                    check_inputs((item,))
                self.read, self.checksum = self.read + 1, _checksum(item, self.checksum)
                yield item
        except Exception as error:
            error.add_note(f"The Loader was reading item {self.read} of the stream.")
            raise

    def skip(self, count: int) -> None:
        for _ in self._items(count):
            pass

    def take(self, count: int, own: slice) -> int:
        self._round: dict[int, object] = {}  # by place
        self._skipped: list[Skipped] = []
        if (check := self._turn.check) is None:
            used = range(count)[own]
            for number, item in enumerate(self._items(count)):
                is_used = number == 0 or number in used
                self._round[self.read - 1] = _snapshot(item) if is_used else None
            return len(self._round)
        # Each rank checks the others' items too, so that all agree on how the rest are dealt.
        while wanted := count - len(self._round):
            items = dict(enumerate(map(_snapshot_or_error, self._items(wanted)), self.read))
            for place, item in zip(items, check(items), strict=True):
                if isinstance(item, Exception):
                    self._skipped.append(skipped(place, item))
                else:
                    self._round[place] = item
            check_most_are_readable(self._skipped, len(self._round) + len(self._skipped))
            if len(items) < wanted:
                break
        return len(self._round)

    def job(self, own: slice) -> Job:
        places = list(self._round)[own]
        items = {place % MAX_SAMPLES: self._round[place] for place in places}
        keys = self._feed._keys(np.array(places, np.int64), 0, *self._ranks)
        state = copy.deepcopy(self._stream.state_dict()) if self._keeps_state else None
        mark = Mark(self.read, self.checksum, state=state)
        return Job(keys, items, (), mark, len(self._round) + len(self._skipped), self._skipped)


def _snapshot(item: object) -> object:
    """The stream is read ahead, and its next item may come in the same buffer."""
    return Snapshots(sys.maxsize).of(item)


def _snapshot_or_error(item: object) -> object:
    try:
        return _snapshot(item)
    except OSError as error:  # copying a PIL image decodes it
        return error


def _checksum(item: object, before: int) -> int:
    """Of what tells samples apart. Not of pixels or captions, which a stream may draw at random."""
    if isinstance(item, (int, np.integer, os.PathLike)):
        return zlib.crc32(str(item).encode(errors="replace"), before)
    if isinstance(item, bytes):
        return zlib.crc32(item[-64:], before)  # files of one kind begin alike
    if isinstance(item, Mapping) and "__key__" in item:
        return zlib.crc32(str(item["__key__"]).encode(errors="replace"), before)
    if isinstance(item, (tuple, Mapping)):
        for part in item.values() if isinstance(item, Mapping) else item:
            before = _checksum(part, before)
    return before
