"""For `on_error="skip"`: finds out whether a sample is readable, and keeps the record."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..arrays import _pil
from ..arrays._images import LazyImage
from ..batch._parts import refilled
from ..support._warnings import AugpadWarning
from ._jobs import Skipped

# A share of failures says little about fewer samples than this, as bad files often lie together.
SAMPLES_TO_JUDGE = 1000
# These are the machine's or the program's fault, and not a sample's.
_NOT_SKIPPED = (MemoryError, ImportError)


def checked(value: Any) -> Any:
    """The item, once its images are known to decode. Later uses profit from the work."""
    if isinstance(value, LazyImage):
        return value._checked()
    if _pil.is_pil(value):
        value.load()
    elif isinstance(value, (tuple, dict)) or (type(value) is list and _may_hold_images(value)):
        return refilled(
            value, [*map(checked, value.values() if isinstance(value, dict) else value)]
        )
    return value


def _may_hold_images(values: list[object]) -> bool:
    return bool(values) and (isinstance(values[0], LazyImage) or _pil.is_pil(values[0]))


def _with_image(entries: tuple[object, ...]) -> tuple[object, ...]:
    """Data sets commonly give None for what they could not read or download."""
    first = entries[0]
    if (first.get("image", first) if isinstance(first, Mapping) else first) is None:
        raise ValueError("The item, or its image, is None.")
    return entries


def checked_or_skipped(read: Callable[[], tuple[object, ...]], index: int) -> Any:
    """The error is not kept, as its traceback would hold on to the batch."""
    try:
        return checked(_with_image(read()))
    except _NOT_SKIPPED:
        raise
    except Exception as error:
        return Skipped.of(index, error)


ADVICE = 'on_error="skip" is for a few bad samples, so mend the data. The first failed with'


def check_most_are_readable(
    failures: Sequence[Skipped], tried: int, least: int = SAMPLES_TO_JUDGE
) -> None:
    if 2 * len(failures) > max(tried, least):
        raise RuntimeError(
            f"Most samples are unreadable: {len(failures)} of {tried}. {ADVICE} {failures[0].cause}"
        )


class SkipRecord:
    """What a loader has skipped."""

    def __init__(self, samples_in_data: int) -> None:
        self.samples_in_data = samples_in_data  # 0 for a stream
        self.samples: dict[int, Skipped] = {}  # each once, in the order in which they came
        self._has_warned = False

    def add(self, failures: Sequence[Skipped]) -> None:
        self.samples.update(zip(failures, failures, strict=True))
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"The Loader has skipped sample {failures[0]}, which failed with "
                f"{failures[0].cause} It will not warn again: loader.skipped lists them all.",
                AugpadWarning,
                stacklevel=1,
            )
