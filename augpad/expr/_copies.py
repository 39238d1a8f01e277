"""Tells a stream's copies in other processes apart, so that each has draws of its own.

A copy's branch is a number for each time that it has crossed into another process. The numbers
come from the order of the copies, so that a run repeats.
"""

import os
import sys
import zlib
from collections.abc import Sequence
from typing import Any

from ..support._frames import callers, module_of
from ._draws import mix

_PACKAGES = "multiprocessing", "multiprocess"  # Hugging Face's `datasets` uses the second
_SENDERS = {f"{package}.reduction" for package in (*_PACKAGES, "joblib.externals.loky.backend")}
_CHILDS_FIRST_CALLS = {
    (f"{package}.{module}", function)
    for package in _PACKAGES
    for module, function in [("process", "_bootstrap"), ("spawn", "_main")]
}
_FORKED, _SENT, _IMPORTED = range(3)


class Forks:
    count = 0  # how many this process has made, and those before it
    ancestry: tuple[int, ...] = ()  # the count at each of the forks that led to this process

    @classmethod
    def before(cls) -> None:
        cls.count += 1

    @classmethod
    def in_child(cls) -> None:
        cls.ancestry += (cls.count,)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=Forks.before, after_in_child=Forks.in_child)


class Copies:
    """Which copy a stream is, and how many have been made of it. `stored` gives the arguments."""

    def __init__(self, branch: Sequence[int] = (), forked: int = 0, sent: int = 0) -> None:
        self._branch, self._sent = (*branch, *_branch_of_import()), sent
        # Forks are not told to each stream, as other threads may be making streams meanwhile.
        self._forks_before, self._depth = Forks.count - forked, len(Forks.ancestry)

    def branch(self) -> tuple[int, ...]:
        """Empty for the original."""
        numbers = [count - self._forks_before for count in Forks.ancestry[self._depth :]]
        return (*self._branch, *[mix(_FORKED, number) for number in numbers])

    def stored(self, rank: int) -> dict[str, Any]:
        """For a pickle. One that is on its way to another process gets a new branch."""
        branch = list(self.branch())
        if any(module_of(frame) in _SENDERS for frame in callers()):
            self._sent += 1
            return {"branch": [*branch, mix(_SENT, self._sent, rank)]}
        return {"branch": branch, "forked": Forks.count - self._forks_before, "sent": self._sent}


def _branch_of_import() -> tuple[int, ...]:
    """A child that imports a module anew, as a spawned one does, makes copies of its transforms.

    A transform that the child makes in any other way is an original.
    """
    is_importing = False
    for frame in callers():
        module, function = module_of(frame), frame.f_code.co_name
        if (module, function) in _CHILDS_FIRST_CALLS:
            # The name counts the parent's children, as in "SpawnPoolWorker-3".
            name = sys.modules[module.partition(".")[0]].current_process().name
            return (mix(_IMPORTED, zlib.crc32(name.encode())),) if is_importing else ()
        is_importing |= module == "importlib._bootstrap" or function.startswith("_fixup_main")
    return ()
