"""Warnings about calls that are documented, and are usually a mistake."""

import sys
import warnings
from typing import Protocol


class AugpadWarning(UserWarning):
    """A call does what the manual says, but that is seldom what was meant.

    Each is given once per transform, and says what to pass for either meaning. To make them errors:

    >>> import warnings, augpad
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", augpad.AugpadWarning)
    """


class Warn(Protocol):
    def __call__(self, topic: str, message: str, /) -> None: ...


class WarnOnce:
    """Gives one warning for each topic, from the line that called augpad."""

    def __init__(self, category: type[Warning] = AugpadWarning) -> None:
        self._category = category
        self._given: set[str] = set()

    def __call__(self, topic: str, message: str, /) -> None:
        if topic in self._given:
            return
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("augpad."):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, self._category, stacklevel=level)
        self._given.add(topic)  # afterwards, so that one that is an error is raised every time
