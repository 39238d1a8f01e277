"""Functions, lambdas and subclasses: each gets what it was written for, or is refused."""

import functools

import albumentations as A
import kornia.augmentation as K
import monai.transforms as M
import numpy as np
import pytest
import torch
from foreign_cases import CHW, IMG, MIRRORS, copies, distinct, first_batch
from oracle import assert_same
from PIL import Image
from torch.utils.data import default_collate
from torchvision import transforms as v1
from torchvision.transforms import v2

import augpad
from augpad import Compose, Lambda, Loader, PadCrop, Resize, ToTensor, Views

MASK = IMG[..., 0] // 100


@pytest.fixture(params=["arrays", "items"])
def data(request, batch):
    """A `Loader`'s first arguments."""
    labels = np.arange(len(batch))
    return (
        (batch, labels) if request.param == "arrays" else (list(zip(batch, labels, strict=True)),)
    )


def mirror(image):
    return image.flip(0)


@pytest.mark.parametrize(
    "step",
    [
        mirror,
        torch.nn.Dropout(),
        augpad.RandomApply([mirror], p=1e-9),
        Views([mirror, PadCrop(1)]),
        v2.RandomApply([mirror]),
    ],
)
def test_a_loader_refuses_a_plain_callable(data, step):
    with pytest.raises(TypeError, match=r'Lambda\(f\).*per="sample".*per="batch"'):
        Loader(*data, batch_size=4, transform=Compose([PadCrop(4), ToTensor(), step]))


def test_per_says_what_a_function_gets(data, batch):
    planes = ToTensor()(batch)
    for per, axis in ("image", 1), ("sample", 1), ("batch", 0):
        images, labels = first_batch(*data, steps=[ToTensor(), Lambda(mirror, per=per)])
        torch.testing.assert_close(images, planes.flip(axis))
        assert labels.tolist() == list(range(12))
    with pytest.raises(ValueError, match="image, sample, batch"):
        Lambda(mirror, per="item")


def test_a_sample_comes_in_the_calls_own_form(batch):
    masks = batch[..., 0] // 100

    def by_position(image, mask):
        return image[::-1], mask[::-1]

    def by_name(image, mask, label):
        return {"image": image[::-1], "mask": mask[::-1], "label": label + 1, "size": len(image)}

    _, moved = Lambda(by_position, per="sample")(batch, masks)
    assert_same(moved, masks[:, ::-1])
    result = Lambda(by_name, per="sample")(image=batch, mask=masks, label=np.arange(12))
    assert_same(result["image"], batch[:, ::-1])
    assert (result["label"].tolist(), result["size"].tolist()) == ([*range(1, 13)], [32] * 12)
    items = [
        {"image": x[: 20 + n], "mask": masks[n, : 20 + n], "label": n} for n, x in enumerate(batch)
    ]
    steps = [Lambda(lambda item: by_name(**item), per="sample"), augpad.CenterCrop(20)]
    result = first_batch(items, steps=steps)
    assert result["mask"].shape == (12, 20, 20) and result["size"].tolist() == [*range(20, 32)]


def test_a_function_may_read_the_samples_from_their_names(batch):
    read = Lambda(lambda item: {"image": batch[int(item["image"])]}, per="sample")
    result = first_batch([{"image": str(n)} for n in range(12)], steps=[read, augpad.Pad(0)])
    assert_same(result["image"], batch)


@pytest.mark.parametrize(("per", "draws"), [("sample", 6), ("batch", 1)])
def test_rng_follows_the_seed(per, draws):
    step = Lambda(lambda x, rng: x + rng.random(), per=per)
    first, again, other = (first_batch(copies(IMG, 6), steps=[step], seed=s)[0] for s in (1, 1, 2))
    assert distinct(first) == draws and np.array_equal(first, again) and (first != other).all()


@pytest.mark.parametrize(
    "step",
    [
        functools.partial(augpad.pad, pad_width=0),
        augpad.nn.Pad(0),
        lambda images, key: images,
        K.RandomHorizontalFlip(p=0),
        torch.nn.Sequential(K.RandomHorizontalFlip(p=0), torch.nn.Identity()),
    ],
)
def test_known_callables_take_batches(data, batch, step):
    torch.testing.assert_close(first_batch(*data, steps=[ToTensor(), step])[0], ToTensor()(batch))


@pytest.mark.parametrize("kind", [np.asarray, list])
def test_monais_steps_take_samples(kind):
    volumes = copies(np.random.default_rng(0).random((1, 6, 7, 8), "f4"), 5)
    (flipped,) = first_batch(kind(volumes), steps=[M.RandFlip(1, spatial_axis=2)])
    assert_same(np.asarray(flipped), volumes[..., ::-1])
    first, again = (
        first_batch(kind(volumes), steps=[M.RandScaleIntensity(0.5, 1)])[0] for _ in "ab"
    )
    assert distinct(first) == 5 and np.array_equal(first, again)


@pytest.mark.parametrize(
    "function",
    [lambda x: [x, x + 1], lambda x: (x, x + 1), lambda x: {"a": x, "b": x + 1, "n": 3}],
)
@pytest.mark.parametrize("per", ["image", "sample"])
def test_several_results_are_collated_as_a_dataloader_does(data, batch, function, per):
    images, _ = first_batch(*data, steps=[ToTensor(), Lambda(function, per=per)])
    expected = default_collate([function(image) for image in ToTensor()(batch)])
    torch.testing.assert_close(images, expected)
    assert type(images) is type(function(0))


def test_a_function_must_not_resize_an_image_beside_its_targets():
    halve = Lambda(lambda image: image[::2, ::2])
    for targets in {"mask": MASK}, {"bboxes": [[1, 1, 9, 9]]}:
        with pytest.raises(ValueError, match='per="sample"'):
            halve(image=IMG, **targets)
    with pytest.raises(ValueError, match="aligned"):
        Compose([A.RandomCrop(9, 9)])(image=IMG[:30, :40], mask=MASK)


@pytest.mark.parametrize("step", [v2.RandomRotation(9), augpad.RandomHorizontalFlip()])
def test_a_geometric_step_in_a_lambda_would_leave_the_mask_behind(step):
    with pytest.raises(TypeError, match="without the Lambda"):
        Lambda(step)(image=CHW, mask=MASK)
    assert_same(Lambda(v2.ColorJitter(0.2))(image=CHW, mask=MASK)["mask"], MASK)


def test_a_refusal_in_a_branch_does_not_wait_for_a_draw():
    with pytest.raises(TypeError, match="cannot move the mask"):
        augpad.RandomApply([v1.RandomPerspective()], p=1e-9)(image=IMG, mask=MASK)


def test_a_photo_without_objects_has_boxes_too():
    target = {"boxes": torch.tensor([]), "labels": torch.tensor([])}
    assert Compose([v2.RandomIoUCrop()])(CHW, target)[1]["boxes"].numel() == 0


class MyShift(v2.Transform):
    def make_params(self, inputs):
        return {"shift": int(torch.randint(1, 80, ()))}

    def transform(self, value, params):
        return value.roll(params["shift"], -1)

    _get_params, _transform = make_params, transform  # as older torchvisions call them


class MyCrop(v2.RandomCrop):
    pass


class MyPairedCrop(v2.RandomCrop):
    def forward(self, *inputs):
        return super().forward(*inputs)


class MyRoll(A.DualTransform):
    def get_params(self):
        return {"shift": self.py_random.randrange(1, 80)}

    def apply(self, image, shift, **params):
        return np.roll(image, shift, 1)


@pytest.mark.parametrize(
    "step", [MyShift(), MyCrop(20), MyPairedCrop(20), MyRoll(p=1), A.Compose([MyRoll(p=1)])]
)
def test_a_subclass_is_adapted_as_its_base_is(step):
    steps = Compose([step], inputs=("image", "mask"))
    images, masks = steps(copies(IMG, 8), copies(MASK, 8), key=0)
    assert distinct(images) > 5
    assert_same(masks, images[..., 0] // 100)
    assert_same(steps(copies(IMG, 8), copies(MASK, 8), key=0)[0], images)
    assert distinct(first_batch(copies(IMG, 8), steps=[step])[0]) > 5


def test_a_subclass_with_other_parameters_is_a_plain_callable(batch):
    class Paired(v2.Transform):
        def forward(self, image, target):
            return target, image

    assert Compose([Paired()])(batch, 3)[1] is batch
    with pytest.raises(TypeError, match="plain callable"):
        Loader(batch, batch_size=2, transform=Paired(), shuffle=False)


@pytest.mark.parametrize("name", ["get_params", "forward", "make_params", "transform"])
def test_a_method_that_would_be_ignored(name):
    with pytest.raises(TypeError, match=f"defines {name}"):
        type("Mine", (augpad.RandomCrop,), {name: lambda self: None})


@pytest.mark.parametrize(
    "make",
    [
        v1.Lambda,
        v2.Lambda,
        lambda f: v2.Compose([v2.Lambda(f)]),
        lambda f: v2.RandomApply([v2.Lambda(f)], p=1),
        lambda f: A.Lambda(image=lambda x, **_: f(x)),
    ],
)
def test_a_librarys_lambda_gets_one_sample(data, batch, make):
    step = make(lambda image: image[::-1].copy())
    assert_same(first_batch(*data, steps=[step])[0], batch[:, ::-1])
    assert_same(Compose([step])(batch), batch[:, ::-1])


def test_an_array_that_torchvision_would_ignore():
    step = v2.RandomApply([lambda x: x, MIRRORS[0]], p=1)
    for transform in Compose([step]), Lambda(step):
        with pytest.raises(TypeError, match="ToTensor"):
            transform(IMG)
    result = Compose([ToTensor(), Lambda(step)])(copies(IMG, 2))
    torch.testing.assert_close(result[1], CHW.flip(-1) / 255)


def test_an_error_arrives_from_a_step_that_cannot_be_shown():
    step = A.Compose([A.Lambda(), A.RandomCrop(99, 99)])
    with pytest.raises(A.augmentations.crops.transforms.CropSizeError):
        Compose([step])(image=IMG)


def test_a_function_in_a_container_gets_items_one_by_one(batch):
    steps = [v1.CenterCrop(9), v1.ToTensor(), lambda x: x * 2]
    pictures = [(Image.fromarray(image[: 21 + n]), n) for n, image in enumerate(batch)]
    images, _ = first_batch(pictures, steps=[v1.Compose(steps)])
    torch.testing.assert_close(images, torch.stack([v1.Compose(steps)(p) for p, _ in pictures]))
    target = {"image": pictures[0][0], "mask": batch[0, :21, :, 0], "label": 3}
    container = v2.Compose([v2.CenterCrop(9), lambda s: s | {"mode": s["image"].mode}])
    result = first_batch([target] * 2, steps=[container])
    assert (result["mode"], result["label"].tolist()) == (["RGB"] * 2, [3, 3])
    assert result["mask"].shape == (2, 9, 9)
    with pytest.raises(TypeError, match="plain callable"):
        first_batch(batch, steps=[v1.Compose(steps)])


@pytest.mark.parametrize(
    "step", [v2.RandomZoomOut(p=1), v2.RandomResize(20, 60), A.RandomScale(0.5, p=1)]
)
def test_drawn_sizes_stay_apart_until_a_later_step_gives_one(step):
    steps = [step, ToTensor(), Resize((32, 32))]
    result = Compose(steps, seed=0)(image=copies(IMG, 8), mask=copies(MASK, 8))
    assert (result["image"].shape, result["mask"].shape) == ((8, 3, 32, 32), (8, 32, 32))
    assert distinct(result["image"]) > 5
    (images,) = first_batch(copies(IMG, 8), steps=steps)
    assert images.shape == (8, 3, 32, 32) and distinct(images) > 5


@pytest.mark.parametrize("between", [Lambda(lambda *x: x if len(x) > 1 else x[0], per="batch")])
def test_views_keep_their_own_draws_after_a_function(between):
    steps = [Views([augpad.Pad(0)] * 2), between, PadCrop(8)]
    result = Compose(steps, inputs=("image", "mask"))(copies(IMG, 4), copies(MASK, 4), key=0)
    (first, second), masks = result
    assert distinct([*first, *second]) == 8
    assert_same(masks[1], second[..., 0] // 100)
    for data in copies(IMG, 4), [IMG] * 4:
        ((first, second),) = first_batch(data, steps=steps)
        assert distinct([*first, *second]) == 8


def test_views_keep_their_own_draws_after_mixing():
    steps = Compose([Views([augpad.Pad(0)] * 2), augpad.MixUp(num_classes=4), PadCrop(8)])
    (first, second), _ = steps(copies(IMG, 4), np.arange(4), key=0)
    assert distinct([*first, *second]) == 8


def test_a_function_may_join_the_views():
    steps = Compose([Views([augpad.Pad(0)] * 2), np.stack, PadCrop(8)])
    assert steps(IMG).shape == (2, *IMG.shape)


def test_an_albumentations_that_is_too_old(monkeypatch):
    monkeypatch.setattr(A, "__version__", "1.4.24")
    with pytest.raises(RuntimeError, match=r"2\.0\.0 to 2\.0\.8.*1\.4\.24"):
        Compose([A.HorizontalFlip()])(IMG)
