"""Blurs, CLAHE, JPEG and Downscale beside OpenCV, SciPy and Pillow."""

import io
import re

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from augpad import CLAHE, JPEG, CenterCrop, Compose, Downscale, GaussianBlur, MedianBlur, MotionBlur

pytestmark = pytest.mark.usefixtures("executor")
DTYPES = "uint8", "int8", "uint16", "int16", "int32", "int64", "float16", "float32", "float64"


@pytest.fixture(scope="module")
def cat(request):
    return np.array(Image.open(request.config.rootpath / "docs/images/cat.jpg").resize((123, 85)))


def noise(dtype, shape):
    low = 0 if dtype.startswith("u") else -100
    return np.random.default_rng(0).uniform(low, 120, shape).astype(dtype)


def assert_rounded(result, exact, like):
    assert result.dtype == like.dtype
    slack = 0.51 if like.dtype.kind != "f" else 200 * np.finfo(like.dtype).resolution
    np.testing.assert_allclose(result, exact, rtol=0, atol=slack)


@pytest.mark.parametrize("size", [1, 3, 5, 9])
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_median_is_scipy_s(dtype, size):
    for shape, layout in ((7, 70, 2), "HWC"), ((2, 3, 5), "DHW"):
        image, sizes = noise(dtype, shape), [size if axis in "HW" else 1 for axis in layout]
        expected = ndimage.median_filter(image.astype(float), sizes, mode="nearest")
        assert_rounded(result := MedianBlur(size, layout=layout)(image), expected, image)
        assert np.array_equal(result, expected)


def test_the_median_is_opencv_s_for_each_drawn_size(cat):
    small = cat[:30, :40]
    expected = {cv2.medianBlur(small, size).tobytes() for size in (3, 5, 7)}
    assert set(map(bytes, MedianBlur((3, 7))(np.stack([small] * 12), key=0))) == expected


def test_the_median_leaves_out_a_lone_nan():
    image = np.ones((5, 5), np.float32)
    image[1, 1], image[3, 3] = np.nan, -np.float32("nan")
    assert (MedianBlur()(image) == 1).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_motion_blur_is_a_centred_line(dtype):
    image, step = noise(dtype, (6, 40, 5)), MotionBlur((3, 15), layout="HWC")
    for key in range(4):
        size, angle = map(
            float, re.findall(r"(?:motion|angle) ([\d.]+)", repr(step.sample(image, key=key)))
        )
        direction = np.array([np.sin(np.radians(angle)), np.cos(np.radians(angle))])
        line = np.outer(np.arange(size) - size // 2, direction / abs(direction).max())
        kernel = np.zeros((15, 15))
        kernel[tuple(7 + line.round().astype(int).T)] = 1 / size
        assert_rounded(step(image, key=key), cv2.filter2D(image.astype(float), -1, kernel), image)


@pytest.mark.parametrize("axes", ["HW", "DHW", "D"])
@pytest.mark.parametrize("dtype", ["int16", "int32", "float32", "float64"])
def test_a_gaussian_without_a_size_is_scipy_s(dtype, axes):
    volume = noise(dtype, (2, 9, 5, 40))
    sigmas = [1.3 * (axis in axes) for axis in "CDHW"]
    expected = ndimage.gaussian_filter(volume.astype(float), sigmas, mode="mirror", radius=5)
    result = GaussianBlur(sigma=1.3, axes=axes, layout="CDHW")(volume)
    np.testing.assert_allclose(result, expected, atol=0.51 if "int" in dtype else 1e-4)
    assert result.dtype == dtype


def test_a_kernel_size_has_the_depth_last():
    dot = np.pad(np.ones((1, 1, 1)), 4)
    blurred = GaussianBlur((3, 5, 7), 2, axes="DHW", layout="DHW")(dot)
    assert [np.ptp(places) + 1 for places in np.nonzero(blurred)] == [7, 5, 3]
    with pytest.raises(ValueError, match="does not suit axes"):
        GaussianBlur((3, 5), axes="DHW")


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(
    ("shape", "grid", "limit"),
    [((80, 120), (8, 8), 2), ((85, 120), (3, 5), 4), ((85, 123), (1, 2), 300), ((5, 3), (4, 4), 1)],
)
def test_clahe_on_grey_is_opencv_s(cat, shape, grid, limit, dtype):
    grey = cat[: shape[0], : shape[1], 1].astype(dtype) * (1 if dtype == "uint8" else 201)
    expected = cv2.createCLAHE(limit, grid[::-1]).apply(grey)
    difference = CLAHE(limit, grid)(grey).astype(int) - expected
    assert abs(difference).max() <= 1 and (difference != 0).mean() < 0.01


def test_clahe_takes_floats_and_other_channels_one_by_one(cat):
    bands = np.dstack([cat, 255 - cat[..., :2]])
    expected = np.dstack(
        [cv2.createCLAHE(3).apply(plane.copy()) for plane in bands.transpose(2, 0, 1)]
    )
    np.testing.assert_allclose(CLAHE(3)(bands / np.float32(255)) * 255, expected, atol=0.501)


def test_clahe_on_colour_changes_only_the_lightness(cat):
    """The lightness comes from its definition, as OpenCV's own is from a rough table."""
    linear = np.where(cat > 10, ((cat / 255 + 0.055) / 1.055) ** 2.4, cat / 255 / 12.92)
    light = linear @ (0.212671, 0.71516, 0.072169)
    lightness = np.where(light > 0.008856, 116 * np.cbrt(light) - 16, 903.3 * light)
    lab = cv2.cvtColor(cat / np.float32(255), cv2.COLOR_RGB2Lab)
    lab[..., 0] = cv2.createCLAHE(3, (2, 2)).apply((lightness * 2.55).round().astype("u1")) / 2.55
    difference = abs(CLAHE(3, 2)(cat) - cv2.cvtColor(lab, cv2.COLOR_Lab2RGB) * 255)
    assert difference.mean() < 0.6 and np.quantile(difference, 0.99) < 3
    assert np.ptp(CLAHE(3)(cat[..., [1, 1, 1]]), axis=2).max() <= 1


def saved_and_opened(image, quality):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


@pytest.mark.parametrize("quality", [1, 23, 50, 75, 100])
def test_jpeg_gives_pillow_s_bytes(cat, quality):
    sizes = (1, 1), (2, 4), (9, 5), (8, 8), (16, 17), (18, 30), (23, 70)
    for image in (
        cat,
        cat[..., 0],
        *[(noise("uint8", (*size, 3)) > 60) * np.uint8(255) for size in sizes],
    ):
        np.testing.assert_array_equal(
            JPEG(quality, layout="HWC"[: image.ndim])(image), saved_and_opened(image, quality)
        )


def test_jpeg_draws_each_quality_and_takes_other_channels_as_grey(cat):
    bands = cat[:16, :16, :2]
    expected = {
        np.dstack([saved_and_opened(bands[..., c], q) for c in (0, 1)]).tobytes()
        for q in (10, 11, 12)
    }
    assert set(map(bytes, JPEG((10, 12))(np.stack([bands] * 20), key=0))) == expected
    with pytest.raises(TypeError, match="takes uint8"):
        JPEG(50)(cat / 255)


@pytest.mark.parametrize("filters", [("bilinear", "bilinear"), ("box", "lanczos")])
def test_downscale_is_two_of_pillow_s_resizes(cat, filters):
    down, up = (Image.Resampling[name.upper()] for name in filters)
    expected = Image.fromarray(cat).resize((49, 34), down).resize((123, 85), up)
    result = Downscale(0.4, interpolation=filters)(image=cat, mask=cat[..., 0])
    assert abs(result["image"] - np.array(expected, int)).max() <= 2
    assert np.array_equal(result["mask"], cat[..., 0])


def test_downscale_shrinks_the_depth_too():
    volume = noise("float32", (8, 12, 16))
    expected = ndimage.zoom(volume[1::2, 1::2, 1::2], 2, order=1, mode="nearest", grid_mode=True)
    result = Downscale(0.5, interpolation=("nearest", "bilinear"), layout="DHW")(volume)
    np.testing.assert_allclose(result, expected, atol=1e-4)


@pytest.mark.parametrize(
    "step", [CLAHE(p=0.6), MotionBlur(p=0.6), MedianBlur((3, 5), p=0.6), Downscale(p=0.6)]
)
def test_a_window_of_a_pil_image_has_the_pixels_of_the_whole(cat, step):
    for key in range(4):
        result = Compose([step, CenterCrop(9)])(Image.fromarray(cat), key=key)
        np.testing.assert_array_equal(result, CenterCrop(9)(step(cat, key=key)))


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_clahe_keeps_missing_data(channels, executor):
    image = np.random.default_rng(0).random((32, 32, channels), np.float32)
    image[:9, :5], image[20, 20, 0] = np.nan, np.nan
    assert (np.isnan(CLAHE(2, 2)(image)) == np.isnan(image)).all()
