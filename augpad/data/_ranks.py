"""Which rank a `Loader` serves, and how the ranks agree on a seed and on a stream's end.

Except in `gather`, the ranks meet in their process group's store, and not in a collective call. So
a rank can go on when the others do not come, as when it alone looks at a batch.
"""

import collections
import contextlib
import os
import time
import weakref
from collections.abc import Callable
from typing import Any

from ..expr._streams import process_group

_SECONDS_FOR_ALL = 5  # how long a rank waits, if it can go on without the others
_SECONDS_FOR_RANK_0 = 30  # longer, as a run repeats only if it is always this rank's seed
_ALONE = "For a Loader that one rank runs alone, pass world_size=1."

_meetings: collections.Counter[str] = collections.Counter()  # so far, for each kind of loader
# For each default group, the one for `gather`. torch keeps both alive until it destroys them.
_own_groups: "weakref.WeakKeyDictionary[Any, weakref.ref[Any]]" = weakref.WeakKeyDictionary()


def find_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """Fill in from `torch.distributed` whichever of the two was not given."""
    group = process_group()
    if group is None and rank is None and (world_size or 1) > 1:
        raise ValueError(f"Got world_size={world_size} without torch.distributed. Pass rank too.")
    if rank is None:
        rank = group.get_rank() if group and world_size != 1 else 0
    world_size = world_size or (group.get_world_size() if group else 1)
    if rank >= world_size:
        raise ValueError(f"rank={rank} must be less than world_size={world_size}.")
    return rank, world_size


def shared_seed(seed: int, settings: str, world_size: int) -> int:
    """Rank 0's seed; or if that rank does not come, the seed of the first that did."""
    group = _whole_group(world_size)
    if group is None:
        raise ValueError(
            f"{world_size} ranks need one seed, but they cannot share it themselves, as they are "
            "not torch.distributed's whole group. Pass the same seed to the Loader on each."
        )
    if group.get_backend() == "mpi":  # which has no store
        seeds = [seed]
        group.broadcast_object_list(seeds)
        return seeds[0]
    meeting = _Meeting(group, f"drawn seed/{settings}")
    # Loaders of equal settings are paired by their order. If this one is only on some ranks, the
    # others have gone on with an earlier one, so from the second on every rank must come.
    seconds = meeting.store.timeout.total_seconds() if meeting.number else _SECONDS_FOR_ALL
    seconds_for_seed = max(seconds, _SECONDS_FOR_RANK_0) if group.get_rank() > 0 else 0
    try:
        _wait_until(lambda: meeting.read("seed") is not None, seconds_for_seed)
        seed = meeting.first("seed", seed)
    except RuntimeError as error:
        error.add_note(
            "The Loader was asking for the ranks' shared seed, but the rank that kept it may have "
            "ended. Pass the same seed to the Loader on all ranks, or end with a barrier."
        )
        raise
    if not meeting.wait_for_all(seconds) and meeting.number:
        raise RuntimeError(
            f"This rank has waited {seconds:.0f} seconds for the others to start a Loader like "
            f"this one, to share its seed. Pass the same seed on all ranks. {_ALONE}"
        )
    return seed


def check_same_seed(seed: int, settings: str, world_size: int) -> None:
    """Refuse a seed that another rank's differs from, as far as the ranks can be asked."""
    group = _whole_group(world_size)
    if group is None or group.get_backend() == "mpi":
        return
    first, other = seed, None
    with contextlib.suppress(RuntimeError):  # the rank that kept the store has ended
        meeting = _Meeting(group, f"given seed/{settings}")
        if (first := meeting.first("seed", seed)) != seed:
            other = seed
            meeting.store.set(f"{meeting.name}/other", str(seed))
        meeting.wait_for_all(_SECONDS_FOR_ALL)
        other = meeting.read("other")
    if other is not None:
        raise ValueError(
            f"This Loader has seed={first} on one rank and seed={other} on another. Each would "
            "shuffle in its own way, so an epoch would miss some samples and repeat others. Pass "
            "the same seed on all ranks: each still gets its own samples and draws. "
            f"{_ALONE} That also serves if each rank has data of its own."
        )


class Agreement:
    """Compares a number among the ranks at each pass of a loader, and waits for none of them."""

    def __init__(self, kind: str) -> None:
        self._kind, self._tries = kind, collections.Counter[str]()
        self._meeting: _Meeting | None = None

    def holds(self, occasion: str, number: int, world_size: int) -> bool:
        """False if a rank has come to this occasion earlier, with another number."""
        group = _whole_group(world_size)
        if group is None or group.get_backend() == "mpi":
            return True
        self._tries[occasion] += 1  # after a peek, an epoch starts again
        try:
            self._meeting = self._meeting or _Meeting(group, self._kind)
            return self._meeting.first(f"{occasion}/{self._tries[occasion]}", number) == number
        except RuntimeError:  # the rank that kept the store has ended
            return True


def gather(message: object) -> list[Any]:
    """Wait for a message from every rank.

    They go through a group of augpad's own, on the CPU, so that they neither wait for a GPU nor
    get among the model's collective calls.
    """
    distributed = process_group()
    world, messages = distributed.group.WORLD, [None] * distributed.get_world_size()
    try:
        if world not in _own_groups:
            timeout = distributed.distributed_c10d._get_default_store().timeout
            _own_groups[world] = weakref.ref(distributed.new_group(backend="gloo", timeout=timeout))
        distributed.all_gather_object(messages, message, _own_groups[world]())
    except RuntimeError as error:
        error.add_note(
            "The Loader was asking the other ranks whether they have a batch too, as it does with "
            "split=False and even=True. One of them has ended, or is not in its loop."
        )
        raise
    return messages


def is_whole_group(world_size: int) -> bool:
    return _whole_group(world_size) is not None


def _whole_group(world_size: int) -> Any:
    group = process_group()
    return group if group and group.get_world_size() == world_size else None


class _Meeting:
    """The entries of the store that one loader shares with its fellows on the other ranks."""

    def __init__(self, group: Any, kind: str) -> None:
        self.store = group.distributed_c10d._get_default_store()
        self._ranks = group.get_world_size()
        self.number = _meetings[kind]
        _meetings[kind] += 1
        restarts = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")  # torchrun keeps its store
        self.name = f"augpad/{restarts}/{kind}/{self.number}"

    def first(self, entry: str, number: int) -> int:
        """Offer this number, and return the first that any rank has offered."""
        return int(self.store.compare_set(f"{self.name}/{entry}", "", str(number)) or number)

    def read(self, entry: str) -> int | None:
        key = f"{self.name}/{entry}"
        return int(self.store.get(key)) if self.store.check([key]) else None

    def wait_for_all(self, seconds: float) -> bool:
        """Count this rank as present. Return whether all have come in that time."""
        key = f"{self.name}/present"
        try:
            self.store.add(key, 1)
            return _wait_until(lambda: self.store.add(key, 0) >= self._ranks, seconds)
        except RuntimeError:  # the rank that kept the store has seen them all, and has ended
            return True


def _wait_until(is_so: Callable[[], bool], seconds: float) -> bool:
    start = time.monotonic()
    while not is_so():
        waited = time.monotonic() - start
        if waited > seconds:
            return False
        time.sleep(min(0.001 + waited / 10, 0.5))
    return True
