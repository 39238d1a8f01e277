import copy
import pickle
import random

import fuzz
import numpy as np
import oracle
import pytest
from oracle import MEAN, MODES, STD, assert_same

import augpad
from augpad import (
    CenterCrop,
    Compose,
    Cutout,
    Normalize,
    Pad,
    PadCrop,
    PadTo,
    RandomCrop,
    RandomFlip,
    RandomHorizontalFlip,
    RandomVerticalFlip,
)

pytestmark = pytest.mark.usefixtures("executor")

EXAMPLES = [
    "PadCrop(padding=4, padding_mode='reflect')",
    "Pad(padding=(1, 2, 3, 4), fill=(1, 2, 3))",
    "RandomCrop(size=(40, 8), padding={'W': (2, 6)}, pad_if_needed=True)",
    "CenterCrop(size=7)",
    "PadTo(multiple=5, anchor='random', seed=3)",
    "RandomHorizontalFlip(p=0.5)",
    "RandomVerticalFlip(p=0.25)",
    "RandomFlip(axes='HW', p=0.5)",
    "Cutout(size=8, p=0.5)",
    "Normalize(mean=(0.5,), std=(1.0, 2.0, 3.0))",
    "Compose([PadCrop(padding=2), Cutout(size=3, p=1.0)], seed=1)",
]


@pytest.mark.parametrize("source", EXAMPLES)
def test_the_contract(source, batch):
    transform = eval(source, vars(augpad))
    batch.flags.writeable = False
    result = transform(batch, key=np.arange(len(batch)))
    assert type(result) is np.ndarray
    assert result.dtype == ("f4" if "Normalize" in source else "u1")
    assert result.flags.c_contiguous and result.flags.writeable
    assert not np.shares_memory(result, batch)
    assert_same(result, np.stack([transform(x, key=i) for i, x in enumerate(batch)]))
    assert transform(batch[:0]).shape == (0, *result.shape[1:])
    assert repr(transform) == source
    for twin in pickle.loads(pickle.dumps(transform)), copy.deepcopy(transform):
        assert repr(twin) == source
        assert_same(twin(batch, key=1), transform(batch, key=1))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("planar", [False, True])
def test_the_recipe(mode, planar, batch):
    if planar:
        batch = batch.transpose(0, 3, 1, 2).copy().transpose(0, 2, 3, 1)
    steps = [PadCrop(4, padding_mode=mode), RandomHorizontalFlip(), Normalize(MEAN, STD)]
    expected = np.stack([oracle.recipe(x, (9, i), mode=mode) for i, x in enumerate(batch)])
    np.testing.assert_allclose(
        Compose(steps)(batch, key=9), (expected / 255 - MEAN) / STD, atol=1e-6
    )


def test_the_recipe_is_one_pass_for_every_size():
    transform = Compose([PadCrop(4), RandomHorizontalFlip(), Normalize(MEAN, STD), Cutout(8)])
    for size in range(5, 40):
        transform(np.zeros((size, 2 * size, 3), "u1"))
    ((program,),) = transform._pipeline.only.programs._programs.values()
    ((route,),) = program.routes.values()
    assert len(route.passes) == 1


@pytest.mark.parametrize("seed", range(150))
def test_repeated_calls_give_what_plans_give(seed):
    """The first call of a form is described in Python, and later ones run in C++."""
    rng = random.Random(seed)
    _, transform, _, shape = fuzz.random_chain(rng, fuzz.LAYOUTS)
    twin = copy.deepcopy(transform)
    for array in [fuzz.random_array(rng, shape, rng.choice(["u1", "f4"])) for _ in range(2)]:
        for _ in range(4):
            assert_same(transform(array), twin.sample(array).apply(array))


@pytest.mark.parametrize("dtype", ["?", ">i2", "u8", "f2", "c16", "M8[s]", "U3", "u1,f4", "O"])
def test_no_geometric_step_casts(dtype, image):
    array = image.astype(dtype)
    result = Compose([PadCrop(4, padding_mode="edge"), RandomHorizontalFlip()])(array, key=2)
    assert_same(result, oracle.recipe(array, (2,), mode="edge"))


def test_fills_are_in_the_inputs_units():
    steps = [Pad(1), Normalize(0.4, 0.2), Pad(1)]
    assert Compose(steps)(np.full((1, 1), 255, "u1"))[2].tolist() == pytest.approx(
        [0, -2, 3, -2, 0]
    )


@pytest.mark.parametrize(
    ("padding", "shape"),
    [(4, (40, 40, 3)), ([1, 2], (36, 34, 3)), ((1, 2, 3, 4), (38, 36, 3)), ({"W": 1}, (32, 34, 3))],
)
def test_padding_forms(padding, shape, image):
    assert Pad(padding)(image).shape == shape


def test_an_int_covers_depth_and_a_tuple_does_not():
    volume = np.zeros((2, 2, 2))
    assert Pad(np.int64(1), layout="DHW")(volume).shape == (4, 4, 4)
    assert Pad(np.array([1, 1]), layout="DHW")(volume).shape == (2, 4, 4)


@pytest.mark.parametrize(
    ("shape", "padded"),
    [
        ((5, 6), (7, 8)),
        ((3, 8, 8), (3, 10, 10)),
        ((8, 8, 4), (10, 10, 4)),
        ((8, 8, 9), (10, 10, 9)),
        ((3, 3, 3), (5, 5, 3)),
        ((7, 3, 8, 8), (7, 3, 10, 10)),
        ((7, 8, 8, 1), (7, 10, 10, 1)),
    ],
)
def test_layouts_are_read_from_the_shape(shape, padded):
    assert Pad(1)(np.zeros(shape)).shape == padded


@pytest.mark.parametrize("shape", [(128, 28, 28), (2, 8, 8, 8), (2, 2, 8, 8, 3)])
def test_an_ambiguous_shape_asks_for_a_layout(shape):
    with pytest.raises(ValueError, match="layout"):
        Pad(1)(np.zeros(shape))


def test_clips_share_a_draw_across_frames(batch):
    clips = np.broadcast_to(batch[0], (12, 3, 32, 32, 3))
    result = PadCrop(4, layout="NTHWC")(clips, key=0)
    assert (result == result[:, :1]).all()
    assert len(np.unique(result, axis=0)) > 6


def test_a_list_is_a_batch(batch):
    transform = Compose([PadCrop(4), RandomHorizontalFlip()], layout="NHWC")
    for key in 5, (1, np.arange(12)):
        images, masks = transform(image=list(batch), mask=list(batch[..., 0]), key=key).values()
        assert_same(np.stack(images), transform(batch, key=key))
        assert_same(np.stack(masks), np.stack(images)[..., 0])
    assert [x.shape for x in transform([batch[0], batch[1, :9]])] == [(32, 32, 3), (9, 32, 3)]
    assert transform([]) == []


def test_pad_to_never_crops_and_follows_its_order():
    assert PadTo(2)(np.zeros((3, 3))).shape == (3, 3)
    assert PadTo((1, 9), square=True, multiple=4)(np.zeros((3, 3))).shape == (12, 12)
    assert PadTo((1, 4))(np.ones((1, 1), int)).tolist() == [[0, 1, 0, 0]]


def test_a_vast_padding_costs_nothing(image):
    for mode in MODES:
        top, left = (oracle.draw(0, (1,), "PadCrop", 0, a, 2 * 10**9 + 1) - 10**9 for a in "HW")
        pixel = [oracle.source_index(start, 32, mode) for start in (top, left)]
        result = PadCrop(10**9, padding_mode=mode)(image, key=1)
        assert_same(result[0, 0], np.zeros(3, "u1") if None in pixel else image[tuple(pixel)])


def test_foreign_steps_are_called_in_the_same_form(image):
    one = Compose([Pad(1), lambda x: x[1:], Pad(1)])
    several = Compose([Pad(1), lambda x, label: (x[1:], label + 1), Pad(1)])
    named = Compose([Pad(1), lambda image, label: {"image": image[1:], "label": 2}, Pad(1)])
    assert one(image).shape == (35, 36, 3)
    assert several(image, 1)[1] == named(image=image, label=1)["label"] == 2
    with pytest.raises(TypeError, match="must return a tuple"):
        Compose([lambda x, label: x])(image, 1)


def test_the_layout_is_resolved_once_and_reset_by_a_new_rank():
    # After the crop, a (3, 8, 8) array would be taken for CHW.
    followed = Compose([CenterCrop((3, 8)), np.copy, Pad(1)])
    assert followed(np.zeros((9, 9, 8))).shape == (5, 10, 8)
    assert Compose([np.copy, Pad(1)], layout="NHW")(np.zeros((9, 9, 9))).shape == (9, 11, 11)
    assert Compose([lambda x: x[0], Pad(1)], layout="NHW")(np.zeros((9, 9, 9))).shape == (11, 11)
    to_planes = Compose([Pad(1), lambda x: x.transpose(2, 0, 1), Pad(1)])
    assert to_planes(np.zeros((9, 9, 3))).shape == (3, 13, 13)
    loads = Compose([lambda path: np.zeros((9, 9, 9)), Pad(1)], layout="NHW")
    assert loads("a.png").shape == (9, 11, 11)


def test_compose_serves_steps_without_changing_them():
    step, cube = Pad(1), np.zeros((3, 3, 3))
    assert Compose([step, Pad(1, layout="HWC")], layout="CHW")(cube).shape == (5, 7, 5)
    assert step.layout is None and step(cube).shape == (5, 5, 3)


class Doubled(Pad):
    def __init__(self, factor):
        super().__init__(1)
        self.factor = factor

    def __call__(self, image):
        return super().__call__(image) * self.factor


def test_a_subclass_is_called_and_pickles():
    transform = pickle.loads(pickle.dumps(Compose([Doubled(2)])))
    assert transform(np.ones((1, 1))).sum() == 2


def test_arguments_cannot_change_behind_a_cached_plan():
    with pytest.raises(AttributeError, match="fixed at construction"):
        PadCrop(4).padding = 2


@pytest.mark.parametrize(
    ("make", "error", "complaint"),
    [
        (lambda: PadCrop(1.5), TypeError, "integer"),
        (lambda: PadCrop((1, 2, 3)), ValueError, "left, top, right, bottom"),
        (lambda: PadCrop(4, padding_mode="replicate"), ValueError, "edge"),
        (lambda: PadCrop(4, fill="red"), TypeError, "number"),
        (lambda: PadCrop(4, layout="HHC"), ValueError, "once"),
        (lambda: PadCrop(4, inputs=("image", "label")), ValueError, "mask"),
        (lambda: PadCrop(4, seed=1.5), TypeError, "seed"),
        (lambda: RandomCrop(0), ValueError, "1 or more"),
        (lambda: RandomVerticalFlip(1.5), ValueError, "probability"),
        (lambda: RandomFlip("HC"), ValueError, "D, H and W"),
        (lambda: RandomHorizontalFlip(swap_keypoints=[(1, 2), (2, 3)]), ValueError, "twice"),
        (lambda: PadTo(), ValueError, "nothing to pad to"),
        (lambda: Normalize(0.5, 0), ValueError, "std"),
        (lambda: Compose(PadCrop(4)), TypeError, "list"),
        (lambda: Compose([RandomHorizontalFlip]), TypeError, "instance"),
    ],
)
def test_bad_arguments_are_refused_at_construction(make, error, complaint):
    with pytest.raises(error, match=complaint):
        make()


@pytest.mark.parametrize(
    ("transform", "complaint"),
    [
        (PadCrop(4, size=48), "48x48 window from a 32x32 image padded to 40x40. Use padding=8"),
        (PadCrop(4, fill=2.7), "2.7.*uint8"),
        (PadCrop(4, fill=(1, 2)), "2 values.*3 channels"),
        (PadCrop(4, layout="NHWC"), "4 axes"),
        (PadCrop(2**31), r"2\*\*32"),
        (Pad(-17), "removes 34"),
        (Pad({"D": 1}), "axis D"),
        (Pad(2**40), "too big"),
        (CenterCrop((1, 2, 3)), "3 values"),
        (Normalize(125, 63), "scale=1"),
    ],
)
def test_arguments_that_do_not_fit_the_image(transform, complaint, image):
    with pytest.raises(ValueError, match=complaint):
        transform(image)


@pytest.mark.parametrize("nothing", [3, "a.png", np.arange(4), [[1, 2], [3, 4]], None, {}])
def test_nothing_to_transform_is_an_error(nothing):
    with pytest.raises(TypeError, match="no image"):
        PadCrop(4)(nothing)


def test_normalize_scales_by_dtype():
    for value, dtype, options in [(65535, "u2", {}), (1, "i2", {}), (1, "u1", {"scale": 1})]:
        assert_same(Normalize(0, 0.5, **options)(np.full((1, 1), value, dtype)), np.float32([[2]]))
    assert Normalize(0, 1)(np.ones((1, 1))).dtype == "f8"
