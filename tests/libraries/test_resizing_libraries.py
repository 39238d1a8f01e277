import re
from pathlib import Path

import array_api_strict
import jax.numpy as jnp
import numpy as np
import oracle_resample as oracle
import pytest
import torch
from oracle_resample import INTERPOLATIONS
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2
from versions import needs_todays_torchvision, needs_torch

import augpad
from augpad import Compose, Normalize, RandomHorizontalFlip, RandomResizedCrop, Resize, ToTensor


@pytest.fixture(scope="module")
def photo(real_data):
    return Image.open(min(real_data.glob("imagenet/*/*.JPEG"))).convert("RGB")


@pytest.mark.parametrize("name", oracle.FILTERS)
@pytest.mark.parametrize("size", [(223, 225), (31, 700)])
def test_a_photo_gets_pillows_filters_in_every_kind(name, size, photo):
    constant, array = Image.Resampling[name.upper()], np.array(photo)
    resize = Resize(size, constant)
    result = resize(array)
    assert np.array_equal(resize(photo), result)
    assert np.array_equal(resize(torch.tensor(array).permute(2, 0, 1)).permute(1, 2, 0), result)
    difference = abs(result - np.array(photo.resize(size[::-1], constant), int))
    assert difference.mean() < 0.5 and (difference > 1).mean() < 0.01
    grey = photo.convert("F")
    assert np.allclose(resize(grey), grey.resize(size[::-1], constant), atol=1e-3)


@pytest.mark.parametrize(
    ("mode", "antialias"),
    [("BILINEAR", True), ("BILINEAR", False), ("BICUBIC", True), ("NEAREST_EXACT", True)],
)
def test_floats_equal_torchvisions(mode, antialias):
    image = torch.rand(3, 41, 57, generator=torch.manual_seed(0))
    arguments = (18, 70), InterpolationMode[mode], None, antialias
    assert torch.allclose(Resize(*arguments)(image), v2.Resize(*arguments)(image), atol=1e-5)


@needs_todays_torchvision
def test_sizes_equal_torchvisions():
    for height, width, size in np.random.default_rng(0).integers(20, 200, (100, 3)).tolist():
        image = torch.zeros(1, height, width, dtype=torch.uint8)
        for arguments in (size, 2, None), (size, 2, size + 30), (None, 2, size):
            assert Resize(*arguments)(image).shape == v2.Resize(*arguments)(image).shape


@needs_todays_torchvision
@pytest.mark.parametrize("shape", [(375, 500), (60, 400)])
def test_windows_have_torchvisions_distribution(shape):
    torch.manual_seed(0)
    theirs, image = v2.RandomResizedCrop(1), torch.zeros(1, *shape)
    draws = [theirs.make_params([image]) for _ in range(2000)]
    matrices = RandomResizedCrop(1).sample(image.expand(20_000, 1, *shape), key=0).matrix
    widths, heights = np.rint(1 / matrices[:, 0, 0]), np.rint(1 / matrices[:, 1, 1])
    tops = np.rint(0.5 - (matrices[:, 1, 2] + 0.5) * heights)
    for name, ours in ("width", widths), ("height", heights), ("top", tops):
        other = np.array([draw[name] for draw in draws])
        gaps = [abs((ours <= value).mean() - (other <= value).mean()) for value in set(other)]
        assert max(gaps) < 0.045, name  # Kolmogorov and Smirnov's test, at about 0.1%


def test_clear_pixels_of_a_picture_do_not_bleed(executor):
    picture = Image.fromarray(np.array([[[255, 0, 0, 255], [0, 255, 0, 0]]], "u1"))
    assert Resize((1, 1))(picture).getpixel((0, 0)) == (255, 0, 0, 128)
    assert Resize((1, 1))(picture.convert("LA")).getpixel((0, 0)) == (76, 128)
    assert Resize((1, 2))(picture).tobytes() == picture.tobytes()


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGBA", "CMYK", "I", "I;16", "F"])
def test_pictures_keep_their_mode(mode, photo, executor):
    picture = photo.resize((60, 48)).convert("L" if mode == "I;16" else "RGB").convert(mode)
    result = Resize((20, 33))(picture)
    assert (result.mode, result.getpalette()) == (mode, picture.getpalette())
    name = "nearest" if mode in ("1", "P") else "bilinear"
    source = np.array(picture)
    oracle.assert_close(np.array(result), oracle.resize(source, {0: 20, 1: 33}, name), source)


def test_a_big_endian_picture_keeps_its_byte_order(executor):
    picture = Image.fromarray(np.array([[256, 770]], ">u2"))
    result = Resize((1, 1))(picture)
    assert (result.mode, result.getpixel((0, 0))) == ("I;16B", 513)


@pytest.mark.parametrize("name", ["bool", "uint8", "uint16", "int64", "bfloat16", "float32"])
@pytest.mark.parametrize("interpolation", ["nearest", "lanczos"])
def test_the_portable_form_in_torch_gives_the_kernels_bytes(
    name, interpolation, batch, monkeypatch
):
    images = torch.from_numpy(batch // 2 * (batch % 2)).to(getattr(torch, name))
    expected = RandomResizedCrop((9, 40), interpolation=interpolation, inputs="image")(
        images, key=0
    )
    monkeypatch.setattr("augpad.arrays._native.kernels", None)
    result = RandomResizedCrop((9, 40), interpolation=interpolation, inputs="image")(images, key=0)
    assert result.dtype == images.dtype and result.tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("memory_format", [None, torch.channels_last])
def test_the_fused_recipe_equals_its_steps(dtype, memory_format, photo, executor):
    geometry = [RandomResizedCrop((50, 70)), RandomHorizontalFlip()]
    values = [ToTensor(dtype=dtype, memory_format=memory_format), Normalize((0.4, 0.5, 0.6), 0.2)]
    array = np.array(photo)
    for key, image in enumerate([photo, photo, array, array, np.stack([array, array[::-1]])]):
        fused = Compose(geometry + values)(image, key=key)
        apart = Compose(values)(Compose(geometry)(image, key=key))
        assert torch.equal(fused, apart) and fused.stride() == apart.stride()


def test_tv_tensors_move_as_in_torchvision():
    image, mask = tv_tensors.Image(torch.zeros(3, 40, 60)), tv_tensors.Mask(torch.ones(40, 60))
    boxes = tv_tensors.BoundingBoxes([[6.0, 4, 30, 20]], format="XYWH", canvas_size=(40, 60))
    ours, theirs = (step((10, 30))(image, mask, boxes) for step in (Resize, v2.Resize))
    for mine, other in zip(ours, theirs, strict=True):
        assert type(mine) is type(other) and torch.equal(mine, other)
    assert ours[2].canvas_size == (10, 30)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_gradients(interpolation):
    batch = torch.rand(2, 2, 7, 6, dtype=torch.float64, requires_grad=True)
    crop = RandomResizedCrop((3, 8), interpolation=interpolation, layout="NCHW")
    steps = Compose([crop, RandomHorizontalFlip(), Normalize(0.5, 0.2)])
    assert torch.equal(steps(batch, key=0), steps(batch.detach(), key=0))
    assert torch.autograd.gradcheck(lambda x: steps(x, key=0), batch, fast_mode=True)


@pytest.mark.parametrize("library", [jnp, array_api_strict])
@pytest.mark.parametrize("interpolation", ["nearest", "bicubic"])
def test_other_libraries_get_the_same_bytes(library, interpolation, batch):
    crop = RandomResizedCrop((20, 41), interpolation=interpolation)
    assert np.array_equal(np.from_dlpack(crop(library.asarray(batch), key=0)), crop(batch, key=0))


def test_a_device_is_never_waited_for():
    batch = torch.zeros(4, 3, 40, 50, dtype=torch.uint8, device="meta")
    key = torch.zeros(4, dtype=torch.int64, device="meta")
    for options in {}, {"key": key}:
        assert RandomResizedCrop(16)(batch, **options).shape == (4, 3, 16, 16)


@needs_torch(2, 10)
def test_a_trace_gives_the_same_pixels():
    batch = torch.rand(4, 3, 20, 24)
    crop = torch.compile(
        augpad.nn.Augment(RandomResizedCrop(9)), backend="aot_eager", fullgraph=True
    )
    assert torch.equal(crop(batch, key=3), RandomResizedCrop(9)(batch, key=3))


@pytest.mark.filterwarnings("ignore")
def test_a_recorded_module_goes_on_drawing():
    batch, module = torch.rand(4, 3, 20, 24), augpad.nn.Augment(RandomResizedCrop(9))
    traced = torch.jit.trace(module, (batch,), check_trace=False)
    assert traced(batch).shape == (4, 3, 9, 9) and not torch.equal(traced(batch), traced(batch))


def test_a_pretrained_model_predicts_as_it_does_after_torchvision(python, real_data):
    script = Path(__file__).parents[2] / "examples" / "classify_photos.py"
    equal = re.search(r"(\d+) of 252", python(script, real_data / "imagenet"))
    assert int(equal[1]) >= 250
