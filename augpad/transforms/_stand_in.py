"""`StandIn`: one of torchvision's steps, whose pixel work is done by its twin.

It is a subclass of torchvision's class, which so gives it its arguments, errors and attributes.
"""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from ..batch._fields import Roles, kind_of
from ..expr._streams import Seeding, Stream
from ..run._plan import Plan
from ..run._stage import Entry, entries_of, foreign_stage
from ..steps._declaration import Declaration
from ..steps._transform import Transform
from ..storage._pickles import class_named, reduced
from . import _fallback
from ._construction import set_arguments
from ._customising import Stock, check_is_used
from ._freezing import freeze, note_change
from ._prepared import Prepared, is_compiling, is_stand_in
from ._torchvision import installed
from ._twins import CONTAINERS, arguments_in, twin_class

_V1_INPUTS = {"img", "pic", "tensor"}  # what the first version calls its one input
_NOT_STORED = ("_cache", "_changes", "_is_frozen")


class StandIn:
    _name: ClassVar[str]  # with its module, as pickles and documents have it
    _plain_name: ClassVar[str]
    _declared: ClassVar[Declaration]  # the twin's
    _base: ClassVar[Any]  # torchvision's class, or None
    _own_names: ClassVar[set[str]]  # of the arguments that torchvision's class lacks
    _is_v2: ClassVar[bool]
    _stock: ClassVar[Stock]
    _is_overridden: ClassVar[bool] = False
    _has_plain_call: ClassVar[bool] = True
    _options: Mapping[str, Any] = {}  # the arguments that only augpad's step has
    _is_bare = False  # torchvision's constructor has not run, so the twin does all the work
    _is_frozen = False  # see `freeze`
    _stream: Stream | None = None
    _cache: "Prepared | None" = None
    _changes: list[int]  # one count, in a list so that a `Prepared` can watch it
    transforms: Any

    def __init_subclass__(cls, **named: Any) -> None:
        if "_declared" in vars(cls):  # the stand-in itself, and no user's subclass
            super().__init_subclass__(**named)
            cls._stock = Stock(cls)
            return
        if overridden := cls._stock.overridden_in(cls):
            check_is_used(cls, overridden)
        super().__init_subclass__(**named)
        cls._is_overridden = bool(overridden)
        cls._has_plain_call = not overridden and cls.__call__ is StandIn.__call__
        if cls._is_overridden and hasattr(cls._base, "forward"):
            # With torchvision's own methods, the adapters take the class for one of its steps.
            cls.forward = cls._base.forward if cls.forward is StandIn.forward else cls.forward  # type: ignore[method-assign]
            if cls.__call__ is StandIn.__call__:
                cls.__call__ = cls._base.__call__  # type: ignore[method-assign]

    def __new__(cls, *_: Any, **__: Any) -> Any:
        """A subclass of a class that is no module in torchvision may never call `__init__`."""
        step = super().__new__(cls)
        vars(step).update(_empty_module(), _changes=[0])
        return step

    def __init__(self, *positional: Any, **named: Any) -> None:
        set_arguments(self, positional, named)
        self._prepare_early()
        if (self._options or self._is_bare) and (error := self._prepared().error):
            raise error

    # Calling -------------------------------------------------------------------------------------

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        prepared = self._cache
        is_usual = prepared is not None and prepared.is_usual and prepared.watched == prepared.seen
        if named or not is_usual or is_compiling():
            return self._call_unusually(inputs, named)
        return prepared.run(*inputs)  # type: ignore[union-attr]

    def _call_unusually(self, inputs: tuple[Any, ...], named: dict[str, Any]) -> Any:
        if self._has_hooks() or (self._is_customised() and hasattr(self._base, "forward")):
            return sys.modules["torch"].nn.Module.__call__(self, *inputs, **named)
        return StandIn.forward(self, *inputs, **named)

    def forward(self, /, *inputs: Any, **named: Any) -> Any:
        if self._is_customised():
            return self._run_base(inputs, **named)
        prepared = self._prepared()
        if len(named) == 1 and not inputs and not self._is_v2 and named.keys() <= _V1_INPUTS:
            inputs, named = tuple(named.values()), {}
        if named or prepared.is_augpads or not inputs:
            return self._pipeline_for(named.get("key"))(*inputs, **named)
        if is_compiling():
            is_plain = prepared.is_fused and kind_of(inputs[0]) == "tensor"
            return prepared.pipeline()(*inputs) if is_plain else self._run_base(inputs)
        return prepared.run(*inputs)

    def _pipeline_for(self, key: Any) -> Any:
        """A key with a value for each sample says that the input is a batch."""
        parts = key if isinstance(key, tuple) else (key,)
        is_batch = any(isinstance(x, (list, range)) or getattr(x, "ndim", 0) for x in parts)
        prepared = self._prepared()
        if is_batch and not self._options.get("layout"):
            return prepared.for_batches
        return prepared.pipeline()

    def _run_base(self, inputs: tuple[Any, ...], **named: Any) -> Any:
        return getattr(self._base, "forward", self._base.__call__)(self, *inputs, **named)

    def make_params(self, flat_inputs: list[Any]) -> Any:
        if self._is_customised() or not twin_class(self._plain_name)._is_random:
            return self._base.make_params(self, flat_inputs)
        return _fallback.make_params(self, flat_inputs)

    def sample(self, *inputs: Any, key: Any = None, **named: Any) -> Plan:
        return self._pipeline_for(key).sample(*inputs, key=key, **named)

    sample.__doc__ = Transform.sample.__doc__
    to_dict = Transform.to_dict

    def __prepare_scriptable__(self) -> Any:
        if self._options or self._is_bare:
            raise RuntimeError(f"{self!r} has augpad's own arguments, which no script can hold.")
        original = self if self._is_customised() else self._original()
        prepare = getattr(self._base, "__prepare_scriptable__", None)
        return prepare(original) if prepare else original

    # Its twin ------------------------------------------------------------------------------------

    def _prepared(self) -> "Prepared":
        prepared = self._cache
        if prepared is None or prepared.watched != prepared.seen:
            prepared = vars(self)["_cache"] = Prepared(self)
        return prepared

    def _prepare_early(self) -> None:
        """The first call may be under torch.compile, which cannot trace the making of a twin."""
        # A subclass or a pickle may have more to set first.
        with contextlib.suppress(AttributeError, KeyError, TypeError):
            self._prepared()

    def _given(self) -> dict[str, Any]:
        """Its arguments as they now are."""
        if self._is_bare:
            own = {name: vars(self)[name] for name in self._declared.parameters}
            return {k: v for k, v in own.items() if v is not self._declared.parameters[k].default}
        return arguments_in(self, self._plain_name, self._is_v2)

    def _twin(self) -> Any:
        """What a pipeline of augpad's runs in its place. Without a twin, torchvision's step."""
        return self._prepared().twin or self._original()

    def _has_twin(self) -> bool:
        return self._prepared().twin is not None

    def _is_fused(self) -> bool:
        return self._prepared().is_fused

    def _original(self) -> Any:
        """An object of torchvision's class, with these attributes."""
        if self._is_bare:
            raise self._prepared().error or RuntimeError(f"{self!r} is not torchvision's.")
        original = object.__new__(self._base)
        vars(original).update({k: v for k, v in vars(self).items() if k not in _NOT_STORED})
        return original

    def _is_customised(self) -> bool:
        return self._prepared().is_customised

    def _has_hooks(self) -> bool:
        return bool(
            getattr(self, "_forward_hooks", None) or getattr(self, "_forward_pre_hooks", None)
        )

    def _members(self) -> list[Any]:
        return list(self.transforms) if self._plain_name in CONTAINERS else []

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Seeding) -> Iterator[Entry]:
        freeze(self)
        if is_stand_in(self):
            return entries_of([self._twin()], layout, inputs, outer)
        return iter([Entry(self._original(), layout, inputs, outer, foreign_stage)])

    # Changes -------------------------------------------------------------------------------------

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._stock.names:
            note_change(self)
        super().__setattr__(name, value)

    def register_forward_hook(self, *positional: Any, **named: Any) -> Any:
        note_change(self)
        return super().register_forward_hook(*positional, **named)  # type: ignore[misc]

    def register_forward_pre_hook(self, *positional: Any, **named: Any) -> Any:
        note_change(self)
        return super().register_forward_pre_hook(*positional, **named)  # type: ignore[misc]

    # Printing and storing ------------------------------------------------------------------------

    def __repr__(self) -> str:
        if self._is_bare or self._options:
            return repr(self._declared.cls(**self._given()))
        return super().__repr__()

    @property
    def _arguments(self) -> dict[str, Any]:
        """For a document."""
        return self._declared.bind((), self._given())

    def __reduce__(self) -> tuple[Any, ...]:
        empty = _empty_module()
        state = {
            name: value
            for name, value in vars(self).items()
            if name not in _NOT_STORED and not (name in empty and value == empty[name])
        }
        subclass = None if type(self) is class_named(self._name) else type(self)
        return reduced(self._name, None, subclass, {"_options": {}, **state})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({**_empty_module(), **state}, _changes=[0])
        self._prepare_early()


def _empty_module() -> dict[str, Any]:
    torch = installed("torch")
    return vars(torch.nn.Module()) if torch else {}
