"""Puts Ctrl-C off for a moment."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def interrupts_held_back() -> Iterator[None]:
    """For work that Ctrl-C would leave half done, with a thread running or a lock or file held."""
    handler, process, held = signal.getsignal(signal.SIGINT), os.getpid(), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def hold(*arguments: Any) -> None:
        if os.getpid() == process:
            held.append(arguments)
        else:  # a forked worker has inherited this
            handler(*arguments)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])
