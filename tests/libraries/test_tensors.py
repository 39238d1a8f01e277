import random
from concurrent.futures import ThreadPoolExecutor

import fuzz
import numpy as np
import oracle
import pytest
import torch
from oracle import MEAN, MODES, STD, assert_same
from torch.autograd import gradcheck, gradgradcheck

import augpad
from augpad import Compose, Cutout, Normalize, Pad, PadCrop, RandomHorizontalFlip, ToTensor

pytestmark = pytest.mark.usefixtures("executor")
DTYPES = [torch.bool, torch.uint8, torch.uint16, torch.uint32, torch.uint64, torch.int64]
DTYPES += [torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2, torch.complex64]


def test_cases_that_torch_refuses():
    row, square = torch.tensor([1, 2, 3]), torch.tensor([[1, 2], [3, 4]])
    assert augpad.pad(row, (0, 4), "reflect").tolist() == [1, 2, 3, 2, 1, 2, 3]
    assert augpad.pad(row, (2, 0), "symmetric").tolist() == [2, 1, 1, 2, 3]
    assert augpad.pad(square, (1, 0), "edge").tolist() == [[1, 1, 2], [1, 1, 2], [3, 3, 4]]
    assert Pad(4)(torch.zeros(32, 32, 3)).shape == (40, 40, 3)
    assert all(x.tolist() == [[2, 1], [4, 3]] for x in RandomHorizontalFlip(1)(square, square))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_every_dtype_is_kept(dtype, mode, batch):
    values = batch % 2 if dtype == torch.bool else batch % 8
    tensor = torch.from_numpy(values).to(dtype)
    transform = Compose(
        [PadCrop(4, fill=1, padding_mode=mode), RandomHorizontalFlip(), Cutout(5, fill=1)]
    )
    for function in (lambda x: augpad.pad(x, 2, mode)), (lambda x: transform(x, key=0)):
        result = function(tensor)
        assert result.dtype == dtype
        assert_same(result.to(torch.complex64).numpy(), function(values).astype("c8"))


def test_conjugate_and_negative_views():
    values = torch.tensor([[1 + 2j, 3 - 1j]])
    assert Pad((1, 0), fill=1j)(values.conj()).tolist() == [[1j, 1 - 2j, 3 + 1j, 1j]]
    assert augpad.flip(values.conj().imag, 1).tolist() == [[1, -2]]


@pytest.mark.parametrize("seed", range(100))
def test_tensors_give_what_arrays_give(seed):
    rng = random.Random(seed)
    _, transform, _, shape = fuzz.random_chain(rng, fuzz.LAYOUTS)
    tensor = (torch.rand(shape) * 100).to(rng.choice([torch.uint8, torch.float32]))
    tensor.requires_grad_(tensor.is_floating_point())
    expected = transform(tensor.detach().numpy(), key=seed)
    assert_same(transform(tensor, key=torch.tensor(seed)).detach().numpy(), expected)
    assert transform(tensor.to("meta")).shape == expected.shape


def test_channels_last_is_kept_or_made(batch):
    tensor = torch.from_numpy(batch).permute(0, 3, 1, 2)
    for result in (
        augpad.pad(tensor, 1, axes=(2, 3)),
        augpad.pad(tensor.float().requires_grad_(), 1, "mean", axes=(2, 3)),
        Compose([PadCrop(4), ToTensor(), Normalize(MEAN, STD), Pad(1)])(tensor),
        ToTensor(memory_format=torch.channels_last)(batch),
    ):
        assert result.is_contiguous(memory_format=torch.channels_last)
    assert ToTensor(memory_format=torch.contiguous_format)(tensor).is_contiguous()
    assert ToTensor()(batch).is_contiguous() and PadCrop(4)(tensor[0]).is_contiguous()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_the_recipe(dtype, image):
    steps = [PadCrop(4), RandomHorizontalFlip(), ToTensor(dtype=dtype), Normalize(MEAN, STD)]
    expected = torch.from_numpy(oracle.normalised(oracle.recipe(image, (1,)))).to(dtype)
    for source in image, torch.from_numpy(image), image.astype(">u2") * np.uint16(257):
        torch.testing.assert_close(Compose(steps)(source, key=1), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_floats_round_as_torch_does(dtype):
    bits = np.random.default_rng(0).integers(0, 2**32, (300, 301), "u4")
    bits[::2] &= 0xFFFFF000  # ties
    floats = bits.view("f4")
    expected = torch.from_numpy(floats)[None].to(dtype)
    with np.errstate(all="ignore"):
        result = ToTensor(dtype=dtype)(floats)
    torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        ("u1", 51, 0.2),
        (">u2", 65535, 1),
        ("u4", 2**32 - 1, 1),
        ("i2", -7, -7),
        ("?", 1, 1),
        ("f8", 9, 9),
    ],
)
def test_to_tensor_scales_unsigned_integers_only(dtype, value, expected):
    transform = ToTensor()
    for _ in range(3):
        result = transform(np.full((2, 5), value, dtype))
        torch.testing.assert_close(result, torch.full((1, 2, 5), float(expected)))


def test_to_tensor_on_bytes_clips_and_masks(batch):
    assert_same(ToTensor(dtype=torch.uint8)(batch).numpy(), batch.transpose(0, 3, 1, 2))
    assert ToTensor(layout="THWCN")(np.zeros((2, 3, 4, 5, 6))).shape == (6, 2, 5, 3, 4)
    result = ToTensor()(image=batch, mask=batch[..., 0], masks=batch[:, None, ..., 0])
    assert_same(result["mask"].numpy(), batch[..., 0])
    assert_same(result["masks"].numpy(), batch[:, None, ..., 0])
    with pytest.raises(ValueError, match="cannot hold"):
        ToTensor(dtype=torch.uint8)(batch / 255)


@pytest.mark.parametrize("between", [[], [torch.clone]])
def test_the_layout_is_followed_through_to_tensor(between):
    cube = np.arange(27, dtype="i2").reshape(3, 3, 3)
    result = Compose([ToTensor(), *between, RandomHorizontalFlip(1)], layout="HWC")(cube)
    assert_same(result.numpy(), cube[:, ::-1].transpose(2, 0, 1).astype("f4"))


@pytest.mark.parametrize(
    "mode", [*MODES, "linear_ramp", "maximum", "mean", "median", "minimum", "odd"]
)
def test_pad_values_and_gradients(mode):
    options = {"mode": "reflect", "reflect_type": "odd"} if mode == "odd" else {"mode": mode}
    x = torch.randn(3, 4, dtype=torch.float64, generator=torch.manual_seed(0), requires_grad=True)

    def padded(x):
        return augpad.pad(x, ((1, 7), (2, 0)), **options)

    np.testing.assert_allclose(padded(x).detach(), np.pad(x.detach(), ((1, 7), (2, 0)), **options))
    assert gradcheck(padded, x, check_forward_ad=True) and gradgradcheck(padded, x)


def test_crop_flip_and_stack_gradients():
    x = torch.randn(3, 4, dtype=torch.float64, requires_grad=True)
    for function in (
        lambda x: augpad.crop(x, (-5, 1), (9, 2), mode="symmetric"),
        lambda x: augpad.flip(x, 1),
        lambda x: augpad.pad_stack([x, x[1:, 2:]], mode="edge"),
        lambda x: augpad.pad_backward(x, 1, "wrap"),
    ):
        assert gradcheck(function, x) and gradgradcheck(function, x)


@pytest.mark.parametrize("seed", range(40))
def test_transform_gradients(seed):
    _, transform, _, shape = fuzz.random_chain(random.Random(seed), fuzz.LAYOUTS)
    x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    assert gradcheck(lambda x: transform(x, key=0), x, fast_mode=True)
    assert gradgradcheck(lambda x: transform(x, key=0).square(), x, fast_mode=True, atol=1e-3)


def test_out_may_be_a_tensor():
    x, out = torch.arange(6.0).reshape(2, 3), torch.full((4, 5), torch.nan)
    assert augpad.pad(x, 1, "wrap", out=out) is out
    assert_same(out.numpy(), np.pad(x, 1, "wrap"))
    with pytest.raises(ValueError, match="overlaps"):
        augpad.pad(out[:2, :3], 1, out=out)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda x: x.to_sparse(), "sparse"),
        (lambda x: torch.nested.nested_tensor([x, x[1:]]), "nested"),
        (lambda x: torch.nested.nested_tensor([x, x[1:]], layout=torch.jagged), "nested"),
        (lambda x: torch.quantize_per_tensor(x, 0.1, 0, torch.qint8), "quantised"),
    ],
)
def test_unsupported_tensors_are_named(make, cause):
    transform = PadCrop(1)
    transform(transform(torch.ones(4, 4)))  # so that it has a shortcut
    for function in transform, lambda x: augpad.pad(x, 1):
        with pytest.raises(TypeError, match=cause):
            function(make(torch.ones(4, 4)))


def test_threads_never_share_a_word_from_torch():
    transform, line = PadCrop({"W": 10**9}, padding_mode="wrap", size=1), np.arange(10**6)[None]

    def run(calls):
        return [transform(line).item() for _ in range(calls)]

    torch.manual_seed(0)
    expected = sorted(run(800))
    torch.manual_seed(0)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(sum(pool.map(run, [200] * 4), [])) == expected  # noqa: RUF017


def test_torch_seeds_the_draws(image):
    def run(seed, transform):
        torch.manual_seed(seed)
        return [transform(image).tobytes() for _ in range(9)]

    with torch.inference_mode():
        first = run(0, PadCrop(4))
    assert first == run(0, PadCrop(4)) != run(1, PadCrop(4))
    private = [run(seed, PadCrop(4, seed=torch.Generator().manual_seed(5))) for seed in (0, 1)]
    assert private[0] == private[1] and len(set(private[0])) > 4
