"""A bounded cache whose look-up is a plain `dict.get`."""

from typing import TypeVar

Value = TypeVar("Value")


class Cache(dict[object, Value]):
    """Starts afresh when full. Unlike evicting one entry, that is atomic, so it needs no lock."""

    __slots__ = ("capacity", "recent")

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.recent: list[object] = [None, None, None]  # where C++ notes its last look-up

    def keep(self, key: object, value: Value) -> Value:
        """Return `value`, and store it unless the key is None."""
        if key is not None:
            if len(self) >= self.capacity:
                self.clear()
            self[key] = value
            self.recent[:] = None, None, None
        return value
