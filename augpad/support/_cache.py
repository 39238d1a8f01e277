"""Caches that take no lock, so that the child of a fork cannot inherit one that is held."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class Cache(dict[object, Value]):
    """Looks up with a plain `dict.get`. It starts afresh when full, as that is atomic."""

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


class cached_property(Generic[Value]):
    """Like that of `functools`, which locks in Python 3.11. Threads that race get one value."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
