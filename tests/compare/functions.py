"""Cases of `pad`, `crop`, `flip`, `pad_stack` and `pad_backward`."""

import numpy as np

import augpad

from . import arrays
from .steps import MODES
from .trial import FAILED

_COMPUTED = ("linear_ramp", "maximum", "minimum", "mean", "median")


def gradient(output, source):
    """In bfloat16, since the order of a gradient's sums and products is no promise."""
    import torch

    weights = (torch.arange(output.numel()) % 4).reshape(output.shape).to(output.dtype)
    return torch.autograd.grad(output, source, weights)[0].bfloat16().contiguous()


def any_function(dice, trial):
    """Calls one function several times, with now the arguments and now the array changed."""
    function, make_arguments = dice.pick(*_FUNCTIONS)
    trial.subject, rank = function.__name__, dice.pick(1, 2, 2, 3, 3, 3, 4, 0)
    kinds = ["array"] * 8 + ["masked", "list"] + ["tensor"] * 4 * dice.has_torch
    draws = {
        "kind": lambda: dice.pick(*kinds, *["leaf"] * dice.has_torch),
        "shape": lambda: tuple(_length(dice) for _ in range(rank)),
        "dtype": lambda: arrays.any_dtype(dice),
        "memory": lambda: arrays.any_memory(dice),
        "arguments": lambda: make_arguments(dice, rank),
    }
    now = {name: draw() for name, draw in draws.items()}
    for _ in range(dice.between(3, 6)):
        (arguments, options), source = now["arguments"], _source(dice, function, now)
        result = trial.call("function", function, source, *arguments, **options)
        if getattr(result, "grad_fn", None) and function is not augpad.pad_stack:
            trial.call("gradient", gradient, result, source)
        elif result is not FAILED and function in _TAKE_OUT and dice.chance(0.4):
            more = {"accumulate": True} if function is not augpad.pad and dice.chance(0.3) else {}
            out = _out(dice, now, source, tuple(result.shape))
            trial.call("function", function, source, *arguments, **options, out=out, **more)
        name = dice.pick(None, None, "shape", "arguments", "start", dice.pick(*draws))
        if name in draws:
            now[name] = draws[name]()
        elif name == "start" and function is augpad.crop:
            now["arguments"] = (_starts(dice, len(arguments[1])), arguments[1]), options


def _length(dice):
    return dice.mostly(dice.between(2, 7), 0, 1, 1, 17, p=0.88)


def _array(dice, now, shape):
    if now["kind"] == "list":
        return dice.values(shape, "i2").tolist()
    return arrays.of_kind(dice, now["kind"], shape, now["dtype"], now["memory"])


def _source(dice, function, now):
    shape = now["shape"]
    if function is augpad.pad_backward:
        return _array(dice, now, tuple(length + 4 for length in shape))
    if function is not augpad.pad_stack:
        return _array(dice, now, shape)
    ragged = now["arguments"][1].get("axes", range(dice.pick(1, len(shape))))
    shapes = [
        tuple(_length(dice) if axis in ragged else length for axis, length in enumerate(shape))
        for _ in range(dice.mostly(3, 0, 1, 6))
    ]
    return [_array(dice, now, each) for each in shapes]


def _out(dice, now, source, shape):
    if dice.chance(0.03):
        return source
    changes = {"memory": arrays.any_memory(dice), "kind": now["kind"].replace("list", "array")}
    if dice.chance(0.03):
        changes["dtype"] = "i2"
    elif now["memory"] == "swapped":
        changes["memory"] = "swapped"
    return _array(dice, now | changes, dice.mostly(shape, (*shape, 1), p=0.97))


def _axes(dice, rank):
    axes = dice.shuffled(range(rank))[: dice.between(1, 2)]
    return dice.mostly(tuple(axes), [axis - rank for axis in axes], (0, 0), (rank,), p=0.9)


def _modes(dice, count):
    return dice.mostly(dice.pick("constant", *MODES), [dice.pick(*MODES) for _ in range(count)])


def _fill(dice):
    return dice.mostly(dice.between(0, 1), 7, -1, 0.5, 300, (1, 2, 3), np.float32(2), p=0.6)


def _widths(dice, rank, greatest):
    options = {"axes": _axes(dice, rank)} if dice.chance(0.5) else {}
    count = len(options.get("axes", range(rank)))
    pairs = [(dice.between(0, greatest), dice.between(0, greatest)) for _ in range(count + 1)]
    forms = [pairs[0][0], pairs[0][0], pairs[0], pairs[1:], tuple(pairs[1:]), np.array(pairs[1:])]
    if not options and dice.chance(0.1):
        return {rank - 1: pairs[0]}, 1, options
    return dice.mostly(dice.pick(*forms), -1, 1.5, pairs, np.uint8(2), p=0.96), count, options


def _pad(dice, rank):
    widths, count, options = _widths(dice, rank, dice.mostly(3, 12) if rank < 3 else 3)
    mode = dice.mostly(_modes(dice, count), *_COMPUTED, "nearest", p=0.85)
    extras = {
        "constant": dice.pick({"fill": _fill(dice)}, {"constant_values": dice.pick(1, (1, 2))}),
        "reflect": {"reflect_type": dice.pick("even", "odd")},
        "linear_ramp": {"end_values": (4, 0)},
        "maximum": {"stat_length": 2},
    }
    if isinstance(mode, str) and dice.chance(0.5):
        options |= extras.get(mode, {})
    return (widths, mode), options


def _pad_backward(dice, rank):
    widths, count, options = _widths(dice, rank, 2)
    return (widths, _modes(dice, count)), options


def _starts(dice, count):
    starts = [dice.between(*dice.mostly((0, 2), (-9, 9), p=0.5)) for _ in range(count)]
    return dice.mostly(tuple(starts), starts, np.array(starts, int), -2, 2**40, 2**60, p=0.7)


def _crop(dice, rank):
    options = {"axes": _axes(dice, rank)} if dice.chance(0.4) else {}
    count = len(options.get("axes", range(dice.between(min(rank, 1), rank))))
    if dice.chance(0.6):
        options["mode"] = _modes(dice, count)
    if dice.chance(0.3):
        options["fill"] = _fill(dice)
    sizes = tuple(dice.mostly(dice.between(1, 5), 0, 12, 12, -1, p=0.9) for _ in range(count))
    return (_starts(dice, count), sizes), options


def _flip(dice, rank):
    return (dice.mostly(_axes(dice, rank), None, 0, -1, p=0.6),), {}


def _pad_stack(dice, rank):
    options = {"axes": _axes(dice, rank)} if dice.chance(0.4) else {}
    choices = {
        "mode": _modes(dice, len(options.get("axes", range(rank)))),
        "fill": _fill(dice),
        "multiple": dice.mostly(dice.between(1, 4), 0, p=0.95),
        "return_mask": True,
    }
    return (), options | {name: value for name, value in choices.items() if dice.chance(0.3)}


_TAKE_OUT = (augpad.pad, augpad.pad_backward)
_FUNCTIONS = (
    *[(augpad.pad, _pad)] * 4,
    *[(augpad.crop, _crop)] * 3,
    *[(augpad.pad_stack, _pad_stack)] * 2,
    (augpad.flip, _flip),
    (augpad.pad_backward, _pad_backward),
)
