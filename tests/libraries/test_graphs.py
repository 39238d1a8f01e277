import contextlib
import copy
import functools

import numpy as np
import onnxruntime
import pytest
import torch
from oracle import MEAN, MODES, STD, assert_same
from torch._dynamo.testing import CompileCounterWithBackend
from versions import needs_torch

import augpad
from augpad import Compose, Normalize, PadCrop, RandomHorizontalFlip, ToTensor

pytestmark = pytest.mark.filterwarnings("ignore")
GRIDS = torch.arange(81.0).reshape(9, 9).repeat(16, 1, 1, 1)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize("mode", [*MODES, "mean", "linear_ramp"])
def test_pad_compiles_with_its_gradient(mode):
    def padded(x):
        return augpad.pad(x, ((1, 7), (2, 0)), mode, axes=(-2, -1))

    compiled = torch.compile(padded, fullgraph=True, backend="aot_eager")
    for shape in (2, 3, 4), (5, 3, 4), (5, 6, 2):
        x = torch.randn(shape, requires_grad=True)
        torch.testing.assert_close(compiled(x), padded(x))
        torch.testing.assert_close(
            *(torch.autograd.grad(f(x).square().sum(), x) for f in (compiled, padded))
        )


@needs_torch(2, 10)
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@pytest.mark.parametrize("seed", [None, 0])
def test_a_compiled_transform_draws_afresh_without_recompiling(seed, backend):
    transform, counter = PadCrop(4, seed=seed), CompileCounterWithBackend(backend)
    compiled = torch.compile(
        lambda x: (transform(x), transform(x)), fullgraph=True, backend=counter
    )
    centres = [tuple(view[:, 0, 4, 4].tolist()) for _ in range(4) for view in compiled(GRIDS)]
    assert len(set(centres)) == 8 and len(set(centres[0])) > 8
    assert counter.frame_count == 1


@needs_torch(2, 10)
def test_keys_and_seeds_give_eager_results_when_compiled(batch):
    steps = [PadCrop(4), RandomHorizontalFlip(), ToTensor(), torch.square, Normalize(MEAN, STD)]
    transform, images = Compose(steps, seed=1), torch.from_numpy(batch)
    compiled = torch.compile(copy.deepcopy(transform), fullgraph=True, backend="aot_eager")
    for count in 12, 7, 5:
        for key in None, (count, torch.arange(count)):
            assert torch.equal(
                compiled(images[:count], key=key), transform(images[:count], key=key)
            )


@needs_torch(2, 10)
def test_targets_in_a_compiled_call():
    transform = Compose([PadCrop(2), RandomHorizontalFlip()])
    call = {
        "image": GRIDS,
        "mask": GRIDS[:, 0].long(),
        "bboxes": torch.rand(16, 2, 4).sort().values * 9,
        "key": 1,
    }
    compiled = torch.compile(transform, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(**call), transform(**call))


@needs_torch(2, 10)
def test_a_structure_in_a_compiled_call():
    transform = PadCrop(2)
    compiled = torch.compile(transform, fullgraph=True, backend="aot_eager")
    for _ in range(3):
        transform(GRIDS)  # eager calls on the side must not disturb it
        result = compiled({"views": (GRIDS, GRIDS), "label": 3})
        assert torch.equal(*result["views"]) and result["label"] == 3


@needs_torch(2, 10)
def test_one_graph_serves_every_batch_size(batch):
    transform = Compose([PadCrop(4), ToTensor(), Normalize(MEAN, STD)])
    counter, images = CompileCounterWithBackend("aot_eager"), torch.from_numpy(batch)
    compiled = torch.compile(transform, fullgraph=True, dynamic=True, backend=counter)
    assert [len(compiled(images[:count].clone())) for count in (12, 7, 5)] == [12, 7, 5]
    assert counter.frame_count == 1


def test_plans_and_arrays_run_outside_the_graph(image):
    def round_trip(x):
        plan = augpad.PadTo(multiple=8).sample(x)
        return plan.invert(plan.apply(x) + 1), augpad.pad(image, 3, "median"), augpad.pad(image, 5)

    undone, computed, padded = torch.compile(round_trip, backend="aot_eager")(GRIDS)
    assert torch.equal(undone, GRIDS + 1)
    assert_same(computed, np.pad(image, 3, "median"))
    assert_same(padded, np.pad(image, 5))


@needs_torch(2, 10)
def test_modules_fit_a_sequential():
    model = torch.nn.Sequential(
        augpad.nn.Augment(PadCrop(4)), augpad.nn.Pad(1, "wrap", axes=(2, 3))
    )
    for runnable in model, torch.compile(copy.deepcopy(model), fullgraph=True, backend="aot_eager"):
        assert not torch.equal(runnable(GRIDS), runnable(GRIDS))
        assert_same(
            runnable.eval()(GRIDS).numpy(), np.pad(GRIDS, [(0, 0)] * 2 + [(1, 1)] * 2, "wrap")
        )
    assert "PadCrop(padding=4)" in repr(model) and not model.state_dict()
    with pytest.raises(ValueError, match="not supported"):
        augpad.nn.Pad(1, "replicate")


def test_other_tracers_keep_the_draw_random():
    module = augpad.nn.Augment(PadCrop(4))
    for traced in (
        torch.export.export(module, (GRIDS,), strict=False).module(),
        torch.jit.trace(module, GRIDS, check_trace=False),
    ):
        assert not torch.equal(traced(GRIDS), traced(GRIDS))
    seeded = torch.jit.trace(augpad.nn.Augment(PadCrop(4, seed=0)), GRIDS, check_trace=False)
    assert len(torch.stack([seeded(GRIDS) for _ in range(5)]).unique(dim=0)) == 5
    assert len(torch.vmap(module, randomness="different")(GRIDS).unique(dim=0)) > 8


def test_a_seeded_transform_follows_vmaps_randomness():
    def draws(**options):
        return len(torch.vmap(PadCrop(4, seed=0), **options)(GRIDS).unique(dim=0))

    assert draws(randomness="different") > 8 and draws(randomness="same") == 1
    with pytest.raises(RuntimeError, match="randomness"):
        draws()


@pytest.mark.parametrize(
    "step",
    [
        augpad.nn.Pad(2, "reflect", axes=(2, 3)),
        augpad.CenterCrop(4),
        augpad.Resize((4, 4)),
        PadCrop(2),
        augpad.RandomRotation(30),
    ],
)
def test_a_jit_trace_is_right_or_raises_on_another_size(step):
    def flat(x):
        return step(x, key=0) if isinstance(step, augpad.Transform) else step(x)

    traced = torch.jit.trace(flat, GRIDS)
    with pytest.raises(RuntimeError, match="size"):
        traced(torch.rand(16, 1, 12, 12))
    for count in 3, 20:
        x = torch.rand(count, 1, 9, 9)
        with contextlib.suppress(RuntimeError):
            result = traced(x)
            assert result.shape == flat(x).shape and torch.allclose(result, flat(x))


@pytest.mark.parametrize(
    "function",
    [augpad.Lambda(lambda x, rng: x * rng.uniform()), lambda x: PadCrop(2).sample(x).apply(x)],
)
def test_a_draw_in_python_refuses_a_trace(function):
    module = augpad.nn.Augment(function)
    for trace in torch.jit.trace, functools.partial(torch.export.export, strict=False):
        with pytest.raises(RuntimeError, match="draws in Python"):
            trace(module, (GRIDS,))
    compiled = torch.compile(module, backend="aot_eager")
    assert not torch.equal(compiled(GRIDS), compiled(GRIDS))


@needs_torch(2, 10)
@pytest.mark.parametrize("mode", MODES)
def test_onnx_export(mode, tmp_path):
    options = {"fill": 7} if mode == "constant" else {}
    model = torch.nn.Sequential(
        augpad.nn.Pad(((1, 12), (2, 0)), mode, axes=(2, 3), **options)
    ).eval()
    batch_axis = ({0: torch.export.Dim("batch")},)
    torch.onnx.export(
        model, (GRIDS,), tmp_path / "pad.onnx", dynamic_shapes=batch_axis, verbose=False
    )
    session, x = onnxruntime.InferenceSession(tmp_path / "pad.onnx"), torch.randn(3, 1, 9, 9)
    assert_same(session.run(None, {session.get_inputs()[0].name: x.numpy()})[0], model(x).numpy())


@pytest.mark.skipif(torch.__version__ >= (2, 10), reason="is about older versions of torch")
def test_an_older_torch_breaks_the_graph_or_names_the_version():
    transform = Compose([PadCrop(4), torch.neg, RandomHorizontalFlip()], seed=0)
    compiled = torch.compile(copy.deepcopy(transform), backend="aot_eager")
    assert all(torch.equal(compiled(GRIDS), transform(GRIDS)) for _ in range(3))
    torch.compiler.reset()
    with pytest.raises(Exception, match="needs_torch_2_10"):
        torch.compile(lambda x: transform(x), fullgraph=True, backend="aot_eager")(GRIDS)
