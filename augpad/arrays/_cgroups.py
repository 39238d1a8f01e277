"""The CPU quota of a Linux container, which the count of cores does not show."""

import functools
import math
from collections.abc import Iterator


@functools.cache
def cpu_quota(root: str = "") -> int | None:
    """The tightest quota of this process's cgroup and those above it, rounded up to whole cores."""
    return min(filter(None, map(_quota_in, _folders(root))), default=None)


def _folders(root: str) -> Iterator[str]:
    """In a container the top folder may be the process's own, and the lower ones may not exist."""
    for line in _read(f"{root}/proc/self/cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):  # version 2, or version 1
            top, names = f"{root}/sys/fs/cgroup{'/cpu' if controllers else ''}", path.split("/")
            for depth in range(len(names)):
                yield top + "/".join(names[: depth + 1])


def _quota_in(folder: str) -> int | None:
    files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    match " ".join([_read(f"{folder}/{name}") for name in files]).split():
        case [quota, period] if quota.isdecimal() and period.isdecimal() and int(period):
            return math.ceil(int(quota) / int(period))
    return None  # such as for "max" or -1


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""
