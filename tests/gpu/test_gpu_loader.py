"""`Loader(device=)`: the same batches as on the host, with little to upload."""

import albumentations
import numpy as np
import pytest
import torch
from annotation_files import write_coco
from oracle import MEAN, STD
from PIL import Image
from simulated_cuda import simulated_cuda
from torch.utils._pytree import tree_leaves
from torchvision.transforms import v2

import augpad as A
from augpad import timm

RNG = np.random.default_rng(0)
FLOATS = [A.ToTensor(), A.Normalize(MEAN, STD)]
CIFAR = A.Compose([A.PadCrop(4), A.RandomHorizontalFlip(), *FLOATS])
CROP = A.RandomResizedCrop(24)


def assert_same_batches(device, *data, **options):
    options = {"batch_size": 4, "seed": 1, "shuffle": True} | options
    ours, theirs = (list(A.Loader(*data, device=each, **options)) for each in (device, "cpu"))
    assert ours and [type(x) for x in ours] == [type(x) for x in theirs]
    for own, other in zip(tree_leaves(ours), tree_leaves(theirs), strict=True):
        if torch.is_tensor(other):
            assert own.device.type == device
            torch.testing.assert_close(own.cpu(), other, atol=1e-6, rtol=0)
        else:
            assert own == other


# Arrays -------------------------------------------------------------------------------------------


@pytest.mark.parametrize(
    "arrange",
    [np.asarray, torch.from_numpy, lambda x: x[:, ::-1], lambda x: x.transpose(0, 2, 1, 3)],
    ids=["array", "tensor", "reversed", "transposed"],
)
@pytest.mark.parametrize("steps", [[CIFAR], [A.MixUp(num_classes=12), CIFAR], []], ids=len)
def test_arrays(arrange, steps, batch, gpu):
    transform = A.Compose(steps) if steps else None
    assert_same_batches(gpu.name, arrange(batch), np.arange(12), transform=transform, prefetch=1)


def test_arrays_with_masks_and_boxes(batch, gpu):
    boxes = [RNG.uniform(0, 9, (n % 3, 4)).cumsum(1) for n in range(12)]
    transform = A.Compose([CIFAR], inputs=("image", "mask", "bboxes"))
    assert_same_batches(gpu.name, batch, batch[..., 0] % 3, boxes, transform=transform)


@pytest.mark.parametrize(("free_bytes", "stays"), [(400_000, True), (360_000, False)])
def test_small_arrays_stay_on_the_gpu(free_bytes, stays, batch):
    with simulated_cuda() as gpu:
        gpu.free_bytes = free_bytes
        loader = A.Loader(batch, batch_size=4, transform=CIFAR, device="meta")
        list(loader)
        gpu.forget()
        list(loader)
        assert gpu.launches == ["kernel"] * 3 and not gpu.waits
        assert [x.dtype for x in gpu.uploads] == [*[torch.uint8] * (not stays), torch.int64] * 3


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_a_change_of_the_arrays_shows_in_the_next_pass(kind, batch, gpu):
    loader = A.Loader(kind(batch), batch_size=12, shuffle=False, device=gpu.name)
    for change in [
        lambda: None,
        lambda: np.copyto(batch[3], batch[3, ::-1].copy()),
        lambda: np.copyto(batch[1, 2, 3], 0),
        lambda: np.copyto(batch[-1, -1, -1], 0),
        lambda: np.bitwise_xor(top_bytes := batch.reshape(-1)[7:16:8], 128, out=top_bytes),
    ]:
        change()
        ((images,),) = loader
        np.testing.assert_array_equal(images.cpu(), batch)
        images.zero_()  # which must not reach the copy that stays


def test_a_reversed_axis_of_one_channel(batch, gpu):
    grey = batch[..., :1].copy()[..., ::-1]
    assert_same_batches(gpu.name, grey, transform=A.PadCrop(2))


def test_a_masked_array_is_refused(batch, gpu):
    with pytest.raises(TypeError, match="filled"):
        list(
            A.Loader(
                np.ma.array(batch, mask=batch > 9), batch_size=4, transform=CIFAR, device=gpu.name
            )
        )


@pytest.mark.parametrize("step", [v2.JPEG(50), v2.ToPILImage(), albumentations.Blur(p=1)], ids=str)
def test_steps_that_need_the_host_run_before_the_upload(step, batch, gpu):
    transform = A.Compose([A.PadCrop(2), step, *FLOATS])
    with gpu.unwaited():
        ours = list(A.Loader(batch, batch_size=4, transform=transform, seed=1, device=gpu.name))
    theirs = list(A.Loader(batch, batch_size=4, transform=transform, seed=1))
    assert ours[0][0].device.type == gpu.name and torch.equal(ours[-1][0].cpu(), theirs[-1][0])


def test_labels_and_boxes_are_not_waited_for(batch, gpu):
    boxes = [RNG.uniform(0, 9, (n % 3, 4)).cumsum(1) for n in range(12)]
    for steps, inputs, targets in [
        ([CIFAR, A.MixUp(num_classes=12)], None, np.arange(12)),
        ([CIFAR, A.SanitizeBoundingBoxes()], ("image", "bboxes"), boxes),
        ([A.Mosaic(32), CIFAR], ("image", "bboxes"), boxes),
    ]:
        options = {"transform": A.Compose(steps, inputs=inputs), "batch_size": 4}
        assert_same_batches(gpu.name, batch, targets, **options)
        list(loader := A.Loader(batch, targets, device=gpu.name, **options))
        with gpu.unwaited():
            list(loader)


def test_for_mps_the_host_does_the_work(batch, monkeypatch):
    sent = []
    monkeypatch.setattr(torch.Tensor, "to", lambda x, device: sent.append((x.dtype, device)) or x)
    list(A.Loader(batch, batch_size=12, transform=CIFAR, device="mps"))
    assert sent == [(torch.float32, torch.device("mps"))]


# Files --------------------------------------------------------------------------------------------


@pytest.fixture
def photos(tmp_path):
    for number in range(8):
        pixels = RNG.integers(256, size=(40 + number, 50, 3), dtype=np.uint8)
        for name, values in {
            f"images/{number % 2}/{number}.{'png' if number == 3 else 'jpg'}": pixels,
            f"masks/{number % 2}/{number}.png": pixels[..., 0] % 3,
        }.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(values).save(tmp_path / name)
    return tmp_path


def darker(image):
    return image // 2


def with_palette(image):
    return Image.fromarray(image).convert("P")


MIX = A.RandomChoice([A.MixUp(num_classes=2), A.CutMix(num_classes=2)])
FOR_FILES = {
    "plain": [CROP, A.RandomHorizontalFlip(), *FLOATS],
    "policy": [CROP, A.TrivialAugmentWide(), *FLOATS, A.RandomErasing(), MIX],
    "timm": [timm.create_transform(24, True, auto_augment="rand-m9-n2", re_prob=0.5)],
    "bytes": [CROP],
    "arrays": [CROP, A.RandomRotation(20, fill={np.ndarray: 9}), A.Normalize(MEAN, STD)],
    "host first": [CROP, A.JPEG(50), A.Grayscale(), A.RandomInvert(), A.ToTensor()],
    "function": [A.Lambda(darker), CROP, *FLOATS],
    "picture": [CROP, v2.ToPILImage(), A.RandomSolarize(50), *FLOATS],
    "ragged": [A.RandomInvert(), *FLOATS],
    # These are finished on the host.
    "palette": [CROP, A.Lambda(with_palette), A.RandomRotation(30, "bilinear")],
    "floats first": [A.ToTensor(), A.CenterCrop(24), A.Normalize(MEAN, STD)],
    "views": [A.Views([A.Compose([CROP, *FLOATS])] * 2)],
}


@pytest.mark.parametrize("name", FOR_FILES)
def test_files(name, photos, gpu):
    transform = A.Compose(FOR_FILES[name])
    assert_same_batches(gpu.name, A.ImageFolder(photos / "images"), transform=transform)
    assert bool(gpu.launches) == (name not in ("palette", "floats first", "views"))


def test_files_without_the_kernels(photos, gpu, monkeypatch):
    monkeypatch.setenv("AUGPAD_CUDA", "0")
    transform = A.Compose([CROP, A.RandomInvert(), *FLOATS, A.RandomErasing(), MIX])
    assert_same_batches(gpu.name, A.ImageFolder(photos / "images"), transform=transform)


def test_files_through_workers(photos, gpu):
    data, transform = A.ImageFolder(photos / "images"), A.Compose(FOR_FILES["function"])
    assert_same_batches(gpu.name, data, transform=transform, num_workers=1)
    assert gpu.launches


@pytest.mark.parametrize("last", [[], [A.MixUp()]], ids=len)
def test_a_stream_with_vectors_beside_its_images(last, batch, gpu):
    items = [{"image": x, "label": np.eye(12)[n], "more": np.ones(5)} for n, x in enumerate(batch)]
    transform = A.Compose([CROP, *FLOATS, *last])
    assert_same_batches(gpu.name, items.__iter__, transform=transform, shuffle=False)


def test_a_stream_that_starts_with_a_grey_image(batch, gpu):
    items, transform = [(batch[0, ..., 0], 0), (batch[1], 1)], A.Compose([CROP, A.ToTensor()])
    assert_same_batches(gpu.name, items.__iter__, transform=transform, shuffle=False)


def test_files_with_masks(photos, gpu):
    data = A.SegmentationFolder(photos / "images", photos / "masks")
    steps = [CROP, A.RandomRotation(30, "bilinear", mask_fill=255), *FLOATS]
    assert_same_batches(gpu.name, data, transform=A.Compose(steps))
    assert gpu.launches


@pytest.mark.parametrize(
    "steps",
    [
        [A.Resize((30, 40)), A.RandomHorizontalFlip(), *FLOATS],
        [A.RandomCrop(30), A.SanitizeBoundingBoxes(), A.ColorJitter(0.3), *FLOATS],
        [A.RandomResize(30, 50), A.RandomHorizontalFlip(), *FLOATS],
        [A.Resize((30, 40)), *FLOATS, A.MixUp()],
    ],
    ids=["stacked", "sanitized", "ragged", "mixed"],
)
def test_files_with_objects(steps, tmp_path, gpu):
    data = A.CocoFolder(*write_coco(tmp_path))
    assert_same_batches(gpu.name, data, transform=A.Compose(steps), batch_size=len(data))


def test_files_are_uploaded_as_bytes_on_a_side_stream(photos):
    data, transform = A.ImageFolder(photos / "images"), A.Compose(FOR_FILES["policy"])
    with simulated_cuda() as gpu:
        loader = A.Loader(data, batch_size=4, transform=transform, device="meta")
        list(loader)
        gpu.forget()
        gpu.upload_streams.clear()
        list(loader)
        main, side = gpu.streams
        sent = [
            (x.dtype, x.shape)
            for x, y in zip(gpu.uploads, gpu.upload_streams, strict=True)
            if y is side
        ]
        assert sent == [(torch.uint8, (4, 24, 24, 3))] * 2
        assert sum(x.nbytes for x in gpu.uploads) < 2 * 8 * 24 * 24 * 3
        assert gpu.launches == ["kernel"] * 4 and set(gpu.kernel_streams) == {main}
        assert not gpu.waits
