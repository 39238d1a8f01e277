"""The colour steps against torchvision, and on tensors, PIL images and other libraries' arrays."""

import collections
import inspect
import re

import all_colours
import array_api_strict
import jax
import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F
from versions import needs_todays_torchvision, version_of

import augpad
from augpad import Compose

CASES = [
    *all_colours.CASES,
    *[(augpad.RandomAdjustSharpness(x, 1), F.adjust_sharpness, x) for x in (0.0, 0.6, 1.99)],
    (augpad.GaussianBlur((3, 9), 1.3), F.gaussian_blur, [3, 9], 1.3),
    (augpad.GaussianBlur(23, 2), F.gaussian_blur, 23, 2),
    (augpad.GaussianBlur(23, 0.25), F.gaussian_blur, 23, 0.25),
]
EVERYTHING = [
    augpad.ColorJitter(0.4, 0.4, 0.4, 0.2),
    augpad.RandomGrayscale(0.3),
    augpad.GaussianBlur(5),
    augpad.RandAugment(),
    augpad.RandomInvert(),
    augpad.RandomEqualize(),
    augpad.RandomAutocontrast(),
    augpad.RandomPosterize(5),
    augpad.RandomAdjustSharpness(2),
]
POLICIES = [
    ("TrivialAugmentWide",),
    ("RandAugment",),
    ("RandAugment", 3, 20, 21),
    *[("AutoAugment", policy) for policy in v2.AutoAugmentPolicy],
]


def name_of(case):
    return repr(case[0])


@pytest.fixture(autouse=True)
def one_thread():
    """On images this small, torch's threads only wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def real_images(real_data):
    """Parts of photos, one of them grey, and CIFAR-10 images, as CHW tensors."""
    paths = sorted((real_data / "imagenet").glob("*/*.JPEG"))[::50]
    photos = [Image.open(path).convert("RGB").crop((50, 50, 181, 150)) for path in paths]
    sheet = Image.open(next((real_data / "cifar10").glob("data_batch_1.*"))).convert("RGB")
    small = [sheet.crop((32 * n, 0, 32 * n + 32, 32)) for n in range(20)]
    return [F.pil_to_tensor(image) for image in [*photos, photos[0].convert("L"), *small]]


@pytest.mark.parametrize("case", all_colours.CASES, ids=name_of)
def test_a_slice_of_all_colours(case):
    assert all_colours.differences(case, map(all_colours.with_red, (0, 77, 200, 255)))[0] <= 1


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_real_images_match_torchvision(case, real_images):
    step, function, *arguments = case
    images = [image for image in real_images if len(image) == 3 or "RandomGray" not in repr(step)]
    largest, share = all_colours.differences(case, images)
    assert largest <= 1
    assert share < 0.1
    for image in images[::5]:
        floats = image / 255
        torch.testing.assert_close(step(floats), function(floats, *arguments), rtol=0, atol=5e-6)
        # torchvision's hue turns uint16's white into black, and its older versions lack the dtype.
        if function is not F.adjust_hue and version_of("torchvision") >= (0, 29):
            words = (image.int() * 257).to(torch.uint16)
            assert all_colours.differences(case, [words])[0] <= 1


@pytest.mark.parametrize(
    "name",
    [
        "ColorJitter",
        "Grayscale",
        "RandomGrayscale",
        "RandomSolarize",
        "RandomPosterize",
        "RandomAutocontrast",
        "RandomEqualize",
        "RandomInvert",
        "RandomAdjustSharpness",
        "GaussianBlur",
        "TrivialAugmentWide",
        "RandAugment",
        "AutoAugment",
    ],
)
def test_arguments_are_torchvisions(name):
    def positional(library):
        parameters = inspect.signature(getattr(library, name)).parameters.values()
        return [
            (p.name, getattr(p.default, "value", p.default))
            for p in parameters
            if p.kind != p.KEYWORD_ONLY
        ]

    # A size that torchvision needs may be left out here.
    expected = [(n, None if n == "kernel_size" else default) for n, default in positional(v2)]
    assert positional(augpad) == expected


def drawn_by(policy, theirs, image, key):
    """What a policy draws, as torchvision's names and magnitudes."""
    names = {name.lower(): name for name in ["Identity", *v2.AutoAugment._AUGMENTATION_SPACE]}
    text = repr(policy.sample(image, key=key)).partition(": ")[2].replace("saturation", "color")
    for name, level in re.findall(r"(\w+)(?:\((.?\d+)\))?", text):
        name, magnitude = names[name.replace("_", "")], 0.0
        if level:
            bins = getattr(theirs, "num_magnitude_bins", 10)
            magnitudes = theirs._AUGMENTATION_SPACE[name][0](bins, *image.shape[1:])
            magnitude = float(magnitudes[abs(int(level))]) * (-1 if "-" in level else 1)
        if name != "Identity":
            yield name, magnitude


@needs_todays_torchvision
@pytest.mark.parametrize("arguments", POLICIES, ids=str)
def test_policies_give_torchvisions_pixels(arguments, real_images):
    name, *arguments = arguments
    ours, theirs = (
        getattr(library, name)(*arguments, fill=(9, 99, 199)) for library in (augpad, v2)
    )
    seen, far_off = set(), 0
    for key in range(200):
        image = expected = real_images[key % 3]
        drawn = list(drawn_by(ours, theirs, image, key))
        for operation, magnitude in drawn:
            if "Translate" in operation:  # float32 makes 16 pixels 15.999999, and so 15
                magnitude *= 1 + 1e-6
            if (operation, magnitude) != ("Solarize", 1):  # with which torchvision inverts white
                expected = theirs._apply_image_or_video_transform(
                    expected, operation, magnitude, "nearest", theirs._fill
                )
            seen.add(operation)
        # Pixels on a tie between two neighbours, or on a threshold, may go either way.
        share = ((ours(image, key=key).int() - expected).abs() > len(drawn)).float().mean()
        limit = 0.11 if "Shear" in str(drawn) else 0.02
        assert share < limit or len(drawn) > 1, drawn
        far_off += share > limit  # a later operation can stretch an earlier one's rounding
    assert far_off < 12
    assert len(seen) >= 9


@pytest.mark.parametrize("arguments", POLICIES, ids=str)
def test_policies_draw_as_torchvision_does(arguments):
    name, *arguments = arguments
    ours, theirs = getattr(augpad, name)(*arguments), getattr(v2, name)(*arguments)
    image, calls, counts = torch.zeros(3, 40, 60, dtype=torch.uint8), [], []
    theirs._apply_image_or_video_transform = lambda image, *call, **options: (
        calls.append(call),
        image,
    )[1]
    torch.manual_seed(0)
    for _ in range(1500):
        theirs(image)
    own = [call for key in range(1500) for call in drawn_by(ours, theirs, image, key)]
    for drawn in own, [call for call in calls if call[0] != "Identity"]:
        counts.append(collections.Counter((name, np.sign(magnitude)) for name, magnitude in drawn))
    table = [[count[kind] for kind in counts[0] | counts[1]] for count in counts]
    assert stats.chi2_contingency(table).pvalue > 1e-3
    assert abs(counts[0].total() / counts[1].total() - 1) < 0.06
    for operation in {name for name, _ in own}:
        magnitudes = ([x for name, x in drawn if name == operation] for drawn in (own, calls))
        assert stats.ks_2samp(*magnitudes, method="asymp").pvalue > 1e-3, operation


@pytest.mark.parametrize(
    "case", [case for case in CASES if not re.search("Equal|Poster", repr(case[0]))], ids=name_of
)
def test_gradients_are_right(case):
    image = torch.rand(3, 5, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(case[0], image.requires_grad_(), fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_tensors_with_gradients_get_the_kernels_values(dtype, batch):
    floats = (torch.from_numpy(batch).permute(0, 3, 1, 2) / 255).to(dtype)
    floats[0], floats[1] = 0, 1
    for step in EVERYTHING:
        leaf = floats.clone().requires_grad_()
        result = step(leaf, key=3)
        assert torch.equal(result, step(floats, key=3)), step
        result.sum().backward()
        assert leaf.grad.isfinite().all(), step


def test_a_device_is_never_waited_for():
    """Reading a value of a meta tensor raises."""
    batch = torch.empty(4, 3, 16, 16, dtype=torch.uint8, device="meta")
    for key in 0, (0, torch.arange(4, device="meta")):
        result = Compose([*EVERYTHING, augpad.Grayscale()])(batch, key=key)
        assert (result.shape, result.dtype) == ((4, 1, 16, 16), torch.uint8)


def test_other_array_libraries(batch):
    for step in EVERYTHING:
        result = step(array_api_strict.asarray(batch), key=1)
        assert np.array_equal(np.from_dlpack(result), step(batch, key=1)), step
    transform = Compose([augpad.ColorJitter(hue=0.3), augpad.RandomEqualize(1)])
    for step in (*transform.transforms, augpad.ColorJitter(contrast=0.5), augpad.GaussianBlur(3)):
        result = jax.jit(lambda x, step=step: step(x, key=1))(jax.numpy.asarray(batch))
        assert np.abs(np.asarray(result, int) - step(batch, key=1)).max() <= 1, step


@pytest.mark.parametrize("mode", ["RGB", "L", "I;16", "F"])
def test_pil_images_match_their_arrays(executor, mode):
    values = np.random.default_rng(0).random((70, 90, 3))
    pixels = {
        "RGB": (values * 255).astype("u1"),
        "L": (values[..., 0] * 255).astype("u1"),
        "I;16": (values[..., 0] * 65535).astype("u2"),
        "F": values[..., 0].astype("f4"),
    }[mode]
    for step in EVERYTHING:
        step = eval(repr(step), dict(vars(augpad)))
        for key in range(4):
            result = step(Image.fromarray(pixels), key=key)
            assert result.mode == mode
            assert np.array_equal(result, step(pixels, key=key)), step


def test_grayscale_sets_a_pil_images_mode(executor, image):
    picture, grey = Image.fromarray(image), augpad.Grayscale()(image)[..., 0]
    for _ in range(2):
        one, three = augpad.Grayscale()(picture), augpad.Grayscale(3)(picture.convert("L"))
        assert (one.mode, three.mode) == ("L", "RGB")
        assert np.array_equal(one, grey)
        assert np.array_equal(three, picture.convert("L").convert("RGB"))
    assert Compose([augpad.Grayscale(), augpad.Normalize(0, 1)])(picture).shape == (32, 32)
    tensor = Compose([augpad.Grayscale(), augpad.Pad(1), augpad.ToTensor(dtype=torch.uint8)])(
        picture
    )
    assert np.array_equal(tensor, np.pad(grey, 1)[None])
    assert augpad.Grayscale(3)(torch.zeros(8, 9)).shape == (3, 8, 9)


@pytest.mark.parametrize("mode", ["RGBA", "CMYK", "HSV", "YCbCr", "P", "1"])
def test_other_pil_modes_are_refused(mode):
    with pytest.raises(ValueError, match=f'mode {mode}. Call image.convert."RGB".'):
        augpad.ColorJitter(0.4)(Image.new(mode, (8, 8)))
