"""Tells from its class whose step it is, and what it holds. No library is imported for that."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

AnyStep = Callable[..., Any]


LIBRARY_MODULES = ("torchvision.", "albumentations.", "torch.nn.modules.container", "augpad.nn")

V1_MODULE, V2_MODULE = "torchvision.transforms", "torchvision.transforms.v2"
_RANDOM_CONTAINERS = ("RandomApply", "RandomChoice", "RandomOrder")
_CALLS = ("__call__", "forward")


def library_class(step: object, *modules: str) -> type | None:
    """The step's class, or its nearest base, that comes from one of these modules."""
    return next((cls for cls in type(step).__mro__ if cls.__module__.startswith(modules)), None)


def held_by(step: AnyStep) -> Sequence[AnyStep]:
    """The steps directly inside a container of any library."""
    if isinstance(own := getattr(step, "transforms", None), (list, tuple)):
        return own
    if isinstance(step, type) or not library_class(step, *LIBRARY_MODULES):
        return ()
    return members(step) or ()


def members(step: Any) -> list[AnyStep] | None:
    """What a container of torch, torchvision or `augpad.nn` holds. None for any other step."""
    cls = type(step)
    if (base := library_class(step, V1_MODULE)) and not _overrides_call(step, base):
        cls = base
    module, name = cls.__module__, cls.__name__
    if module.startswith(V1_MODULE) and (name == "Compose" or name in _RANDOM_CONTAINERS):
        return list(step.transforms)
    if (module, name) == ("torch.nn.modules.container", "Sequential"):
        return list(step)
    return [step.transform] if (module, name) == ("augpad.nn", "Augment") else None


def is_library_lambda(step: AnyStep) -> bool:
    base = library_class(step, V1_MODULE)
    return base is not None and base.__name__ == "Lambda"


def is_random_container(step: AnyStep) -> bool:
    base = library_class(step, V1_MODULE)
    return base is not None and base.__name__ in _RANDOM_CONTAINERS


def changes_parameters(step: AnyStep, base: type) -> bool:
    """Whether a subclass is called in another way than its base."""

    def kinds(cls: type, name: str) -> list[object]:
        method = getattr(cls, name, None)
        parameters = inspect.signature(method).parameters.values() if method else ()
        return [parameter.kind for parameter in parameters]

    return _overrides_call(step, base) and any(
        kinds(type(step), name) != kinds(base, name) for name in _CALLS
    )


def _overrides_call(step: AnyStep, base: type) -> bool:
    return any(getattr(type(step), n, None) is not getattr(base, n, None) for n in _CALLS)
