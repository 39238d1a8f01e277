import array_api_strict
import cv2
import jax
import numpy as np
import oracle_warp
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from oracle_warp import INTERPOLATIONS
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2
from versions import needs_todays_torchvision, needs_torch

from augpad import Compose, RandomAffine, RandomRotate90, RandomRotation, RandomTranspose, ToTensor


def noise(*shape):
    return torch.randint(1, 256, shape, generator=torch.Generator().manual_seed(0)).byte()


def steps(interpolation, **settings):
    affine = RandomAffine(60, (0.1, 0.1), (0.7, 1.3), 10, interpolation, (1, 2, 3))
    return Compose([affine, RandomRotate90(), RandomTranspose()], **settings)


FIXED = [
    ("RandomAffine", {"degrees": (17, 17), "scale": (0.8, 0.8), "shear": (12, 12, -7, -7)}),
    ("RandomAffine", {"degrees": (-100, -100), "center": (11, 25.5)}),
    ("RandomRotation", {"degrees": (33, 33)}),
    ("RandomRotation", {"degrees": (33, 33), "expand": True}),
    ("RandomRotation", {"degrees": (-70, -70), "expand": True, "center": (20, 9)}),
]


@pytest.mark.parametrize(("name", "arguments"), FIXED, ids=str)
def test_pixels_and_boxes_are_torchvisions(name, arguments):
    image = noise(3, 37, 50)
    boxes = tv_tensors.BoundingBoxes([[9.0, 8, 20, 15]], format="XYWH", canvas_size=(37, 50))

    def both(value, **more):
        return [cls(**arguments, **more)(value) for cls in (globals()[name], getattr(v2, name))]

    ours, theirs = both(image, fill=[1, 2, 3])
    assert ours.shape == theirs.shape and (ours != theirs).float().mean() < 0.002
    # Without a fill torchvision fades the border once, as augpad does with any.
    ours, theirs = both(image, interpolation=InterpolationMode.BILINEAR, fill=None)
    assert (ours.int() - theirs).abs().max() <= 1
    ours, theirs = both(image / 255, interpolation=InterpolationMode.BILINEAR, fill=None)
    assert_allclose(ours, theirs, atol=2e-5)
    if not arguments.get("expand"):  # there torchvision's boxes leave its pixels by half a pixel
        assert_allclose(*[result[1] for result in both((image, boxes))], atol=1e-3)


def test_expanded_sizes_are_torchvisions():
    for angle in [*range(-180, 181, 15), 1, 89.5]:
        for image in noise(1, 7, 12), noise(1, 40, 32):
            theirs = v2.functional.rotate(image, angle, expand=True)
            assert (
                RandomRotation((angle, angle), expand=True).sample(image).size == theirs.shape[1:]
            )


@needs_todays_torchvision
def test_draws_have_torchvisions_distribution():
    from scipy.stats import ks_2samp

    arguments, image = ((-10, 40), (0.3, 0.1), (0.5, 2), (-5, 20, -15, 0)), noise(1, 30, 50)
    ours = RandomAffine(*arguments).sample(image.expand(3000, 1, 30, 50), key=0).matrix
    torch.manual_seed(0)
    step = v2.RandomAffine(*arguments)
    theirs = np.stack(
        [oracle_warp.affine((25, 15), **step.make_params([image])) for _ in range(1500)]
    )
    assert ks_2samp(ours[:, :2].reshape(-1, 6), theirs[:, :2].reshape(-1, 6)).pvalue.min() > 1e-3


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA", "CMYK", "F"])
@pytest.mark.parametrize("interpolation", [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC])
def test_pil_images_match_pillow_inside(mode, interpolation, executor):
    pixels = noise(40, 40, 4).numpy() // 2 + 64
    image = Image.fromarray(pixels).convert(mode)
    ours = RandomRotation((20, 20), interpolation)(image)
    theirs = image.rotate(20, interpolation)
    errors = (np.asarray(ours, float) - np.asarray(theirs))[10:30, 10:30]
    # Pillow truncates, and rounds premultiplied colours to bytes.
    assert ours.mode == mode and abs(errors).max() <= (9 if "A" in mode else 1)


def test_clear_pixels_do_not_bleed_and_palettes_gain_no_index(executor):
    step = RandomRotation((20, 20), "bilinear", fill=(0, 255, 0, 0))
    pixels = np.asarray(step(Image.new("RGBA", (20, 20), (255, 0, 0, 255))))
    assert (
        len(np.unique(pixels[..., 3])) > 9
        and (pixels[pixels[..., 3] > 0][:, :3] == (255, 0, 0)).all()
    )
    palette = Image.fromarray(noise(20, 20).numpy() % 2 * 10).convert("P")
    assert np.unique(RandomRotation((20, 20), "bicubic")(palette)).tolist() == [0, 10]


@pytest.mark.parametrize("mode", ["1", "I", "I;16", "I;16B"])
def test_other_pil_modes(mode, executor):
    image = Image.fromarray(noise(9, 12).numpy()).convert(mode)
    for step in RandomTranspose(1), RandomRotation((90, 90), "bilinear", expand=True):
        expected = np.asarray(image).T if type(step) is RandomTranspose else np.rot90(image)
        assert step(image).mode == mode
        assert_array_equal(step(image), expected)


@pytest.mark.parametrize(
    ("mode", "border"),
    [("constant", 0), ("edge", 1), ("symmetric", 2), ("wrap", 3), ("reflect", 4)],
)
def test_borders_are_opencvs(mode, border):
    image = noise(60, 80, 3).numpy()
    plan = RandomAffine(180, None, (0.3, 0.3), None, "bilinear", padding_mode=mode).sample(
        image, key=0
    )
    theirs = cv2.warpAffine(image, plan.matrix[:2], (80, 60), borderMode=border)
    # Before version 5, OpenCV rounds positions to 1/32 of a pixel.
    assert abs(plan.apply(image) - theirs.astype(int)).max() <= (1 if cv2.__version__ >= "5" else 8)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_every_array_library_gives_the_same(interpolation, dtype):
    batch, step = noise(5, 12, 12, 3).numpy().astype(dtype), steps(interpolation, layout="NHWC")
    expected = step(batch, key=1)
    for convert in torch.from_numpy, jax.numpy.asarray, array_api_strict.asarray:
        result = step(convert(batch), key=1)
        assert type(result) is type(convert(batch))
        assert_array_equal(np.from_dlpack(result), expected, strict=True)
    assert step(torch.from_numpy(batch).to("meta")).shape == expected.shape


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.uint16, torch.bfloat16, torch.float16, torch.float32]
)
def test_tensors_get_the_kernels_bytes_from_the_portable_form(interpolation, dtype, monkeypatch):
    batch = noise(4, 3, 20, 20).to(dtype).contiguous(memory_format=torch.channels_last)
    expected = steps(interpolation)(batch, key=2)
    monkeypatch.setattr("augpad.arrays._native.kernels", None)
    result = steps(interpolation)(batch, key=2)
    assert result.tolist() == expected.tolist()
    assert result.stride() == expected.stride() == batch.stride()


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_gradients(interpolation):
    batch, step = noise(3, 3, 6, 6).double().requires_grad_(), steps(interpolation)
    assert torch.autograd.gradcheck(lambda x: step(x, key=3), batch, fast_mode=True)
    assert torch.equal(step(batch, key=3), step(batch.detach(), key=3))
    (expected,) = torch.autograd.grad(step(batch, key=3).sum(), batch)
    gradient = jax.grad(lambda x: steps(interpolation, layout="NCHW")(x, key=3).sum())
    assert_allclose(gradient(batch.detach().float().numpy()), expected, atol=1e-5)


@needs_torch(2, 10)
def test_in_a_compiled_graph():
    batch, step = noise(3, 3, 8, 8).float(), steps("bilinear")
    compiled = torch.compile(lambda x: step(x, key=4), fullgraph=True, backend="aot_eager")
    assert_allclose(compiled(batch), step(batch, key=4), atol=1e-4)


def test_before_and_after_to_tensor():
    image, turn = noise(30, 40, 3).numpy(), RandomRotation((25, 25))
    assert torch.equal(Compose([turn, ToTensor()])(image), Compose([ToTensor(), turn])(image))
