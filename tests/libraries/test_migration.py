"""Swapping the import is the whole migration, for recipes as people write them."""

import importlib.metadata
import pickle

import numpy as np
import pytest
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageFilter
from torchvision import tv_tensors
from torchvision.transforms import v2
from versions import needs_todays_torchvision, needs_torch

import augpad
from augpad import transforms
from augpad.transforms import _constants

PHOTO = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).resize((128, 150))
V1 = "from torchvision import transforms as T"
V2 = "from torchvision.transforms import v2 as T"
IMAGENET = "mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]"
CIFAR = "(0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)"
SIMCLR = """
    T.RandomResizedCrop(32, scale=(0.2, 1.0), interpolation=Image.BICUBIC),
    T.RandomHorizontalFlip(p=0.5),
    T.RandomApply([T.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
    T.RandomGrayscale(p=0.2),
    T.RandomApply([T.GaussianBlur(3, sigma=[0.1, 2.0])], p=0.5),
"""
RECIPES = {
    "CIFAR": (
        V1,
        f"""T.RandomCrop(32, padding=4), T.RandomHorizontalFlip(), T.ToTensor(),
        T.Normalize({CIFAR})""",
    ),
    "CIFAR, strong": (
        "import torchvision.transforms as T",
        f"""T.RandomCrop(32, padding=4, padding_mode="reflect"), T.RandomHorizontalFlip(),
        T.AutoAugment(T.AutoAugmentPolicy.CIFAR10), T.ToTensor(),
        T.Normalize({CIFAR}, inplace=True), T.RandomErasing(value="random", inplace=True)""",
    ),
    "CIFAR, from arrays": (
        V1,
        f"""np.array, T.ToPILImage(), T.Pad(4), T.RandomCrop(32), T.RandomRotation(15),
        T.ToTensor(), T.Normalize({CIFAR})""",
    ),
    "CIFAR, v2": (
        V2,
        f"""T.ToImage(), T.RandomCrop(32, padding=4), T.RandomHorizontalFlip(),
        T.ToDtype(torch.float32, scale=True), T.Normalize({CIFAR})""",
    ),
    "ImageNet": (
        V1,
        f"T.RandomResizedCrop(32), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize({IMAGENET})",
    ),
    "ImageNet, strong": (
        "import torchvision.transforms as T; from torchvision.transforms import InterpolationMode",
        f"""T.RandomResizedCrop(32, interpolation=InterpolationMode.BILINEAR, antialias=True),
        T.RandomHorizontalFlip(0.5), T.TrivialAugmentWide(interpolation=InterpolationMode.BILINEAR),
        T.PILToTensor(), T.ConvertImageDtype(torch.float), T.Normalize({IMAGENET}),
        T.RandomErasing(p=0.1)""",
    ),
    "ImageNet, v2": (
        "import torchvision.transforms.v2 as T",
        f"""T.ToImage(), T.ToDtype(torch.uint8, scale=True),
        T.RandomResizedCrop(size=(32, 32), antialias=True), T.RandomHorizontalFlip(p=0.5),
        T.RandAugment(interpolation=T.InterpolationMode.BILINEAR, magnitude=9),
        T.ToDtype(torch.float32, scale=True), T.Normalize({IMAGENET}), T.ToPureTensor()""",
    ),
    "ImageNet, evaluation": (
        V1,
        f"""T.Lambda(lambda image: image.convert("RGB")),
        T.Resize(64, interpolation=T.InterpolationMode.BICUBIC), T.CenterCrop(56), T.ToTensor(),
        T.Normalize({IMAGENET})""",
    ),
    "ImageNet, evaluation, v2": (
        V2,
        f"""T.PILToTensor(), T.Resize(64, antialias=True), T.CenterCrop(56),
        T.ToDtype(torch.float, scale=True), T.Normalize({IMAGENET})""",
    ),
    "SimCLR": (V1, f"{SIMCLR} T.ToTensor(), T.Normalize({IMAGENET})"),
    "SimCLR, with a blur of its own": (
        V1,
        f"""T.RandomResizedCrop(32, scale=(0.2, 1.0)),
        T.RandomApply([lambda x: x.filter(ImageFilter.GaussianBlur(1.5))], p=0.5),
        T.RandomSolarize(128, p=0.2), T.ToTensor(), T.Normalize({IMAGENET})""",
    ),
    "SimCLR, v2": (
        V2,
        f"T.ToImage(), {SIMCLR} T.ToDtype(torch.float32, scale=True), T.Normalize({IMAGENET})",
    ),
}


def built(name, library):
    imports, steps = RECIPES[name]
    scope = {"np": np, "torch": torch, "Image": Image, "ImageFilter": ImageFilter}
    exec(f"{imports.replace('torchvision', library)}\nrecipe = T.Compose([{steps}])", scope)
    return scope["recipe"]


@needs_todays_torchvision
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_gives_what_it_gave(name):
    ours, theirs = built(name, "augpad"), built(name, "torchvision")
    photo = PHOTO.resize((32, 32)) if "CIFAR" in name else PHOTO
    assert isinstance(ours, type(theirs)) and type(ours(photo)) is type(theirs(photo))
    if "evaluation" in name:
        levels = (ours(photo) - theirs(photo)).abs() * 0.225 * 255
        assert levels.mean() < 0.3 and levels.max() < 2.1
        return
    torch.manual_seed(0)
    got, expected = (torch.stack([each(photo) for _ in range(250)]) for each in (ours, theirs))
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    # The draws are other ones, so compare each channel's brightness and contrast over many.
    for statistic in torch.mean, torch.std:
        a, b = statistic(got, (2, 3)), statistic(expected, (2, 3))
        standard_error = ((a.var(0) + b.var(0)) / len(a)).sqrt()
        assert ((a.mean(0) - b.mean(0)).abs() < 4 * standard_error + 1e-4).all()
        assert ((a.std(0) / b.std(0)).log().abs() < 0.4).all()


@pytest.mark.parametrize("name", ["CIFAR, v2", "ImageNet, strong", "SimCLR, v2"])
def test_the_conversion_steps_are_fused_and_stored(name):
    recipe = built(name, "augpad")
    expected = recipe.sample(PHOTO, key=1).apply(PHOTO)  # only a fused pipeline has a plan
    for copy in pickle.loads(pickle.dumps(recipe)), augpad.from_dict(recipe.to_dict()):
        assert torch.equal(copy(PHOTO, key=1), expected)


@needs_todays_torchvision
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("source", ["u1", "u2", "i2", "i8", "f2", "f4", "f8", "?"])
def test_conversions_give_torchvisions_values(source, scale, executor):
    array = np.random.default_rng(0).integers(0, 256, (6, 7, 3)).astype(source)
    for dtype in torch.float32, torch.float64:
        ours, theirs = (
            T.Compose([T.ToImage(), T.ToDtype(dtype, scale=scale)]) for T in (transforms.v2, v2)
        )
        torch.testing.assert_close(ours(array), theirs(array), rtol=1e-6, atol=0)


@pytest.mark.parametrize(
    "step",
    [
        lambda T: T.Pad(2, fill={tv_tensors.Image: (123, 117, 104), "others": 0}),
        lambda T: v2.ToDtype({tv_tensors.Image: torch.float32, "others": None}, scale=True),
        lambda T: v2.RandomInvert(1),
        lambda T: v2.Lambda(torch.flipud, tv_tensors.Image),
    ],
)
def test_after_to_image_steps_find_each_image_by_its_type(step, executor):
    ours, theirs = (T.Compose([T.ToImage(), step(T)])(PHOTO, PHOTO) for T in (transforms.v2, v2))
    torch.testing.assert_close(ours, theirs)
    assert type(transforms.ToImage()(PHOTO)) is tv_tensors.Image
    assert type(transforms.PILToTensor()(PHOTO)) is torch.Tensor


@needs_torch(2, 10)
def test_to_image_gives_a_tracer_a_plain_tensor():
    batch, step = torch.rand(2, 8, 8, 3), transforms.ToImage(layout="NHWC")
    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(batch), batch.permute(0, 3, 1, 2))


def test_conversions_leave_targets_their_values():
    steps = transforms.Compose([transforms.ToImage(), transforms.ConvertImageDtype()])
    mask = np.full((150, 128), 7, np.uint8)
    result = steps(image=PHOTO, mask=mask, bboxes=[[1, 2, 3, 4]])
    assert torch.equal(result["mask"], torch.tensor(mask)) and result["bboxes"] == [[1, 2, 3, 4]]


@pytest.mark.parametrize("name", ["InterpolationMode", "AutoAugmentPolicy"])
def test_the_constants_without_torchvision_have_its_values(name):
    ours, theirs = ({each.name: each.value for each in getattr(T, name)} for T in (_constants, v2))
    assert ours == theirs and getattr(transforms, name) is getattr(v2, name)


def test_every_step_is_offered():
    public = {name: getattr(augpad, name) for name in augpad.__all__}
    steps = {
        n for n, v in public.items() if isinstance(v, type) and issubclass(v, augpad.Transform)
    }
    for module in transforms, transforms.v2:
        scope = {}
        exec(f"from {module.__name__} import *", scope)
        theirs = {*dir(v2), "GaussianNoise"}  # which older releases lack
        assert all(scope[name] is public[name] for name in steps - theirs)
        assert steps <= set(dir(module)) & scope.keys() and "Loader" not in scope


@pytest.mark.parametrize("name", ["RandomOrder", "ToImage", "functional"])
def test_a_name_that_only_the_stand_ins_have_says_where_it_is(name):
    advice = rf"from augpad\.transforms\.v2 import {name}`"
    with pytest.raises(AttributeError, match=advice):
        getattr(augpad, name)
    with pytest.raises(ImportError, match=advice):
        exec(f"from augpad import {name}")
    with pytest.raises(ImportError, match="cannot import name 'Nothing'"):
        exec("from augpad.transforms.v2 import Nothing")


def test_the_version_is_the_one_that_is_packaged():
    assert augpad.__version__ == importlib.metadata.version("augpad")
