"""The N-D pad and its gradient in a GPU's kernels, against NumPy and against autograd."""

import numpy as np
import pytest
import torch
from oracle import MODES

import augpad

RNG = np.random.default_rng(0)
WIDTHS = (1, 9), (0, 0), (4, 2), (2, 0), (0, 3), (1, 1)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(3,), (1, 4), (2, 5, 3), (2, 3, 1, 2, 4, 2)])
def test_every_mode_and_rank(mode, shape, gpu):
    array, widths = RNG.random(shape, np.float32), WIDTHS[: len(shape)]
    result = augpad.pad(torch.from_numpy(array).to(gpu.name), widths, mode)
    np.testing.assert_array_equal(result.cpu(), np.pad(array, widths, mode), strict=True)
    assert gpu.launches


@pytest.mark.parametrize(
    "dtype",
    [torch.bool, torch.uint16, torch.bfloat16, torch.float8_e4m3fn, torch.int64, torch.complex128],
    ids=str,
)
def test_any_dtype(dtype, gpu):
    array = RNG.integers(8, size=(5, 6))
    result = augpad.pad(torch.from_numpy(array).to(dtype).to(gpu.name), (2, 3), fill=1)
    expected = torch.from_numpy(np.pad(array, (2, 3), constant_values=1)).to(dtype)
    assert torch.equal(result.cpu().view(torch.uint8), expected.view(torch.uint8))
    assert gpu.launches


def test_empty_arrays_and_flags_that_torch_has_not_applied(gpu):
    assert augpad.pad(torch.zeros(0, 2).to(gpu.name), 1, fill=3).tolist() == [[3] * 4] * 2
    assert augpad.pad(torch.zeros(0, 2).to(gpu.name), ((0, 0), (1, 1))).shape == (0, 4)
    conjugated = torch.tensor([1 + 2j]).to(gpu.name).conj()
    assert augpad.pad(conjugated, 1, "edge").shape == (3,) and not gpu.launches


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("widths", [((0, 0), (2, 11), (3, 1)), ((0, 0), (4, 4), (0, 0))])
@pytest.mark.parametrize("shape", [(2, 4, 5), (2, 1, 2)])
def test_the_gradient_sums_the_outputs_that_read_an_element(mode, widths, shape, gpu):
    places = augpad.pad(np.arange(1, np.prod(shape) + 1).reshape(shape), widths, mode)
    weights = RNG.integers(-9, 9, places.shape).astype(np.float32)
    expected = np.bincount(places.ravel(), weights.ravel(), np.prod(shape) + 1)[1:].reshape(shape)
    x, moved = (
        torch.zeros(shape).to(gpu.name).requires_grad_(),
        torch.from_numpy(weights).to(gpu.name),
    )
    for _ in range(2):
        gpu.launches.clear()
        (gradient,) = torch.autograd.grad(augpad.pad(x, widths, mode), x, moved)
    assert len(gpu.launches) == 2
    np.testing.assert_array_equal(gradient.cpu(), expected)
    np.testing.assert_array_equal(augpad.pad_backward(moved, widths, mode).cpu(), expected)


@pytest.mark.parametrize("mode", MODES)
def test_the_gradient_of_a_drawn_crop_and_flip(mode, gpu):
    steps = [augpad.PadCrop(7, padding_mode=mode), augpad.RandomHorizontalFlip(), augpad.ToTensor()]
    transform = augpad.Compose(steps, layout="NHWC")
    x, weights = torch.rand(9, 5, 6, 3), torch.randint(9, (9, 3, 5, 6)).float()

    def gradient(device):
        own = x.to(device).requires_grad_()
        return torch.autograd.grad(transform(own, key=1), own, weights.to(device))[0].cpu()

    assert torch.equal(gradient(gpu.name), gradient("cpu")) and gpu.launches


@pytest.mark.parametrize(
    ("steps", "shape"),
    [
        ([augpad.RandomResize(30, 50), augpad.CenterCrop(24)], (4, 3, 40, 50)),
        ([augpad.RandomZoomOut(side_range=(2, 2.1), p=1)], (1, 1030, 1030)),
    ],
    ids=["batch", "large"],
)
def test_the_gradient_through_a_drawn_size(steps, shape, gpu):
    def gradient(device):
        x = torch.zeros(shape).to(device).requires_grad_()
        return torch.autograd.grad(augpad.Compose(steps)(x, key=1).sum(), x)[0].cpu()

    torch.testing.assert_close(gradient(gpu.name), gradient("cpu"))


def test_a_gradient_has_a_gradient(gpu):
    x = torch.tensor([1.0, 2.0, 3.0]).to(gpu.name).requires_grad_()
    (first,) = torch.autograd.grad(augpad.pad(x, (2, 0), "edge").pow(3).sum(), x, create_graph=True)
    assert torch.autograd.grad(first.sum(), x)[0].tolist() == [18, 12, 18]


def test_offsets_past_32_bits(gpu):
    """Only a few bytes of the 4 GB are ever touched."""
    memory = torch.empty(2**32 + 64, dtype=torch.uint8, device=gpu.name)
    corners = memory.as_strided((3, 4), (2**31 + 5, 1))
    corners.copy_(torch.arange(12).view(3, 4))
    expected = np.arange(12).reshape(3, 4)
    np.testing.assert_array_equal(augpad.pad(corners, 2, "wrap").cpu(), np.pad(expected, 2, "wrap"))
    flipped = augpad.RandomHorizontalFlip(1, layout="NHW")(corners[:, None])
    np.testing.assert_array_equal(flipped.cpu()[:, 0], expected[:, ::-1])
    resized = augpad.Resize((5, 7), layout="HW")
    assert torch.equal(resized(corners).cpu(), resized(corners.cpu())) and gpu.launches
