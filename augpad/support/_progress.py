"""Progress bars for long work."""

import functools
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

Item = TypeVar("Item")


def with_progress(
    items: Iterable[Item], label: str, unit: str, total: int, delay: float = 1
) -> Iterable[Item]:
    """Yield the items, and show a bar once that has taken `delay` seconds."""
    return _bar_class()(
        items, desc=label, unit=unit, total=total, delay=delay, miniters=1, leave=False
    )


@functools.cache
def _bar_class() -> "type[tqdm]":
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # tqdm's monitor is a thread that never ends

    # Making tqdm's own lock would fix multiprocessing's start method for the whole program.
    Bar.set_lock(threading.RLock())
    return Bar
