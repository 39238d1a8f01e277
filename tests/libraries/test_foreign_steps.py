"""Steps of torchvision and albumentations in a `Compose`, `Loader` and `AugmentedDataset`."""

import pickle
import random
import warnings
from concurrent.futures import ThreadPoolExecutor

import albumentations as A
import cv2
import foreign_sweep
import numpy as np
import pytest
import torch
from oracle import assert_same
from PIL import Image
from torchvision import transforms as v1, tv_tensors
from torchvision.transforms import v2

import augpad
from augpad import AugmentedDataset, AugpadWarning, Compose, Loader, Pad, PadCrop, ToTensor

pytestmark = pytest.mark.filterwarnings("error::augpad.AugpadWarning")
FLIP = augpad.RandomHorizontalFlip(1)
IMG = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
CHW = torch.from_numpy(IMG).permute(2, 0, 1).contiguous()
MIRRORS = [v2.RandomHorizontalFlip(1), A.HorizontalFlip(p=1)]


def distinct(images):
    return len({np.asarray(image).tobytes() for image in images})


def first_batch(*arrays, steps, **options):
    options = {"batch_size": len(arrays[0]), "seed": 0, "shuffle": False} | options
    return next(iter(Loader(*arrays, transform=Compose(steps), **options)))


def copies(image, count):
    return np.repeat(image[None], count, 0)


@pytest.mark.filterwarnings("ignore", "error::augpad.AugpadWarning")
def test_a_slice_of_the_sweep():
    rng, outcomes = random.Random(0), []
    for step in foreign_sweep.public_steps():
        if not isinstance(step[2], str):
            for cell in rng.sample(list(foreign_sweep.cells([step])), 1):
                outcomes.append(foreign_sweep.run_cell(cell, len(outcomes)))
    assert outcomes.count("agrees") > 150


def test_each_array_of_a_loader_is_rotated_by_its_own_angle(image):
    (images,) = first_batch(copies(image, 16), steps=[v2.RandomRotation(30), ToTensor()])
    assert images.shape == (16, 3, 32, 32) and distinct(images) >= 15


def test_a_channels_last_tensor_is_resized_on_its_spatial_axes(batch):
    (images,) = first_batch(torch.from_numpy(batch), steps=[v2.Resize(64), ToTensor()])
    torch.testing.assert_close(images, v2.Resize(64)(torch.from_numpy(batch).movedim(3, 1)) / 255)


def test_colour_jitter_follows_the_loaders_seed(image):
    steps = [ToTensor(), v2.ColorJitter(0.9, 0.9)]
    (first,), (second,) = (first_batch(copies(image, 64), steps=steps) for _ in range(2))
    assert distinct(first) == 64 and torch.equal(first, second)


def test_an_array_stays_an_array():
    result = Compose([v2.Resize(8), FLIP])(IMG[:16, :16])
    assert_same(result, v2.Resize(8)(CHW[:, :16, :16]).permute(1, 2, 0).numpy()[:, ::-1])


def test_a_mask_follows_after_to_tensor():
    column = np.array([[1], [2]], np.uint8)
    steps = Compose([ToTensor(), v2.RandomVerticalFlip(1)], inputs=("image", "mask"))
    assert steps(column, column)[1].tolist() == [[2], [1]]


@pytest.mark.parametrize("step", [v2.Resize((7, 9)), A.Resize(7, 9)])
def test_a_declared_pil_mask_gains_no_class_and_keeps_its_palette(step):
    mask = Image.fromarray(np.uint8(IMG[..., 0] > 127) * 10)
    mask.putpalette(bytes(range(33)))
    image, result = Compose([step], inputs=("image", "mask"))(Image.fromarray(IMG), mask)
    assert (image.size, result.size, result.mode) == ((9, 7), (9, 7), "P")
    assert set(np.unique(result)) == {0, 10} and result.getpalette() == mask.getpalette()


@pytest.mark.parametrize("mirror", MIRRORS)
@pytest.mark.parametrize(
    ("role", "given", "expected"),
    [
        ("bboxes", [[10, 10, 30, 30]], [[50, 10, 70, 30]]),
        ("bboxes", [(10, 10, 30, 30, "cat")], [(50, 10, 70, 30, "cat")]),
        ("bboxes", [], []),
        ("xywh", [[50, 10, 20, 30]], [[10, 10, 20, 30]]),
        ("cxcywh", [[20, 10, 5, 6]], [[60, 10, 5, 6]]),
        ("yolo", [[0.25, 0.5, 0.125, 0.25]], [[0.75, 0.5, 0.125, 0.25]]),
        ("keypoints", [[10, 10, 2], [-5, 20, 1]], [[69, 10, 2], [84, 20, 1]]),
        ("coco_keypoints", [10, 10, 2, 0, 0, 0, 20, 20, 1], [69, 10, 2, 0, 0, 0, 59, 20, 1]),
    ],
)
def test_coordinates_move_in_their_own_format(mirror, role, given, expected):
    steps = Compose([mirror, Pad(0)], inputs={"target": role})
    assert steps(image=IMG, target=given)["target"] == expected
    if "cat" not in str(given):
        for kind in np.array, torch.tensor:
            result = steps(image=IMG, target=kind(given))["target"]
            assert type(result) is type(kind(given)) and result.tolist() == expected
            assert role == "cxcywh" or result.dtype == kind(given).dtype


@pytest.mark.parametrize("resize", [v2.Resize((30, 20)), A.Resize(30, 20)])
def test_integer_boxes_are_scaled_as_floats(resize):
    boxes = Compose([resize])(image=IMG, bboxes=np.array([[1, 1, 7, 9]]))["bboxes"]
    assert_same(boxes, np.float32([[0.25, 0.5, 1.75, 4.5]]))


@pytest.mark.parametrize("crop", [v2.CenterCrop(20), A.CenterCrop(20, 20)])
def test_what_is_cropped_away_keeps_its_row(crop):
    steps = Compose([crop], inputs={"joints": "coco_keypoints"})
    result = steps(image=IMG, bboxes=[[0, 0, 5, 5], [25, 25, 35, 35]], joints=[1, 1, 2, 35, 25, 2])
    assert result["bboxes"] == [[0, 0, 0, 0], [0, 5, 5, 15]]
    assert result["joints"] == [0, 0, 0, 5, 5, 2]


@pytest.mark.parametrize("mirror", MIRRORS)
def test_every_kind_of_target_moves_in_a_batch(mirror):
    images, masks = copies(IMG, 2), [np.moveaxis(IMG > 9, 2, 0), np.zeros((0, 60, 80), bool)]
    boxes = [
        tv_tensors.BoundingBoxes([[10, 10, 20, 5]] * n, format="XYWH", canvas_size=(60, 80))
        for n in (1, 3)
    ]
    points, mask = np.full((2, 3, 4, 2), 9.0), images[..., 0].astype(np.int64)
    got = Compose([mirror])(image=images, mask=mask, masks=masks, bboxes=boxes, keypoints=points)
    assert_same(got["mask"], mask[:, :, ::-1])
    for result, given in zip(got["masks"], masks, strict=True):
        assert_same(result, given[:, :, ::-1])
    assert [b.tolist() for b in got["bboxes"]] == [[[50, 10, 20, 5]] * n for n in (1, 3)]
    assert got["bboxes"][0].format.name == "XYWH"
    assert_same(got["keypoints"], np.broadcast_to([70.0, 9], points.shape))


@pytest.mark.parametrize("step", [v1.RandomCrop(9), v2.RandomCrop(9), A.RandomCrop(9, 9)])
def test_images_and_frames_of_a_sample_share_a_draw(step):
    first, second = Compose([step])(IMG, IMG.copy())
    assert first.shape == (9, 9, 3)
    assert_same(first, second)
    clips = Compose([step], layout="NTHWC", seed=0)(copies(copies(IMG, 5), 4))
    assert clips.shape == (4, 5, 9, 9, 3) and distinct(clips) == 4
    assert all(distinct(clip) == 1 for clip in clips)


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
                foreign_sweep.seed_libraries(step, 0)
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


CONTAINERS = [
    v2.Compose([augpad.RandomCrop(4)]),
    v1.Compose([augpad.RandomCrop(4, seed=1), lambda x: x]),
    v2.RandomApply([augpad.RandomCrop(4, seed=1)], p=1),
    v1.RandomChoice([v1.RandomCrop(4), v2.RandomCrop(4), augpad.RandomCrop(4), A.RandomCrop(4, 4)]),
    v1.RandomOrder([v1.RandomCrop(4), v1.RandomInvert()]),
    v2.Compose([v2.RandomResize(20, 90), v2.RandomCrop(4)]),
    v2.Compose([v2.RandomCrop(4), v2.Lambda(lambda x: x)]),
    v1.Compose([v1.ToPILImage(), v1.RandomCrop(4), v1.ToTensor()]),
    torch.nn.Sequential(v2.RandomCrop(9), v1.RandomCrop(4)),
    augpad.nn.Augment(augpad.RandomCrop(4)),
    A.Compose([A.OneOf([A.RandomCrop(4, 4), A.RandomResizedCrop((4, 4))], p=1), A.GaussNoise()]),
]


@pytest.mark.parametrize("container", CONTAINERS, ids=lambda c: type(c).__name__)
def test_draws_in_containers_follow_the_key(container):
    images = copies(IMG, 6)
    dataset = AugmentedDataset(list(images), container, seed=0)
    dataset.set_epoch(0)
    states = torch.get_rng_state(), random.getstate()
    (together,) = next(
        iter(Loader(images, batch_size=6, transform=container, seed=0, shuffle=False))
    )
    assert sorted(together.shape) == [3, 4, 4, 6] and distinct(together) == 6
    for n in 0, 0, 5:
        np.testing.assert_array_equal(dataset[n], together[n])
    assert torch.equal(states[0], torch.get_rng_state()) and states[1] == random.getstate()
    dataset.set_epoch(1)
    assert not np.array_equal(dataset[0], together[0])
    assert distinct(Compose([container])(images)) > 3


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


def test_a_seed_is_a_stream_and_threads_do_not_disturb_it():
    def make():
        return Compose([v2.RandomCrop(9), A.GaussNoise(p=1)], seed=5)

    steps = make()
    first, second = steps(IMG), steps(IMG)
    assert distinct([first, second]) == 2
    assert_same(make()(IMG), first)
    assert_same(pickle.loads(pickle.dumps(steps))(IMG), steps(IMG))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda key: steps(copies(IMG, 8), key=key), range(12)))
    for key, result in enumerate(results):
        assert_same(result, steps(copies(IMG, 8), key=key))


def test_albumentations_differs_between_workers_and_epochs():
    steps = Compose([A.RandomCrop(9, 9)])
    loader = torch.utils.data.DataLoader(
        [IMG] * 2, None, num_workers=2, collate_fn=steps, generator=torch.Generator().manual_seed(0)
    )
    assert distinct([*loader, *loader]) == 4


def test_a_step_without_draws_gets_the_batch_in_one_call(batch):
    for step, calls in (v2.Resize(8), 1), (v1.Grayscale(), 1), (v2.RandomCrop(8), 12):
        seen = []
        step.register_forward_hook(lambda *arguments, seen=seen: seen.append(1))
        Compose([step])(batch)
        assert len(seen) == calls


def test_a_step_that_draws_its_size_gets_a_stacked_batch_whole(batch):
    step, planes = v2.RandomResize(8, 200), torch.from_numpy(batch).movedim(3, 1)
    torch.manual_seed(0)
    expected = step(planes)
    torch.manual_seed(0)
    assert_same(Compose([step])(batch), expected.movedim(1, 3).numpy())
    assert len({x.shape for x in Compose([step], layout="NHWC", seed=0)(list(batch))}) > 6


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


def test_an_undeclared_tensor_moves_but_keeps_its_values():
    image, depth = CHW / 255, torch.rand(1, 60, 80)
    normalize, resize = v2.Normalize([0.5], [0.25]), v2.Resize(20)
    result = Compose([normalize, resize])(image, depth)
    torch.testing.assert_close(result, (resize(normalize(image)), resize(depth)))
    assert [type(value) for value in result] == [torch.Tensor] * 2
    declared = Compose([normalize], inputs=("image", "image"))(image, depth)
    torch.testing.assert_close(declared, (normalize(image), normalize(depth)))
    with pytest.raises(TypeError, match="not supported by RandAugment"):
        Compose([v2.RandAugment()])(image, depth)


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


def test_fills_by_class_reach_arrays():
    pad = v2.Pad(1, fill={tv_tensors.Image: 9, tv_tensors.Mask: 255})
    result = Compose([pad])(image=IMG, mask=IMG[..., 0])
    assert (result["image"][0, 0, 0], result["mask"][0, 0]) == (9, 255)


def test_to_image_turns_a_mask_into_torchvisions():
    steps = Compose(
        [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), FLIP], inputs=("image", "mask")
    )
    image, mask = steps(IMG, IMG[..., 0])
    assert (type(image), type(mask)) == (tv_tensors.Image, tv_tensors.Mask)
    assert torch.equal(mask, CHW[0].flip(-1))


def test_sanitising_drops_labels_with_their_boxes():
    steps = Compose([v2.Compose([v2.CenterCrop(20), v2.SanitizeBoundingBoxes()])])
    boxes = np.float32([[0, 0, 5, 5], [25, 25, 35, 35]])
    result = steps(image=IMG, bboxes=boxes, labels=[4, 7])
    assert (result["bboxes"].tolist(), result["labels"]) == ([[0, 5, 5, 15]], [7])
    result = steps(
        image=copies(IMG, 2), bboxes=[boxes, boxes[:1]], labels=[np.arange(2), np.arange(1)]
    )
    assert [labels.tolist() for labels in result["labels"]] == [[1], []]
    assert [len(boxes) for boxes in result["bboxes"]] == [1, 0]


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


def test_an_albumentations_compose_keeps_its_own_parameters():
    def make(format, **options):
        parameters = A.BboxParams(format, label_fields=["names"])
        inner = A.Compose(
            [A.Crop(30, 20, 50, 40)], parameters, additional_targets={"extra": "mask"}
        )
        return Compose([inner], **options)

    inputs = {"image": CHW, "names": ["lost", "kept"], "extra": CHW[0]}
    xywh = [[0, 0, 5, 5], [25, 25, 10, 10]]
    for format in "coco", "pascal_voc", "yolo", "albumentations":
        result = make(format, inputs={"bboxes": "xywh"})(**inputs, bboxes=xywh)
        np.testing.assert_allclose(result["bboxes"], [[0, 5, 5, 10]], atol=1e-4)
        assert result["names"] == ["kept"] and torch.equal(result["extra"], CHW[0, 20:40, 30:50])
    with pytest.warns(AugpadWarning, match='"xywh"'):
        result = make("coco")(**inputs, bboxes=xywh)
    np.testing.assert_allclose(result["bboxes"], [[0, 5, 5, 10]], atol=1e-4)
    result = make("coco", inputs={"bboxes": "bboxes"})(
        **inputs, bboxes=[[0, 0, 5, 5], [25, 25, 35, 35]]
    )
    np.testing.assert_allclose(result["bboxes"], [[0, 5, 5, 15]], atol=1e-4)


def test_albumentations_gets_its_other_keywords():
    step = A.HistogramMatching(blend_ratio=(1, 1), p=1)
    expected = step(image=IMG, hm_metadata=[IMG // 4])["image"]
    assert_same(Compose([step])(image=IMG, hm_metadata=[IMG // 4])["image"], expected)
    assert Compose([A.ReplayCompose([A.HorizontalFlip(p=1)])])(image=IMG)["replay"]["applied"]
    volume = copies(IMG, 2)
    assert_same(Compose([A.HorizontalFlip(p=1)])(volume=volume)["volume"], volume[:, :, ::-1])


def test_a_mirrored_border_adds_no_copies():
    pad = A.Pad(40, border_mode=cv2.BORDER_REFLECT_101)
    result = Compose([pad])(image=IMG, bboxes=[[1, 2, 9, 9]], keypoints=[[3, 4]])
    assert (result["bboxes"], result["keypoints"]) == ([[41, 42, 49, 49]], [[43, 44]])
    assert_same(result["image"], pad(image=IMG)["image"])


def test_what_would_be_left_behind_is_refused():
    with pytest.raises(TypeError, match=r"v2\.RandomCrop"):
        Compose([v1.RandomApply([v1.RandomCrop(4)], p=0)])(image=IMG, mask=IMG[..., 0])
    for step in MIRRORS:
        with pytest.raises(TypeError, match="second="):
            Compose([step])(image=IMG, second=IMG)
    with pytest.raises(TypeError, match="palette"):
        Compose([A.InvertImg()])(Image.fromarray(IMG).convert("P"))


def test_lambdas_and_subclasses_are_called_as_released(batch):
    seen = []

    class Mine(v2.RandomHorizontalFlip):
        def forward(self, images):
            seen.append(images)
            return super().forward(images)

    Compose([v2.Lambda(lambda x: seen.append(x) or x), v1.Lambda(lambda x: seen.append(x) or x)])(
        batch
    )
    with pytest.warns(AugpadWarning, match="Lambda"):
        Compose([Mine()])(batch)
    assert [images is batch for images in seen] == [True] * 3


class MyFlip(v2.RandomHorizontalFlip):
    pass


class MyInvert(A.InvertImg):
    pass


@pytest.mark.parametrize(
    "step", [MyFlip(1), v2.RandomApply([v2.Lambda(lambda x: x), MIRRORS[0]], p=1)]
)
def test_an_array_that_torchvision_ignores_is_reported(step):
    with pytest.warns(AugpadWarning, match="ToTensor"):
        assert Compose([step])(IMG) is IMG
    with pytest.raises(TypeError, match="ToTensor"):
        augpad.Lambda(step)(IMG)
    result = Compose([ToTensor(), augpad.Lambda(step)])(copies(IMG, 2))
    torch.testing.assert_close(result[1], CHW.flip(-1) / 255)


def test_a_subclass_of_albumentations_says_what_it_needs(batch):
    steps = Compose([MyInvert(p=1)])
    assert_same(steps(image=IMG)["image"], 255 - IMG)
    with pytest.warns(AugpadWarning, match="whole batch as one image"):
        steps(image=batch)
    with pytest.raises(KeyError, match=r"augpad\.Lambda"):
        steps(IMG)


def test_an_error_arrives_from_a_step_that_cannot_be_shown():
    step = A.Compose([A.Lambda(), A.RandomCrop(99, 99)])
    with pytest.raises(A.augmentations.crops.transforms.CropSizeError):
        Compose([step])(image=IMG)


@pytest.mark.parametrize("step", [v1.ToTensor, v2.ColorJitter, A.HorizontalFlip])
def test_a_class_is_no_step(step):
    with pytest.raises(TypeError, match="Pass an instance"):
        Compose([step])(IMG)


def test_a_lambda_that_resizes_beside_a_target_warns():
    with pytest.warns(AugpadWarning, match="leaves the bboxes"):
        augpad.Lambda(lambda image: image[::2])(image=IMG, bboxes=[[1, 2, 9, 9]])
    assert augpad.Lambda(lambda image: image[..., 0])(image=IMG, mask=IMG)["image"].ndim == 2


@pytest.mark.parametrize("crop", [v1.RandomCrop(9), v2.CenterCrop(9), A.RandomCrop(9, 9)])
def test_a_crop_of_two_sizes_warns(crop):
    small = IMG[::2, ::2]
    with pytest.warns(AugpadWarning, match="aligned"):
        Compose([crop])(small, IMG)
    assert_same(*Compose([v2.Compose([v2.Resize(30), crop])])(small * 0, IMG * 0))
    assert len(Compose([crop], layout="NHWC")([small, IMG])) == 2


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_boxes_and_labels_keep_their_form_when_rows_are_dropped(kind):
    parameters = A.BboxParams("pascal_voc", label_fields=["labels"])
    steps = Compose([A.Compose([A.Crop(30, 20, 50, 40)], parameters)])
    for box, count in ([25, 25, 35, 35], 1), ([0, 0, 5, 5], 0):
        boxes, labels = kind(np.float32([box])), kind([7])
        result = steps(image=IMG, bboxes=boxes, labels=labels)
        assert (result["bboxes"].shape, result["bboxes"].dtype) == ((count, 4), boxes.dtype)
        assert (result["labels"].tolist(), result["labels"].dtype) == ([7] * count, labels.dtype)


def test_sanitising_takes_names_for_labels():
    steps = Compose([v2.CenterCrop(20), v2.SanitizeBoundingBoxes()])
    for names in ["lost", "kept"], np.array(["lost", "kept"]):
        result = steps(image=IMG, bboxes=[[0, 0, 5, 5], [25, 25, 35, 35]], labels=names)
        assert list(result["labels"]) == ["kept"] and type(result["labels"]) is type(names)


def test_a_tensor_never_shares_read_only_memory():
    pixels = np.frombuffer(IMG.tobytes(), np.uint8).reshape(IMG.shape)
    steps = Compose([A.ToTensorV2()])
    for result in steps(pixels), *steps(image=pixels, mask=pixels).values():
        assert not np.shares_memory(result.numpy(), pixels)


def test_a_lambda_in_a_container_never_gets_a_list_of_images(batch):
    steps = [v1.CenterCrop(9), v1.ToTensor(), lambda x: x * 2]
    pictures = [(Image.fromarray(image[: 21 + n]), n) for n, image in enumerate(batch)]
    images, _ = first_batch(pictures, steps=[v1.Compose(steps)])
    torch.testing.assert_close(images, torch.stack([v1.Compose(steps)(p) for p, _ in pictures]))
    target = {"image": pictures[0][0], "mask": batch[0, :21, :, 0], "label": 3}
    container = v2.Compose([v2.CenterCrop(9), lambda s: s | {"mode": s["image"].mode}])
    result = first_batch([target] * 2, steps=[container])
    assert (result["mode"], result["label"].tolist()) == (["RGB"] * 2, [3, 3])
    assert result["mask"].shape == (2, 9, 9)
    container = v1.Compose([v1.ToPILImage(), *steps])
    (images,) = first_batch(batch, steps=[container])
    torch.testing.assert_close(images, torch.stack([container(image) for image in batch]))


def test_an_error_arrives_as_itself_and_leaves_the_generators():
    inner = A.RandomCrop(9, 9)
    before = torch.get_rng_state(), inner.py_random, inner.py_random.getstate()
    for step, error in (
        (v2.RandomCrop(9), ValueError),
        (inner, A.augmentations.crops.transforms.CropSizeError),
    ):
        with pytest.raises(error) as caught:
            Compose([Pad(0), step], layout="NHWC", seed=0)([IMG, IMG, IMG[:5]])
        assert all(
            part in caught.value.__notes__[0] for part in ("step 1", "RandomCrop", "sample 2")
        )
    assert torch.equal(before[0], torch.get_rng_state())
    assert inner.py_random is before[1] and inner.py_random.getstate() == before[2]


def test_one_library_does_not_import_another(python):
    code = """
    import sys, numpy as np, augpad
    from torchvision import transforms
    augpad.Compose([transforms.Compose([transforms.Resize(4)])])(np.zeros((8, 8, 3), np.uint8))
    assert not {"albumentations", "torchvision.transforms.v2"} & set(sys.modules)
    """
    python(code=code)
