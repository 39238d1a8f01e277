"""How many threads the kernels may use."""

import operator
import os
import threading
from typing import Any

from ..support._imports import imported
from ._cgroups import cpu_quota

MAX_THREADS = 1024

_setting: tuple[int, int] | None = None  # the count, and the process that set it


class _Thread(threading.local):
    works_alone = False


_thread = _Thread()


def keep_to_one_thread() -> None:
    """From now on, calls that this thread makes use no other."""
    _thread.works_alone = True


def loader_worker() -> Any:
    """torch's description of the DataLoader worker that this process is, or None."""
    data = imported("torch.utils.data")
    return data and data.get_worker_info()


def set_num_threads(n: int) -> None:
    """Set the most threads that one call may use. Small calls always use one.

    DataLoader workers do not inherit the setting. To change theirs, call this in `worker_init_fn`.

    Args:
        n: The number of threads, from 1 to 1024.

    >>> import augpad
    >>> before = augpad.get_num_threads()
    >>> augpad.set_num_threads(1)
    >>> augpad.get_num_threads()
    1
    >>> augpad.set_num_threads(before)
    """
    global _setting
    if not 1 <= operator.index(n) <= MAX_THREADS:
        raise ValueError(f"Got {n} threads, but the count must be from 1 to {MAX_THREADS}.")
    _setting = operator.index(n), os.getpid()


def get_num_threads() -> int:
    """The most threads that one call may use.

    By default it is one inside a DataLoader worker. Elsewhere it is the least of the cores that
    this process may run on, its cgroup's CPU quota, and `OMP_NUM_THREADS`.

    >>> import augpad
    >>> augpad.get_num_threads() >= 1
    True
    """
    if _thread.works_alone:
        return 1
    if loader_worker() and (_setting is None or _setting[1] != os.getpid()):
        return 1
    if _setting is not None:
        return _setting[0]
    return min(_cores_of(0), _omp_threads() or MAX_THREADS)


def share_of_cores() -> int:
    """How many threads this rank may decode on: `get_num_threads`, but for torchrun's ranks.

    torchrun sets OMP_NUM_THREADS to 1 for those, which is meant for the model's own arithmetic.
    """
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    is_default = _setting is None and not _thread.works_alone and not loader_worker()
    if not (is_default and ranks.isdecimal() and int(ranks) > 1):
        return get_num_threads()
    # The launcher's cores are shared. This rank may have been bound to its part of them already.
    try:
        shared = _cores_of(os.getppid())
    except OSError:  # the launcher has ended
        shared = _cores_of(0)
    return min(_cores_of(0), max(shared // int(ranks), 1))


def _cores_of(process: int) -> int:
    """How many the process may run on, within the quota. 0 stands for this process."""
    has_mask = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(process)) if has_mask else os.cpu_count()
    return min(cores or 1, cpu_quota() or MAX_THREADS, MAX_THREADS)


def _omp_threads() -> int:
    """0 if the variable is not set, or is no count. Of a list, the outermost level counts."""
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(first) if first.isdecimal() else 0
