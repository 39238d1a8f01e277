"""Warps of volumes, fields and boxes, beside SciPy and OpenCV."""

import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torchvision import tv_tensors

import augpad
from augpad import BoxCrop, ElasticTransform, GridDistortion, RandomAffine3D

pytestmark = pytest.mark.usefixtures("executor")
MODES = {
    "constant": "grid-constant",
    "edge": "nearest",
    "reflect": "mirror",
    "symmetric": "reflect",
    "wrap": "grid-wrap",
}
RNG = np.random.default_rng(0)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_a_3d_warp_is_scipy_s(dtype, order, mode):
    volume, spacing = RNG.uniform(0, 250, (9, 12, 40)).astype(dtype), np.array([2.5, 1, 0.7])
    step = RandomAffine3D(
        [(20, 20), (-35, -35), (50, 50)],
        (1.2, 1.2),
        spacing=spacing,
        interpolation=["nearest", "bilinear"][order],
        fill=7,
        padding_mode=mode,
        layout="DHW",
    )
    turn = Rotation.from_euler("zyx", (20, -35, 50), degrees=True).as_matrix()[::-1, ::-1]
    back, middle = turn.T * spacing / spacing[:, None] / 1.2, (np.array(volume.shape) - 1) / 2
    expected = ndimage.affine_transform(
        volume.astype(float), back, middle - back @ middle, order=order, mode=MODES[mode], cval=7
    )
    np.testing.assert_allclose(step(volume), expected, atol=0.501 if "int" in dtype else 1e-3)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("shape", [(40, 70), (7, 20, 35)])
def test_a_field_s_pixels_are_read_where_its_points_come_from(shape, dtype, mode):
    image = RNG.uniform(0, 250, shape).astype(dtype)
    plan = GridDistortion(2, 0.9, fill=7, padding_mode=mode, layout="DHW"[-len(shape) :]).sample(
        image, key=0
    )
    read = plan.invert(keypoints=np.indices(shape, float)[::-1].reshape(len(shape), -1).T)[
        "keypoints"
    ]
    expected = ndimage.map_coordinates(
        image.astype(float), read.T[::-1], order=1, mode=MODES[mode], cval=7
    )
    np.testing.assert_allclose(
        plan.apply(image).ravel(), expected, atol=0.54 if "int" in dtype else 2e-3
    )


def test_a_box_crop_is_opencv_s_warp():
    image = cv2.GaussianBlur(RNG.integers(0, 256, (90, 120, 3), np.uint8), (0, 0), 2)
    matrix = cv2.getRotationMatrix2D((59.5, 44.5), -25, 48 / (40 * 1.25) * 1.1)
    matrix[:, 2] += 23.5 - 59.5, 31.5 - 44.5
    boxes = tv_tensors.BoundingBoxes([[40, 30, 40, 30]], format="XYWH", canvas_size=(90, 120))
    step = BoxCrop((64, 48), scale=(1.1, 1.1), degrees=(25, 25))
    for _ in range(2):  # the first call runs in Python
        result = step(image=image, bboxes=boxes, keypoints=[[50.0, 40]])
        assert abs(result["image"] - cv2.warpAffine(image, matrix, (48, 64)).astype(int)).max() <= 1
        np.testing.assert_allclose(result["keypoints"][0], matrix @ (50, 40, 1))


@pytest.mark.parametrize(
    ("step", "layout"),
    [
        (RandomAffine3D(30), "DHW"),
        (GridDistortion(2, 0.3), "DHW"),
        (augpad.GaussianBlur(axes="DHW"), "DHW"),
        (ElasticTransform(10, 2), "CHW"),
        (augpad.Standardize(), "CHW"),
        (augpad.GaussianNoise(clip=False), "CHW"),
        (augpad.MotionBlur(), "CHW"),
        (augpad.MedianBlur(), "CHW"),
        (augpad.RandomChannelPermutation(), "CHW"),
        (augpad.CoarseDropout(), "CHW"),
        (augpad.Downscale(), "CHW"),
    ],
)
def test_gradients_are_those_of_the_kernels_results(step, layout):
    step, image = augpad.Compose([step], layout=layout), torch.tensor(RNG.uniform(size=(3, 5, 6)))
    direction, weights = torch.tensor(RNG.normal(size=(2, 3, 5, 6)))
    (step(image.requires_grad_(), key=1) * weights).sum().backward()
    size = 1e-3 if "Standardize" in repr(step) else 1e-6  # as that gives float32
    ahead, behind = (step(image.detach() + sign * size * direction, key=1) for sign in (1, -1))
    slope = ((ahead - behind) * weights).sum() / (2 * size)
    assert float((image.grad * direction).sum()) == pytest.approx(float(slope), rel=1e-3)


def test_spacings_that_a_dataloader_has_collated_are_not_read_as_rows():
    turn = augpad.RandomAffine3D((0, (90, 90), 0), spacing="spacing", layout="NDHW")
    item = {"image": np.zeros((9, 9, 17)), "keypoints": np.array([[8.0, 4, 6]])}

    def items(convert):
        return [item | {"spacing": convert((thick, 1.0, 1.0))} for thick in (1.0, 2.0, 3.0)]

    with pytest.raises(ValueError, match="as an array"):
        turn(torch.utils.data.default_collate(items(tuple)))
    loader = augpad.Loader(items(torch.tensor), batch_size=3, shuffle=False, transform=turn)
    for batch in turn(torch.utils.data.default_collate(items(np.array))), *loader:
        assert [round(float(points[0, 0])) for points in batch["keypoints"]] == [10, 12, 14]
