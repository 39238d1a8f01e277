"""Picks the adapter for a step, and judges a container by what it holds."""

import sys
from collections.abc import Sequence
from typing import Any

from ..ops._effect import Effect
from ..run._stage import is_own
from ._adapter import Adapter
from ._generators import PYTHON_GENERATOR
from ._items import Item
from ._own import InnerStep, LibraryLambda, UsersStep
from ._recognition import (
    V1_MODULE,
    V2_MODULE,
    AnyStep,
    changes_parameters,
    is_library_lambda,
    is_random_container,
    library_class,
    members,
)
from ._sample import Sample

_FACTS_OF_ANY_MEMBER = (
    *("assumes_chw", "makes_tensors", "makes_views", "mixes_samples", "moves", "reads_extras"),
    *("draws", "may_draw_size", "needs_host", "reads_formats", "spares_tensors"),
)


def adapter_for(step: AnyStep) -> Adapter | None:
    """None for a step of which nothing is known, and for a container that holds one.

    Steps go by the modules of their classes, so an adapter is imported only once its library is.
    """
    if (steps := members(step)) is not None:
        adapters = [adapter_for_member(member) for member in steps]
        known = [adapter for adapter in adapters if adapter is not None]
        return ContainerAdapter(step, known) if len(known) == len(steps) else None
    if is_own(step):
        return UsersStep(step, adapter_for_member)
    base = library_class(step, V1_MODULE, "albumentations.")
    if base is None or changes_parameters(step, base):
        return None
    module = base.__module__
    if module.startswith("albumentations."):
        check_albumentations_version()
        from ._albumentations import Albumentations, is_known

        return Albumentations(step) if is_known(step) else None
    if base.__name__ == "Lambda" or module.endswith(("_presets", "_video")):
        return None
    if module.startswith(V2_MODULE):
        from ._torchvision_v2 import TorchvisionV2

        return TorchvisionV2(step)
    from ._torchvision_v1 import TorchvisionV1

    return TorchvisionV1(step)


def check_albumentations_version() -> None:
    version = sys.modules["albumentations"].__version__
    if int(version.partition(".")[0]) < 2:
        raise RuntimeError(
            f"augpad runs the steps of albumentations 2.0.0 to 2.0.8, but {version} is installed. "
            'Upgrade it, or wrap the step: augpad.Lambda(lambda x: step(image=x)["image"]).'
        )


def adapter_for_member(step: AnyStep) -> Adapter | None:
    if is_library_lambda(step):
        return LibraryLambda(step)
    if not is_own(step):
        return adapter_for(step)
    adapter = InnerStep(step)
    return adapter if adapter.takes_items else None


def is_own_sequence(step: AnyStep, adapter: Adapter | None) -> bool:
    """Whether it calls its members in order, and they cannot all take the same samples in turn.

    augpad's steps are best given a batch, and those that mix or are unknown must be.
    """
    if is_random_container(step) or members(step) is None:
        return False
    if isinstance(adapter, ContainerAdapter):
        return (
            adapter.holds_own
            or adapter.mixes_samples
            or adapter.makes_views
            or any(map(is_library_lambda, members(step) or ()))
        )
    return _holds_known(step)


def _holds_known(step: AnyStep) -> bool:
    return any(is_own(m) or adapter_for_member(m) or _holds_known(m) for m in members(step) or ())


def is_switched_off(step: Any) -> bool:
    return type(step).__name__ == "Augment" and not step.training


class ContainerAdapter(Adapter):
    """Lets the container choose among its members' adapters, which pass a sample along."""

    step: Any
    is_container = True

    def __init__(self, step: AnyStep, adapters: list[Adapter]) -> None:
        super().__init__(step)
        self.transforms = adapters  # under the name that the library's code reads
        self._members = members(step)
        generators = [generator for adapter in adapters for generator in adapter.generators]
        self._choose = None
        if is_random_container(step):
            self._choose = getattr(type(step), "forward", type(step).__call__)
            is_module = hasattr(step, "forward")  # the others draw with Python's `random`
            generators.append(
                sys.modules["torch"].default_generator if is_module else PYTHON_GENERATOR
            )
        self.generators = tuple(dict.fromkeys(generators))
        self.takes_batch = all(adapter.takes_batch for adapter in adapters)
        self.takes_plain_tensor = bool(adapters) and all(a.takes_plain_tensor for a in adapters)
        self.likes_dense_memory = any(adapter.likes_dense_memory for adapter in adapters[:1])
        self.keeps_values = all(adapter.keeps_values for adapter in adapters)
        self.needs_one_size = next((a.needs_one_size for a in adapters if a.moves), False)
        self.holds_own: bool = any(
            isinstance(a, InnerStep)
            or (isinstance(a, ContainerAdapter) and a.holds_own and not a._choose)
            for a in adapters
        )
        for fact in _FACTS_OF_ANY_MEMBER:
            setattr(self, fact, any(getattr(adapter, fact) for adapter in adapters))
        self.draws |= self._choose is not None
        self.roles = {name: role for adapter in adapters for name, role in adapter.roles.items()}

    @property
    def p(self) -> object:
        return self.step.p

    def effects(self) -> Sequence[Effect]:
        each = [adapter.effects() for adapter in self.transforms]
        in_order = [effect for effects in each for effect in effects]
        if not self._choose or not each:
            return in_order
        takes_one = "Choice" in self._choose.__qualname__
        return [Effect(branches=each if takes_one else [in_order, []])]

    def needs_word(self) -> bool:
        return any(adapter.needs_word() for adapter in self.transforms)

    def is_current(self) -> bool:
        return members(self.step) == self._members and all(
            a.is_current() for a in self.transforms if a.is_container
        )

    def check(self, items: Sequence[Item]) -> None:
        for adapter in self.transforms:
            adapter.check(items)

    def extras(self, inputs: object) -> dict[str, object]:
        readers = [adapter for adapter in self.transforms if adapter.reads_extras]
        return {name: value for reader in readers for name, value in reader.extras(inputs).items()}

    def __call__(self, sample: Sample) -> Sample:
        if self._choose:
            return self._choose(self, sample)
        for adapter in () if is_switched_off(self.step) else self.transforms:
            adapter(sample)
        return sample
