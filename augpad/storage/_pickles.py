"""The format of pickles: one function, the format's number, a kind, and a state of plain data.

So a pickle names no class or module but this one. An object's class turns a state of the newest
format into the object, and `_format_1.py` brings older states up to that format.
"""

import importlib
import pkgutil
import sys
from typing import Any, ClassVar

FORMAT = 2
# The classes of the kinds that have no public name.
_PRIVATE_KINDS = {
    "Plan": "augpad.run._plan:Plan",
    "Stream": "augpad.expr._streams:Stream",
    "LazyImage": "augpad.arrays._images:LazyImage",
    "EncodedImage": "augpad.data._encoded:EncodedImage",
    **{
        name: f"augpad.transforms._conversions:{name}"
        for name in ("ConvertImageDtype", "PILToTensor", "ToDtype", "ToImage")
    },
}
# A kind that starts with one of these names a class of that module.
_MODULES = ("transforms", "transforms.v2", "timm")


def reduced(
    kind: str, state: dict[str, Any] | None, subclass: type | None = None, added: object = None
) -> tuple[Any, ...]:
    """What `__reduce__` returns. `added` has the attributes that a user or a subclass has set."""
    return restore, (FORMAT, kind, state, subclass), added or None


def restore(version: int, kind: str, state: dict[str, Any] | None, subclass: type | None) -> Any:
    """Pickles name this function, so it keeps its place. A `subclass` is the user's own."""
    check_format(version, kind, FORMAT)
    cls = class_named(kind)
    if cls is None:
        raise ValueError(f"This augpad has no {kind!r}. If a newer release stored it, upgrade.")
    restored = object.__new__(subclass or cls)
    if state is not None:
        cls._restore(restored, **state)
    return restored


def check_format(version: object, kind: str, expected: int) -> None:
    if version != expected:
        raise ValueError(
            f"This {kind} has format {version!r}, but this augpad opens formats 1 to {FORMAT}. "
            "If a newer release stored it, upgrade."
        )


def class_named(kind: object) -> Any:
    """One of augpad's classes that can be stored, or None. Nothing else is ever imported."""
    augpad = sys.modules["augpad"]
    if kind in tuple(_PRIVATE_KINDS):
        return pkgutil.resolve_name(_PRIVATE_KINDS[str(kind)])
    module, _, name = str(kind).rpartition(".")
    if module and module not in _MODULES:
        return None
    home = importlib.import_module(f"augpad.{module}") if module else augpad
    found = getattr(home, name) if name in home.__all__ else None
    return found if hasattr(found, "_restore") or hasattr(found, "_declared") else None


class Stored:
    """A base for the classes that hold users' objects, such as a data set.

    Those may refer back to the holder, so the state follows the blank object in the pickle, and a
    subclass may add to it by overriding `__getstate__`.
    """

    _kind: ClassVar[str]
    _own_attributes: ClassVar[tuple[str, ...]]  # that `_state` stands for

    def _state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, *arguments: Any, **state: Any) -> None:
        raise NotImplementedError

    @staticmethod
    def _from_format_1(attributes: dict[str, Any]) -> dict[str, Any]:
        """Takes the class's own entries out of `attributes`, and returns the state for them."""
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        subclass = None if type(self) is class_named(self._kind) else type(self)
        return reduced(self._kind, None, subclass, self.__getstate__())

    def __getstate__(self) -> dict[str, Any]:
        added = {k: v for k, v in vars(self).items() if k not in self._own_attributes}
        return added | {"_state": self._state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        added = dict(state)
        own = added.pop("_state", None) or self._from_format_1(added)
        vars(self).update(added)
        self._restore(**own)


def storable(arguments: dict[str, Any]) -> dict[str, Any]:
    """For `torch.save`, whose protocol cannot name a memory format, and `weights_only` loading."""
    stored = {name: dict(v) if isinstance(v, dict) else v for name, v in arguments.items()}
    if stored.get("memory_format") is not None:
        stored["memory_format"] = str(stored["memory_format"]).removeprefix("torch.")
    return stored


def from_storable(arguments: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(name := arguments.get("memory_format"), str):
        return arguments
    import torch

    return arguments | {"memory_format": vars(torch)[name]}
