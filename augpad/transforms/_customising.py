"""Tells whether a user has changed more of one of torchvision's steps than its arguments.

No twin would know of such a change, so the step then runs in torchvision's code.
"""

import copy
import sys
from collections.abc import Iterable
from typing import Any

from ._twins import ATTRIBUTES

_METHODS = ("forward", "get_params", "make_params", "transform")  # also without torchvision
_POLICIES = ("policies", "_policies")  # the table of `AutoAugment`, in each version


class Stock:
    """What a stand-in's class has under each name that torchvision's code reads."""

    def __init__(self, cls: Any) -> None:
        inherited = dir(sys.modules["torch"].nn.Module) if cls._base else ()
        theirs = [name for name in set(dir(cls._base)) - set(inherited) if name[:2] != "__"]
        self._behaviour = {*_METHODS, *(theirs if cls._base else ())}
        arguments = *cls._declared.parameters, *ATTRIBUTES.values(), *_POLICIES
        self.names = {*self._behaviour, *arguments}
        self._values = {name: getattr(cls, name, None) for name in self.names}
        self._tables = {k: copy.copy(v) for k, v in self._values.items() if isinstance(v, dict)}

    def overridden_in(self, cls: type) -> list[str]:
        """An argument counts too, as a subclass may make it a property."""
        return [k for k, value in self._values.items() if getattr(cls, k, None) is not value]

    def tables_of(self, step: Any) -> Iterable[Any]:
        return [getattr(step, name) for name in self._tables]

    def is_customised(self, step: Any) -> bool:
        own = vars(step)
        if self.overridden_in(type(step)) or not self._behaviour.isdisjoint(own):
            return True
        return any(getattr(step, name) != table for name, table in self._tables.items()) or any(
            own[name] != step._get_policies(step.policy) for name in _POLICIES if name in own
        )


def check_is_used(cls: Any, overridden: list[str]) -> None:
    """For a user's subclass, before torchvision has seen it."""
    if cls._base is None:
        raise TypeError(
            f"{cls.__name__} defines {overridden[0]}, which only torchvision's code would use. "
            "Install torchvision, or subclass augpad.Transform."
        )
    if cls._is_v2 and "get_params" in overridden and hasattr(cls._base, "get_params"):
        raise TypeError(
            f"{cls.__name__} defines get_params, which torchvision's v2 replaces and never calls. "
            "Define make_params."
        )
