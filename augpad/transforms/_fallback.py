"""Runs torchvision's own code for a stand-in, with the draws that its twin would make.

So the same seed gives an image and its mask one crop, even if only one of them goes this way.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..expr._streams import global_word, skip_global_words
from ..ops._choice import ChosenBranch
from ..ops._indexing import Indexing
from ..ops._paste import PasteBox
from ..ops._resample import Resample
from ..ops._warp import Warp
from ..run._plan import Plan, sample_plan
from ..steps._arguments import widths_of
from ._torchvision import their_module
from ._twins import FLIPS, twin_of

Params = dict[str, Any]
_ABOUT_PIXELS = ("antialias", "fill", "interpolation", "padding_mode", "value")


def call_without_hooks(original: Any, inputs: tuple[Any, ...]) -> Any:
    """The stand-in has already run the module's hooks, which its original shares."""
    return getattr(original, "forward", original)(*inputs)


def run_torchvisions(step: Any, inputs: tuple[Any, ...], leaves: Sequence[Any]) -> Any:
    """`leaves` are the images and targets among the inputs."""
    original = step._original()
    if not step._declared.cls._is_random:
        return call_without_hooks(original, inputs)
    with _draws_of_twin(step, leaves, always=False) as (params, applies):
        own = vars(original)
        if params and step._is_v2:
            own["make_params"] = lambda flat: type(original).make_params(original, flat) | params
        elif params:
            own["get_params"] = lambda *_, **__: _for_v1(step._plain_name, params, leaves[0])
        if applies is not None:
            own["p"] = float(applies)
        return call_without_hooks(original, inputs)


def make_params(step: Any, leaves: Sequence[Any]) -> Params:
    """For v2's method of that name, so that it tells what a call would draw."""
    with _draws_of_twin(step, leaves, always=True) as (params, _):
        return step._base.make_params(step, leaves) | params


def run_chosen_members(step: Any, inputs: tuple[Any, ...], members_of: Callable[..., Any]) -> Any:
    """For a choice whose members could all be fused. `members_of` runs a branch's steps.

    Like its twin, it takes a word for the choice, and those of every branch, chosen or not.
    """
    twin = step._twin()
    try:
        plan = sample_plan(twin, (_blank((4096, 4096)),), None, word=global_word())
    except ValueError:  # a member wants another size
        return call_without_hooks(step._original(), inputs)
    (branch,) = _values(plan, _op(plan, ChosenBranch).branch)
    words = twin._pipeline.entries[0].step.global_words()
    skip_global_words(sum(words[:branch]))
    result = members_of(branch, inputs)
    skip_global_words(sum(words[branch + 1 :]))
    return result


@contextlib.contextmanager
def _draws_of_twin(
    step: Any, leaves: Sequence[Any], always: bool
) -> Iterator[tuple[Params, bool | None]]:
    """Gives the twin's geometry, and whether it applies, as far as these are known.

    Like a twin, it takes one word of torch's generator. All else is drawn from that word.
    """
    from ._own_generator import OwnGenerator

    word, params, applies = global_word(), {}, None
    with OwnGenerator(word):
        if read := _READERS.get(name := step._plain_name):
            arguments = {k: v for k, v in step._given().items() if k not in _ABOUT_PIXELS}
            arguments |= {"p": 1} if always and "p" in arguments else {}
            # For bad inputs and arguments, torchvision's step raises its own error.
            with contextlib.suppress(TypeError, ValueError, IndexError):
                twin, size = twin_of(name, arguments, step._is_v2), _size_of(leaves[0])
                plan = sample_plan(twin, (_blank(size),), None, word=word)
                params = read(plan, step, leaves[0])
                applies = twin.p == 1 or _has_applied(plan, size) if "p" in arguments else None
        yield params, applies


def _has_applied(plan: Plan, size: Sequence[int]) -> bool:
    if erasing := _op(plan, PasteBox):
        return any(_values(plan, erasing.when))
    return plan.size != size or not np.allclose(plan.matrix, np.eye(3))


def _size_of(leaf: Any) -> tuple[int, ...]:
    return tuple(their_module("transforms.v2.functional").get_size(leaf))


def _blank(size: Sequence[int]) -> Any:
    return np.broadcast_to(np.uint8(0), (*size, 3))


def _op(plan: Plan, kind: type) -> Any:
    return next((op for op in plan._samples[0][0].program.ops if isinstance(op, kind)), None)


def _values(plan: Plan, *numbers: Any) -> list[Any]:
    values = plan._samples[0][0].values()
    return [np.asarray(values(number)).item() for number in numbers]


def _corner(plan: Plan) -> tuple[int, int]:
    """The row and the column of the output at which the image starts."""
    return round(plan.matrix[1, 2]), round(plan.matrix[0, 2])


def _crop(plan: Plan, step: Any, image: Any) -> Params:
    starts, size = [], _size_of(image)
    widths = widths_of(plan._transform.padding, "HW").values()
    for corner, length, side, pad in zip(_corner(plan), size, plan.size, widths, strict=True):
        starts.append(pad[0] + max(side - length - sum(pad), 0) - corner)
    return dict(zip(("top", "left", "height", "width"), (*starts, *plan.size), strict=True))


def _zoom_out(plan: Plan, step: Any, image: Any) -> Params:
    (top, left), (height, width) = _corner(plan), np.subtract(plan.size, _size_of(image)).tolist()
    return {"padding": [left, top, width - left, height - top]}


def _window(plan: Plan, step: Any, image: Any) -> Params:
    rows, columns = _op(plan, Resample).axes.values()
    numbers = rows.first, columns.first, rows.length, columns.length
    names = "top", "left", "height", "width"
    return dict(zip(names, _values(plan, *numbers), strict=True))


def _turn(plan: Plan, step: Any, image: Any) -> Params:
    numbers = _op(plan, Warp).drawn
    drawn = dict(zip(numbers, _values(plan, *numbers.values()), strict=True))
    if step._plain_name == "RandomRotation":
        return drawn
    return {
        "angle": drawn["angle"],
        "translate": (drawn.get("shift x", 0), drawn.get("shift y", 0)),
        "scale": drawn.get("scale", 1.0),
        "shear": (drawn.get("shear x", 0.0), drawn.get("shear y", 0.0)),
    }


def _elastic(plan: Plan, step: Any, image: Any) -> Params:
    """torchvision's displacements are x and y, in halves of the image's sides."""
    import torch

    (height, width), warp = plan.size, _op(plan, Warp)
    indexing = Indexing(_blank(plan.size), plan._samples[0][0].values())
    moved = warp.map.positions(indexing, (height, width), 2) if warp else None
    still = np.meshgrid(np.arange(width), np.arange(height))
    places = [np.reshape(whole + part, plan.size) for whole, part in moved] if moved else still
    shifts = np.moveaxis(np.subtract(places, still), 0, -1) * 2 / (width, height)
    return {"displacement": torch.tensor(shifts[None], dtype=torch.float32)}


def _erased(plan: Plan, step: Any, image: Any) -> Params:
    import torch

    if not (step._is_v2 or isinstance(image, torch.Tensor)):
        raise TypeError("The first version erases only tensors.")
    rows, columns = _op(plan, PasteBox).sides.values()
    top, height, left, width = _values(plan, *rows, *columns)
    if step.value is None or step.value == "random":
        channels = their_module("transforms.v2.functional").get_dimensions(image)[0]
        value = torch.randn(channels, height, width)
    else:
        value = torch.tensor(step.value, dtype=torch.float32).reshape(-1, 1, 1)
    return {"i": top, "j": left, "h": height, "w": width, "v": value}


def _perspective(plan: Plan, step: Any, image: Any) -> Params:
    """torchvision's coefficients take the output to the source, in pixel edges."""
    to_edges = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    matrix = to_edges @ np.linalg.inv(to_edges @ plan.matrix)
    return {"coefficients": (matrix / matrix[2, 2]).ravel()[:8].tolist()}


def _for_v1(name: str, params: Params, image: Any) -> Any:
    """What the first version's `get_params` returns."""
    if name != "RandomPerspective":
        values = tuple(params.values())
        return values if len(values) > 1 else values[0]
    height, width = _size_of(image)
    ends = np.array([[0, 0, 1], [width, 0, 1], [width, height, 1], [0, height, 1]])
    starts = ends @ np.reshape([*params["coefficients"], 1], (3, 3)).T
    return (starts[:, :2] / starts[:, 2:]).tolist(), ends[:, :2].tolist()


_READERS: dict[str, Callable[[Plan, Any, Any], Params]] = {
    "ElasticTransform": _elastic,
    "RandomErasing": _erased,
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
