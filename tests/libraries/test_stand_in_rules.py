"""What a program gets after changing the import, and what the stand-ins add of augpad's own."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import stand_in_cases as cases
import torch
import torchvision.transforms
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2 as their_v2
from versions import needs_todays_torchvision

import augpad
from augpad import transforms as v1
from augpad.transforms import v2

pytestmark = [needs_todays_torchvision, pytest.mark.filterwarnings("ignore:The transform `ToT")]

IMAGES = cases.images(40, 48)
PICTURE, BYTES, FLOATS = IMAGES["RGB"], IMAGES["uint8"], IMAGES["float32"]
both_versions = pytest.mark.parametrize("T", [v1, v2], ids=["v1", "v2"])


# After changing the import -----------------------------------------------------------------------


@both_versions
def test_leading_axes_share_a_draw_unless_they_are_a_batch(T):
    clip = BYTES.expand(8, -1, -1, -1)
    for crops in T.RandomCrop(9)(clip), T.RandomCrop(9)(clip, key=1), T.RandomCrop(9)(clip.numpy()):
        assert (crops == crops[0]).all()
    batch = T.RandomCrop(9, layout="NCHW")(clip, key=1)
    assert torch.equal(batch, augpad.RandomCrop(9)(clip, key=1)) and (batch != batch[0]).any()
    assert torch.equal(
        T.RandomCrop(9)(clip, key=range(8)), augpad.RandomCrop(9)(clip, key=range(8))
    )
    ((loaded,),) = augpad.Loader(
        clip.contiguous(), batch_size=8, transform=T.Compose([T.RandomCrop(9)])
    )
    assert (loaded != loaded[0]).any()


@pytest.mark.parametrize(
    ("program", "given"),
    [
        (lambda T: T.Normalize([0.1] * 6, [0.5] * 6), torch.rand(2, 6, 8, 8)),
        (lambda T: T.Resize(2), torch.rand(8, 64, 4)),
        (
            lambda T: T.Compose([T.ToTensor(), T.Lambda(lambda x: x / 10000)]),
            np.full((4, 5, 3), 5000, "u2"),
        ),
        (lambda T: T.ToTensor(), np.arange(60, dtype="u1").reshape(3, 4, 5)),
        (lambda T: T.Lambda(lambda y: torch.eye(5)[y]), 3),
        (lambda T: T.Compose([T.Grayscale(), T.ToTensor()]), IMAGES["P"]),
    ],
)
@pytest.mark.parametrize(
    "modules", [(v1, torchvision.transforms), (v2, their_v2)], ids=["v1", "v2"]
)
def test_a_program_gives_what_it_gave(modules, program, given):
    torch.testing.assert_close(*[program(T)(given) for T in modules], atol=1.1 / 255, rtol=0)


def test_a_lambda_gets_all_the_crops_and_the_types_that_it_names():
    assert v1.Compose([v1.ToTensor(), v1.TenCrop(24), v1.Lambda(torch.stack)])(PICTURE).shape == (
        10,
        3,
        24,
        24,
    )
    image, mask = v2.Lambda(torch.neg, tv_tensors.Mask)(IMAGES["Image"], tv_tensors.Mask(FLOATS))
    assert image is IMAGES["Image"] and torch.equal(mask, -FLOATS)


@pytest.mark.parametrize("key", [{}, {"key": 1}])
def test_a_fill_reaches_torchvisions_masks_alone(key):
    mask = torch.ones(40, 48, dtype=torch.uint8)
    assert v2.Pad(2, 255)(BYTES, tv_tensors.Mask(mask), **key)[1][0, 0] == 255
    assert v2.Pad(2, 255)(image=BYTES, mask=mask, **key)["mask"][0, 0] == 0


@pytest.mark.parametrize("image", [BYTES, IMAGES["int16"], PICTURE], ids=["fused", "int16", "PIL"])
def test_a_plain_tensor_that_would_be_left_behind_is_an_error(image):
    flip, mask = v2.Compose([v2.RandomHorizontalFlip(1)]), torch.zeros(40, 48)
    for _ in range(2):
        assert flip({"image": image, "K": (matrix := torch.eye(3))})["K"] is matrix
        for other in {"K": mask}, {"boxes": torch.ones(2, 4)}, {"bboxes": [[1, 2, 3, 4]]}:
            with pytest.raises(ValueError, match="would leave behind the plain"):
                flip({"image": image, **other})
    assert v2.RandomInvert(1)(image, mask)[1] is mask


@both_versions
def test_the_errors_on_ranges_apply(T):
    with pytest.raises(ValueError, match="it has been normalised"):
        T.Compose([T.Normalize([0.5], [0.5]), T.RandomInvert()])(FLOATS)
    with pytest.raises(ValueError, match="takes floats from 0 to 1"):
        T.ColorJitter(0.4)(FLOATS * 255)


@pytest.mark.parametrize("interpolation", [InterpolationMode.BICUBIC, InterpolationMode.LANCZOS])
def test_hard_edges_are_resized_as_pillow_and_torch_do(interpolation, executor):
    rng = np.random.default_rng(0)
    for _ in range(25):
        height, width, *size = rng.integers(4, 150, 4).tolist()
        array = rng.integers(0, 2, (height, width, 3), "u1") * 255
        picture, tensor = Image.fromarray(array), torch.from_numpy(array).permute(2, 0, 1)
        ours, theirs = (T.Resize(size, interpolation) for T in (v2, their_v2))
        for got, expected in (
            (ours(picture), theirs(picture)),
            (ours(array), theirs(picture)),
            (ours(tensor), theirs(tensor)),
        ):
            assert np.abs(np.asarray(got, int) - np.asarray(expected)).max() <= 2


@pytest.mark.parametrize(
    "interpolation", [InterpolationMode.NEAREST, InterpolationMode.NEAREST_EXACT]
)
def test_the_nearest_pixels_are_torchvisions(interpolation, executor):
    rng = np.random.default_rng(0)
    for _ in range(60):
        height, width, *size = rng.integers(4, 200, 4).tolist()
        array = rng.integers(0, 256, (height, width), "u1")
        for image in Image.fromarray(array), torch.from_numpy(array)[None], tv_tensors.Mask(array):
            got, expected = (
                T.Compose(
                    [T.Resize(size, interpolation), T.CenterCrop(4), T.RandomHorizontalFlip(1)][
                        : 1 + height % 2 * 2
                    ]
                )(image)
                for T in (v2, their_v2)
            )
            assert np.array_equal(got, expected)


@pytest.mark.parametrize("like", [None, "torchvision", "torchvision.v2"])
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_the_kernels_imitate_as_the_portable_forms_do(like, interpolation, monkeypatch):
    shared = {"interpolation": interpolation, "like": like}
    steps = [
        augpad.RandomAffine(30, (0.4, 0.4), (0.7, 1.3), fill=1, **shared),
        augpad.RandomAffine(0, (0.4, 0.4), shear=20, **shared),  # which slides rows
        augpad.RandomPerspective(0.6, 1, fill=(1, 0, 1), **shared),
        augpad.RandomResizedCrop((50, 70), **shared),
        augpad.Resize((30, 130), **shared),  # which keeps the width
        augpad.timm.Policy("rand-m10-n3-p1-mstd2", interpolation, 1),
    ]
    images = cases.images(90, 130)
    batch = np.stack([np.array(images["RGB"])] * 3)
    calls = [
        (augpad.Compose([step, *crop]), image, key)
        for step in steps
        for crop in ([], [augpad.RandomCrop(20)])
        for image in (images["RGB"], images["uint8"], images["float32"], batch)
        for key in range(3)
    ]
    native = [np.asarray(step(image, key=key)) for step, image, key in calls]
    monkeypatch.setattr("augpad.arrays._native.kernels", None)
    for (step, image, key), expected in zip(calls, native, strict=True):
        portable = copy.deepcopy(step)(image, key=key)
        np.testing.assert_allclose(portable, expected, atol=1e-6, err_msg=repr(step))


# What is augpad's own ----------------------------------------------------------------------------


@both_versions
def test_keyed_draws_and_keywords_are_those_of_augpads_steps(T):
    ours, own = (
        M.Compose([M.RandomCrop(30, padding=4), augpad.Cutout(4), M.RandomHorizontalFlip()], seed=3)
        for M in (T, augpad)
    )
    inputs = {"image": np.array(PICTURE), "mask": np.array(IMAGES["L"]), "bboxes": [[3, 4, 20, 30]]}
    for key in {"key": (1, 2)}, {}, {}:
        np.testing.assert_equal(ours(**inputs, **key), own(**inputs, **key))
    assert ours.sample(PICTURE, key=1).apply(PICTURE) == own(PICTURE, key=1)
    assert (
        T.Pad(1, padding_mode="wrap")(np.eye(2)).tolist() == np.pad(np.eye(2), 1, "wrap").tolist()
    )
    assert T.RandomCrop((2, 3, 4), layout="DHW")(np.zeros((9, 9, 9))).shape == (2, 3, 4)


@both_versions
def test_a_seeded_step_goes_on_after_a_change_and_a_pickle(T):
    ours, own = (M.Compose([M.RandomCrop(9)], seed=1) for M in (T, augpad))
    assert torch.equal(ours(BYTES), own(BYTES))
    ours.transforms.append(T.Pad(0))
    assert torch.equal(ours(BYTES), own(BYTES))
    assert torch.equal(pickle.loads(pickle.dumps(ours))(BYTES), own(BYTES))


@pytest.mark.parametrize(
    "name",
    sorted(
        {*cases.CLASS_CALLS} & {*augpad.__all__, "ToDtype", "ToImage"} - {"Lambda", "Transform"}
    ),
)
@both_versions
def test_a_step_is_stored_as_a_stand_in(T, name):
    positional, named = cases.CLASS_CALLS[name][0]
    step, inputs = getattr(T, name)(*positional, **named), cases.samples(40, 48)["objects"]
    inputs = (
        cases.samples(40, 48)["a batch with labels"]
        if "Mix" in name and name != "AugMix"
        else inputs
        if "Box" in name or "IoU" in name
        else [
            np.array(PICTURE)
            if name in ("ToTensor", "ToImage")
            else FLOATS
            if name == "Normalize"
            else BYTES
        ]
    )
    torch.manual_seed(0)
    expected = step(*inputs)
    for other in pickle.loads(pickle.dumps(step)), augpad.from_dict(step.to_dict()):
        torch.manual_seed(0)
        assert type(other) is type(step)
        torch.testing.assert_close(other(*inputs), expected)


@pytest.mark.parametrize("missing", [["torchvision"], ["torchvision", "torch"]])
def test_the_steps_work_without_torchvision(missing, python):
    python(
        code=f"""
import pickle, sys
import numpy as np, pytest
sys.modules.update(dict.fromkeys({missing}))
from augpad import timm, transforms
from augpad.transforms import *
steps = Compose([RandomCrop(8, 2), RandomApply([ColorJitter(0.4)]), PadCrop(1), Lambda(abs)])
steps.transforms.append(Resize(4, InterpolationMode.BICUBIC))
clip = np.random.default_rng(0).integers(0, 256, (16, 16, 3), "u1")[None].repeat(5, 0)
for result in steps(clip), pickle.loads(pickle.dumps(steps))(clip):
    assert result.shape == (5, 4, 4, 3) and (result == result[0]).all()
if sys.modules.get("torch"):
    assert isinstance(steps, sys.modules["torch"].nn.Module)
    assert Compose([PILToTensor(), ConvertImageDtype()])(clip[0]).shape == (3, 16, 16)
    assert timm.create_transform(8, True, auto_augment="v0")(clip[0]).shape == (3, 8, 8)
with pytest.raises(AttributeError, match="torchvision's, install that"):
    transforms.RandomOrder
with pytest.raises(TypeError, match="only torchvision's code would use"):
    class Mine(RandomCrop):
        def forward(self, image): ...
"""
    )


def test_stored_stand_ins_and_timm_steps_keep_their_results():
    stored = (Path(__file__).parents[1] / "fixtures" / "format2_stand_ins.pickle").read_bytes()
    for pickled, document, call, results in pickle.loads(stored):
        for step in pickled, augpad.from_dict(json.loads(document)):
            assert type(step) is type(pickled)
            np.testing.assert_equal([step(*call, key=key) for key in range(3)], results)
