"""Works ahead on threads, and hands the results over in order.

`concurrent.futures` does not serve: it refuses work once the main thread has ended, and its locks
do not survive a fork.
"""

import atexit
import collections
import contextlib
import functools
import itertools
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from ..arrays._threads import keep_to_one_thread, share_of_cores
from ..support._interrupts import interrupts_held_back

Item = TypeVar("Item")
Result = TypeVar("Result")

# Threads stop after the task that they are in. One that is stuck in it is left behind after this.
_SECONDS_TO_STOP = 5
# About a fifteenth of the work on a photo holds the GIL, so more threads would only queue for it.
_MOST_THREADS = 16


def thread_count() -> int:
    return min(share_of_cores(), _MOST_THREADS)


class _Tasks(Generic[Result]):
    """Tasks whose results are wanted together."""

    def __init__(self, tasks: Sequence[Callable[[], Result]]) -> None:
        self.tasks = tasks
        self._results: dict[int, Result] = {}
        self._errors: dict[int, BaseException] = {}
        self._finished: queue.SimpleQueue[None] = queue.SimpleQueue()

    def run(self, number: int) -> None:
        try:
            self._results[number] = self.tasks[number]()
        except BaseException as error:
            self._errors[number] = error
        if len(self._results) + len(self._errors) == len(self.tasks):
            self._finished.put(None)

    def wait(self) -> list[Result]:
        """The results; or the first task's error, as if they had run one after another."""
        if self.tasks:
            self._finished.get()
        if self._errors:
            raise self._errors.pop(min(self._errors))
        return [self._results[number] for number in range(len(self.tasks))]


class _Forks:
    """Holds the threads between tasks during a fork.

    Inside a task, a thread may hold a lock of a data set, a decoder or an import. The child would
    inherit that lock without the thread that can release it.
    """

    def __init__(self) -> None:
        self.gate = threading.RLock()  # held during a fork
        self.busy: set[int] = set()  # the threads that are in a task

    def between(self, task: Callable[[int], None], number: int) -> None:
        with self.gate:
            self.busy.add(threading.get_ident())
        task(number)
        self.busy.discard(threading.get_ident())

    def wait_for_tasks(self) -> None:
        self.busy.discard(threading.get_ident())  # a data set may itself fork
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while self.busy and time.monotonic() < deadline:
            time.sleep(0.001)
        self.busy.clear()  # one that is stuck is not worth a wait at the next fork


_forks = _Forks()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_forks.wait_for_tasks, after_in_child=_forks.busy.clear)
    # These come first. They are no Python code, in which Ctrl-C could leave the gate shut for ever.
    _release = _forks.gate.release
    os.register_at_fork(
        before=_forks.gate.acquire, after_in_parent=_release, after_in_child=_release
    )


class _Threads(Generic[Result]):
    def __init__(self) -> None:
        self.process = os.getpid()
        self._queue: queue.SimpleQueue[Any] = queue.SimpleQueue()  # all but a task means to stop
        self._threads: list[threading.Thread] = []
        self.stopped = False

    def start(self, count: int, user: object) -> None:
        """The threads also end when `user` goes, as Ctrl-C may keep `stop` from being reached."""
        self._watch = weakref.ref(user, self._queue.put)
        atexit.register(self.stop)  # so that none is inside a library when Python is taken down
        for _ in range(count):
            thread = threading.Thread(target=self._serve, name="augpad-prefetch", daemon=True)
            thread.start()
            self._threads.append(thread)

    def submit(self, tasks: Sequence[Callable[[], Result]]) -> _Tasks[Result]:
        job = _Tasks(tasks)
        for number in range(len(tasks)):
            self._queue.put((job, number))
        return job

    def _serve(self) -> None:
        keep_to_one_thread()  # as its fellows have the other cores
        while type(work := self._queue.get()) is tuple and not self.stopped:
            _forks.between(work[0].run, work[1])
            del work  # or an idle thread would keep a batch alive
        self._queue.put(None)  # which wakes the next thread

    def stop(self) -> None:
        atexit.unregister(self.stop)
        if self.stopped or self.process != os.getpid():
            return
        self.stopped = True
        self._queue.put(None)
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for thread in self._threads:
            if thread is not threading.current_thread():  # the garbage collector may run on any
                thread.join(max(0, deadline - time.monotonic()))


def run_ahead(
    tasks_of: Callable[[Item], Sequence[Callable[[], Result]]],
    jobs: Iterable[Item],
    ahead: int,
    threads: int,
) -> Generator[tuple[Item, list[Result]], None, None]:
    """Yield each job with its tasks' results, while threads work on the next `ahead` jobs.

    All threads share the earliest job, so memory does not grow with their number. They end when
    the generator does. With `ahead=0` there are none.
    """
    jobs = iter(jobs)
    while ahead:
        pool: _Threads[Result] = _Threads()
        try:
            submitted = ((job, pool.submit(tasks_of(job))) for job in jobs)
            with interrupts_held_back():
                pool.start(threads, submitted)
            waiting = collections.deque(itertools.islice(submitted, ahead))
            while waiting and pool.process == os.getpid() and not pool.stopped:
                results = [(waiting[0][0], waiting.popleft()[1].wait())]
                waiting.extend(itertools.islice(submitted, 1))
                yield results.pop()  # without keeping them
            # The child of a fork has none of the threads, so it starts anew. They are stopped if
            # Python is exiting, and this is a late handler or a daemon.
            ahead *= bool(waiting) and pool.process != os.getpid()
            jobs = itertools.chain([job for job, _ in waiting], jobs)
        finally:
            pool.stop()
    for job in jobs:
        yield job, [task() for task in tasks_of(job)]


def followed_by(
    tasks: Sequence[Callable[[], Result]], finish: Callable[[list[Result]], Item]
) -> list[Callable[[], Item | None]]:
    """Tasks of which the last to end gives `finish` of all the results, and the others None."""
    results: dict[int, Result] = {}
    is_last = [True, *[False] * (len(tasks) - 1)]  # each task pops one, which needs no lock

    def run(number: int) -> Item | None:
        results[number] = tasks[number]()
        return finish([results.pop(n) for n in range(len(tasks))]) if is_last.pop() else None

    return [functools.partial(run, number) for number in range(len(tasks))]


@contextlib.contextmanager
def map_on_threads(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Iterator[Result]]:
    """Like `map`, in a context at whose end the threads stop."""
    step = 4 * threads

    def tasks_of(start: int) -> list[Callable[[], Result]]:
        return [functools.partial(function, item) for item in items[start : start + step]]

    with contextlib.closing(run_ahead(tasks_of, range(0, len(items), step), 2, threads)) as jobs:
        yield (result for _, results in jobs for result in results)
