"""What a `Loader` does so that other libraries' training loops resume rightly."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..support._frames import callers

_FRAMES_TO_FETCHER = 10


def is_read_one_ahead() -> bool:
    """Whether the caller is Lightning's fetcher, and keeps a batch in hand that it has not used.

    It does so for a loader without a length, to see the end coming. A checkpoint must then hold the
    position before that batch, or a resume would lose it.
    """
    for frame in itertools.islice(callers(), _FRAMES_TO_FETCHER):
        if frame.f_code.co_qualname.startswith("_PrefetchDataFetcher."):
            return frame.f_locals["self"].length is None
    return False


class Collator:
    """A loader's `collate_fn`: gives the batch whose indices its `batch_sampler` gave last.

    Accelerate's `skip_first_batches`, and so Hugging Face's `Trainer`, builds a `DataLoader` of a
    loader's `dataset`, `batch_sampler` and `collate_fn`. That must give the loader's own batches,
    so the first call starts a pass of the loader there, and the items that it is given go unused.
    """

    def __init__(self) -> None:
        self._start_here: Callable[[], Iterator[object]] | None = None
        self._pass: Iterator[object] | None = None

    def following(
        self, batches: Iterable[list[int]], start_at: Callable[[int], Iterator[object]]
    ) -> Iterator[list[int]]:
        try:
            for number, indices in enumerate(batches):
                self._start_here = functools.partial(start_at, number)
                yield indices
            next(self._pass or iter(()), None)  # so that the loader's epoch ends too
        finally:
            self._start_here = self._pass = None

    def __call__(self, items: list[Any]) -> object:
        start, self._start_here = self._start_here, None
        if start is None:
            raise TypeError(
                "A Loader's collate_fn serves only a DataLoader without workers that has its "
                "batch_sampler too. To skip the first n batches of an epoch, call the Loader's "
                "set_epoch(epoch, batch=n)."
            )
        self._pass = self._pass or start()
        return next(self._pass)

    def __reduce__(self) -> tuple[Any, ...]:
        return Collator, ()
