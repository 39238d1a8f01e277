"""Random pipelines, as recipes that can be built more than once."""

import numpy as np

import augpad

from . import foreign

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


class Make:
    """A call of a constructor, whose arguments may be further `Make`s or lists of them."""

    def __init__(self, constructor, *arguments, **options):
        self.constructor, self.arguments, self.options = constructor, arguments, options

    def __repr__(self):
        shown = [*map(repr, self.arguments), *(f"{k}={v!r}" for k, v in self.options.items())]
        return f"{self.constructor.__name__}({', '.join(shown)})"

    def build(self):
        options = {name: _built(value) for name, value in self.options.items()}
        return self.constructor(*map(_built, self.arguments), **options)

    def parts(self):
        """Itself and, at any depth, its steps."""
        yield self
        for step in self.arguments[0] if self.constructor is augpad.Compose else ():
            yield from step.parts() if isinstance(step, Make) else [step]

    def has_seeds(self):
        return any("seed" in part.options for part in self.parts() if isinstance(part, Make))


def _built(value):
    if type(value) is list:
        return [_built(item) for item in value]
    return value.build() if isinstance(value, Make) else value


def any_pipeline(dice, data, foreign_steps=0.08):
    """A transform that mostly suits the data."""
    steps = [_geometry(dice, data) for _ in range(dice.pick(0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4))]
    values = [_to_tensor(dice)] if dice.has_torch and dice.chance(0.4) else []
    values += [_normalize(dice, data)] * dice.chance(0.3) + [_cutout(dice, data)] * dice.chance(0.2)
    if dice.chance(0.03):
        values.append(dice.pick(_normalize, _cutout)(dice, data))
    steps = dice.shuffled(steps + values) if dice.chance(0.25) else steps + values
    if steps and dice.chance(0.02):
        steps[0] = _spoiled(dice, steps[0])
    if dice.chance(foreign_steps):
        steps.insert(dice.between(0, len(steps)), _foreign(dice))
    if len(steps) > 1 and dice.chance(0.2):
        first, last = sorted([dice.between(0, len(steps)), dice.between(0, len(steps))])
        steps[first:last] = [Make(augpad.Compose, steps[first:last], **_seed(dice, 0.3))]
    settings = {"layout": data.layout} if data.declares_layout else {}
    settings |= {"inputs": data.roles} if data.declares_roles else {}
    own = [step for step in steps if isinstance(step, Make)]
    if len(steps) == len(own) == 1 and dice.chance(0.7):
        own[0].options = settings | own[0].options
        return own[0]
    if own and dice.chance(0.15):  # a step with settings of its own, often a segment of its own
        step, name = dice.pick(own[0], dice.pick(*own)), dice.pick("layout", "inputs")
        step.options.setdefault(name, data.layout if name == "layout" else data.roles)
        if step is own[0] and dice.chance(0.5):
            settings.pop(name, None)
    return Make(augpad.Compose, steps, **settings, **_seed(dice, 0.4))


def _seed(dice, p=0.12):
    if not dice.chance(p):
        return {}
    number = dice.between(0, 9)
    others = [-3, 2**64 - 1, np.int32(5), Make(_numpy_generator, number)]
    others += [Make(_torch_generator, number)] * dice.has_torch
    return {"seed": dice.mostly(number, *others)}


def _numpy_generator(seed):
    return np.random.Generator(np.random.PCG64(seed))


def _torch_generator(seed):
    import torch

    return torch.Generator().manual_seed(seed)


def _size(dice, data, least, greatest):
    sizes = [dice.between(least, greatest) for _ in data.spatial]
    return dice.mostly(sizes[0], tuple(sizes), tuple(sizes), sizes, np.array(sizes), p=0.5)


def _padding(dice, data):
    least, greatest = dice.mostly((0, 4), (-2, 3), (-2, 3), (0, 20), (0, 1))
    a, b, c, d = (dice.between(least, greatest) for _ in range(4))
    by_axis = {axis: dice.pick(a, (b, c), [d, a]) for axis in data.spatial if dice.chance(0.7)}
    return dice.mostly(a, (a, b), (a, b, c, d), [a, b, c, d], [a], np.int16(a), by_axis, p=0.5)


def _fill(dice, data):
    channels = data.lengths["C"] if "C" in data.layout else 1
    each = tuple(dice.between(0, 127) for _ in range(channels))
    rare = [None, 0.5, -1, 255, 300, True, float("nan"), np.array(each), {"others": 9}]
    rare.append({np.ndarray: each, "others": 1})
    if dice.has_torch:
        import torch
        from PIL import Image
        from torchvision import tv_tensors

        rare.append({tv_tensors.Image: 3, tv_tensors.Mask: 1, torch.Tensor: 5, Image.Image: 7})
    return dice.pick(1, dice.between(0, 127), each, each, dice.pick(*rare))


def _outside(dice, data):
    options = {"padding_mode": dice.pick(*MODES)} if dice.chance(0.6) else {}
    if dice.chance(0.35):
        options["fill"] = _fill(dice, data)
    if dice.chance(0.3 if {"mask", "masks"} & set(data.roles) else 0.02):
        options["mask_fill"] = dice.mostly(1, 0, 255, 255, -1, p=0.4)
    return options


def _probability(dice):
    return {"p": dice.pick(0, 1, 1, 0.3, 0.9)} if dice.chance(0.4) else {}


def _geometry(dice, data):
    return dice.pick(_pad_crop, _pad_crop, _pad, _crop, _crop, _pad_to, _flip, _flip, _flip)(
        dice, data
    )


def _pad_crop(dice, data):
    options = _outside(dice, data) | _seed(dice)
    if dice.chance(0.03):
        return Make(foreign.FourPixels, **options)
    if dice.chance(0.25):
        options["size"] = _size(dice, data, 2, 9)
    return Make(augpad.PadCrop, dice.mostly(_padding(dice, data), 10**9, p=0.99), **options)


def _pad(dice, data):
    return Make(augpad.Pad, _padding(dice, data), **_outside(dice, data))


def _crop(dice, data):
    options = _outside(dice, data)
    if dice.chance(0.4):
        return Make(augpad.CenterCrop, _size(dice, data, 1, 16), **options)
    if dice.chance(0.4):
        options["padding"] = _padding(dice, data)
    if dice.chance(0.5):
        options["pad_if_needed"] = True
    size = _size(dice, data, 1, 16 if "pad_if_needed" in options else 6)
    return Make(augpad.RandomCrop, size, **options, **_seed(dice))


def _pad_to(dice, data):
    goals = {"size": _size(dice, data, 1, 18), "multiple": _size(dice, data, 1, 8), "square": True}
    names = dice.shuffled(goals)[: dice.pick(1, 1, 2, 3)]
    anchor = dice.pick("center", "start", "end", "random", "random")
    options = {name: goals[name] for name in names} | _outside(dice, data) | _seed(dice)
    return Make(augpad.PadTo, anchor=anchor, **options)


def _flip(dice, data):
    options = _probability(dice) | _seed(dice)
    if dice.chance(0.25):
        axes = dice.shuffled(dice.mostly(data.spatial, "DHW", p=0.97))[: dice.between(1, 3)]
        return Make(augpad.RandomFlip, dice.pick(axes, "".join(axes)), **options)
    if dice.chance(0.3):
        return Make(augpad.RandomVerticalFlip, **options)
    if "keypoints" in data.roles and dice.chance(0.5):
        options["swap_keypoints"] = dice.pick([(0, 1)], [(2, 0)], [[0, 1], [2, 3]])
    if "p" not in options and dice.chance(0.08):
        options["alternate"] = True
    return Make(augpad.RandomHorizontalFlip, **options)


def _cutout(dice, data):
    options = _probability(dice) | _seed(dice)
    if dice.chance(0.5):
        options["fill"] = _fill(dice, data)
    return Make(augpad.Cutout, _size(dice, data, 0, 9), **options)


def _to_tensor(dice):
    import torch

    options = {}
    if dice.chance(0.35):
        floats = torch.float16, torch.bfloat16, torch.float32, torch.float64
        options["dtype"] = dice.pick(*floats, *floats, torch.uint8, torch.int32, torch.int64)
    if dice.chance(0.2):
        options["memory_format"] = dice.pick(torch.channels_last, torch.contiguous_format)
    return Make(augpad.ToTensor, **options)


def _normalize(dice, data):
    channels = data.lengths["C"] if "C" in data.layout else 1
    mean, std = ([dice.between(1, 99) / 100 for _ in range(channels)] for _ in range(2))
    options = {}
    if dice.chance(0.15):
        options["scale"] = dice.pick(1, 1, 0.5, 1 / 255)
    mean = dice.mostly(dice.pick(mean, tuple(mean), mean[0]), np.array(mean), 0, 125, p=0.9)
    return Make(augpad.Normalize, mean, dice.pick(std, std, std[0], 1), **options)


def _foreign(dice):
    functions = [foreign.identity] * 4 + [foreign.as_tensor] * dice.has_torch
    functions += [foreign.drop_first_entry, foreign.last_axis_first, foreign.draw_globally]
    return dice.mostly(dice.pick(*functions), Make(foreign.PadTwice, 1), foreign.forget_the_rest)


def _spoiled(dice, step):
    """The step with one argument that is probably invalid."""
    junk = dice.pick("junk", -1, 1.5, (), (1, 2, 3, 4, 5), 2**70, float("inf"), [[1]], 1j)
    names = [*step.options, "layout", "inputs"]
    if step.arguments and dice.chance(0.5):
        return Make(step.constructor, junk, *step.arguments[1:], **step.options)
    return Make(step.constructor, *step.arguments, **step.options | {dice.pick(*names): junk})
