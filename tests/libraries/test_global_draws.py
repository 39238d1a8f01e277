"""Under one global seed, steps that draw nothing leave the other steps' draws alone."""

import numpy as np
import oracle
import pytest
import torch
from oracle import assert_same
from torchvision.transforms import v2

from augpad import (
    CenterCrop,
    Compose,
    Lambda,
    MixUp,
    Pad,
    PadCrop,
    RandomApply,
    RandomChoice,
    RandomCrop,
    RandomHorizontalFlip,
    RandomVerticalFlip,
    Resize,
    Views,
)

pytestmark = pytest.mark.usefixtures("executor")
GRID = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
CROP, FLIP, SAME = RandomCrop(32), RandomHorizontalFlip(), Lambda(np.copy)
NOISE = Lambda(lambda image, rng: image + rng.integers(1000))


def results(transform, value=GRID):
    """Of two calls in a row after each seed. Only the first call of all runs in Python."""
    found = []
    for seed in range(8):
        torch.manual_seed(seed)
        found += [np.asarray(transform(value)).tobytes() for _ in range(2)]
    return found


def test_a_resized_image_and_its_mask_get_the_same_crop():
    image = np.kron(GRID, np.ones((2, 2), np.float32))
    resized = Compose([Resize(64, interpolation="nearest"), RandomCrop(32)])
    assert results(resized, image) == results(Compose([RandomCrop(32)]))
    assert len(set(results(resized, image))) == 16


@pytest.mark.parametrize(
    ("longer", "shorter"),
    [
        ([Pad(0), CROP, CenterCrop(32), FLIP], [CROP, FLIP]),
        ([SAME, CROP, SAME, FLIP, SAME], [CROP, FLIP]),
        ([CROP, v2.CenterCrop(32), Compose([Pad(0), FLIP])], [CROP, FLIP]),
        ([v2.Compose([Pad(0), CROP]), FLIP], [CROP, FLIP]),
        ([Pad(0), CROP, SAME, v2.RandomCrop(16), FLIP], [CROP, v2.RandomCrop(16), FLIP]),
        ([Pad(0), NOISE, SAME, CROP], [NOISE, CROP]),
        ([Pad(0), RandomApply([Pad(0), FLIP]), CROP], [RandomApply([FLIP]), CROP]),
        ([RandomApply([FLIP, SAME]), CROP], [RandomApply([FLIP]), CROP]),
        (
            [RandomChoice([FLIP, Compose([SAME, PadCrop(4)]), RandomVerticalFlip()]), CROP],
            [RandomChoice([FLIP, PadCrop(4), RandomVerticalFlip()]), CROP],
        ),
        ([Pad(0), Views([CROP, Compose([Pad(0), CROP])]), FLIP], [Views([CROP, CROP]), FLIP]),
    ],
)
def test_steps_that_draw_nothing_change_no_draw(longer, shorter):
    assert results(Compose(longer)) == results(Compose(shorter))


@pytest.mark.parametrize("stack", [np.stack, list])
def test_batches_are_aligned_too(stack):
    longer, shorter = (
        results(Compose(steps, layout="NHW"), stack([GRID] * 5))
        for steps in ([Pad(0), CROP, SAME, FLIP], [CROP, FLIP])
    )
    assert longer == shorter


def test_mixing_is_aligned_too():
    def mixed(*steps):
        mixing = Compose([*steps, MixUp(num_classes=4)])
        return results(lambda images: mixing(images, np.arange(4))[1], np.ones((4, 8, 8, 3)))

    assert mixed(Pad(1)) == mixed()


def test_a_compose_draws_what_its_steps_draw_in_turn():
    assert results(Compose([CROP, FLIP])) == results(lambda image: FLIP(CROP(image)))


def test_each_step_takes_the_next_word_of_torchs_generator():
    """More steps than C++ takes words at a time, and a seeded one among them."""
    steps = [PadCrop(1, padding_mode="wrap")] * 40
    transform = Compose([*steps[:3], RandomHorizontalFlip(0, seed=1), *steps[3:]])
    for seed in range(3):
        torch.manual_seed(seed)
        words = [torch.zeros((), dtype=torch.int64).random_().item() for _ in steps]
        shifts = [sum(1 - oracle.draw(w, (), "PadCrop", 0, a, 3) for w in words) for a in "HW"]
        torch.manual_seed(seed)
        assert_same(transform(GRID), np.roll(GRID, shifts, (0, 1)))


def test_without_torch_numpys_seed_aligns_them(python):
    code = """
        import sys
        import numpy as np
        from augpad import Compose, Lambda, Pad, PadCrop

        def run(transform):
            np.random.seed(0)
            return [transform(np.arange(81).reshape(9, 9)).tobytes() for _ in range(9)]

        crop = PadCrop(2)
        longer = run(Compose([Pad(0), crop, Lambda(np.copy), crop]))
        print(longer == run(Compose([crop, crop])), len(set(longer)), "torch" in sys.modules)
    """
    assert python(code=code) == "True 9 False\n"


@pytest.mark.parametrize("seed", [None, 0])
def test_under_vmap_a_draw_needs_randomness_as_torchs_own_do(seed):
    with pytest.raises(RuntimeError, match="randomness"):
        torch.vmap(PadCrop(4, seed=seed))(torch.zeros(2, 3, 9, 9))
