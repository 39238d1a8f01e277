"""Steps of torchvision and albumentations get their inputs in the form that they need."""

import random
import warnings

import albumentations as A
import cv2
import foreign_catalogue
import foreign_sweep
import numpy as np
import pytest
import torch
from foreign_cases import CHW, FLIP, IMG, MIRRORS, copies, distinct, first_batch
from foreign_reference import seed_libraries
from oracle import assert_same
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2
from versions import needs_todays_torchvision, needs_torch

import augpad
from augpad import AugmentedDataset, Compose, Pad, PadCrop, ToTensor


@needs_todays_torchvision
@pytest.mark.filterwarnings("ignore")
def test_a_slice_of_the_sweep():
    rng, outcomes = random.Random(0), []
    for step in foreign_catalogue.public_steps():
        if not isinstance(step[2], str):
            for cell in rng.sample(list(foreign_catalogue.cells([step])), 1):
                outcomes.append(foreign_sweep.run_cell(cell, len(outcomes)))
    assert outcomes.count("agrees") > 150


def test_a_channels_last_tensor_is_resized_on_its_spatial_axes(batch):
    (images,) = first_batch(torch.from_numpy(batch), steps=[v2.Resize(64), ToTensor()])
    torch.testing.assert_close(images, v2.Resize(64)(torch.from_numpy(batch).movedim(3, 1)) / 255)


def test_an_array_stays_an_array():
    result = Compose([v2.Resize(8), FLIP])(IMG[:16, :16])
    assert_same(result, v2.Resize(8)(CHW[:, :16, :16]).permute(1, 2, 0).numpy()[:, ::-1])


@pytest.mark.parametrize("step", [v1.RandomHorizontalFlip(1), *MIRRORS])
def test_memory_as_users_have_it(step):
    values = IMG.astype(np.float32)
    unaligned = np.frombuffer(b"-" + values.tobytes(), np.float32, offset=1).reshape(IMG.shape)
    for array in (
        unaligned,
        values.astype(">f4"),
        values[::-1].copy()[::-1],
        values[..., 0],
        values[..., :1],
    ):
        result = Compose([step])(array)
        np.testing.assert_array_equal(result, array[:, ::-1])
        assert result.flags.c_contiguous
    assert Compose([step], layout="NHWC")([]) == []
    assert Compose([step])(values[None][:0]).shape == (0, 60, 80, 3)


@pytest.mark.parametrize(
    "step",
    [
        *(v2.RandomRotation(30), v2.RandomResize(8, 99), v2.Grayscale(), v1.RandomResizedCrop(9)),
        *(
            v1.RandomApply([v2.RandomCrop(32, 4), v1.ColorJitter(0.5)]),
            A.ToGray(1, p=1),
            A.Affine(rotate=(0, 90)),
        ),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_repeated_call_takes_a_shortcut_to_the_same_result(step, batch):
    planes = torch.from_numpy(batch).movedim(3, 1)
    for images in batch[0], batch, batch[:, ::-1], planes[0], planes, Image.fromarray(batch[0]):
        for key in None, 5:
            steps, results = Compose([step, Pad(1)]), []
            for _ in range(2):
                seed_libraries(step, 0)
                results.append(steps(images, key=key))
            assert type(results[0]) is type(results[1])
            assert_same(*map(np.asarray, results))


def test_an_in_place_step_leaves_the_input_alone():
    array = np.ones((8, 8, 3), np.float32)
    assert Compose([v2.Normalize([1], [1], inplace=True)])(array).max() == 0 and array.min() == 1


@pytest.mark.parametrize("step", [v1.Resize(16), A.Resize(16, 16)])
def test_items_with_a_label(step, image):
    result, label = AugmentedDataset([(image, 3)], step)[0]
    assert (result.shape, label) == ((16, 16, 3), 3)


def test_a_container_is_read_as_it_is_now():
    chooser, module = v2.RandomApply([v2.RandomHorizontalFlip(1)], p=1), augpad.nn.Augment(Pad(1))
    steps = Compose([chooser, module])
    assert_same(steps(IMG)[1:-1, 1:-1], IMG[:, ::-1])
    chooser.transforms[0] = v2.RandomVerticalFlip(1)
    module.eval()
    assert_same(steps(IMG), IMG[::-1])
    chooser.p = 0
    assert_same(steps(IMG), IMG)


def test_a_converter_late_in_a_container_still_gets_an_array():
    with warnings.catch_warnings(action="ignore"):
        steps = Compose([v2.Compose([v2.CenterCrop(8), v2.ToTensor()])])
    torch.testing.assert_close(steps(IMG), CHW[:, 26:34, 36:44] / 255)


@needs_todays_torchvision
@pytest.mark.parametrize(
    "wrap", [lambda step: step, lambda step: v2.Compose([v2.Identity(), step])]
)
def test_mixing_gets_the_batch_and_its_labels(wrap):
    mix = wrap(v2.RandomChoice([v2.MixUp(num_classes=4), v2.CutMix(num_classes=4)]))
    images, labels = torch.arange(4.0).view(4, 1, 1, 1).repeat(1, 3, 8, 8), torch.arange(4)
    for given in labels, torch.eye(4):
        torch.manual_seed(1)
        expected = mix(images, given)
        torch.manual_seed(1)
        torch.testing.assert_close(Compose([mix])(images, given), expected)
    arrays = images.movedim(1, 3).numpy(), np.arange(4, dtype=np.int32)
    for mixed, weights in Compose([mix])(*arrays), first_batch(*arrays, steps=[mix]):
        assert weights.shape == (4, 4)
        np.testing.assert_allclose(mixed.mean((1, 2, 3)), weights @ np.arange(4), atol=1e-5)


@needs_torch(2, 10)
def test_a_fixed_step_compiles_as_one_graph():
    normalize, images = v2.Normalize([0.5], [0.25]), torch.rand(2, 3, 8, 8)
    steps = Compose([FLIP, normalize, lambda x: x + 1, augpad.nn.Augment(Pad(0))])
    compiled = torch.compile(lambda x: steps(x), fullgraph=True, backend="eager")
    for x in images, images[0]:
        torch.testing.assert_close(compiled(x), normalize(x.flip(-1)) + 1)


def test_gradients_pass_through_torchvision():
    images = torch.rand(2, 8, 8, 3, requires_grad=True)
    Compose([v2.RandomCrop(4)], seed=0)(images).sum().backward()
    assert images.grad.sum() == 2 * 4 * 4 * 3


def test_released_pipelines_are_unchanged():
    result = Compose([FLIP, v1.ToTensor(), Pad(2)], layout="HWC")(IMG)
    torch.testing.assert_close(result, v2.Pad(2)(CHW.flip(-1)) / 255)

    def to_planes(image):
        return cv2.resize(image, (32, 32)).transpose(2, 0, 1)

    assert Compose([PadCrop(4), to_planes, Pad(2)])(IMG[:40, :50]).shape == (3, 36, 36)
    assert distinct(Compose([torch.from_numpy, PadCrop(4)], layout="THWC")(copies(IMG, 9))) == 1
    features = torch.rand(2, 5, 6, 7, 8)  # no layout fits, so torchvision's own is taken
    torch.testing.assert_close(Compose([v2.CenterCrop(3)])(features), v2.CenterCrop(3)(features))


def test_clips_and_volumes():
    clips = np.random.default_rng(0).random((2, 6, 5, 7, 3), np.float32)
    assert_same(Compose([v2.UniformTemporalSubsample(2)], layout="NTHWC")(clips), clips[:, [0, 5]])
    volume, mask = np.moveaxis(clips[0], 3, 0), clips[0, ..., 0] > 0.5
    for step in MIRRORS:
        assert_same(Compose([step], layout="CDHW")(volume), volume[..., ::-1])
    result = Compose([A.CenterCrop3D((2, 3, 3))], layout="CDHW")(image=volume, mask=mask)
    assert_same(result["image"], volume[:, 2:4, 1:4, 2:5])
    assert_same(result["mask"], mask[2:4, 1:4, 2:5])
    assert Compose([A.ToTensor3D(), Pad(1)], layout="DHWC")(clips[0]).shape == (3, 8, 7, 9)
    with pytest.raises(ValueError, match="axis D"):
        Compose([A.Pad3D(1)])(IMG)


def test_albumentations_gets_its_other_keywords():
    step = A.HistogramMatching(blend_ratio=(1, 1), p=1)
    expected = step(image=IMG, hm_metadata=[IMG // 4])["image"]
    assert_same(Compose([step])(image=IMG, hm_metadata=[IMG // 4])["image"], expected)
    assert Compose([A.ReplayCompose([A.HorizontalFlip(p=1)])])(image=IMG)["replay"]["applied"]
    volume = copies(IMG, 2)
    assert_same(Compose([A.HorizontalFlip(p=1)])(volume=volume)["volume"], volume[:, :, ::-1])


@pytest.mark.parametrize("step", [v1.ToTensor, v2.ColorJitter, A.HorizontalFlip])
def test_a_class_is_no_step(step):
    with pytest.raises(TypeError, match="Pass an instance"):
        Compose([step])(IMG)


def test_a_tensor_never_shares_read_only_memory():
    pixels = np.frombuffer(IMG.tobytes(), np.uint8).reshape(IMG.shape)
    steps = Compose([A.ToTensorV2()])
    for result in steps(pixels), *steps(image=pixels, mask=pixels).values():
        assert not np.shares_memory(result.numpy(), pixels)


def test_one_library_does_not_import_another(python):
    code = """
    import sys, numpy as np, augpad
    from torchvision import transforms
    augpad.Compose([transforms.Compose([transforms.Resize(4)])])(np.zeros((8, 8, 3), np.uint8))
    assert not {"albumentations", "torchvision.transforms.v2"} & set(sys.modules)
    """
    python(code=code)
