"""The cases: each makes a few calls of one transform, plan, loader, data set or function."""

import dataclasses
import sys
import types
import warnings

import numpy as np

import augpad

from . import arrays, calls, functions
from .dice import Dice
from .steps import MODES, Make, any_pipeline
from .trial import FAILED, Trial, without_addresses

_STATE = ("format", "samples", "batch_size", "shuffle", "drop_last", "world_size", "seed")


def needs_torch(number):
    """The others must run before torch is imported, as they draw from NumPy's generator."""
    return number % 8 != 0


def run_case(number, released_pickles=None):
    if needs_torch(number):
        import torchvision  # noqa: F401 (what augpad does depends on what is imported)
    elif "torch" in sys.modules:
        raise RuntimeError(f"Case {number} must run before torch is imported.")
    dice, trial = Dice(number, needs_torch(number)), Trial(number, released_pickles)
    kinds = [transforms] * 11 + [plans] * 3 + [loaders, datasets] + [functions.any_function] * 4
    with warnings.catch_warnings(action="ignore"):
        dice.mostly(dice.pick(*kinds), modules if dice.has_torch else plans, p=0.99)(dice, trial)
    return trial


def _build(trial, recipe):
    trial.subject = recipe
    return trial.call("build", recipe.build)


def _keyed(dice, data, p):
    return {"key": calls.any_key(dice, data)} if dice.chance(p) else {}


def transforms(dice, trial):
    data = calls.any_data(dice)
    recipe = any_pipeline(dice, data)
    transform, history = _build(trial, recipe), [data]
    key_chance = dice.pick(0, 0, 0.5, 1)
    if transform is not FAILED and dice.chance(0.1):
        trial.call("repr", lambda: without_addresses(transform))
    for _ in range(dice.between(3, 6)):
        if transform is FAILED:
            return
        inputs, named = calls.make_call(dice, data)
        result = trial.call("call", transform, *inputs, **named, **_keyed(dice, data, key_chance))
        if result is FAILED and recipe.has_seeds():  # its streams may or may not have advanced
            transform = recipe.build()
        elif getattr(result, "grad_fn", None) and getattr(inputs[0], "requires_grad", False):
            trial.call("gradient", functions.gradient, result, inputs[0])
        elif dice.chance(0.04):
            transform = dice.pick(trial.reopen, trial.reopen, trial.copy)(transform)
        data = calls.next_data(dice, dice.pick(data, data, dice.pick(*history)))
        history.append(data)


def plans(dice, trial):
    data = calls.any_data(dice)
    transform = _build(trial, any_pipeline(dice, data, foreign_steps=0.01))
    for _ in range(2 * (transform is not FAILED)):
        inputs, named = calls.make_call(dice, data)
        plan = trial.call("sample", transform.sample, *inputs, **named, **_keyed(dice, data, 0.4))
        if plan is not FAILED and dice.chance(0.4):
            plan = dice.pick(trial.reopen, trial.reopen, trial.copy)(plan)
        if plan is FAILED:
            return
        trial.call("repr", plan.__repr__)
        result = trial.call("apply", plan.apply, *inputs, **named)
        if result is not FAILED:
            _invert(dice, trial, plan, data, result)
        other = calls.changed(dice, data, dice.pick("dtype", "kind", "form", "style", "memory"))
        inputs, named = calls.make_call(dice, other)
        trial.call("apply", plan.apply, *inputs, **named)
        data = calls.next_data(dice, data)


def _invert(dice, trial, plan, data, result):
    output = result
    if isinstance(result, (tuple, dict)):
        output = dice.pick(*(result.values() if isinstance(result, dict) else result))
    options = {"fill": dice.pick(1, 100, -1)} if dice.chance(0.3) else {}
    if isinstance(output, np.ndarray) and output.ndim > 1 and dice.chance(0.4):
        if data.layout[-1] == "C" and output.ndim > 2:  # as a network would give it
            shape = (*output.shape[:-3], 2, *output.shape[-3:-1])
            output = arrays.array(dice, (1,) * dice.between(0, 1) + shape, "f4")
        else:
            options["layout"] = data.layout
    trial.call("invert", plan.invert, dice.mostly(output, result, p=0.9), **options)


def loaders(dice, trial):
    data = calls.any_data(dice)
    layout = dice.pick("NHWC", "NHWC", "NHWC", "NCHW", "NHW", "N" + data.layout.replace("N", ""))
    roles = data.roles if data.roles[0] == "image" else ("image",)
    data = dataclasses.replace(
        data,
        layout=layout,
        roles=roles,
        declares_roles=len(roles) > 1 and dice.chance(0.95),
        lengths=data.lengths | {"N": dice.mostly(dice.between(3, 7), 0, 1, p=0.95)},
        kind=data.kind if data.kind == "tensor" else "array",
        is_list=False,
        form="positional",
    )
    columns = [_column(value, data.lengths["N"]) for value in calls.make_values(dice, data)]
    choices = {
        "shuffle": False,
        "drop_last": True,
        "device": "cpu" if dice.has_torch else None,
        "seed": dice.between(-1, 9),
    }
    options = {name: value for name, value in choices.items() if dice.chance(0.3)}
    if dice.chance(0.2):
        options |= {"rank": dice.between(0, 2), "world_size": 3, "seed": 4}
    if dice.chance(0.9):
        options["transform"] = any_pipeline(dice, data)
    options.setdefault("shuffle", True)  # the released default
    recipe = Make(augpad.Loader, *columns, batch_size=dice.between(2, 4), **options)
    loader = _build(trial, recipe)
    if loader is FAILED or trial.call("epoch", lambda: (len(loader), list(loader))) is FAILED:
        return
    if dice.chance(0.3):
        loader.sampler.set_epoch(dice.between(0, 9))
    if dice.chance(0.5):
        trial.call("first batch", lambda: next(iter(loader), None))
        state = loader.state_dict()
        trial.call(
            "state", lambda: [(state | {"format": 1})[n] for n in (*_STATE, "epoch", "batch")]
        )
        stored = trial.reopen(types.SimpleNamespace(state=state))  # unread: it may gain entries
        loader = recipe.build()
        trial.call("load the state", lambda: loader.load_state_dict(stored.state))
    if dice.chance(0.4):
        loader = dice.pick(trial.reopen, trial.reopen, trial.copy)(loader)
    if loader is not FAILED:
        trial.call("epoch", lambda: list(loader))


def _column(value, samples):
    if getattr(value, "ndim", 0) > 1:
        return value
    if isinstance(value, list) and value and hasattr(value[0], "__len__"):  # ragged targets
        return np.fromiter(map(np.asarray, value), object, samples)
    return list(range(samples)) if isinstance(value, int) else np.arange(samples)


def datasets(dice, trial):
    data = calls.any_data(dice)
    form = dice.pick("tuple", "list") if data.declares_roles else dice.pick("dict", "dict", "tuple")
    form = "dict" if not data.declares_roles and set(data.roles) - {"image", None} else form
    data = dataclasses.replace(data, form="positional" if len(data.roles) == 1 else form)
    sized = [data, data, calls.changed(dice, data, "lengths")]
    items = [calls.make_call(dice, each)[0][0] for each in sized]
    options = {"seed": dice.between(-1, 9)} if dice.chance(0.7) else {"seed": 0}
    recipe = Make(augpad.AugmentedDataset, tuple(items), any_pipeline(dice, data), **options)
    dataset = _build(trial, recipe)
    for _ in range(5):
        if dataset is FAILED:
            return
        if dice.chance(0.3):
            dataset.set_epoch(dice.between(0, 9))
        if trial.call("item", dataset.__getitem__, dice.between(-1, 2)) is FAILED:
            return
        if dice.chance(0.1):
            dataset = dice.pick(trial.reopen, trial.reopen, trial.copy)(dataset)


def modules(dice, trial):
    data = calls.any_data(dice)
    data = dataclasses.replace(data, kind=dice.pick("tensor", "leaf"))
    recipe = Make(augpad.nn.Augment, any_pipeline(dice, data))
    if dice.chance(0.3):
        recipe = Make(augpad.nn.Pad, dice.between(0, 3), dice.pick(*MODES), axes=(-2, -1))
        data = dataclasses.replace(data, roles=("image",), form="positional", is_list=False)
    module = _build(trial, recipe)
    for _ in range(3):
        if module is FAILED:
            return
        inputs, named = calls.make_call(dice, data)
        if trial.call("call", module.train(dice.chance(0.9)), *inputs, **named) is FAILED:
            return
        module = dice.pick(trial.reopen, trial.copy)(module)
