"""A bounded cache whose look-up is a plain `dict.get`."""

from collections.abc import Hashable
from typing import TypeVar

Value = TypeVar("Value")


class Cache(dict[Hashable, Value]):
    """Starts afresh when full. Unlike evicting one entry, that is atomic, so it needs no lock."""

    __slots__ = ("capacity",)

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity

    def keep(self, key: Hashable | None, value: Value) -> Value:
        """Return `value`, and store it unless the key is None."""
        if key is not None:
            if len(self) >= self.capacity:
                self.clear()
            self[key] = value
        return value
