import fuzz
import fuzz_dense
import numpy as np
import pytest
from oracle import assert_same

import augpad
from augpad import Compose, Pad, Resize

ROLES = {"flow": "flow"}
FLIP = augpad.RandomHorizontalFlip(1)


def uniform(*vector, size=(6, 8)):
    return np.tile(np.array(vector, np.float32), (*size, 1))


def moved(steps, flow, **options):
    return Compose(steps, inputs="flow", **options)(flow)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (FLIP, (-5, 3)),
        (augpad.RandomVerticalFlip(1), (5, -3)),
        (Resize((12, 16)), (10, 6)),
        (Resize((3, 16)), (10, 1.5)),
        (augpad.RandomTranspose(1), (3, 5)),
        (augpad.RandomRotation((90, 90), expand=True), (3, -5)),
        (augpad.RandomApply([FLIP, Resize(3)], p=0), (5, 3)),
    ],
)
def test_vectors_follow(step, expected, executor):
    result = moved([step], uniform(5, 3))
    assert_same(result, uniform(*expected, size=result.shape[:2]))


def sampled(frame, xs, ys):
    """Bilinear, and NaN outside."""
    padded = np.pad(frame, 20, constant_values=np.nan)
    left, top = np.floor(xs).astype(int), np.floor(ys).astype(int)
    return sum(
        padded[top + 20 + dy, left + 20 + dx] * (1 - abs(xs - left - dx)) * (1 - abs(ys - top - dy))
        for dx in (0, 1)
        for dy in (0, 1)
    )


def frames_and_flow():
    """What is at p in the first frame is at p + flow(p) in the second."""
    ys, xs = np.mgrid[:48, :64].astype(float)
    flow = np.stack([2 + xs / 40 - ys / 50, ys / 60 - 1.5], -1)

    def scene(x, y):
        return np.sin(x / 7) + np.cos(y / 6) + np.sin((x - y) / 9)

    return scene(xs + flow[..., 0], ys + flow[..., 1]), scene(xs, ys), flow


def mismatch(first, second, flow):
    ys, xs = np.indices(first.shape)
    return abs(sampled(second, xs + flow[..., 0], ys + flow[..., 1]) - first)


BILINEAR = {"interpolation": "bilinear"}


@pytest.mark.parametrize(
    "steps",
    [
        [augpad.RandomFlip("HW"), augpad.RandomRotate90(), augpad.RandomTranspose()],
        [augpad.RandomResizedCrop((40, 70), (0.3, 1)), FLIP],
        [augpad.ScaleJitter((64, 64), (0.8, 2)), augpad.RandomCrop(30)],
        [augpad.RandomAffine(180, None, (1, 1.5), 20, **BILINEAR), augpad.CenterCrop(24)],
        [Resize((90, 70)), augpad.RandomRotation(180, **BILINEAR), augpad.CenterCrop(40)],
        [FLIP, Pad(50, padding_mode="reflect"), augpad.RandomRotate90()],
        [Pad((70, 0), padding_mode="symmetric"), Resize((60, 150))],
        [augpad.RandomAffine(180, None, (0.5, 0.6), padding_mode="reflect", **BILINEAR)],
    ],
)
def test_the_flow_warps_one_frame_into_the_other(steps, executor):
    transform = Compose(steps, inputs=("image", "image", "flow"))
    for key in range(4):
        first, second, flow = transform(*frames_and_flow(), key=key)
        # What crosses the edge of a mirror has no match.
        assert np.nanquantile(mismatch(first, second, flow), 0.85) < 0.03
        assert np.nanquantile(mismatch(first, second, flow * (1, -1)), 0.85) > 0.1


def test_a_mirrored_border_mirrors_the_motion(executor):
    flow = uniform(5, 3, size=(1, 3))
    senses = {"reflect": [1, 1, -1, -1, 1, 1, 1, -1], "symmetric": [1, -1, -1, -1, 1, 1, 1, -1]}
    for mode, sense in (senses | {"edge": [1] * 8, "wrap": [1] * 8}).items():
        result = moved([Pad((4, 0, 1, 0), padding_mode=mode)], flow, layout="HWC")
        assert result[0].tolist() == [[5 * each, 3] for each in sense]


def test_no_value_step_and_no_fill_touches_it(image):
    steps = [Pad(1, (1, 2, 3), mask_fill=255), augpad.ColorJitter(0.9), augpad.Cutout(20, fill=9)]
    steps += [augpad.GaussianBlur(3), augpad.Lambda(np.flipud), augpad.Normalize(0.5, 0.1)]
    flow = image[..., :2].astype("f2")
    result = Compose(steps, inputs=ROLES)(image=image, flow=flow)
    assert_same(result["flow"], np.pad(flow, [(1, 1), (1, 1), (0, 0)]))


def test_an_unknown_component_does_not_spoil_the_other(executor):
    result = moved([augpad.RandomFlip("HW", p=1), augpad.RandomTranspose(1)], uniform(np.nan, 3))
    assert (result[..., 0] == -3).all() and np.isnan(result[..., 1]).all()


def test_a_plan_inverts_it(executor):
    steps = [augpad.CenterCrop((6, 4)), Resize((12, 16)), FLIP, augpad.RandomTranspose(1)]
    plan = Compose(steps, inputs=ROLES).sample(image=np.zeros((6, 8, 3)))
    result = plan.apply(flow=uniform(5, 3))["flow"]
    assert_same(result, uniform(6, -20, size=(16, 12)))
    back = plan.invert(flow=result, fill=7)["flow"]
    assert back[0].tolist() == [[7, 7]] * 2 + [[5, 3]] * 4 + [[7, 7]] * 2


def test_a_prediction_of_flow_needs_its_role():
    image, flow = np.zeros((6, 8, 3)), uniform(5, 3)
    plan = Compose([FLIP], inputs=("image", "flow")).sample(image, flow)
    with pytest.raises(TypeError, match=r"plan.invert\(None, prediction\)"):
        plan.invert(flow)
    assert_same(plan.invert(None, flow)[1], uniform(-5, 3))
    assert_same(plan.invert(image=flow)["image"], flow)


def test_it_may_have_its_channels_first_serve_a_clip_or_be_larger(image, executor):
    flip, flow = Compose([FLIP], inputs=ROLES), uniform(5, 3, size=(32, 32))
    assert flip(image=image, flow=flow.transpose(2, 0, 1))["flow"][:, 0, 0].tolist() == [-5, 3]
    clip = Compose([flip], layout="THWC")(image=np.stack([image] * 2), flow=flow)
    assert_same(clip["flow"], flow * np.float32((-1, 1)))
    halved = Compose([Resize(8)], inputs=ROLES)(image=image[:16, :16], flow=flow)
    assert_same(halved["flow"], uniform(2.5, 1.5, size=(16, 16)))


def test_in_a_volume_it_may_have_three_components(executor):
    steps = [Resize((8, 6, 4)), augpad.RandomFlip("D", p=1), Pad({"D": 1}, padding_mode="reflect")]
    result = moved(steps, uniform(5, 3, 1, size=(4, 6, 8)), layout="DHWC")
    assert result[:, 0, 0].tolist() == [[2.5, 3, 2], *[[2.5, 3, -2]] * 8, [2.5, 3, 2]]
    assert moved(steps, uniform(5, 3, size=(4, 6, 8)), layout="DHWC")[0, 0, 0].tolist() == [2.5, 3]


def test_a_loader_turns_each_samples_own(batch):
    flows, flip = np.stack([uniform(5, 3, size=(32, 32))] * 12), augpad.RandomHorizontalFlip()
    options = {"transform": Compose([flip], inputs=("image", "flow")), "shuffle": False, "seed": 0}
    for data in (batch, flows), [list(zip(batch, flows, strict=True))]:
        ((images, fields),) = augpad.Loader(*data, batch_size=12, **options)
        is_flipped = (images != batch).any((1, 2, 3))
        assert np.array_equal(fields[:, 0, 0, 0], np.where(is_flipped, -5, 5)) and is_flipped.any()


def test_what_is_no_flow_is_refused(image):
    flip = Compose([FLIP], inputs=ROLES)
    with pytest.raises(ValueError, match=r"channels u, v.* got shape \(32, 32, 3\)"):
        flip(image=image, flow=image / 1)
    with pytest.raises(TypeError, match=r"floats.* got dtype uint8"):
        flip(image=image, flow=image[..., :2])


@pytest.mark.parametrize(
    "check", [fuzz_dense.check_flow, fuzz_dense.check_flow_with_mirrored_borders]
)
def test_random_cases(check):
    fuzz.run(check, range(80))
