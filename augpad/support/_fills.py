"""Checks a fill: a number, one for each channel, or a dict of these by type."""

import numbers
from collections.abc import Mapping
from typing import Any, NoReturn

from ._arguments import is_sequence


class FixedDict(dict[Any, Any]):
    """An argument that is a dict. Programs are built from it, so it cannot change."""

    def _refuse(self, *arguments: object, **named: object) -> NoReturn:
        raise TypeError("A transform's arguments are fixed at construction. Make a new one.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def as_fill(fill: Any, name: str = "fill") -> Any:
    if isinstance(fill, Mapping) and name in ("fill", "mask_fill"):
        if not all(isinstance(kind, type) or kind == "others" for kind in fill):
            raise ValueError(
                f'{name}={fill} must have types or "others" as keys. For masks there is mask_fill.'
            )
        return FixedDict({kind: as_fill(value, "An entry of fill") for kind, value in fill.items()})
    plain = fill.tolist() if hasattr(fill, "tolist") else fill
    if is_sequence(plain):
        values = tuple([item.tolist() if hasattr(item, "tolist") else item for item in plain])
        if values and all(isinstance(value, numbers.Number) for value in values):
            return values
    elif plain is None or isinstance(plain, numbers.Number):
        return plain
    raise TypeError(f"{name} must be a number, or one per channel, but got {fill!r}.")
