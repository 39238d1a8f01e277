"""Random cases against the oracle. The tests run a few, and `make fuzz` a million.

A check is a function of a `random.Random`. Each module `fuzz_*.py` beside this one lists more of
them in its `CHECKS`. `python tests/fuzz.py 5000 junk warp` runs those named with either word.
"""

import collections
import functools
import importlib
import pickle
import random
import sys
import time
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import oracle
from oracle import MODES, assert_same
from tqdm import tqdm

import augpad

NUMBERS = ["u1", "u1", "i1", "u2", ">u2", "i2", "i4", "u8", "f2", "f4", ">f4", "f8"]
DTYPES = [*NUMBERS, "?", "c8", "c16", "g", "S3", "U2", "M8[s]", "m8[s]", "O", "u1,>i2"]
COMPUTED = ("linear_ramp", "maximum", "mean", "median", "minimum")


def random_array(rng, shape, dtype):
    """Random values, in memory that is reordered, gapped, reversed, repeated or unaligned."""
    values = np.random.default_rng(rng.getrandbits(32)).integers(0, 120, shape)
    if np.dtype(dtype).kind in "fc":
        values = values / 7
    values = np.asarray(values).astype(dtype)
    style = rng.randrange(6)
    if style == 0 or not shape:
        return values
    if style == 1:
        return np.asfortranarray(values)
    if style == 2 and values.size:
        axis = rng.randrange(len(shape))
        return np.broadcast_to(values.take([0], axis), shape)
    if style == 3 and dtype != "O":
        return np.ndarray(shape, dtype, b"." + values.tobytes(), 1)
    order = rng.sample(range(len(shape)), len(shape))
    steps = [rng.choice([1, 1, 1, 2, -1]) for _ in shape]
    memory = np.zeros([shape[axis] * abs(steps[axis]) for axis in order], dtype)
    view = memory.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    view[...] = values
    return view


def random_shape(rng, empty=True):
    rank = rng.choice([0, 1, 2, 2, 3, 3, 3, 4, 5])
    shape = [rng.choice([0] * empty + [1, 1, 2, 3, 3, 4, 5, 6, 7, 9]) for _ in range(rank)]
    if 0 < rank < 4:
        shape[rng.randrange(rank)] = rng.choice([1, 3, 8, 16, 17, 32, 33, 70, 300])
    return tuple(shape)


def random_widths(rng, rank):
    options = [0, 0, 1, 1, 2, 3] + [4, 7, 19] * (rank < 4) + [90] * (rank < 3)
    return [(rng.choice(options), rng.choice(options)) for _ in range(rank)]


def random_option(rng, rank, values):
    """One value, one pair, or a pair per axis."""
    shape = rng.choice([(), (1,), (2,), (1, 2), (rank, 2), (rank, 1)] if rank else [()])
    return np.reshape([rng.choice(values) for _ in range(int(np.prod(shape)))], shape).tolist()


def check_pad(rng):
    shape, mode = random_shape(rng), rng.choice(MODES * 3 + COMPUTED)
    rank, options = len(shape), {}
    if mode == "constant" and rng.random() < 0.6:
        options["constant_values"] = random_option(
            rng, rank, rng.choice([[7], [1, 2, 3], [2.5, 1]])
        )
    elif mode in ("reflect", "symmetric") and rng.random() < 0.2:
        options["reflect_type"] = "odd"
    elif mode == "linear_ramp":
        options["end_values"] = random_option(rng, rank, rng.choice([[0, 9, 100], [0.5, 3]]))
    elif mode in COMPUTED and rng.random() < 0.5:
        options["stat_length"] = random_option(rng, rank, [1, 2, 3, 50])
    array = random_array(rng, shape, rng.choice(NUMBERS if options or mode in COMPUTED else DTYPES))
    widths = (
        random_widths(rng, rank)
        if rank and rng.random() < 0.7
        else random_option(rng, rank, [0, 1, 3])
    )
    try:
        expected = np.pad(array, widths, mode, **options)
    except ValueError:
        try:
            augpad.pad(array, widths, mode, **options)
        except ValueError:
            return
        raise AssertionError("NumPy refuses this") from None
    for _ in range(2):  # the second time from the cache
        actual = augpad.pad(array, widths, mode, **options)
        assert_same(actual, expected)
        assert actual.size == 0 or actual.flags.f_contiguous == expected.flags.f_contiguous
    out = random_array(rng, expected.shape, array.dtype)
    if out.flags.writeable:
        assert_same(augpad.pad(array, widths, mode, out=out, **options), expected)


def check_crop_and_flip(rng):
    array = random_array(rng, random_shape(rng, empty=False), rng.choice([*NUMBERS, "c16", "O"]))
    axes = rng.sample(range(array.ndim), rng.randint(0, min(array.ndim, 3)))
    starts = [rng.randint(-20, array.shape[axis] + 20) for axis in axes]
    sizes, modes = [rng.choice([0, 1, 2, 5, 16, 32]) for _ in axes], rng.choices(MODES, k=len(axes))
    still = [axis for axis in range(array.ndim) if axis not in axes]
    fill = spread = rng.randrange(100)
    if still and rng.random() < 0.5:
        fill = np.arange(array.shape[still[-1]]) % 100
        spread = fill.reshape([-1 if axis == still[-1] else 1 for axis in range(array.ndim)])
    expected = array
    for axis, start, size, mode in sorted(zip(axes, starts, sizes, modes, strict=True)):
        expected = (
            oracle.window(expected, axis, start, size, mode, spread)
            if expected.size
            else (
                np.empty((*expected.shape[:axis], size, *expected.shape[axis + 1 :]), array.dtype)
            )
        )
    assert_same(augpad.crop(array, starts, sizes, axes=axes, mode=modes, fill=fill), expected)
    assert_same(augpad.flip(array, axes), np.flip(array, axes) if axes else array)


def check_backward(rng):
    shape = random_shape(rng, empty=False)
    widths, mode = random_widths(rng, len(shape)) or 0, rng.choice(MODES)
    sources = np.pad(np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape), widths, mode)
    grad = random_array(rng, sources.shape, "i8")
    sums = np.bincount(sources.ravel(), grad.ravel())[1:].reshape(shape)
    assert_same(augpad.pad_backward(grad, widths, mode), sums.astype("i8"))


def random_step(rng, sizes, channels, values=True):
    """A valid (name, arguments) for an image of these sizes, which it updates."""
    names = ["PadCrop", "PadCrop", "Pad", "RandomCrop", "CenterCrop", "PadTo", "RandomFlip"]
    names += ["RandomHorizontalFlip", "RandomVerticalFlip"] + ["Cutout", "Normalize"] * values
    name = rng.choice(names)
    fill = rng.choice([0, 0, 9, tuple(range(1, channels + 1))])
    if "Flip" in name:
        axes = {"axes": "".join(rng.sample(list(sizes), 2))} if name == "RandomFlip" else {}
        return name, {"p": rng.choice([0, 0.5, 0.5, 1]), **axes}
    if name == "Cutout":
        return name, {"size": rng.randint(1, 9), "fill": fill, "p": rng.choice([0.5, 1])}
    if name == "Normalize":
        # With a negative mean it takes values in any range, and so may stand anywhere.
        return name, {"mean": np.linspace(-0.2, -0.6, channels), "std": rng.choice([0.25, 0.5])}
    args = {"fill": fill, "padding_mode": rng.choice(("constant", *MODES))}
    args["mask_fill"] = rng.choice([None, None, 99])
    if name == "CenterCrop":
        sizes.update({axis: rng.randint(1, n + 4) for axis, n in sizes.items()})
        return name, {"size": tuple(sizes.values()), **args}
    if name == "PadTo":
        least, step = rng.randint(1, 12), rng.randint(1, 4)
        sizes.update({axis: -(-max(n, least) // step) * step for axis, n in sizes.items()})
        anchor = rng.choice(["center", "start", "end", "random"])
        return name, {"size": least, "multiple": step, "anchor": anchor, **args}
    widths = {
        a: [rng.choice([-(n > 2), 0, 1, 2, 4, 4, 18]) for _ in "ab"] for a, n in sizes.items()
    }
    padded = {axis: n + sum(widths[axis]) for axis, n in sizes.items()}
    if name == "Pad":
        sizes.update(padded)
    elif name == "RandomCrop" or any(padded[axis] < n for axis, n in sizes.items()):
        sizes.update({axis: rng.randint(1, n) for axis, n in padded.items()})
        args["size"] = tuple(sizes.values())
    return name, {"padding": widths, **args}


def random_chain(rng, layouts, values=True):
    """Return a list of (name, arguments), its transform, a layout and a shape."""
    layout = rng.choice(layouts)
    lengths = {
        "N": rng.randint(1, 3),
        "T": 2,
        "C": rng.choice([1, 2, 3, 3, 4, 9]),
        "D": rng.randint(1, 4),
    }
    lengths |= {"H": rng.randint(1, 12), "W": rng.choice([1, 2, 5, 7, 16, 32, 45, 100])}
    sizes = {axis: lengths[axis] for axis in "DHW" if axis in layout}
    channels = lengths["C"] if "C" in layout else 1
    chain = [random_step(rng, sizes, channels, values) for _ in range(rng.randint(1, 4))]
    transform = augpad.Compose(
        [getattr(augpad, n)(**args) for n, args in chain], layout=layout, seed=5
    )
    return chain, transform, layout, tuple(lengths[axis] for axis in layout)


LAYOUTS = ["HWC", "HWC", "CHW", "HW", "NHWC", "NCHW", "NTHWC", "CDHW", "DHW", "HWN", "WCH", "TNCHW"]


def check_chain(rng):
    chain, transform, layout, shape = random_chain(rng, LAYOUTS)
    image = random_array(rng, shape, rng.choice(["u1", "u1", "u1", "u2", ">u2", "i2", "f4", "f8"]))
    bare = layout.replace("C", "")
    mask = random_array(rng, tuple(shape[layout.index(axis)] for axis in bare), "i4")
    key = (rng.getrandbits(64),)
    result = transform(image=image, mask=mask, key=key)
    expected = oracle.run_chain(chain, image, layout, 5, key)
    if any(name == "Normalize" for name, _ in chain):
        np.testing.assert_allclose(result["image"], expected, rtol=1e-5, atol=1e-4)
    else:
        assert_same(result["image"], expected.astype(image.dtype))
    assert_same(result["mask"], oracle.run_chain(chain, mask, bare, 5, key, is_mask=True))
    assert result["image"].flags.c_contiguous and result["mask"].flags.c_contiguous


JUNK = [None, True, -1, 0, 1, 3, 2.5, float("nan"), 2**31, 2**63, -(2**70), 1j, "", "H", "HWC"]
JUNK += ["reflect", b"a", (), (1,), (1, 2), (1, 2, 3), [[1, 2], [3]], ((1, 1),) * 3, {}, {0: 1}]
JUNK += [{"H": 2}, {"X": 1}, np.int8(2), np.array([1, 2]), np.array(1.5), np.zeros((2, 2)), object]
CALLS = {
    "pad": ["pad_width", "mode", "axes", "fill", "out", "constant_values"],
    "pad_backward": ["pad_width", "mode", "axes", "out", "accumulate"],
    "crop": ["start", "size", "axes", "mode", "fill"],
    "flip": ["axes"],
    "pad_stack": ["mode", "fill", "multiple", "axes"],
    "PadCrop": ["padding", "size", "fill", "padding_mode", "mask_fill", "layout", "inputs", "seed"],
    "RandomCrop": ["size", "padding", "pad_if_needed"],
    "PadTo": ["size", "multiple", "square", "anchor"],
    "RandomFlip": ["axes", "p"],
    "RandomHorizontalFlip": ["p", "swap_keypoints", "alternate"],
    "Cutout": ["size", "fill", "p"],
    "Normalize": ["mean", "std", "scale"],
}


def check_junk_arguments(rng):
    """Whatever the arguments, there is a result or an ordinary refusal, and the input is intact."""
    name = rng.choice(list(CALLS))
    chosen = [n for i, n in enumerate(CALLS[name]) if rng.random() < (1, 0.7, 0.2)[min(i, 2)]]
    arguments = {argument: rng.choice(JUNK) for argument in chosen}
    array = random_array(rng, rng.choice([(6, 5, 3), (5, 6), (0, 5, 3)]), rng.choice(["u1", "f4"]))
    before = array.copy()
    # Such a size is legal, and would take gigabytes.
    arguments = {k: 3 if v is JUNK[8] and k != "seed" else v for k, v in arguments.items()}
    try:
        if name.islower():
            getattr(augpad, name)(array, **arguments)
        else:
            transform = pickle.loads(pickle.dumps(getattr(augpad, name)(**arguments)))
            transform(array, key=rng.choice([None, None, 1, *JUNK]))
    except (TypeError, ValueError):
        pass
    except OverflowError:
        assert "constant_values" in arguments  # as NumPy's cast does
    assert_same(array, before)


TURN = 100  # cases of one check in a row
CHECKS = [check_pad, check_crop_and_flip, check_backward, check_chain, check_junk_arguments]


def other_checks():
    paths = sorted(Path(__file__).parent.glob("fuzz_*.py"))
    return [check for path in paths for check in importlib.import_module(path.stem).CHECKS]


def run(check, seeds):
    for seed in seeds:
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                warnings.simplefilter("ignore", UserWarning)
                check(random.Random(seed))
        except Exception as error:
            error.add_note(f"To repeat: {check.__name__}(random.Random({seed}))")
            raise


def work(cases, words, worker):
    """Each check gets the same time, as some take a hundred times as long as others."""
    augpad.set_num_threads(1)
    checks = [c for c in CHECKS + other_checks() if any(w in c.__name__ for w in words or [""])]
    counts, seconds, faults = collections.Counter(), dict.fromkeys(checks, 0.0), 0
    for _ in tqdm(range(0, cases, TURN), unit_scale=TURN, mininterval=10, disable=worker > 0):
        check, started = min(checks, key=seconds.get), time.process_time()
        first = worker * cases + counts[check.__name__]
        for seed in range(first, first + TURN):
            try:
                run(check, [seed])
            except Exception:
                faults += 1
                traceback.print_exc()
        counts[check.__name__] += TURN
        seconds[check] += time.process_time() - started
    return counts, faults


def main(cases, *words):
    workers = augpad.get_num_threads()
    with ProcessPoolExecutor(workers) as pool:
        share = functools.partial(work, -(-int(cases) // workers), words)
        counts, faults = zip(*pool.map(share, range(workers)), strict=True)
    total = sum(counts, collections.Counter())
    for name, count in total.items():
        print(f"{name}: {count} cases")
    print(f"{sum(faults)} of {total.total()} cases failed")
    sys.exit(any(faults))


if __name__ == "__main__":
    main(*sys.argv[1:])
