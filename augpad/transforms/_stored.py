"""The format of pickles: a version, a class's name, its arguments and its counters."""

import sys
from typing import Any

FORMAT = 1


class _Classes(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        getattr(
            sys.modules["augpad.transforms"], name, None
        )  # imports the class, which enters itself
        if name not in self:
            raise ValueError(
                f"This augpad has no step named {name!r}. If a newer release stored it, upgrade."
            )
        return self[name]


CLASSES = _Classes()  # augpad's own transforms, by name; a loop sees only those imported so far


def check_format(version: Any, what: str) -> None:
    if version != FORMAT:
        raise ValueError(
            f"This {what} has format {version!r}, but this augpad opens format {FORMAT}. "
            "If a newer release stored it, upgrade."
        )


def storable(arguments: dict[str, Any]) -> dict[str, Any]:
    """For `torch.save`, whose protocol cannot name a memory format, and `weights_only` loading."""
    stored = {name: dict(v) if isinstance(v, dict) else v for name, v in arguments.items()}
    if stored.get("memory_format") is not None:
        stored["memory_format"] = str(stored["memory_format"]).removeprefix("torch.")
    return stored


def restore_transform(
    version: int,
    name: str,
    arguments: dict[str, Any],
    counters: dict[str, int] | None,
    subclass: type | None,
) -> Any:
    """Pickles name this function: it keeps its place and opens every released format."""
    check_format(version, "transform")
    if isinstance(arguments.get("memory_format"), str):
        import torch

        arguments = arguments | {"memory_format": vars(torch)[arguments["memory_format"]]}
    transform = object.__new__(subclass or CLASSES[name])
    CLASSES[name].__init__(transform, **arguments)
    if counters:
        transform._stream.restore(**counters)
    return transform
