"""`augpad.timm` draws from timm's distributions, and gives its pixels."""

import collections
import inspect
import random
import re

import numpy as np
import pytest
import timm
import timm.data
import torch
from PIL import Image
from scipy import stats
from stand_in_cases import PHOTO
from timm.data import auto_augment
from versions import needs_todays_torchvision

import augpad
from augpad.timm import Erasing, Mixup, Policy, create_transform
from augpad.timm._configs import read_config

pytestmark = needs_todays_torchvision

PICTURE, FILL = PHOTO.resize((96, 72)), (124, 116, 104)


@pytest.fixture(autouse=True)
def _seeded():
    random.seed(1), np.random.seed(1), torch.manual_seed(1)


def assert_alike(got, expected, blur=0.0):
    """Each column is a statistic. Differences of about `blur` do not count."""
    noise = np.random.default_rng(0).normal(0, blur + 1e-6, (2, *np.shape(got)))
    for column, (a, b) in enumerate(zip((got + noise[0]).T, (expected + noise[1]).T, strict=True)):
        assert stats.ks_2samp(a, b).pvalue > 1e-4, column


def test_the_parameters_are_timms():
    for ours, theirs in (create_transform, timm.data.create_transform), (Mixup, timm.data.Mixup):
        own, other = (
            [(x.name, x.default) for x in inspect.signature(each).parameters.values()]
            for each in (ours, theirs)
        )
        assert own[: len(other)] == other


# Policies ----------------------------------------------------------------------------------------

CONFIGS = [
    *("rand-m9-mstd0.5-inc1", "rand-m7-n3-p0.8", "rand-m15-mmax20-mstd101-inc1", "rand-t3a"),
    *("rand-m6-n4-mstd1-tweights", "rand-n3-t3aw-p1", "v0", "v0r-mstd0.5", "original", "originalr"),
    *("3a", "augmix-m5-w4-d2", "augmix-m3-a0.5-b1"),
]


def their_policy(config, interpolation="bilinear"):
    steps = timm.data.create_transform(64, True, auto_augment=config, interpolation=interpolation)
    return steps.transforms[2]


def our_name(name):
    name = name.replace("Increasing", "+").replace("Color", "Saturation").removesuffix("Rel")
    special = {"PosterizeOriginal": "posterize_lightly", "GaussianBlurRand": "any_blur"}
    special |= {"AutoContrast": "autocontrast", "GaussianBlur": "blur"}
    return special.get(name) or re.sub("(?<=.)([A-Z])", r"_\1", name).lower()


def their_ops(policy):
    return policy.ops if hasattr(policy, "ops") else [op for row in policy.policy for op in row]


@pytest.mark.parametrize("config", CONFIGS)
def test_a_policy_draws_timms_operations_and_magnitudes(config):
    theirs, log = their_policy(config), []
    for op in their_ops(theirs):
        op.level_fn = lambda magnitude, _: (magnitude,)
        op.aug_fn = lambda image, level, name=op.name, **_: (
            log.append((our_name(name), level)) or image
        )
    count, tiny, ours, own_log = (
        500 if "augmix" in config else 1500,
        Image.new("RGB", (2, 2)),
        Policy(config, "bilinear"),
        [],
    )
    for key in range(count):
        theirs(tiny)
        turns = re.findall(r"([a-z_+]+), magnitude ([\d.]+)", repr(ours.sample(tiny, key=key)))
        own_log += [(name, float(level)) for name, level in turns if name != "identity"]
    counts = [collections.Counter(name for name, _ in each) for each in (own_log, log)]
    assert counts[0].keys() == counts[1].keys()
    for name, expected in counts[1].items():
        assert abs(counts[0][name] - expected) < 4.5 * (counts[0][name] + expected) ** 0.5, name
        if name not in ("autocontrast", "equalize", "invert") and expected > 30:
            got, wanted = (
                [round(x, 3) for own, x in each if own == name] for each in (own_log, log)
            )
            assert stats.ks_2samp(got, wanted).pvalue > 1e-4, name


@pytest.mark.parametrize("name", ["v0", "v0r", "original", "originalr", "3a"])
def test_a_learned_policy_is_timms_table(name):
    def rows(table):
        return [
            [(x, p, m * (x not in ("autocontrast", "equalize", "invert"))) for x, p, m in row]
            for row in table
        ]

    theirs = [
        [(our_name(x.name), x.prob, x.magnitude) for x in row] for row in their_policy(name).policy
    ]
    assert rows(read_config(name).trials()) == rows(theirs)


def test_a_weighted_policy_takes_no_operation_twice():
    policy = Policy("rand-n6-p1-tweights")
    for key in range(200):
        names = re.findall(r"([a-z_+]+), magnitude", repr(policy.sample(PICTURE, key=key)))
        assert len(set(names)) == 6


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("config", ["m3", "m9-inc1", "m17-mmax20-inc1", "m17-mmax20", "m8-t3a"])
def test_each_operation_gives_timms_pixels(config, interpolation, executor, monkeypatch):
    config = f"rand-n1-p1-{config}"
    ours, ops = Policy(config, interpolation, FILL), their_policy(config, interpolation).ops
    by_name, seen = {our_name(op.name): op for op in ops}, set()
    for key in range(90):
        plan = ours.sample(PICTURE, key=key)
        name, got, errors = re.search(r"([a-z_+]+), magn", repr(plan))[1], plan.apply(PICTURE), []
        for sign in 1, -1:
            monkeypatch.setattr(auto_augment, "_randomly_negate", lambda v, sign=sign: sign * v)
            errors.append(np.abs(np.asarray(got, int) - by_name[name](PICTURE)))
        error = min(errors, key=np.sum)
        seen.add(name)
        if name == "blur":  # Pillow's is three boxes, and repeats the edge
            assert error.mean() < 1
        else:
            assert (error > 2 + (name == "saturation")).mean() < 0.001, name
    assert seen == by_name.keys()


@pytest.mark.parametrize(
    "config",
    ["", "rnd-m9", "rand-m", "rand-x3", "rand-m9.5", "rand-p2", "rand-tall", "v0-m3", "augmix-w0"],
)
def test_a_wrong_string_is_named(config):
    with pytest.raises(ValueError, match=re.escape(repr(config))):
        Policy(config)


# Whole transforms --------------------------------------------------------------------------------


def summary(image):
    levels = image.float() * (1 if image.dtype == torch.uint8 else 58)
    parts = [half for axis in (1, 2) for half in levels.chunk(2, axis)]
    return [
        *levels.mean((1, 2)),
        *[x.mean() for x in parts],
        levels.std(),
        levels.diff().abs().mean(),
    ]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "scale": (0.3, 0.8),
            "ratio": (0.5, 1),
            "hflip": 0,
            "vflip": 0.5,
            "interpolation": "random",
        },
        {"scale": (1, 1), "ratio": (3, 4), "color_jitter": None, "interpolation": "nearest"},
        {"train_crop_mode": "rkrc", "color_jitter": (0.2, 0.2, 0.2, 0.1), "color_jitter_prob": 0.5},
        {"train_crop_mode": "rkrr", "grayscale_prob": 0.3, "gaussian_blur_prob": 0.5},
        {"auto_augment": "rand-m9-mstd0.5-inc1", "interpolation": "random", "re_prob": 0.25},
        {"auto_augment": "3a", "color_jitter": 0.3, "use_prefetcher": True, "re_prob": 1},
        {"auto_augment": "augmix-m5", "interpolation": "bicubic", "normalize": False},
        {"auto_augment": "v0", "input_size": (3, 24, 40), "mean": (0.5,) * 3},
    ],
    ids=str,
)
def test_training_gives_timms_distribution(options):
    options = {"input_size": 32, "is_training": True, **options}
    each = create_transform(**options), timm.data.create_transform(**options)
    got, expected = ([transform(PICTURE) for _ in range(400)] for transform in each)
    assert type(each[0]) is augpad.Compose
    assert (got[0].shape, got[0].dtype) == (expected[0].shape, expected[0].dtype)
    assert_alike(*[np.array(list(map(summary, x))) for x in (got, expected)], blur=1)


@pytest.mark.parametrize("mode", ["rrc", "rkrc", "rkrr"])
@pytest.mark.parametrize("size", [(90, 120), (240, 30)])
def test_the_crops_are_timms(mode, size):
    """A pixel's red and green tell where in the image it came from."""
    places = np.stack([*np.indices(size), np.zeros(size)], -1).astype(np.uint8)
    options = {"color_jitter": None, "normalize": False, "interpolation": "nearest"}
    each = [
        make(24, True, False, mode, **options)
        for make in (create_transform, timm.data.create_transform)
    ]
    corners = [
        np.array([t(Image.fromarray(places))[:2, ::23, ::23].ravel() for _ in range(1500)])
        for t in each
    ]
    assert_alike(*corners)


@pytest.mark.parametrize("size", [(333, 500), (500, 281), (40, 50)])
@pytest.mark.parametrize(
    "options",
    [
        {"interpolation": "bicubic", "crop_pct": 0.95},
        {"crop_mode": "squash", "crop_pct": 1.0, "interpolation": "lanczos"},
        {"crop_mode": "border", "interpolation": "bicubic"},
        {"input_size": (3, 64, 100), "crop_border_pixels": 5, "interpolation": "nearest"},
        {"is_training": True, "no_aug": True, "interpolation": "random"},
        {"is_training": True, "no_aug": True, "input_size": (64, 100)},
    ],
    ids=str,
)
def test_evaluation_gives_timms_pixels(options, size):
    picture, options = PHOTO.resize(size), {"input_size": 112, **options}
    expected = timm.data.create_transform(**options)(picture)
    for image in picture, np.array(picture):
        torch.testing.assert_close(
            create_transform(**options)(image), expected, rtol=0, atol=2.1 / 57
        )


def test_the_three_parts_make_the_whole():
    first, middle, last = create_transform(32, True, auto_augment="v0", separate=True)
    assert last(middle(first(PICTURE))).shape == (3, 32, 32)


@pytest.mark.parametrize(
    "options",
    [
        {"naflex": True},
        {"crop_mode": "centre"},
        {"separate": True},
        {"is_training": True, "train_crop_mode": "x"},
    ],
)
def test_what_it_cannot_do_is_an_error(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        create_transform(**options)


@pytest.mark.parametrize("mode", ["const", "rand", "pixel"])
@pytest.mark.parametrize("count", [1, 3])
def test_erasing_is_timms(mode, count):
    def facts(erased):
        hole = (erased != 9).any(0)
        values, lines = erased[:, hole], [hole.any(axis).nonzero().ravel() for axis in (0, 1)]
        if not hole.any():
            return [0] * 8
        ends = [end for line in lines for end in (line[0], line[-1])]
        return [
            hole.sum(),
            *ends,
            values.mean(),
            values[0].std(correction=0),
            values.std(correction=0),
        ]

    theirs = timm.data.random_erasing.RandomErasing(0.7, mode=mode, max_count=count, device="cpu")
    each = Erasing(0.7, mode, count), theirs
    assert_alike(
        *[np.array([facts(x(torch.full((3, 24, 32), 9.0))) for _ in range(800)]) for x in each]
    )


# Mixing ------------------------------------------------------------------------------------------


@pytest.mark.parametrize("mode", ["batch", "pair", "elem"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mixup_alpha": 0.8, "cutmix_alpha": 1.0, "prob": 0.7, "switch_prob": 0.3},
        {"mixup_alpha": 0.0, "cutmix_alpha": 0.4, "correct_lam": False, "label_smoothing": 0.0},
        {"mixup_alpha": 0.2, "cutmix_minmax": (0.2, 0.8), "multi_label": True},
    ],
    ids=str,
)
def test_mixing_is_timms(options, mode):
    """Sample n is all n, so its pixels tell how much of which partner it has."""
    labels = torch.eye(4) if options.get("multi_label") else torch.arange(4)

    def facts(mix):
        images, targets = mix(torch.arange(4.0).reshape(4, 1, 1, 1).repeat(1, 2, 9, 12), labels)
        assert targets.dtype == torch.float32
        shares = targets.diag()
        rows = (images[0, 0] != 0).any(1).float()
        together = [abs(shares[0] - shares[3]), abs(shares[0] - shares[1])]
        return [
            *targets[0],
            *images.mean((1, 2, 3)),
            images[0].std(),
            rows.sum(),
            rows.argmax(),
            *together,
        ]

    each = [make(**options, mode=mode, num_classes=4) for make in (Mixup, timm.data.Mixup)]
    assert_alike(*[np.array([facts(mix) for _ in range(600)]) for mix in each], blur=1e-4)


@pytest.mark.parametrize("count", [6, 7])
def test_pixels_and_labels_are_mixed_alike_with_the_opposite_sample(count, executor):
    images = np.arange(count, dtype=np.float32).reshape(-1, 1, 1, 1) + np.zeros(
        (1, 20, 30, 3), "f4"
    )
    mix = Mixup(1.0, 1.0, mode="elem", label_smoothing=0, num_classes=count)
    for transform in mix, augpad.Compose([augpad.Pad(0), mix]):  # which mixes in place
        mixed, labels = transform(images, np.arange(count), key=3)
        assert np.allclose(mixed.mean((1, 2, 3)), labels @ np.arange(count), atol=1e-4)
        assert not labels[~(np.eye(count) + np.eye(count)[::-1]).astype(bool)].any()
        assert (labels.diagonal() < 1).sum() >= 4


def test_mixing_can_be_ended_in_a_loader():
    images, mix = np.random.default_rng(0).random((8, 6, 6, 3), "f4"), Mixup(num_classes=10)
    loader = augpad.Loader(images, np.arange(8), batch_size=8, transform=mix, shuffle=False)
    assert not np.array_equal(next(iter(loader))[0], images)
    mix.mixup_enabled = False
    ((same, labels),) = loader
    assert np.array_equal(same, images) and np.allclose(labels, np.eye(8, 10) * 0.9 + 0.01)


def test_what_would_be_lost_is_an_error():
    with pytest.raises(AttributeError, match="mix_prob"):
        Mixup().mix_prob = 0
    with pytest.raises(ValueError, match="label_smoothing"):
        augpad.RandomChoice([Mixup(label_smoothing=0), Mixup()])


def test_a_pretrained_model_sees_the_same_classes(real_data):
    try:
        model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    except OSError as error:
        pytest.skip(f"The weights cannot be downloaded: {error}")
    config = timm.data.resolve_model_data_config(model)
    ours, theirs = create_transform(**config), timm.data.create_transform(**config)
    same = []
    for paths in np.array_split(sorted(real_data.glob("imagenet/*/*.JPEG")), 12):
        got = torch.stack([ours(augpad.open_image(path, mode="RGB", exif=False)) for path in paths])
        expected = torch.stack([theirs(Image.open(path).convert("RGB")) for path in paths])
        assert (got - expected).abs().max() * 57 < 2.1
        with torch.no_grad():
            same += (model(got).argmax(1) == model(expected).argmax(1)).tolist()
    print(f"{sum(same)} of {len(same)} photos have the same class")
    assert np.mean(same) >= 0.99
