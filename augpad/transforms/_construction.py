"""Gives a new stand-in its attributes, by torchvision's constructor where that takes them."""

from typing import Any

from ..expr._streams import Stream, as_seed


def set_arguments(step: Any, positional: tuple[Any, ...], named: dict[str, Any]) -> None:
    own = step._declared.parameters
    options = {name: named.pop(name) for name in named.keys() & step._own_names}
    if not _try_torchvisions_constructor(step, positional, named, bool(options)):
        step._declared.bind(positional, named | options)
        given = dict(zip(own, positional, strict=False)) | named
        vars(step).update({name: x.default for name, x in own.items()} | given, _is_bare=True)
    if options and step._is_overridden:
        raise TypeError(
            f"{type(step).__name__} overrides a method of torchvision's, and so takes none of "
            f"augpad's own arguments, but got {', '.join(options)}. Give them to its Compose."
        )
    seed = as_seed(options.get("seed"))
    vars(step).update(options, _options=options, _stream=None if seed is None else Stream(seed))


def _try_torchvisions_constructor(
    step: Any, positional: tuple[Any, ...], named: dict[str, Any], has_options: bool
) -> bool:
    """False if torchvision is missing, or refuses arguments that are plainly meant for augpad."""
    if step._base is None:
        return False
    try:
        step._base.__init__(step, *positional, **named)
    except (TypeError, ValueError) as error:
        try:
            twin = step._declared.cls(*positional, **named)
        except (TypeError, ValueError, KeyError):
            raise error from None
        if has_options or _is_beyond_torchvision(twin):
            return False
        error.add_note(f"torchvision refuses this. For {twin!r}, import it from augpad.")
        raise
    return True


def _is_beyond_torchvision(twin: Any) -> bool:
    """Whether the twin has an argument that can mean nothing but augpad's."""
    arguments = twin._arguments
    by_axis_or_type = [arguments.get(name) for name in ("padding", "fill")]
    return (
        arguments.get("padding_mode") == "wrap"
        or any(isinstance(value, dict) and value for value in by_axis_or_type)
        or None in (arguments.get("size", 0), arguments.get("dtype", 0))
        or twin._name in ("AutoAugment", "Normalize")
    )
