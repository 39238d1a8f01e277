"""Runs torchvision's own code for a stand-in, with the draws that its twin would make.

So the same seed gives an image and its mask one crop, even if only one of them goes this way.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..expr._streams import global_word, skip_global_words
from ..ops._choice import ChosenBranch
from ..ops._resample import Resample
from ..ops._warp import Warp
from ..run._plan import Plan
from ..steps._arguments import widths_of
from ._torchvision import their_module
from ._twins import FLIPS, twin_of

Params = dict[str, Any]
_ABOUT_PIXELS = ("antialias", "fill", "interpolation", "padding_mode")


def run_torchvisions(step: Any, inputs: tuple[Any, ...], leaves: Sequence[Any]) -> Any:
    """`leaves` are the images and targets among the inputs."""
    original = step._original()
    if not step._declared.cls._is_random:
        return original(*inputs)
    with _draws_of_twin(step, leaves, always=False) as (params, applies):
        own = vars(original)
        if params and step._is_v2:
            own["make_params"] = lambda flat: type(original).make_params(original, flat) | params
        elif params:
            own["get_params"] = lambda *_: _for_v1(step._plain_name, params, leaves[0])
        if applies is not None:
            own["p"] = float(applies)
        return original(*inputs)


def make_params(step: Any, leaves: Sequence[Any]) -> Params:
    """For v2's method of that name, so that it tells what a call would draw."""
    with _draws_of_twin(step, leaves, always=True) as (params, _):
        return step._base.make_params(step, leaves) | params


def run_chosen_members(step: Any, inputs: tuple[Any, ...], members_of: Callable[..., Any]) -> Any:
    """For a choice whose members could all be fused. `members_of` gives a branch's steps."""
    import torch

    twin, start = step._twin(), torch.get_rng_state()
    try:
        plan = twin.sample(_blank((4096, 4096)))
    except ValueError:  # a member wants another size
        torch.set_rng_state(start)
        return step._original()(*inputs)
    end, branch = torch.get_rng_state(), _value(plan, _op(plan, ChosenBranch).branch)
    torch.set_rng_state(start)
    skip_global_words(1 + sum(twin._pipeline.entries[0].step.global_words()[:branch]))
    result = members_of(branch, inputs)
    torch.set_rng_state(end)
    return result


@contextlib.contextmanager
def _draws_of_twin(
    step: Any, leaves: Sequence[Any], always: bool
) -> Iterator[tuple[Params, bool | None]]:
    """Gives the twin's geometry, and whether it applies, as far as these are known.

    Like a twin, it takes one word of torch's generator. All else is drawn from that word.
    """
    import torch

    start = torch.get_rng_state()
    drawn: tuple[Params, bool | None] = {}, None
    if read := _READERS.get(name := step._plain_name):
        arguments = {k: v for k, v in step._given().items() if k not in _ABOUT_PIXELS}
        arguments |= {"p": 1} if always and "p" in arguments else {}
        # For bad inputs and arguments, torchvision's step raises its own error.
        with contextlib.suppress(TypeError, ValueError, IndexError):
            twin, size = twin_of(name, arguments, step._is_v2), _size_of(leaves[0])
            plan = twin.sample(_blank(size))
            has_moved = plan.size != size or not np.allclose(plan.matrix, np.eye(3))
            drawn = read(plan, twin, size), (has_moved or twin.p == 1) if "p" in arguments else None
        torch.set_rng_state(start)
    word, end = global_word(), torch.get_rng_state()
    torch.default_generator.manual_seed(word)
    try:
        yield drawn
    finally:
        torch.set_rng_state(end)


def _size_of(leaf: Any) -> tuple[int, ...]:
    return tuple(their_module("transforms.v2.functional").get_size(leaf))


def _blank(size: Sequence[int]) -> Any:
    return np.broadcast_to(np.uint8(0), (*size, 3))


def _op(plan: Plan, kind: type) -> Any:
    return next(op for op in plan._samples[0][0].program.ops if isinstance(op, kind))


def _value(plan: Plan, number: Any) -> Any:
    return np.asarray(plan._samples[0][0].values()(number)).item()


def _corner(plan: Plan) -> tuple[int, int]:
    """The row and the column of the output at which the image starts."""
    return round(plan.matrix[1, 2]), round(plan.matrix[0, 2])


def _crop(plan: Plan, twin: Any, size: Sequence[int]) -> Params:
    starts, widths = [], widths_of(twin.padding, "HW").values()
    for corner, length, side, pad in zip(_corner(plan), size, plan.size, widths, strict=True):
        starts.append(pad[0] + max(side - length - sum(pad), 0) - corner)
    return dict(zip(("top", "left", "height", "width"), (*starts, *plan.size), strict=True))


def _zoom_out(plan: Plan, twin: Any, size: Sequence[int]) -> Params:
    (top, left), (height, width) = _corner(plan), np.subtract(plan.size, size).tolist()
    return {"padding": [left, top, width - left, height - top]}


def _window(plan: Plan, twin: Any, size: Sequence[int]) -> Params:
    rows, columns = _op(plan, Resample).axes.values()
    numbers = rows.first, columns.first, rows.length, columns.length
    names = "top", "left", "height", "width"
    return {name: _value(plan, x) for name, x in zip(names, numbers, strict=True)}


def _turn(plan: Plan, twin: Any, size: Sequence[int]) -> Params:
    drawn = {name: _value(plan, number) for name, number in _op(plan, Warp).drawn.items()}
    if twin._name == "RandomRotation":
        return drawn
    return {
        "angle": drawn["angle"],
        "translate": (drawn.get("shift x", 0), drawn.get("shift y", 0)),
        "scale": drawn.get("scale", 1.0),
        "shear": (drawn.get("shear x", 0.0), drawn.get("shear y", 0.0)),
    }


def _perspective(plan: Plan, twin: Any, size: Sequence[int]) -> Params:
    """torchvision's coefficients take the output to the source, in pixel edges."""
    to_edges = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    matrix = to_edges @ np.linalg.inv(to_edges @ plan.matrix)
    return {"coefficients": (matrix / matrix[2, 2]).ravel()[:8].tolist()}


def _for_v1(name: str, params: Params, image: Any) -> Any:
    """What the first version's `get_params` returns."""
    if name != "RandomPerspective":
        return params["angle"] if name == "RandomRotation" else tuple(params.values())
    height, width = _size_of(image)
    ends = np.array([[0, 0, 1], [width, 0, 1], [width, height, 1], [0, height, 1]])
    starts = ends @ np.reshape([*params["coefficients"], 1], (3, 3)).T
    return (starts[:, :2] / starts[:, 2:]).tolist(), ends[:, :2].tolist()


_READERS: dict[str, Callable[[Plan, Any, Sequence[int]], Params]] = {
    **dict.fromkeys(FLIPS, lambda *_: {}),
    "RandomAffine": _turn,
    "RandomCrop": _crop,
    "RandomPerspective": _perspective,
    "RandomResize": lambda plan, *_: {"size": [min(plan.size)]},
    "RandomResizedCrop": _window,
    "RandomRotation": _turn,
    "RandomShortestSize": lambda plan, *_: {"size": plan.size},
    "RandomZoomOut": _zoom_out,
    "ScaleJitter": lambda plan, *_: {"size": plan.size},
}
