"""Every step gives the host's result in a GPU's kernels. `catalogue` finds the steps."""

import contextlib

import numpy as np
import pytest
import torch
from catalogue import EXAMPLES, ONLY_IMAGES, build, facts
from simulated_cuda import any_gpu
from torch.utils._pytree import tree_leaves, tree_map

import augpad as A
from augpad import timm
from augpad.cuda import _kernel

RNG = np.random.default_rng(0)
SHARES = torch.from_numpy(RNG.random((6, 3, 24, 32)) ** 2 * 0.9)
MASKS = torch.from_numpy(RNG.integers(3, size=(6, 24, 32), dtype=np.uint8))
WITHOUT_KERNEL = "CLAHE", "JPEG"
OWN = [
    name
    for name in EXAMPLES
    if hasattr(A, name.partition("-")[0]) or "timm" in EXAMPLES[name][0].__module__
]
PER_SAMPLE = [
    name for name in OWN if facts(build(name)).runs_ahead and not facts(build(name)).changes_rows
]


def images_of(dtype, shares=SHARES):
    return (shares if dtype.is_floating_point else shares * torch.iinfo(dtype).max).to(dtype)


def assert_agrees(gpu, transform, *inputs, keys=(0, 1), tolerance=0, has_kernel=True):
    moved = tree_map(lambda x: x.to(gpu.name), inputs)
    for key in keys:
        results, expected = transform(*moved, key=key), transform(*inputs, key=key)
        for ours, theirs in zip(tree_leaves(results), tree_leaves(expected), strict=True):
            assert ours.device.type == gpu.name and ours.stride() == theirs.stride()
            torch.testing.assert_close(ours.cpu(), theirs, atol=tolerance, rtol=0, equal_nan=True)
    assert gpu.launches or not has_kernel


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32], ids=str)
@pytest.mark.parametrize("name", PER_SAMPLE)
def test_each_step(name, dtype, gpu):
    step, images = build(name), images_of(dtype)
    transform = A.Compose([step], layout="NCHW", inputs=("image", "mask"))
    inputs = (images, None if name.partition("-")[0] in ONLY_IMAGES else MASKS)
    if inputs[1] is None or dtype != torch.uint8:
        transform, inputs = A.Compose([step], layout="NCHW"), inputs[:1]
    try:
        for key in 0, 1:
            transform(*inputs, key=key)
    except (TypeError, ValueError) as refusal:
        if "stay stacked" not in str(refusal):  # such as of a fill in levels on floats
            with pytest.raises(type(refusal)):
                transform(*[x.to(gpu.name) for x in inputs], key=key)
            return
        inputs = [list(x) for x in inputs]
    is_portable = name.startswith(WITHOUT_KERNEL)
    tolerance = 1e-6 if dtype.is_floating_point else 0
    if is_portable:  # torch's operators may fuse a product into a sum, or round a root otherwise
        tolerance = 1e-2 if dtype.is_floating_point else 1
    assert_agrees(gpu, transform, *inputs, tolerance=tolerance, has_kernel=not is_portable)


def all_kinds():
    """One step for each kernel that takes any dtype of colours."""
    return [
        A.RandomResizedCrop((20, 28), interpolation="bicubic"),
        A.TrivialAugmentWide(interpolation="bilinear"),
        A.ColorJitter(hue=0.3),
        A.GaussianBlur(5),
        A.RandomGamma(),
        A.MedianBlur(),
        A.RandomErasing(1, value="random"),
    ]


@pytest.mark.parametrize(
    "dtype", [torch.uint16, torch.float16, torch.bfloat16, torch.float64], ids=str
)
def test_the_other_dtypes_of_colours(dtype, gpu):
    transform = A.Compose(all_kinds(), layout="NCHW")
    tolerance = 1e-12 if dtype == torch.float64 else 0
    assert_agrees(gpu, transform, images_of(dtype), keys=range(8), tolerance=tolerance)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.int32, torch.int64], ids=str)
def test_signed_integers(dtype, gpu):
    steps = [A.Resize((30, 20)), A.RandomRotation(30, "bicubic"), A.MedianBlur(), A.GaussianBlur(3)]
    assert_agrees(
        gpu, A.Compose(steps, layout="NCHW", inputs=("image",)), (SHARES * 250 - 100).to(dtype)
    )


@pytest.mark.parametrize(
    ("layout", "arrange"),
    [
        ("NHWC", lambda x: x.permute(0, 2, 3, 1).contiguous()),
        ("NCHW", lambda x: x.contiguous(memory_format=torch.channels_last)),
        ("NCHW", lambda x: x[1::2, :, 1:, ::2]),
        ("NCHW", lambda x: x[:1].expand(5, -1, -1, -1)),
        ("HWNC", lambda x: x.permute(2, 3, 0, 1)),
        ("NTCHW", lambda x: x.view(2, 3, 3, 24, 32)),
        ("NHW", lambda x: x[:, 0]),
        ("CHW", lambda x: x[0]),
    ],
)
def test_any_layout_and_strides(layout, arrange, gpu):
    transform, images = A.Compose(all_kinds(), layout=layout), images_of(torch.uint8)
    moved = arrange(images.to(gpu.name))
    for key in range(6):
        assert torch.equal(transform(moved, key=key).cpu(), transform(arrange(images), key=key))
    assert gpu.launches


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32], ids=str)
def test_large_images_take_several_blocks_and_launches(dtype, gpu, monkeypatch):
    monkeypatch.setattr(_kernel, "_MOST_BYTES_IN_BLOCK", 0)
    monkeypatch.setattr(_kernel, "_ELEMENTS_PER_BLOCK", 200)
    steps = [A.Resize((70, 75)), A.AugMix(mixture_width=2, chain_depth=1), A.GaussianBlur(9)]
    transform = A.Compose([*steps, A.Standardize(), A.RandomCrop(60)], layout="NCHW")
    assert_agrees(gpu, transform, images_of(dtype)[:3], keys=range(3), tolerance=1e-5)
    assert len({first for first, _ in gpu.launches}) > 10


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_volumes(interpolation, gpu):
    volumes = SHARES.float().view(2, 1, 9, 24, 32)
    steps = [
        A.Resize((7, 20, 30), interpolation),
        A.RandomAffine3D(20, interpolation=interpolation),
        A.ElasticTransform(interpolation=interpolation),
        A.GridDistortion(interpolation=interpolation),
        A.GaussianBlur((3, 5, 5), axes="DHW"),
        A.PadCrop(2),
    ]
    assert_agrees(gpu, A.Compose(steps, layout="NCDHW"), volumes)


def test_a_small_crop_of_a_warp_which_may_miss_the_image(gpu):
    images = torch.from_numpy(RNG.integers(256, size=(8, 3, 90, 80), dtype=np.uint8))
    steps = [A.RandomAffine(40, (0.9, 0.9), interpolation="bilinear", fill=9), A.GaussianBlur(3)]
    assert_agrees(gpu, A.Compose([*steps, A.RandomCrop(12)]), images, keys=range(4))


def test_values_that_are_not_finite(gpu):
    images = SHARES.float().clone()
    images[:, :, 5, 5], images[:, 1, 9, 20] = torch.nan, torch.inf
    steps = [A.Resize((30, 30)), A.RandomRotation(20, "bilinear", fill=torch.nan), A.MedianBlur()]
    assert_agrees(gpu, A.Compose([*steps, A.Standardize()]), images, tolerance=1e-5)


def test_timms_recipe(gpu):
    transform = timm.create_transform(
        20, True, auto_augment="rand-m9-mstd0.5-inc1", re_prob=0.5, interpolation="bicubic"
    )
    assert_agrees(gpu, transform, images_of(torch.uint8), keys=range(6))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "step",
    [A.RandomChoice([A.MixUp(), A.CutMix()]), timm.Mixup(1, 1, num_classes=4)],
    ids=["own", "timm"],
)
def test_mixing(step, dtype, gpu):
    assert_agrees(gpu, step, images_of(dtype), torch.eye(4)[[0, 1, 2, 3, 0, 1]], tolerance=1e-7)


def test_neither_a_batch_nor_its_gradient_is_waited_for(gpu):
    images, transform = images_of(torch.uint8).to(gpu.name), A.Compose(all_kinds())
    weights = SHARES.float().to(gpu.name).requires_grad_()
    for context in contextlib.nullcontext(), gpu.unwaited():  # the first time, each has its trial
        with context:
            transform(images)
            A.pad(weights, ((0, 0), (0, 0), (1, 1), (2, 2)), "reflect").sum().backward()
    assert gpu.launches


def test_a_cuda_graph_replays_a_kernel():
    with any_gpu("real") as gpu:
        steps = A.Compose([A.Resize(8), A.Pad(1, fill=7), A.Normalize(0.5, 0.25)])
        x, graph = images_of(torch.uint8).cuda(), torch.cuda.CUDAGraph()
        steps(x)
        gpu.launches.clear()
        with torch.cuda.graph(graph):
            y = steps(x)
        x.random_()
        graph.replay()
        assert torch.equal(y.cpu(), steps(x.cpu())) and len(gpu.launches) == 1


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
def test_a_tensor_on_another_than_the_current_gpu():
    with any_gpu("real") as gpu:
        images, step = images_of(torch.uint8), A.PadCrop(2)
        result = step(images.to("cuda:1"), key=1)
        assert result.device.index == 1 and torch.cuda.current_device() == 0
        assert torch.equal(result.cpu(), step(images, key=1)) and gpu.launches


def test_a_pass_without_a_kernel_runs_between_those_that_have_one(gpu):
    transform = A.Compose([A.PadCrop(2), A.JPEG((50, 90)), A.RandomInvert(), A.ToTensor()])
    assert_agrees(gpu, transform, images_of(torch.uint8), tolerance=1e-2)
    gpu.launches.clear()
    transform(images_of(torch.uint8).to(gpu.name))
    assert len(gpu.launches) == 3


def test_a_filter_too_wide_for_the_kernel_runs_portably(gpu):
    images = torch.from_numpy(RNG.integers(256, size=(2, 1, 3, 600), dtype=np.uint8))
    assert_agrees(gpu, A.Resize((3, 10)), images)
    gpu.launches.clear()
    assert_agrees(gpu, A.Resize((3, 4)), images, has_kernel=False)
    assert not gpu.launches
