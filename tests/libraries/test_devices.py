"""The portable form of every step, on each device that is here and on simulated ones.

tests/gpu has the kernels for CUDA.
"""

import contextlib
import random
from types import SimpleNamespace

import fuzz
import numpy as np
import pytest
import torch
from oracle import MEAN, MODES, STD
from pipelines import ALL, DRAWN_SIZES, READS_BACK, STEPS, inputs_for, pipeline
from simulated_cuda import cuda_without_waiting
from simulated_device import simulated_device
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map

import augpad
from augpad.arrays import _torch_devices

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs Apple's MPS")
VIEWS = "FiveCrop", "TenCrop", "Views"


@pytest.fixture(autouse=True)
def without_cuda_kernels(monkeypatch):
    monkeypatch.setenv("AUGPAD_CUDA", "0")


@pytest.fixture(
    params=[
        "simulated cuda",
        "simulated mps",
        pytest.param("cuda", marks=needs_cuda),
        pytest.param("mps", marks=needs_mps),
    ]
)
def device(request):
    is_cuda = "cuda" in request.param
    if "simulated" in request.param:
        with simulated_device(has_float64=is_cuda) as simulated:
            yield SimpleNamespace(name="meta", is_cuda=is_cuda, unwaited=simulated.without_waiting)
    else:
        unwaited = cuda_without_waiting if is_cuda else contextlib.nullcontext
        yield SimpleNamespace(name="cuda" if is_cuda else "mps", is_cuda=is_cuda, unwaited=unwaited)


def to(device, values):
    return tree_map(lambda value: torch.as_tensor(value).to(device), values)


def assert_close_on(device, result, expected, has_roots=False):
    """A GPU may fuse a product into a sum, which can move a byte by one.

    So can torch's square roots, which are not always the nearest float.
    """
    for ours, theirs in zip(tree_leaves(result), tree_leaves(expected), strict=True):
        assert ours.device.type == device.name and ours.dtype == theirs.dtype
        slack = 1e-4 if ours.is_floating_point() else int(device.name != "meta" or has_roots)
        torch.testing.assert_close(ours.cpu().double(), theirs.double(), atol=slack, rtol=0)


def recipe(mode="constant", dtype=None):
    geometry = [augpad.PadCrop(4, padding_mode=mode), augpad.RandomHorizontalFlip()]
    return augpad.Compose([*geometry, augpad.ToTensor(dtype=dtype), augpad.Normalize(MEAN, STD)])


@pytest.mark.parametrize("name", ALL)
def test_each_step_gives_the_cpus_result_with_no_wait(name, device):
    transform, indices = pipeline(name), torch.arange(4)
    for dtype, part in (
        (np.uint8, indices),
        (np.uint16, indices),
        (np.float32, indices.to(device.name)),
    ):
        inputs = to("cpu", inputs_for(name, dtype))
        moved = to(device.name, inputs)
        transform(**moved, key=(1, part))  # the first call reads floats and boxes, to check them
        fetches_key = not part.is_cpu and (name in DRAWN_SIZES or not device.is_cuda)
        with contextlib.nullcontext() if fetches_key or name in READS_BACK else device.unwaited():
            result = transform(**moved, key=(1, part))
        assert_close_on(device, result, transform(**inputs, key=(1, indices)), name == "CLAHE")


@pytest.mark.parametrize("step", [augpad.MixUp, augpad.CutMix])
def test_mixing_waits_only_to_check_class_indices(step, device):
    images, soft, key = torch.rand(4, 3, 8, 8), torch.rand(4, 5), torch.arange(4)
    *moved, own_key = to(device.name, [images, soft, key])
    with device.unwaited():
        results = [step()(*moved, key=own_key if device.is_cuda else key)]
        results.append(step()(moved[0], soft.numpy(), key=key))
    for result in results:
        assert_close_on(device, result, step()(images, soft, key=key))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_the_basic_recipe_is_exact(mode, dtype, batch, device):
    transform, images = recipe(mode, dtype), torch.from_numpy(batch)
    moved = images.to(device.name)
    with device.unwaited():
        transform(moved)
        result = transform(moved, key=1)
    assert torch.equal(result.cpu(), transform(images, key=1))


@pytest.mark.parametrize("mode", [*MODES, "linear_ramp", "maximum", "mean", "median"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32])
def test_pad(mode, dtype, device):
    array = np.random.default_rng(0).integers(200, size=(5, 7))
    tensor = torch.from_numpy(array).to(dtype)
    moved = tensor.to(device.name)
    with device.unwaited():
        result = augpad.pad(moved, 4, mode)
    assert_close_on(device, result, torch.from_numpy(np.pad(tensor.numpy(), 4, mode)))


def test_narrow_coordinates_are_checked_with_no_wait(device):
    call = {"image": torch.zeros(1, 9, 9), "keypoints": torch.tensor([[1, 2]], dtype=torch.int16)}
    moved = to(device.name, call)
    pad = augpad.Pad(3)
    pad(**moved)
    with device.unwaited():
        result = pad(**moved)
    assert result["keypoints"].tolist() == [[4, 5]]


@pytest.mark.parametrize("name", [name for name in STEPS if name not in VIEWS])
def test_each_step_between_drawn_sizes(name, device):
    """There the samples go through the passes one by one."""
    steps = [augpad.RandomResize(14, 20), *STEPS[name], augpad.Resize((6, 6))]
    transform, inputs = augpad.Compose(steps, layout="NHWC"), to("cpu", inputs_for(name))
    result = transform(**to(device.name, inputs), key=1)
    assert_close_on(device, result, transform(**inputs, key=1))


def test_random_chains(device):
    for seed in range(20):
        _, transform, _, shape = fuzz.random_chain(random.Random(seed), fuzz.LAYOUTS)
        images = torch.randint(256, shape, dtype=torch.uint8)
        assert torch.equal(transform(images.to(device.name), key=0).cpu(), transform(images, key=0))


@pytest.mark.parametrize("mode", MODES)
def test_gradients_have_the_same_bits_on_every_run(mode, device):
    x = torch.randn(64, 3, 9, 9).to(device.name).requires_grad_()
    y = augpad.PadCrop(30, size=50, padding_mode=mode)(x)
    weights = torch.randn_like(y)
    first, *others = (torch.autograd.grad(y, x, weights, retain_graph=True)[0] for _ in range(3))
    assert all(torch.equal(first, other) for other in others)


# Constants ----------------------------------------------------------------------------------------


@pytest.mark.parametrize("name", [name for name in ALL if name not in DRAWN_SIZES | READS_BACK])
def test_no_constant_is_uploaded_twice(name):
    """With the key on the device, all that is uploaded is a constant."""
    with simulated_device() as device:
        transform, (inputs, key) = pipeline(name), to("meta", [inputs_for(name), np.arange(4)])
        transform(**inputs, key=key)
        device.uploads.clear()
        transform(**inputs, key=key + 4)
        assert not device.uploads


def test_a_constant_outlives_inference_mode_and_is_never_handed_out(device):
    x = torch.rand(2, 3, 4, 4).to(device.name)
    transform = augpad.Compose([augpad.Pad(1, fill=0.7), augpad.Normalize(0.123, 0.5)])
    with torch.inference_mode() if device.name != "meta" else torch.no_grad():
        transform(x)
    transform(x.requires_grad_()).sum().backward()
    assert x.grad.unique().tolist() == [2]
    augpad.pad(x.detach()[0, 0, 0, :0], (1, 0), fill=5).zero_()
    assert augpad.pad(x.detach()[0, 0, 0, :0], (1, 0), fill=5).tolist() == [5]


def test_a_constant_from_inference_mode_or_vmap_serves_autograd():
    transform, x = augpad.Normalize(0.321, 0.5), torch.empty(2, 3, 4, 4, device="meta")
    with torch.inference_mode():
        transform(x)
    torch.func.grad(lambda x: augpad.Pad(1, fill=3)(x).sum())(x)
    kept = [tensor for copies in _torch_devices._kept.values() for tensor in copies.values()]
    assert kept and all(torch._C._functorch.maybe_get_level(t) < 0 for t in kept)
    assert not any(tensor.is_inference() for tensor in kept)


def fixed_model():
    steps = augpad.Compose([augpad.Resize(8), augpad.Normalize(MEAN, STD, scale=1)])
    pad = augpad.nn.Pad(2, fill=7, axes=(2, 3))
    return lambda x: steps(pad(x))


@needs_cuda
def test_a_cuda_graph_replays_fixed_steps_and_refuses_random_ones():
    model, x, graph = fixed_model(), torch.rand(2, 3, 9, 9, device="cuda"), torch.cuda.CUDAGraph()
    model(x)
    with torch.cuda.graph(graph):
        y = model(x)
        with pytest.raises(RuntimeError, match="repeat one draw"):
            augpad.PadCrop(1)(x)
    _torch_devices._kept.clear()
    x.uniform_()
    graph.replay()
    torch.testing.assert_close(y.cpu(), model(x.cpu()))


def test_a_simulated_capture_uploads_nothing_and_keeps_its_constants(monkeypatch):
    with simulated_device() as device:
        model, x = fixed_model(), torch.rand(2, 3, 9, 9).to("meta")
        expected = model(x)
        device.uploads.clear()
        monkeypatch.setattr(_torch_devices, "is_capturing", lambda device: True)
        monkeypatch.setattr(_torch_devices, "_captured", {})
        assert torch.equal(model(x), expected) and not device.uploads
        kept = {
            id(tensor) for copies in _torch_devices._kept.values() for tensor in copies.values()
        }
        assert kept == _torch_devices._captured.keys()
        with pytest.raises(RuntimeError, match="warm-up"):
            augpad.Pad(1, fill=0.25)(x)


@pytest.mark.parametrize("name", [name for name in ALL if name not in READS_BACK])
def test_meta_tensors_get_the_right_shapes(name):
    inputs = to("cpu", inputs_for(name))
    results = [pipeline(name)(**to(device, inputs), key=0) for device in ("meta", "cpu")]
    ours, theirs = (tree_map(lambda x: f"{x.shape} {x.dtype}", result) for result in results)
    assert ours == theirs


def test_fake_tensors_stay_on_their_device():
    with FakeTensorMode():
        images = torch.empty(4, 12, 16, 3, dtype=torch.uint8, device="meta")
        result = pipeline("RandomResizedCrop", "ColorJitter", "Normalize")(images)
    assert (result.shape, result.device.type) == ((4, 8, 9, 3), "meta")


# The Loader ---------------------------------------------------------------------------------------


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("starts_there", [False, True])
def test_a_loader_augments_on_the_device(dtype, starts_there, batch, device):
    images, options = batch.astype(dtype), {"batch_size": 5, "transform": recipe(), "seed": 0}
    source = to(device.name, images) if starts_there else images
    loader = augpad.Loader(source, range(12), device=device.name, **options)
    list(loader)  # which may copy all the images
    loader.set_epoch(0)
    with device.unwaited():
        batches = list(loader)
    assert_close_on(device, batches, list(augpad.Loader(images, range(12), **options)))


@pytest.mark.parametrize("kinds", ["aa", "at", "ta", "tt"])
@pytest.mark.parametrize(
    "shapes",
    [
        [(16, 16, 13), (16, 16)],
        [(13, 16, 20), (13, 16)],
        [(13, 16, 20), (16, 20)],
        [(3, 4, 4), (3, 4)],
        [(16, 16), (16, 16, 5)],
        [(16, 16), (16, 16, 16)],
        [(16, 16, 3), (16, 16, 16)],
        [(3, 16, 16), (16, 16, 16)],
    ],
)
def test_a_device_never_changes_how_a_layout_is_read(shapes, kinds):
    arrays = [np.zeros((2, *shape), np.uint8) for shape in shapes]
    arrays = [to("cpu", a) if kind == "t" else a for a, kind in zip(arrays, kinds, strict=True)]
    transform = augpad.Pad((1, 2), inputs=("image", "mask"))

    def outcome(device):
        try:
            loader = augpad.Loader(*arrays, batch_size=2, transform=transform, device=device)
            return [tuple(each.shape) for each in next(iter(loader))]
        except ValueError as error:
            return str(error)

    assert outcome("meta") == outcome("cpu") == outcome(None)


def test_arrays_that_only_a_tensors_convention_can_read_still_load_on_a_device():
    frames = np.zeros((2, 9, 16, 16), np.uint8)
    (batch,) = next(
        iter(
            augpad.Loader(
                frames, batch_size=2, transform=augpad.Pad(1), device="meta", shuffle=False
            )
        )
    )
    assert batch.shape == (2, 9, 18, 18)
