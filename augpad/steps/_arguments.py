"""The kinds of arguments that steps declare. Each check gives plain data that cannot change."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, SupportsIndex, TypeAlias

import numpy as np

from ..batch._fields import ROLES, Roles
from ..batch._layout import SPATIAL, check_layout
from ..expr._streams import as_seed
from ..ops._gather import INDEX_MODES
from ..ops._window import Outside
from ..support._arguments import as_int, as_ints, is_sequence
from ..support._fills import FixedDict, as_fill
from ._declaration import Argument

Inputs: TypeAlias = Sequence[str | None] | Mapping[str, str | None] | None

MAX_LENGTH = 2**48
_PLAIN = frozenset((int, float))


def _lengths(values: Any, name: str) -> tuple[int, ...]:
    lengths = as_ints(values, name)
    if any(abs(length) > MAX_LENGTH for length in lengths):
        raise ValueError(f"{name}={values} is too large: the limit is 2**48.")
    return lengths


def as_size(size: Any, name: str = "size", least: int = 1) -> int | tuple[int, ...]:
    if type(size) is int and least <= size <= MAX_LENGTH:
        return size
    lengths = _lengths(size, name)
    if not 1 <= len(lengths) <= 3 or min(lengths) < least:
        raise ValueError(
            f"{name}={size} must be one int or one per spatial axis, each {least} or more."
        )
    return lengths if len(lengths) > 1 else lengths[0]


def as_padding(padding: Any, name: str) -> int | tuple[int, ...] | dict[str, Any]:
    if not isinstance(padding, Mapping):
        widths = _lengths(padding, name)
        if len(widths) in (1, 2, 4):
            return widths if len(widths) > 1 else widths[0]
    elif all(axis in tuple(SPATIAL) for axis in padding):
        pairs = {axis: _lengths(value, name) for axis, value in padding.items()}
        if all(len(pair) in (1, 2) for pair in pairs.values()):
            return FixedDict(
                {axis: pair if len(pair) > 1 else pair[0] for axis, pair in pairs.items()}
            )
    raise ValueError(
        f"padding={padding} must be an int, (left_right, top_bottom), (left, top, right, bottom), "
        'or a dict by axis such as {"H": 4, "W": (2, 6)}.'
    )


def widths_of(padding: Any, axes: Iterable[str]) -> dict[str, tuple[int, int]]:
    """The (before, after) of `axes`, and of any other axis that a checked padding grows."""
    if not isinstance(padding, (tuple, dict)):
        return dict.fromkeys(axes, (0, 0) if padding is None else (padding, padding))
    if isinstance(padding, tuple):
        left, top, right, bottom = padding if len(padding) == 4 else padding * 2
        padding = {"H": (top, bottom), "W": (left, right)}
    pairs = {axis: n if isinstance(n, tuple) else (n, n) for axis, n in padding.items()}
    return dict.fromkeys(axes, (0, 0)) | {axis: pair for axis, pair in pairs.items() if any(pair)}


def as_roles(inputs: Any) -> Roles | None:
    if inputs is None:
        return None
    if isinstance(inputs, Mapping):
        if not all(isinstance(k, str) and (v is None or v in ROLES) for k, v in inputs.items()):
            raise ValueError(
                f"inputs={inputs!r} must give each name a role: one of {', '.join(ROLES)}, or "
                "None for those that pass through."
            )
        return FixedDict(inputs)
    roles = (inputs,) if isinstance(inputs, str) else tuple(inputs)
    if not any(roles) or not all(role is None or role in ROLES for role in roles):
        raise ValueError(
            f"inputs={inputs!r} must give each position a role: one of {', '.join(ROLES)}, or "
            "None for those that pass through."
        )
    return roles


def as_flag(value: Any, name: str) -> bool:
    if not isinstance(value, (int, np.bool_)):
        raise TypeError(f"{name} must be True or False, but got {value!r}.")
    return bool(value)


def as_floats(values: Any, name: str) -> tuple[float, ...]:
    # Plain numbers come first, as a step that is built for each call needs them to be quick.
    if type(values) is float and math.isfinite(values):
        return (values,)
    listed = values if type(values) in (tuple, list) else (values,)
    if listed and _PLAIN.issuperset(map(type, listed)) and all(map(math.isfinite, listed)):
        return tuple(map(float, listed))
    try:
        plain = as_fill(np.ravel(values.tolist()) if hasattr(values, "tolist") else values)
    except TypeError:
        raise TypeError(f"{name} must hold numbers, but got {values!r}.") from None
    listed = plain if isinstance(plain, tuple) else (plain,)
    if not all(isinstance(value, numbers.Real) and math.isfinite(value) for value in listed):
        raise ValueError(f"{name} must hold finite numbers, but got {values!r}.")
    return tuple([float(value) for value in listed])


def as_swaps(pairs: Any, name: str) -> tuple[tuple[int, int], ...]:
    swaps = tuple([as_ints(pair, name) for pair in pairs])
    joints = [as_int(joint, name) for pair in swaps for joint in pair]
    if any(len(pair) != 2 for pair in swaps) or len({j for j in joints if j >= 0}) < len(joints):
        raise ValueError(
            f"swap_keypoints={pairs} must be (left, right) pairs of indices, with no joint twice."
        )
    return tuple([(pair[0], pair[1]) for pair in swaps])


def _as_names(fields: object, name: str) -> tuple[str, ...]:
    are_several = isinstance(fields, Iterable) and not isinstance(fields, str)
    names = tuple(fields) if are_several else (fields,)  # type: ignore[arg-type]
    if not all(isinstance(each, str) for each in names):
        raise TypeError(f'{name} must be names, such as ["category_ids"], but got {fields!r}.')
    return tuple(map(str, names))


def as_axes(axes: Any, name: str) -> str:
    letters = list(axes) if isinstance(axes, Iterable) else []
    if not letters or len(set(letters) & set(SPATIAL)) < len(letters):
        raise ValueError(f'{name}={axes!r} must name some of D, H and W once each, as in "HW".')
    return "".join(letters)


def _as_address(on: Any, name: str) -> tuple[str | int, ...]:
    given = list(on) if is_sequence(on) else [on]
    labels = [str(x) if isinstance(x, str) else as_int(x, f"A position in {name}") for x in given]
    if not labels or any(isinstance(label, int) and label < 0 for label in labels):
        raise ValueError(
            f'{name}={on!r} must be the name of an image, such as "left", its position from 0 on, '
            "or a list of those."
        )
    return tuple(labels)


def as_labels_getter(getter: Any, name: str) -> Any:
    if not (callable(getter) or getter == "default"):
        raise ValueError(
            f'{name} must be "default", a function or None, but got {getter!r}. Give the names of '
            "entries in fields."
        )
    return getter


def _as_probability(p: Any, name: str) -> float:
    values = as_floats(p, name)
    if len(values) > 1 or not 0 <= values[0] <= 1:
        raise ValueError(f"{name} is a probability, so it must be from 0 to 1, but got {p!r}.")
    return values[0]


# Arguments with limits of their own --------------------------------------------------------------


def number(least: float, most: float = math.inf, is_input: bool = True) -> Argument:
    def check(value: Any, name: str) -> float:
        values = as_floats(value, name)
        if len(values) != 1 or not least <= values[0] <= most:
            wanted = f", {least:g} or more" if most == math.inf else f" from {least:g} to {most:g}"
            raise ValueError(f"{name} must be one number{wanted}, but got {value!r}.")
        return values[0]

    return Argument(check, is_input)


def whole_number(least: int, most: float = math.inf, is_input: bool = False) -> Argument:
    def check(value: Any, name: str) -> int:
        count = as_int(value, name)
        if not least <= count <= most:
            wanted = f"{least} or more" if most == math.inf else f"from {least} to {most}"
            raise ValueError(f"{name} must be {wanted}, but got {count}.")
        return count

    return Argument(check, is_input)


def interval(
    least: float, most: float, is_input: bool = True, may_be_one: bool = False
) -> Argument:
    """A pair `(low, high)`. With `may_be_one`, a single number `x` stands for `(x, x)`."""

    def check(value: Any, name: str) -> tuple[float, float]:
        values = as_floats(value, name)
        if len(values) not in (2, 2 - may_be_one) or not least <= values[0] <= values[-1] <= most:
            raise ValueError(
                f"{name}={value} must be {'a number or ' * may_be_one}a pair (least, greatest), "
                f"from {least:g} to {most:g}."
            )
        return values[0], values[-1]

    return Argument(check, is_input)


def symmetric_interval(most: float) -> Argument:
    """A pair `(low, high)`, for which a single number `x` stands as `(-x, x)`."""

    def check(value: Any, name: str) -> tuple[float, float]:
        values = as_floats(value, name)
        low, high = 0.0 - values[0] if len(values) == 1 else values[0], values[-1]
        if len(values) > 2 or not -most <= low <= high <= most:
            raise ValueError(
                f"{name}={value} must be a pair (least, greatest), or a number x of 0 or more for "
                f"(-x, x), up to {most:g}."
            )
        return low, high

    return Argument(check, is_input=True)


def whole_interval(least: int, most: int, is_input: bool = True) -> Argument:
    """A pair of ints `(low, high)`, for which a single `n` stands as `(n, n)`."""

    def check(value: Any, name: str) -> tuple[int, int]:
        ends = as_ints(value, name)
        if len(ends) not in (1, 2) or not least <= ends[0] <= ends[-1] <= most:
            raise ValueError(
                f"{name}={value} must be an int or a pair (least, greatest), from {least} to "
                f"{most}."
            )
        return ends[0], ends[-1]

    return Argument(check, is_input)


def one_of(*options: str, text: str = "") -> Argument:
    def check(value: Any, name: str) -> str:
        if not isinstance(value, str) or value not in options:
            raise ValueError(
                f"{name}={value!r} is not supported. Use one of: {', '.join(options)}."
            )
        return str(value)

    return Argument(check, text=text)


# Arguments that many steps share -----------------------------------------------------------------

Lengths: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Range: TypeAlias = float | Iterable[float]

Flag = Annotated[bool, Argument(as_flag)]
Probability = Annotated[float, Argument(_as_probability, True, "The probability, for each sample.")]
Size = Annotated[
    Lengths,
    Argument(
        as_size,
        True,
        "The output's size: one int for every spatial axis, or `(height, width)`, with the depth "
        "first for a volume.",
    ),
]
Padding = Annotated[
    Lengths | Mapping[str, Lengths],
    Argument(
        as_padding,
        True,
        "One width for every side, `(left_right, top_bottom)`, `(left, top, right, bottom)`, or a "
        'dict by axis such as `{"H": 4, "W": (2, 6)}`. A negative width crops.',
    ),
]
BorderFill = Annotated[
    Any,
    Argument(
        as_fill,
        text="The constant border: a number, one per channel, or a dict by type as in torchvision. "
        "It is in the units that the image has at this step.",
    ),
]
PaddingMode = Annotated[
    str,
    one_of(
        *INDEX_MODES,
        text='What lies outside the image: `"constant"`, `"edge"`, `"reflect"`, `"symmetric"` or '
        '`"wrap"`.',
    ),
]
MaskFill = Annotated[
    Any,
    Argument(
        as_fill,
        text="A constant border for masks, in every mode, or a dict of those by type. "
        "By default masks follow the image's mode, with 0 as the constant.",
    ),
]
Swaps = Annotated[
    Any,
    Argument(
        as_swaps,
        text="Pairs of joints that trade places when the image is mirrored, such as `[(1, 2)]` for "
        "the left and the right eye.",
    ),
]

FindsLabels = Annotated[
    Any,
    Argument(
        as_labels_getter,
        text='"default" takes the entry "labels", or else any whose name has "label" in it, or '
        "else the first positional input that has rows and no role. A function is given the "
        "inputs, and returns the labels or a tuple of several. None says there are none.",
    ),
]
FieldNames = Annotated[
    Iterable[str],
    Argument(
        _as_names,
        text="The names of further keywords or dict entries that have a row for each box, such as "
        '`["category_ids"]`. They hold for the other steps of the `Compose` too.',
    ),
]

On = Annotated[
    str | int | Sequence[str | int],
    Argument(
        _as_address,
        text="The name or the position of the only image that it changes, or several. By default "
        "it changes all.",
    ),
]
Like = Annotated[
    str,
    one_of(
        "torchvision",
        "torchvision.v2",
        text='`"torchvision"` or `"torchvision.v2"`, for that library\'s result where augpad\'s '
        "own differs. An array then gets what a PIL image would.",
    ),
]
LayoutArgument = Annotated[
    str | None,
    Argument(
        lambda layout, _: check_layout(layout),
        text='One letter per axis, such as `"NHWC"`. By default it is read from the shape.',
    ),
]
InputsArgument = Annotated[
    Any,
    Argument(
        lambda inputs, _: as_roles(inputs),
        text='The role of each input, by position or by name, such as `("image", "mask")`.',
    ),
]
SeedArgument = Annotated[
    Any,
    Argument(
        lambda seed, _: as_seed(seed), text="An int or a generator that makes the draws repeatable."
    ),
]


def outside_of(step: Any) -> Outside:
    """For a step that declares `padding_mode`, `fill` and `mask_fill`."""
    return Outside(step.padding_mode, step.fill, step.mask_fill)
