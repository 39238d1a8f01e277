"""Reads a step's arguments from the annotations of its class, and binds a call to them."""

import inspect
import re
import typing
from collections.abc import Callable
from typing import Any, NamedTuple

_UNION: Any = type(typing.Annotated[int, ""] | None)
_UNSET: Any = inspect.Parameter.empty


class Argument(NamedTuple):
    """Stands in a step's `Annotated[type, Argument(...)]`."""

    check: Callable[[Any, str], Any]  # takes the value and the name, and gives plain, fixed data
    # Whether its numbers reach a program as inputs. If so, `_describe` sees them as symbols, and
    # steps that differ only in them share their programs.
    is_input: bool = False
    text: str = ""  # for the docstrings of the steps that say nothing of it themselves


class Parameter(NamedTuple):
    argument: Argument
    default: Any
    is_keyword_only: bool
    may_be_none: bool  # its annotation ends in `| None`, and then None is not checked

    def checked(self, value: Any, name: str) -> Any:
        return None if value is None and self.may_be_none else self.argument.check(value, name)


def parameters_of(cls: type) -> dict[str, Parameter]:
    """The class's own, and then those of its bases. What follows `_: KW_ONLY` is keyword-only."""
    found: dict[str, Parameter] = {}
    for each in cls.__mro__:
        is_keyword_only = False
        for name, annotation in inspect.get_annotations(each).items():
            is_keyword_only |= name == "_"
            is_union = isinstance(annotation, _UNION)
            options = typing.get_args(annotation) if is_union else [annotation]
            for argument in getattr(options[0], "__metadata__", ()):
                default = vars(each).get(name, _UNSET)
                found.setdefault(
                    name, Parameter(argument, default, is_keyword_only, type(None) in options)
                )
    last = {name: place for place, name in enumerate(("layout", "inputs", "seed"), 1)}
    return dict(
        sorted(found.items(), key=lambda pair: (pair[1].is_keyword_only, last.get(pair[0], 0)))
    )


class Declaration:
    """One step's parameters."""

    def __init__(self, cls: type) -> None:
        self.cls, self.name, self.parameters = cls, cls.__name__, parameters_of(cls)
        kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
        self.signature = inspect.Signature(
            [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)]
            + [
                inspect.Parameter(name, kinds[each.is_keyword_only], default=each.default)
                for name, each in self.parameters.items()
            ]
        )
        self._positional = [n for n, each in self.parameters.items() if not each.is_keyword_only]
        self.required = {n for n, each in self.parameters.items() if each.default is _UNSET}
        self._defaults = {
            name: None if name in self.required else each.checked(each.default, name)
            for name, each in self.parameters.items()
        }
        # The defaults as text, since `==` cannot compare the symbols of a step being described.
        self.shown = {n: "" if n in self.required else repr(v) for n, v in self._defaults.items()}
        self.numbers = [n for n, each in self.parameters.items() if each.argument.is_input]
        others = {*self.numbers, "layout", "inputs", "seed"}  # of which a segment takes care
        self.settings = [name for name in self.parameters if name not in others]

    def bind(self, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        """All the arguments, checked."""
        given = dict(zip(self._positional, positional))  # noqa: B905 (there may be fewer)
        given |= named
        is_complete = self.required <= given.keys() <= self._defaults.keys()
        if len(given) < len(positional) + len(named) or not is_complete:
            try:  # too slow for every call, but it knows what to say
                self.signature.bind(None, *positional, **named)
            except TypeError as error:
                raise TypeError(f"{self.name}(): {error}") from None
        arguments = self._defaults.copy()
        for name, value in given.items():
            arguments[name] = self.parameters[name].checked(value, name)
        return arguments

    def documented(self, docstring: str) -> str:
        """With a line under "Args:" for each parameter, in order, its own or a shared one."""
        text, _, example = inspect.cleandoc(docstring).partition("\n\n>>> ")
        summary, _, listed = text.partition("\n\nArgs:\n")
        own = dict(re.findall(r"^    (\w+): (.*(?:\n     .*)*)", listed, re.MULTILINE))
        lines = [
            f"    {n}: {own.get(n, each.argument.text)}" for n, each in self.parameters.items()
        ]
        return "\n".join([f"{summary}\n\nArgs:", *lines, f"\n>>> {example}" if example else ""])
