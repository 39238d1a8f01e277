"""Routes and the runner on junk: each call is refused, or stays within its memory.

A stray access shows as a crash, or under `make sanitize` as a report.
"""

import collections
import contextlib
import copy
import struct
from unittest import mock

import fuzz
import numpy as np
import oracle
from fuzz_expressions import JUNK, REALS, spoil
from oracle import MODES, assert_same
from portable import without_kernels

import augpad
from augpad.arrays import _native
from augpad.arrays._types import SCALARS

REFUSALS = (TypeError, ValueError, MemoryError)
# A size between these would be legal, and take gigabytes.
SIZES = [*range(-2, 10), 17, 33, 70, 2**59, 2**60, 2**61, -(2**61)]


def real_runs(rng):
    """What some other check asks of the kernels, so that every pass is covered as it is added.

    Each entry has the arguments of a native route's constructor, and those of its `run`.
    """
    runs = []

    class Recording(_native.kernels.Route):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.arguments = arguments

        def run(self, *arguments):
            runs.append((self.arguments, arguments))
            return super().run(*arguments)

    others = [check for check in fuzz.other_checks() if check.__module__ not in _CORE]
    check = rng.choice([fuzz.check_chain, fuzz.check_crop_and_flip, _move_coordinates, *others])
    # Without these, every call goes through `Route.run`.
    declined = dict.fromkeys(["run", "signature", "apply", "fingerprint"], lambda *_: None)
    with mock.patch.multiple(_native.kernels, Route=Recording, **declined):
        check(rng)
    return runs


_CORE = (__name__, "fuzz_expressions")


def _move_coordinates(rng):
    _, transform, _, shape = fuzz.random_chain(rng, ["HW", "NHW"], values=False)
    swap = augpad.RandomHorizontalFlip(swap_keypoints=[(0, 1)], layout=transform.layout)
    table = fuzz.random_array(rng, (*shape[:-2], 3, 6), rng.choice(["f4", "f8", "i4", "i8"]))
    role = rng.choice(["bboxes", "keypoints", "xywh", "cxcywh", "coco_keypoints"])
    augpad.Compose([transform, swap], inputs=("image", role), seed=1)(np.zeros(shape), table)


def _replace_output(rng, code, passes):
    """Make one size or parameter a constant of the same type."""
    instructions, outputs = code.instructions, code.outputs
    place = rng.randrange(len(outputs))
    is_size = any(0 < place - each["first"] <= len(each["order"]) for each in passes)
    opcode, on_reals = instructions[5 * outputs[place] :][:2]
    name = code.operations[opcode]
    gives_real = name == "real" or (on_reals and name not in ("less", "equal", "floor", "nearest"))
    value = rng.choice(SIZES if is_size else SIZES + JUNK)
    if gives_real:
        real = rng.choice([*REALS, *SIZES, 1e9]) * rng.choice([1, -1])
        (value,) = struct.unpack("q", struct.pack("d", real))
    outputs[place] = len(instructions) // 5
    instructions += 0, int(gives_real), value, 0, 0


def _spoil_pass(rng, described):
    field = rng.choice(
        ["letters", "source", "target", "order", "first", "parameters"] + ["settings"] * 6
    )
    value = described[field]
    if field == "letters":
        value = "".join(rng.sample(value, len(value))).replace(rng.choice("CHWT"), ".")
    elif field in ("source", "target"):
        value = (
            rng.choice([*SCALARS, "other"]),
            rng.choice([value[1], value[1], 0, 1, 2, 4, 8, 2**62]),
        )
    elif field == "order":
        value = rng.sample(value, len(value))
        if rng.random() < 0.3:
            spoil(rng, value, range(-1, 5))
    elif field == "first":
        value += rng.choice([-1, 1, 4])
    elif value:
        name = rng.choice(list(value))
        value = value | {name: _spoilt_setting(rng, value[name], field == "settings")}
    described[field] = value


_TEXTS = [*MODES, *SCALARS, "affine", "projective", "swap", "clip", "power", "where", "yolo", ""]


def _spoilt_setting(rng, setting, may_be_list):
    values = list(setting) if isinstance(setting, list | tuple) else [setting]
    if not may_be_list:
        return setting + rng.choice([-1, 1, 2])
    kind = type(values[0]) if values else int
    junk = {float: REALS, bytes: [b"", b"abc", b"a" * 64], str: _TEXTS}.get(kind, JUNK)
    if len(values) == 1 and rng.random() < 0.8:
        return rng.choice(junk)
    spoil(rng, values, junk)
    return values


def _spoil_array(rng, array):
    shape = list(array.shape)
    spoil(rng, shape, [0, 1, 2, 3, 5, 40])
    dtype = rng.choice([array.dtype] * 9 + fuzz.NUMBERS)
    return fuzz.random_array(rng, tuple(shape), dtype) if np.prod(shape) < 10**5 else array


def check_junk_routes(rng):
    runs = real_runs(rng)
    for made, (array, inputs, choices, indices, _) in rng.choices(runs, k=12) if runs else ():
        code, passes, sample_axis, is_ragged, dtype = made
        code, passes, inputs = copy.deepcopy(code), list(map(dict, passes)), list(inputs)
        for kind in rng.choices(range(14), k=rng.choice([1, 1, 2, 3])):
            if kind < 6:
                _replace_output(rng, code, made[1])
            elif kind < 9:
                _spoil_pass(rng, rng.choice(passes))
            elif kind == 9:
                array = _spoil_array(rng, array)
                if rng.random() < 0.7:  # so that only the guards stand in the way
                    inputs[len(inputs) - array.ndim :] = array.shape
                    code.guards.clear()
            elif kind == 10:
                spoil(rng, inputs, SIZES)
            elif kind == 11 and choices is not None and not is_ragged:
                choices = np.where(
                    np.random.default_rng(kind).random(choices.shape) < 0.5,
                    choices,
                    rng.choice(JUNK),
                )
            elif kind == 12:
                indices = np.array(rng.choices([0, 0, 0, 1, -1, 2**40], k=rng.randint(0, 3)), "i8")
            else:
                sample_axis, is_ragged = rng.choice([sample_axis, -1, 0, 9]), rng.random() < 0.5
        before = array.tobytes()
        with contextlib.suppress(*REFUSALS):
            route = _native.kernels.Route(code, passes, sample_axis, is_ragged, dtype)
            route.run(array, inputs, choices, indices, None)
        assert array.tobytes() == before


def check_vast_widths(rng):
    """A small window far outside the image follows the index formula exactly."""
    image, mode = fuzz.random_array(rng, (rng.randint(1, 9), 5), "u2"), rng.choice(MODES)

    def window(starts, size):
        rows, columns = (
            [oracle.source_index(start + i, length, mode) for i in range(size)]
            for start, length in zip(starts, image.shape, strict=True)
        )
        values = [[0 if None in (y, x) else image[y, x] for x in columns] for y in rows]
        return np.array(values, "u2")

    width, key = rng.choice([2**31 - 9, 2**30, 10**6]), rng.getrandbits(64)
    before, after = (rng.choice([0, 3, 2**31, 2**40 + 1, 2**48]) for _ in "ab")
    padded = [before + length + after for length in image.shape]
    places = [length + 2 * width - 3 for length in image.shape]
    drawn = [oracle.draw(0, [key], "PadCrop", 0, *pair) for pair in zip("HW", places, strict=True)]
    pad = augpad.Pad(dict.fromkeys("HW", (before, after)), padding_mode=mode)
    for transform, starts, size in [
        (augpad.PadCrop(width, size=4, padding_mode=mode), [at - width for at in drawn], 4),
        (
            augpad.Compose([pad, augpad.CenterCrop(1)]),
            [round((n - 1) / 2) - before for n in padded],
            1,
        ),
    ]:
        for _ in range(2):
            assert_same(transform(image, key=key), window(starts, size))
    starts = [rng.choice([-1, 1]) * rng.choice([2**59, 2**59 - 7, 2**32, 1]) for _ in "HW"]
    assert_same(augpad.crop(image, starts, 20, mode=mode), window(starts, 20))


def check_vast_sizes(rng):
    """Sizes up to the limits, of arguments and of broadcast images, overflow nothing."""

    def size():
        return rng.choice([1, 2, 5, 2**46 + 1, 2**48])

    steps = [
        rng.choice(
            [
                lambda **o: augpad.Pad(size() * rng.choice([1, 1, -1]), **o),
                lambda **o: augpad.PadCrop(rng.choice([size(), 2**31 - 1]), **o),
                lambda **o: augpad.RandomCrop(size(), pad_if_needed=True, **o),
                lambda **o: augpad.PadTo(multiple=size(), anchor="random", square=True, **o),
                lambda **o: augpad.CenterCrop(size(), **o),
                lambda **o: augpad.Cutout(size()),
                lambda **o: augpad.RandomFlip("HW"),
            ]
        )(padding_mode=rng.choice(MODES))
        for _ in range(rng.randint(1, 4))
    ]
    transform = augpad.Compose([*steps, augpad.CenterCrop(3)], layout="HW", seed=1)
    for shape in rng.choices([(4, 5), (6, 6), (0, 3), (2**29, 2**30), (2**60, 2)], k=4):
        with contextlib.suppress(ValueError, MemoryError):
            image = np.broadcast_to(np.uint8(7), shape)
            result = transform(image=image, mask=image, bboxes=np.array([[0, 1, 2**62, 3]]))
            assert result["image"].shape == (3, 3) and set(result["image"].flat) <= {0, 7}


def _random_structure(rng, depth):
    """A function of a size that gives nested inputs."""
    if depth == 0 or rng.random() < 0.2:
        junk, dtype = rng.choice(fuzz.JUNK), rng.choice(["u1", "u1", "f4", ">u2", "O"])
        scale, tail = rng.choice([1, 1, 1, 2]), rng.choice([(), (), (3,), (3,), (2, 2)])
        return rng.choice(
            [lambda size: fuzz.random_array(rng, (scale * size, scale * 6, *tail), dtype)] * 6
            + [lambda size: junk, lambda size: [[1, 2, 3, 4]] * (size % 3), lambda size: size]
        )
    parts = [_random_structure(rng, depth - 1) for _ in range(rng.choice([0, 1, 2, 2, 3]))]
    names = rng.sample(["image", "image", "mask", "masks", "bboxes", "label", 3], len(parts))
    kind, repeats = rng.choice([tuple, list, dict, collections.OrderedDict]), rng.choice([1, 1, 9])
    if issubclass(kind, dict):
        return lambda size: kind(zip(names, [part(size) for part in parts], strict=True))
    return lambda size: kind([part(size) for part in parts] * repeats)


def _outcome(transform, value, key):
    def plain(item):
        if isinstance(item, np.ndarray):
            return item.dtype, item.shape, item.tolist()
        if isinstance(item, (tuple, list, dict)):
            return type(item), list(map(plain, item.items() if isinstance(item, dict) else item))
        return item

    try:
        return repr(plain(transform(value, key=key)))
    except (TypeError, ValueError) as error:
        return type(error)


def check_junk_calls(rng):
    """On any nesting of anything, the native runner does what the Python one does."""
    steps = [augpad.PadCrop(2, padding_mode=rng.choice(MODES)), augpad.RandomHorizontalFlip()]
    layout = rng.choice([None, None, None, "HW", "NHW", "NHWC"])
    native, portable = (augpad.Compose(steps, layout=layout) for _ in range(2))
    structures = [_random_structure(rng, rng.randint(0, 3)) for _ in range(2)]
    for size in rng.choices([5, 6, 7, 1, 0], [4, 4, 4, 1, 1], k=5):
        value = rng.choice([*structures, structures[0]])(size)
        key = rng.choice([1, (2, 3)] * 40 + fuzz.JUNK[1:])
        found = _outcome(native, value, key)
        with without_kernels():
            assert found == _outcome(portable, value, key)


CHECKS = [check_junk_routes, check_vast_widths, check_vast_sizes, check_junk_calls]
