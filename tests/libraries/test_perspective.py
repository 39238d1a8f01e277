"""`RandomPerspective`, against OpenCV, torchvision and formulas."""

import re

import cv2
import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms import v2

from augpad import Compose, RandomPerspective
from augpad.expr._values import Values
from augpad.ops._edges import Edges
from augpad.ops._moves import Projective

HEIGHT, WIDTH = 45, 62
SMOOTH = cv2.GaussianBlur(np.random.default_rng(0).random((HEIGHT, WIDTH, 3), "f4"), (0, 0), 1.5)
CORNERS = np.array([[0, 0], [WIDTH - 1, 0], [WIDTH - 1, HEIGHT - 1], [0, HEIGHT - 1]])
INWARDS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])


def shifts_of(plan):
    return np.array(re.findall(r" [xy] (\d+)", repr(plan)), int).reshape(4, 2)


def corners_of(plan):
    """Where the corners go. Those lie on pixel edges, and a plan's points on centres."""
    return plan.apply(keypoints=CORNERS - 0.5)["keypoints"] + 0.5


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_the_pixels_are_torchvisions(interpolation, executor):
    step, tensor = RandomPerspective(p=1, interpolation=interpolation), torch.tensor(SMOOTH)
    for key in range(8):
        plan = step.sample(SMOOTH, key=key)
        ends = CORNERS + INWARDS * shifts_of(plan)
        np.testing.assert_allclose(corners_of(plan), ends, atol=1e-4)
        theirs = v2.functional.perspective(
            tensor.permute(2, 0, 1),
            CORNERS.tolist(),
            ends.tolist(),
            v2.InterpolationMode(interpolation),
        )
        is_same = abs(plan.apply(SMOOTH) - theirs.permute(1, 2, 0).numpy()) < 1e-4
        assert is_same.mean() > (0.995 if interpolation == "nearest" else 0.9999)


@pytest.mark.parametrize(
    ("mode", "border"),
    [
        ("constant", cv2.BORDER_CONSTANT),
        ("edge", cv2.BORDER_REPLICATE),
        ("wrap", cv2.BORDER_WRAP),
        ("reflect", cv2.BORDER_REFLECT_101),
        ("symmetric", cv2.BORDER_REFLECT),
    ],
)
def test_each_border_is_opencvs(mode, border, executor):
    image = (SMOOTH * 255).astype(np.uint8)
    plan = RandomPerspective(0.3, p=1, padding_mode=mode).sample(image, key=3)
    theirs = cv2.warpPerspective(image, plan.matrix, (WIDTH, HEIGHT), borderMode=border)
    assert abs(plan.apply(image).astype(int) - theirs).max() <= 3  # OpenCV 4 rounds to 1/32 pixel


def test_the_corners_have_torchvisions_distribution():
    torch.manual_seed(0)
    image, step = torch.zeros(1, HEIGHT, WIDTH), RandomPerspective(0.4, p=1)
    draw = v2.RandomPerspective.get_params
    theirs = np.array([draw(WIDTH, HEIGHT, 0.4)[1] for _ in range(400)])
    ours = np.array([corners_of(step.sample(image, key=key)) for key in range(400)]).round()
    for own, other in zip(ours.reshape(400, 8).T, theirs.reshape(400, 8).T, strict=True):
        assert (own.min(), own.max()) == (other.min(), other.max())
        assert stats.ks_2samp(own, other, method="asymp").pvalue > 1e-3


@pytest.mark.parametrize("size", [(HEIGHT, WIDTH), (2, 2), (4, 6), (1, 9), (1, 1)])
def test_every_drawn_quadrilateral_is_convex(size):
    far = np.maximum(np.array(size[::-1]) - 1, 1)
    points = np.tile(far * [[0, 0], [1, 0], [1, 1], [0, 1]] - 0.5, (3000, 1, 1))
    step = RandomPerspective(1, p=1, layout="NHW")
    corners = step(image=np.zeros((3000, *size), "u1"), keypoints=points, key=0)["keypoints"]
    sides = np.roll(corners, -1, 1) - corners
    (x, y), (u, v) = sides.T, np.roll(sides, -1, 1).T
    assert (x * v - y * u > 0).all()


def test_no_distortion_gives_the_same_bytes(executor):
    inputs = {"image": SMOOTH, "bboxes": np.array([[0.1, 0.2, 30.3, 40.7]])}
    np.testing.assert_equal(RandomPerspective(0, 1, "bicubic")(**inputs), inputs)


def test_a_point_lands_where_its_blob_does(executor):
    ys, xs = np.indices((200, 260))
    point, step = np.array([[170.3, 61.8]]), RandomPerspective(p=1)
    blob = np.exp(-((xs - point[0, 0]) ** 2 + (ys - point[0, 1]) ** 2) / 8)
    for key in range(10):
        image, moved = step(image=blob, keypoints=point, key=key).values()
        centre = [(image * xs).sum() / image.sum(), (image * ys).sum() / image.sum()]
        np.testing.assert_allclose(moved[0], centre, atol=0.1)


def test_a_box_becomes_the_hull_of_its_corners():
    """The map (x, y) / (1 + x / 100) on pixel edges, which is half a pixel from that on centres."""
    to_centres = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
    matrix = to_centres @ [[1, 0, 0], [0, 1, 0], [0.01, 0, 1]] @ np.linalg.inv(to_centres)
    table = Edges(np.array([[0.0, 0, 100, 100]]), "bboxes", Values(()), {}, clips=False)
    Projective(matrix.ravel().tolist(), 1).apply(table)
    np.testing.assert_allclose(table.result({}), [[0, 0, 50, 100]], atol=1e-9)


def test_a_larger_mask_stays_aligned_and_gains_no_values(executor):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[10:30, 20:50] = 7
    step = RandomPerspective(p=1, mask_fill=255, inputs=("image", "mask", "mask"))
    _, small, large = step(SMOOTH, mask, mask.repeat(3, 0).repeat(3, 1), key=1)
    assert set(np.unique(large)) == {0, 7, 255}
    assert (large[1::3, 1::3] == small).mean() > 0.999


def test_a_plan_undoes_it(executor):
    plan = RandomPerspective(0.3, p=1).sample(SMOOTH, key=2)
    np.testing.assert_allclose(
        plan.invert(plan.apply(SMOOTH))[3:-3, 3:-3], SMOOTH[3:-3, 3:-3], atol=0.04
    )


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_flow_is_refused_whatever_is_drawn(mode):
    step = Compose([RandomPerspective(p=0.01, padding_mode=mode)], inputs=("image", "flow"))
    with pytest.raises(ValueError, match="Use RandomAffine beside flow"):
        step(SMOOTH, SMOOTH[..., :2])
