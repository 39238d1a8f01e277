"""Runs every public step of torchvision and albumentations in a `Compose`, and on its own.

    python tests/foreign_sweep.py [SEEDS [LIBRARY OR STEP ...]]

A cell is a step, a kind of input, one image or a batch, and the targets beside it. The reference
calls the library as its manual says, sample by sample, from the same state of its generators.
"""

import collections
import os
import random
import sys
import warnings

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import numpy as np
import torch
from foreign_catalogue import (
    SAMPLES,
    TAKE_FLOATS,
    cells,
    in_kind,
    make_sample,
    public_steps,
    stack,
)
from foreign_reference import expected_image, image_shape, moves_pixels, reference, seed_libraries
from torchvision import tv_tensors

import augpad


def sample_of(value, number):
    return tuple(crop[number] for crop in value) if isinstance(value, tuple) else value[number]


def compare(cell, got, expected):
    images = got["image"] if isinstance(got["image"], tuple) else [got["image"]]
    for image, (kind, pixels) in zip(images, expected_image(cell, expected["image"]), strict=True):
        is_sliced = cell.is_batch and kind is tv_tensors.Image
        assert isinstance(image, torch.Tensor if is_sliced else kind), (type(image), kind)
        image = np.asarray(image)
        assert (image.shape, image.dtype) == (pixels.shape, pixels.dtype), (
            image.shape,
            pixels.shape,
        )
        # A mean is summed in the order of memory, which may turn a rounding.
        np.testing.assert_allclose(image.astype(float), pixels, atol=1e-5, rtol=1e-5)
    for role in cell.targets:
        value, wanted = np.asarray(got[role]), np.asarray(expected[role])
        if role == "mask":
            assert value.dtype == wanted.dtype
            np.testing.assert_array_equal(value.squeeze(), wanted.squeeze())
        else:
            np.testing.assert_allclose(value.reshape(wanted.shape), wanted, atol=2e-3)


def designed_refusal(cell, error, expected):
    """The rule that lets augpad refuse this cell, if there is one."""
    names_twin = isinstance(error, TypeError) and "torchvision.transforms.v2." in str(error)
    if cell.library == "v1" and cell.targets and names_twin and moves_pixels(cell.name):
        return "a v1 step that moves pixels, beside a target"
    if cell.name in ("FiveCrop", "TenCrop") and cell.targets and isinstance(error, TypeError):
        return "crops that would leave points behind"
    if "cannot be stacked" in str(error) and len(set(map(image_shape, expected))) > 1:
        return "a stacked batch that comes out in several sizes"
    return None


def run_cell(cell, seed):
    """Return "agrees" or the reason for a refusal, and raise for anything else."""
    rng = np.random.default_rng(seed)
    roles = ("image", *cell.targets)
    samples = [make_sample(rng) for _ in range(SAMPLES if cell.is_batch else 1)]
    samples = [{role: sample[role] for role in roles} for sample in samples]
    if cell.name in TAKE_FLOATS and cell.kind != "PIL":
        samples = [sample | {"image": sample["image"] / np.float32(255)} for sample in samples]

    def inputs():
        columns = {role: [in_kind(cell.kind, role, s[role]) for s in samples] for role in roles}
        return {role: stack(c) if cell.is_batch else c[0] for role, c in columns.items()}

    try:
        expected = reference(cell, samples, seed)
    except Exception as error:
        expected = error
    compose = augpad.Compose(
        [cell.step], layout="NHWC" if cell.is_batch and cell.kind == "PIL" else None
    )
    given = inputs()
    seed_libraries(cell.step, seed)
    try:
        got = compose(**given)
    except Exception as error:
        if isinstance(expected, Exception):
            return "the library refuses it"
        if reason := designed_refusal(cell, error, expected):
            return reason
        raise
    if isinstance(expected, Exception):
        raise AssertionError("The library refuses this, but augpad did not.") from expected
    assert not (cell.library == "v1" and cell.targets and moves_pixels(cell.name)), "left behind"
    for number, wanted in enumerate(expected):
        compare(
            cell, {r: sample_of(got[r], number) if cell.is_batch else got[r] for r in roles}, wanted
        )
    for role, value in inputs().items():
        np.testing.assert_array_equal(
            np.asarray(given[role]), np.asarray(value), "An input changed."
        )
    check_key(cell, compose, given, seed)
    return "agrees"


def check_key(cell, compose, given, seed):
    """A key gives one result whatever the generators hold, and leaves them as they were."""
    results = []
    for state in seed + 1, seed + 2:
        seed_libraries(cell.step, state)
        before = torch.get_rng_state(), random.getstate()
        try:
            image = compose(**given, key=seed)["image"]
        except ValueError as error:
            if "cannot be stacked" not in str(error):
                raise
            image = []
        results.append(
            [np.asarray(x) for x in (image if isinstance(image, (list, tuple)) else [image])]
        )
        assert torch.equal(before[0], torch.get_rng_state()) and before[1] == random.getstate()
    for first, second in zip(*results, strict=True):
        np.testing.assert_array_equal(first, second)


def main(seeds=1, *names):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    steps = [step for step in public_steps() if not names or {*step[:2]} & {*names}]
    counts, seen = collections.Counter(), set()
    for number, cell in enumerate(cells(step for step in steps if not isinstance(step[2], str))):
        for seed in range(int(seeds)):
            try:
                outcome = run_cell(cell, number * int(seeds) + seed)
            except Exception as error:
                outcome = "FAILED"
                if cell[:2] not in seen:
                    seen.add(cell[:2])
                    print(
                        "FAILED",
                        *cell[:2],
                        *cell[3:],
                        repr(error)[:330],
                        repr(error.__cause__)[:200],
                        flush=True,
                    )
            counts[cell.library, outcome] += 1
    for (library, outcome), count in sorted(counts.items()):
        print(f"{library:15} {count:6} {outcome}")
    for library, name, reason in steps:
        if isinstance(reason, str):
            print(f"Left out: {library} {name}: {reason}")
    return any(outcome == "FAILED" for _, outcome in counts)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
