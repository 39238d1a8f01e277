"""`Step`: the base of augpad's own steps, which declare their arguments and describe their work."""

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, dataclass_transform, overload

from ..arrays import _native
from ..run._script import Script
from ..run._stage import foreign_stage
from ..storage._pickles import class_named, from_storable, reduced, storable
from ._arguments import InputsArgument, LayoutArgument, Like, On, SeedArgument
from ._declaration import Declaration
from ._transform import Transform

Input = TypeVar("Input")
# torchvision's ways to change a step, which a subclass of one of augpad's might expect to work.
_NEVER_CALLED = ("forward", "get_params", "_get_params", "_transform")


@dataclass_transform(eq_default=False)
class _Declaring(Transform):
    """Makes the constructor of each step from its annotations. Type checkers do so too.

    A class that is defined with `is_base=True` only lends its arguments to its subclasses. `module`
    names the one that offers it, unless that is `augpad` itself.
    """

    _declared: ClassVar[Declaration]
    _name: ClassVar[str]  # salts the draws, and names the class in pickles and documents
    _make_stage: ClassVar[Any] = None

    def __init_subclass__(cls, is_base: bool = False, module: str = "") -> None:
        super().__init_subclass__()
        if hasattr(cls, "_declared"):  # a user's subclass of a step
            return _check_nothing_is_ignored(cls)
        if is_base:
            return None
        declared = cls._declared = Declaration(cls)
        cls._name = f"{module}.{cls.__name__}" if module else cls.__name__
        cls.__doc__ = cls.__doc__ and declared.documented(cls.__doc__)

        def __init__(self: _Declaring, /, *positional: Any, **named: Any) -> None:
            self._check_positional(positional)
            self._declare(declared.bind(positional, named))

        __init__.__signature__ = declared.signature  # type: ignore[attr-defined]
        cls.__init__ = __init__  # type: ignore[method-assign, assignment]
        if _native.kernels:
            _native.kernels.call_natively(cls)  # what C++ cannot run still reaches `__call__`

    def _declare(self, arguments: dict[str, Any]) -> None:
        self._keep(arguments)
        self._check()
        self._prepare()

    def _check(self) -> None:
        """Refuse arguments that are each right, but that do not go together."""

    def _check_positional(self, arguments: tuple[Any, ...]) -> None:
        """Refuse a mistake that shows only in the arguments that came by position."""

    def _describe(self, script: Script) -> None:
        """Read the sizes, ask for draws and add ops. It runs once for each kind of call."""
        raise NotImplementedError

    # Sharing programs ----------------------------------------------------------------------------

    def _split(self) -> tuple[Any, tuple[Any, ...]]:
        """What its programs are made for, and the arguments that are inputs to them."""
        declared, arguments = self._declared, self._arguments
        # As text, since 1, 1.0 and True are equal, but may not fill alike.
        settings = repr([arguments[name] for name in declared.settings])
        return (type(self), settings), tuple([arguments[name] for name in declared.numbers])

    def _with_numbers(self, numbers: tuple[Any, ...]) -> Any:
        """A copy to describe, with symbols in place of the arguments that are inputs."""
        names = self._declared.settings
        arguments = {name: self._arguments[name] for name in names}
        arguments |= zip(self._declared.numbers, numbers, strict=True)
        # Of augpad's own class, as the copy would lack the state of a user's subclass.
        symbolic: Any = object.__new__(self._declared.cls)
        vars(symbolic).update(arguments, _arguments=arguments)
        return symbolic

    # Printing and storing ------------------------------------------------------------------------

    def __repr__(self) -> str:
        shown = []
        for name, value in self._arguments.items():
            if name == "transforms":
                shown.append(repr(list(value)))
            elif (name == "p" and value is not None) or repr(value) != self._declared.shown[name]:
                shown.append(f"{name}={value!r}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def __reduce__(self) -> tuple[Any, ...]:
        subclass = None if type(self) is class_named(self._name) else type(self)
        own = (*self._arguments, "_arguments", "_pipeline", "_stream")
        added = {name: value for name, value in vars(self).items() if name not in own}
        counters = self._stream and self._stream.counters()
        state = {"arguments": storable(self._arguments), "counters": counters}
        return reduced(self._name, state, subclass, added)

    def _restore(self, arguments: dict[str, Any], counters: dict[str, Any] | None) -> None:
        self._declare(self._declared.bind((), from_storable(arguments)))
        if counters and self._stream:
            self._stream.restore(**counters)


def _check_nothing_is_ignored(cls: type[_Declaring]) -> None:
    calls_transform = cls._make_stage is foreign_stage
    ignored = [*_NEVER_CALLED, *["make_params", "transform"] * (not calls_transform)]
    defined = [name for name in ignored if name in vars(cls) and callable(getattr(cls, name))]
    if defined and cls._has_plain_call:
        raise TypeError(
            f"{cls.__name__} defines {defined[0]}, which augpad's {cls._name} would never call. "
            "For a step of your own, subclass augpad.Transform and define make_params and "
            "transform. Or subclass torchvision's step, which a Compose also takes."
        )


class Step(_Declaring, is_base=True):
    _: KW_ONLY
    layout: LayoutArgument = None
    inputs: InputsArgument = None


class SameKind(Step, is_base=True):
    """Tells type checkers that one input comes back as the kind it was."""

    if TYPE_CHECKING:

        @overload
        def __call__(self, image: Input, /, *, key: Any = None) -> Input: ...
        @overload
        def __call__(self, *inputs: Any, key: Any = None, **named: Any) -> Any: ...
        def __call__(self, *inputs: Any, key: Any = None, **named: Any) -> Any: ...


class Seeded(Step, is_base=True):
    _: KW_ONLY
    seed: SeedArgument = None


class RandomStep(SameKind, Seeded, is_base=True):
    """A step that draws."""

    _is_random = True


class ChangesValues(Step, is_base=True):
    """A step that moves no pixel, and so may change only some of the images."""

    _: KW_ONLY
    on: On | None = None


class MayImitate(Step, is_base=True):
    """A step whose pixels differ from those of torchvision's, unless it is told otherwise."""

    _: KW_ONLY
    like: Like | None = None


class RandomValueStep(RandomStep, ChangesValues, is_base=True):
    """A step that changes values by a draw."""
