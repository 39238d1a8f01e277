"""The part of sweep.py that runs each step that computes on a plain batch, and on others like it.

The plain batch is eight 224x224 RGB photos as one uint8 NHWC array. Every other case changes one
thing. Its cost is its time per byte of input, relative to the plain batch's, and a cliff is a cost
of over 3. Cases that hold the plain batch's pixels must also give its result.
"""

import statistics
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from images import cifar_batch, photo
from PIL import Image
from timing import Table, race

import augpad as ap

CLIFF = 3
COUNT, SIDE = 8, 224
MakeStep = Callable[[int, int, float], ap.Transform]  # from a height, a width and white's value


def resize(scale: float, *options: str) -> MakeStep:
    return lambda h, w, _: ap.Resize((round(h * scale), round(w * scale)), *options)


def fixed(step: type, *arguments: Any, **options: Any) -> MakeStep:
    return lambda *_: step(*arguments, **options)


GROUPS: dict[str, dict[str, MakeStep]] = {
    "resizing": {
        "to a quarter": resize(1 / 4),
        "to 0.7": resize(0.7),
        "to 1.5": resize(1.5),
        "bicubic": resize(0.7, "bicubic"),
        "nearest": resize(0.7, "nearest"),
        "resized crop": lambda h, w, _: ap.RandomResizedCrop((h, w), ratio=(w / h, w / h)),
    },
    "warps": {
        "nearest": fixed(ap.RandomRotation, (20, 20)),
        "bilinear": fixed(ap.RandomRotation, (20, 20), "bilinear"),
        "bicubic": fixed(ap.RandomRotation, (20, 20), "bicubic"),
        "reflected": fixed(ap.RandomRotation, (20, 20), "bilinear", padding_mode="reflect"),
        "transposed": fixed(ap.RandomTranspose, 1),
    },
    "colour": {
        "jitter": fixed(ap.ColorJitter, 0.4, 0.4, 0.4, 0.1),
        "grey": fixed(ap.RandomGrayscale, 1),
        "solarize": lambda h, w, white: ap.RandomSolarize(white / 2, 1),
        "autocontrast": fixed(ap.RandomAutocontrast, 1),
        "equalize": fixed(ap.RandomEqualize, 1),
    },
    "filters": {
        "sharpness": fixed(ap.RandomAdjustSharpness, 2, 1),
        "blur 3": fixed(ap.GaussianBlur, 3, 1),
        "blur 23": fixed(ap.GaussianBlur, 23, 2),
    },
    "policies": {"RandAugment": fixed(ap.RandAugment, 4)},
    "erasing": {
        "zeros": fixed(ap.RandomErasing, 1, (0.15, 0.15)),
        "noise": fixed(ap.RandomErasing, 1, (0.15, 0.15), value="random"),
    },
    "mixing": {
        "MixUp": fixed(ap.MixUp, num_classes=2),
        "CutMix": fixed(ap.CutMix, num_classes=2),
    },
}
TAKE_COLOURS = "colour", "policies", "sharpness"  # and so only 1 or 3 channels


class Case(NamedTuple):
    name: str
    pixels: np.ndarray  # NHWC
    form: Callable[[np.ndarray], Any] = lambda pixels: pixels  # makes the step's input
    back: Callable[[Any], np.ndarray] | None = None  # makes NHWC of a result, if it is comparable
    layout: str = "NHWC"  # without N, the step is called on each image
    then: tuple[ap.Transform, ...] = ()
    size: int | None = None  # the bytes that a value counts as, if not its own


def photos(count: int, height: int, width: int) -> np.ndarray:
    return np.stack([photo(height, width, index) for index in range(count)])


def planes(pixels: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous()


def from_planes(result: Any) -> np.ndarray:
    return np.stack(list(result)).transpose(0, 2, 3, 1)


def cases(plain: np.ndarray) -> Iterator[Case]:
    yield Case("32x32", cifar_batch(256))
    yield Case("31x31", np.ascontiguousarray(cifar_batch(256)[:, 1:, 1:]))
    for count, height, width in (8, 223, 225), (2, 1024, 1024), (8, 2000, 24), (8, 24, 2000):
        yield Case(f"{height}x{width}", photos(count, height, width))
    for channels in 1, 2, 4, 9:
        yield Case(f"{channels} channels", np.tile(plain, 3)[..., :channels].copy())

    floats = plain / np.float32(255)
    yield Case("uint16", plain * np.uint16(257))
    for dtype in "float16", "float32", "float64":
        yield Case(dtype, floats.astype(dtype))
    yield Case("float32 planes", floats, planes, layout="NCHW")
    yield Case("float32 32x32 planes", cifar_batch(256) / np.float32(255), planes, layout="NCHW")

    def view(name: str, make: Callable[[np.ndarray], np.ndarray]) -> Case:
        return Case(name, plain, make, np.asarray)

    yield Case("planes", plain, planes, from_planes, "NCHW")
    yield view("NHWC view of planes", lambda x: planes(x).numpy().transpose(0, 2, 3, 1))
    yield view("view of BGR", lambda x: x[..., ::-1].copy()[..., ::-1])
    yield view("view of RGBA", lambda x: np.concatenate([x, x[..., :1]], -1)[..., :3])
    yield view("mirrored view", lambda x: x[:, :, ::-1].copy()[:, :, ::-1])
    yield view("window", lambda x: np.pad(x, ((0, 0), (0, 0), (0, 9), (0, 0)))[:, :, :SIDE])
    yield view("every other column", lambda x: x.repeat(2, 2)[:, :, ::2])
    yield view("transposed view", lambda x: x.swapaxes(1, 2).copy().swapaxes(1, 2))

    yield Case("list", plain, list, np.stack)
    yield Case("single arrays", plain, list, np.stack, "HWC")
    yield Case("single tensors", plain, lambda x: list(planes(x)), from_planes, "CHW")
    yield Case("single PIL images", plain, lambda x: list(map(Image.fromarray, x)), np.stack, "HWC")
    yield Case("then flip", plain, then=(ap.RandomHorizontalFlip(1),))
    yield Case("then to tensor", plain, then=(ap.ToTensor(), ap.Normalize(0.5, 0.25)), size=4)


def contender(group: str, make: MakeStep, case: Case) -> Callable[[], Any]:
    """Keys give each case the same draws."""
    count, height, width, _ = case.pixels.shape
    white = np.iinfo(case.pixels.dtype).max if case.pixels.dtype.kind == "u" else 1
    step = ap.Compose([make(height, width, white), *case.then], layout=case.layout, seed=0)
    given, numbers = case.form(case.pixels), np.arange(count)
    if group == "mixing":
        return lambda: step(given, numbers % 2, key=(0, numbers))[0]
    if "N" in case.layout:
        return lambda: step(given, key=(0, numbers))
    return lambda: [step(image, key=(0, number)) for number, image in enumerate(given)]


def applies(group: str, name: str, case: Case) -> bool:
    if group == "mixing":
        return "N" in case.layout and case.form is not list
    return case.pixels.shape[-1] in (1, 3) or not {group, name} & set(TAKE_COLOURS)


def costs(group: str, name: str, plain: Case, others: list[Case]) -> Iterator[tuple[str, float]]:
    usual = contender(group, GROUPS[group][name], plain)
    expected = usual()
    for case in [case for case in others if applies(group, name, case)]:
        run = contender(group, GROUPS[group][name], case)
        result = run()
        if case.back and not np.array_equal(case.back(result), expected):
            raise SystemExit(f"{group}, {name} gives another result for: {case.name}")
        work = case.pixels.size * (case.size or case.pixels.itemsize) / plain.pixels.size
        for rounds in 2, 8:  # what seems a cliff gets a longer look
            times = race({"case": run, "plain": usual}, rounds, 0.002)
            if (cost := times["case"] / times["plain"] / work) <= CLIFF:
                break
        yield case.name, cost


def summarise(table: Table, groups: list[str], with_all: bool) -> None:
    """Add a row for each group, with its worst case or with every cliff."""
    plain = Case("plain", photos(COUNT, SIDE, SIDE))
    others = list(cases(plain.pixels))
    table.add("Steps", "Cases", "Median cost", f"Over {CLIFF}x", "The worst")
    table.add(*["---"] * 5)
    for group in groups:
        found = {
            f"{name}, {case}": cost
            for name in GROUPS[group]
            for case, cost in costs(group, name, plain, others)
        }
        cliffs = sum(cost > CLIFF for cost in found.values())
        worst = sorted(found, key=found.get, reverse=True)[: max(1, cliffs * with_all)]
        named = "; ".join(f"{cell}: {found[cell]:.1f}x" for cell in worst)
        table.add(group, len(found), f"{statistics.median(found.values()):.1f}x", cliffs, named)
