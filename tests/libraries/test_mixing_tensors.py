"""Choices, views, erasing and mixing on tensors and other arrays, and beside torchvision's."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2
from versions import needs_todays_torchvision, needs_torch

import augpad
from augpad import (
    Compose,
    CutMix,
    Loader,
    MixUp,
    PadCrop,
    RandomApply,
    RandomChoice,
    RandomErasing,
    ToTensor,
    Views,
)
from augpad.arrays import _native

LABELS = torch.arange(12)
EITHER = RandomChoice([MixUp(num_classes=12), CutMix(num_classes=12)])
NOISE = RandomErasing(0.8, value="random")


@pytest.fixture
def tensor(batch):
    return torch.from_numpy(batch).permute(0, 3, 1, 2).contiguous()


def assert_alike(ours, theirs):
    """Each column passes a two-sample Kolmogorov-Smirnov test at p = 0.0001."""
    limit = 2.23 * np.sqrt(1 / len(ours) + 1 / len(theirs))
    for a, b in zip(np.transpose(ours), np.transpose(theirs), strict=True):
        points = np.unique(b)
        below = [np.searchsorted(np.sort(x), points, "right") / len(x) for x in (a, b)]
        assert np.abs(below[0] - below[1]).max() < limit


def boxes_of(inside):
    """The top, left, height and width of each mask's box, and its area."""
    rows, columns = inside.any(2), inside.any(1)
    sides = rows.argmax(1), columns.argmax(1), rows.sum(1), columns.sum(1)
    return np.stack([*sides, inside.sum((1, 2))], 1)


@pytest.mark.parametrize("size", [(32, 32), (6, 60)])
def test_erased_boxes_have_torchvisions_distribution(size):
    torch.manual_seed(0)
    step, zeros = v2.RandomErasing(0.9, value=1), torch.zeros(1, *size)
    theirs = torch.cat([step(zeros) for _ in range(3000)]).numpy()
    ours = RandomErasing(0.9, value=1, layout="NHW", seed=0)(np.zeros((20_000, *size), "u1"))
    assert_alike(boxes_of(ours == 1), boxes_of(theirs == 1))


def test_cut_boxes_have_torchvisions_distribution():
    torch.manual_seed(0)
    labels = torch.arange(20_000) % 2
    images = labels.reshape(-1, 1, 1, 1).expand(-1, 1, 12, 20).to(torch.uint8)
    step = v2.CutMix(alpha=0.7, num_classes=2)
    theirs = torch.cat([step(images[:2], labels[:2])[0][0] for _ in range(3000)])
    ours = CutMix(alpha=0.7, num_classes=2, seed=0)(images, labels)[0][::2, 0]
    assert_alike(boxes_of(ours.numpy() == 1), boxes_of(theirs.numpy() == 1))


@needs_todays_torchvision
def test_mixup_gives_torchvisions_result_for_the_same_weight(tensor):
    images, soft = MixUp(num_classes=12)(tensor / 255, LABELS)
    for n in range(12):
        params = {"lam": float(soft[n, n]), "labels": LABELS, "batch_size": 12}
        theirs = [v2.MixUp(num_classes=12).transform(x, params)[n] for x in (tensor / 255, LABELS)]
        torch.testing.assert_close([images[n], soft[n]], theirs)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint16", "int64", "float16", "bfloat16"])
@pytest.mark.parametrize("memory", [torch.contiguous_format, torch.channels_last])
def test_tensors_are_the_same_in_either_executor(dtype, memory, tensor, monkeypatch):
    source = tv_tensors.Image((tensor // 64).to(getattr(torch, dtype), memory_format=memory))
    results = []
    for kernels in _native.kernels, None:
        monkeypatch.setattr(_native, "kernels", kernels)
        results.append([NOISE(source, key=0), *EITHER(source, LABELS, key=0)])
        for image in results[-1][:2]:
            assert type(image) is tv_tensors.Image and image.is_contiguous(memory_format=memory)
            assert image.dtype == source.dtype and image.tolist() != source.tolist()
    assert all(a.tolist() == b.tolist() for a, b in zip(*results, strict=True))


def test_gradients():
    images = torch.rand(6, 2, 5, 6, dtype=torch.float64, requires_grad=True)
    choice = RandomChoice([PadCrop(1), RandomErasing(1), NOISE])
    transform = Compose([Views([choice, choice]), EITHER], layout="NCHW")
    assert torch.autograd.gradcheck(
        lambda x: transform(x, LABELS[:6], key=0)[0], images, fast_mode=True
    )
    teacher = torch.rand(6, 12, requires_grad=True)
    _, soft = EITHER(images, teacher, key=0)
    weights = EITHER(images, torch.eye(6, 12), key=0)[1][:, :6]
    (gradient,) = torch.autograd.grad(soft[0].sum(), teacher)
    assert torch.equal(gradient[:, 0], weights[0])


def test_another_device(tensor):
    images, soft = Compose([NOISE, EITHER])(tensor.to("meta"), LABELS.to("meta"))
    assert images.is_meta and soft.is_meta and soft.shape == (12, 12)
    assert EITHER(tensor.to("meta"), LABELS.tolist())[1].is_meta


def test_jax(batch):
    images, transform = batch / np.float32(255), Compose([RandomApply([NOISE]), EITHER])
    expected = transform(images, LABELS.numpy(), key=3)

    def run(images, labels):
        return transform(images, labels, key=3)

    for function in run, jax.jit(run):
        results = function(jnp.asarray(images), jnp.arange(12))
        assert all(isinstance(result, jax.Array) for result in results)
        assert all(np.allclose(*pair, atol=1e-6) for pair in zip(results, expected, strict=True))
    with pytest.raises(ValueError, match="label 12"):
        run(jnp.asarray(images), jnp.arange(1, 13))
    with pytest.raises(TypeError, match="repeat one draw"):
        jax.jit(EITHER)(jnp.asarray(images), jnp.arange(12))


@needs_torch(2, 10)
def test_compiling(tensor):
    fused = Compose([Views([RandomApply([PadCrop(2)]), PadCrop(1)]), ToTensor()], layout="NCHW")
    compiled = torch.compile(lambda x: fused(x, key=1), fullgraph=True, backend="aot_eager")
    assert all(map(torch.equal, compiled(tensor), fused(tensor, key=1)))
    compiled = torch.compile(lambda x, y: EITHER(x, y), backend="eager")
    assert not torch.equal(compiled(tensor, LABELS)[1], compiled(tensor, LABELS)[1])
    exported = torch.export.export(augpad.nn.Augment(EITHER), (tensor, LABELS)).module()
    assert not torch.equal(exported(tensor, LABELS)[1], exported(tensor, LABELS)[1])


def test_pil_images(image):
    for step in NOISE, RandomErasing(1, value=(1, 2, 3)), RandomApply([PadCrop(3), NOISE], 1):
        result = step(Image.fromarray(image), key=0)
        assert result.mode == "RGB" and np.array_equal(result, step(image, key=0))
        assert not np.array_equal(result, image)


@pytest.mark.parametrize("as_items", [False, True])
def test_other_libraries_steps_in_a_choice_and_in_views(as_items, batch):
    choice = RandomChoice([v2.RandomInvert(1), augpad.RandomVerticalFlip(1)])
    transform = Compose([Views([choice, choice]), v2.RandomCrop(30), ToTensor(dtype=torch.uint8)])
    same = np.stack([batch[0]] * 12)
    data = [[(Image.fromarray(image), 0) for image in same]] if as_items else [same, np.zeros(12)]

    def epoch(size):
        loader = Loader(*data, batch_size=size, transform=transform, seed=0)
        return torch.cat([torch.stack(views, 1) for views, _ in loader]).flatten(0, 1)

    views, windows = epoch(12), np.lib.stride_tricks.sliding_window_view
    options = [
        windows(x, (30, 30), (0, 1)).reshape(9, 3, 30, 30) for x in (~same[0], same[0, ::-1])
    ]
    matches = (views.numpy()[:, None] == np.concatenate(options)).all((2, 3, 4))
    assert (matches.sum(1) == 1).all() and matches.any(0).sum() > 10
    assert torch.equal(views, epoch(5))


def test_torchvisions_mixing_is_refused_in_a_choice():
    with pytest.raises(TypeError, match="augpad's MixUp and CutMix"):
        RandomChoice([v2.MixUp(num_classes=2), v2.CutMix(num_classes=2)])


@pytest.mark.parametrize("steps", [[ToTensor(), EITHER], [EITHER, ToTensor()]])
def test_a_loaders_labels_are_ready_for_cross_entropy(steps, batch):
    items = [{"image": image, "label": n} for n, image in enumerate(batch)]
    ((_, soft),) = Loader(batch, LABELS.numpy(), batch_size=12, transform=Compose(steps), seed=0)
    (named,) = Loader(items, batch_size=12, transform=Compose(steps), seed=0)
    assert torch.equal(named["label"], soft)
    loss = torch.nn.functional.cross_entropy(torch.zeros(12, 12), soft)
    assert loss.item() == pytest.approx(np.log(12))


@pytest.fixture
def examples(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")


@pytest.mark.parametrize("pipeline", ["loader", "dataloader", "torchvision"])
def test_the_training_example_with_the_strong_recipe(pipeline, examples, cifar_folder):
    import train_cifar

    sizes = "--subset=128", "--batch-size=64", "--test-subset=100", "--width=4", "--epochs=1"
    recipe = f"--pipeline={pipeline}", "--strong", "--mix", "MixUp", "CutMix"
    args = train_cifar.parse([f"--data={cifar_folder}", *sizes, *recipe])
    assert len(train_cifar.train(args, "cpu")) == 1
    grey = np.full((64, 32, 32, 3), 128, np.uint8)
    for mix, shape in (["MixUp", "CutMix"], (64, 10)), ([], (64,)):
        args.mix = mix
        ((x, y),) = train_cifar.training_batches(args, grey, np.arange(64) % 10, "cpu", 0, 1)
        assert y.shape == shape
    assert (x == 0).any() and len(x[:, 0, 16, 16].unique()) > 4  # erased, and recoloured


def test_simclrs_loss_falls(examples, cifar_folder):
    import simclr

    sizes = "--subset=1024", "--batch-size=64", "--width=8", "--epochs=3", "--device=cpu"
    losses = simclr.train(simclr.parse([f"--data={cifar_folder}", *sizes]))
    assert losses[2] < losses[0] - 0.2


@pytest.mark.filterwarnings("error")
def test_an_erasing_value_in_the_wrong_units(image):
    erase, to_tensor = augpad.RandomErasing(value=128), augpad.ToTensor()
    with pytest.raises(ValueError, match="128, but white is 1"):
        augpad.Compose([to_tensor, erase])(image)
    augpad.Compose([to_tensor, augpad.Normalize(0, 1 / 255), erase])(image)
    erase(image.astype("f4"))
