import random

import fuzz
import pytest
import torch
from oracle import MEAN, MODES, STD

import augpad

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(autouse=True, params=["portable", "triton"])
def gpu_executor(request, monkeypatch):
    monkeypatch.setenv("AUGPAD_TRITON", str(int(request.param == "triton")))


def recipe(mode="constant", dtype=None):
    geometry = [augpad.PadCrop(4, padding_mode=mode), augpad.RandomHorizontalFlip()]
    return augpad.Compose([*geometry, augpad.ToTensor(dtype=dtype), augpad.Normalize(MEAN, STD)])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_key_gives_the_cpus_result_with_no_host_sync(mode, dtype, batch):
    transform, images, indices = recipe(mode, dtype), torch.from_numpy(batch), torch.arange(12)
    on_gpu, gpu_indices = images.cuda(), indices.cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        transform(on_gpu)
        results = [transform(on_gpu, key=(1, part)) for part in (indices, gpu_indices)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    for result in results:
        assert result.is_cuda and torch.equal(result.cpu(), transform(images, key=(1, indices)))


@pytest.mark.parametrize("seed", range(40))
def test_random_chains(seed):
    _, transform, _, shape = fuzz.random_chain(random.Random(seed), fuzz.LAYOUTS)
    images = torch.randint(256, shape, dtype=torch.uint8)
    assert torch.equal(transform(images.cuda(), key=0).cpu(), transform(images, key=0))


@pytest.mark.parametrize("mode", MODES)
def test_gradients_have_the_same_bits_on_every_run(mode):
    x = torch.randn(64, 3, 9, 9, device="cuda", requires_grad=True)
    y = augpad.PadCrop(30, size=50, padding_mode=mode)(x)
    weights = torch.randn_like(y)
    first, *others = (torch.autograd.grad(y, x, weights, retain_graph=True)[0] for _ in range(5))
    assert all(torch.equal(first, other) for other in others)


def test_a_loader_augments_on_the_gpu(batch):
    options = {"batch_size": 5, "transform": recipe(), "seed": 0}
    loaders = (augpad.Loader(batch, range(12), device=d, **options) for d in ("cuda", "cpu"))
    for on_gpu, on_cpu in zip(*loaders, strict=True):
        assert all(
            a.is_cuda and torch.equal(a.cpu(), b) for a, b in zip(on_gpu, on_cpu, strict=True)
        )
