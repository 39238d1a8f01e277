"""Models that hold augpad's modules: saved, loaded in a new process, and checkpointed."""

import copy
import io

import numpy as np
import pytest
import torch
from pipelines import ALL, DRAWN_SIZES, MIXING, Keyed, inputs_for, pipeline
from torch.utils._pytree import tree_map
from torch.utils.checkpoint import checkpoint
from versions import needs_torch

import augpad
from augpad.nn import Augment, Pad

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::FutureWarning")
IMAGES = torch.from_numpy(inputs_for("Pad")["image"])


def model_of(*steps, **options):
    return torch.nn.Sequential(
        Augment(augpad.Compose(steps, **options)), Pad(1, fill=5, axes=(2, 3))
    )


def results_of(model):
    torch.manual_seed(0)
    return [model(IMAGES) for _ in range(2)]


@needs_torch(2, 5)
@pytest.mark.parametrize("name", ALL)
def test_each_step_loads_with_weights_only(name):
    module, file = pipeline(name, seed=3, inputs={"id": None}), io.BytesIO()
    torch.save(module, file)
    file.seek(0)
    inputs = tree_map(torch.from_numpy, inputs_for(name))
    torch.testing.assert_close(torch.load(file, weights_only=True)(**inputs), module(**inputs))


def test_saved_models_run_in_a_new_process(python, tmp_path):
    steps = [augpad.PadCrop({"H": 2, "W": 1}), augpad.RandomInvert()]
    models = {"plain.pt": model_of(*steps), "seeded.pt": model_of(*steps, seed=1)}
    expected = {}
    for name, model in models.items():
        model(IMAGES)  # so that the stream has moved on
        torch.save(model, tmp_path / name)
        expected[name] = results_of(copy.deepcopy(model))
    traced = torch.jit.trace(models["plain.pt"], IMAGES, check_trace=False)
    torch.jit.save(traced, tmp_path / "plain.jit")
    expected["plain.jit"] = results_of(traced)
    if torch.__version__ >= (2, 10):
        for name, model in [*models.items(), ("sizes.pt", model_of(*DRAWN_SIZES["ScaleJitter"]))]:
            program = torch.export.export(model, (IMAGES,))
            torch.export.save(program, tmp_path / f"{name}2")
            expected[f"{name}2"] = results_of(program.module())
        torch.testing.assert_close(expected["seeded.pt2"], expected["seeded.pt"])
    assert not any(torch.equal(*pair) for pair in expected.values())
    torch.save((IMAGES, expected), tmp_path / "expected")
    code = """
        import sys, torch
        images, expected = torch.load("expected")
        loaders = {
            "pt": lambda name: torch.load(name, weights_only=False),
            "pt2": lambda name: torch.export.load(name).module(),
            "jit": torch.jit.load,
        }

        def check(names):
            for name in names:
                model = loaders[name.partition(".")[2]](name)
                torch.manual_seed(0)
                for wanted in expected.pop(name):
                    assert torch.equal(model(images), wanted), name

        check({"plain.jit", "plain.pt2"} & expected.keys())
        assert "augpad" not in sys.modules
        import augpad.nn
        check(list(expected))
    """
    python(code=code)


def test_what_cannot_keep_a_stream_refuses():
    traced = torch.jit.trace(model_of(augpad.PadCrop(2), seed=0), IMAGES, check_trace=False)
    with pytest.raises(RuntimeError, match="SeededStreamCannotBeSaved"):
        torch.jit.save(traced, io.BytesIO())
    with pytest.raises(RuntimeError, match=r"an int as its seed|needs torch 2\.10"):
        torch.export.export(
            model_of(augpad.PadCrop(2), seed=np.random.default_rng(0)), (IMAGES,), strict=False
        )


@needs_torch(2, 10)
@pytest.mark.parametrize("name", ["RandomRotation", "RandomSolarize", "RandomResize", *MIXING])
def test_an_exported_step_gives_the_eager_draws(name):
    module, inputs = Keyed(pipeline(name)), tree_map(torch.from_numpy, inputs_for(name))
    exported = torch.export.export(module, (inputs, torch.tensor(0))).module()
    for key in map(torch.tensor, (1, -2, 2**40)):
        torch.testing.assert_close(exported(inputs, key), module(inputs, key))


@needs_torch(2, 10)
def test_an_exported_program_may_draw_its_output_size():
    module, inputs = Keyed(augpad.RandomResize(4, 30)), {"image": IMAGES[0].permute(2, 0, 1)}
    exported = torch.export.export(module, (inputs, torch.tensor(0))).module()
    results = [(exported(inputs, key), module(inputs, key)) for key in torch.arange(4)]
    torch.testing.assert_close(*zip(*results, strict=True))
    assert len({result["image"].shape for result, _ in results}) > 1


class Roll(augpad.Transform):
    def make_params(self, size, rng):
        return int(rng.integers(size[1]))

    def transform(self, value, role, params):
        return value.roll(params, -1)


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize(
    "step", [augpad.PadCrop(3), augpad.RandomRotation(90), augpad.MixUp(), Roll()]
)
def test_checkpointing_is_right_or_an_error(step, reentrant):
    def gradient(wrap, seed=None, key=None):
        transform = augpad.Compose([step], seed=seed, inputs=("image", None))
        torch.manual_seed(0)
        x = torch.rand(4, 3, 8, 8, requires_grad=True)
        wrap(lambda x: transform(x, torch.eye(4), key=key)[0].square(), x).sum().backward()
        return x.grad

    def checkpointed(function, x):
        return checkpoint(function, x, use_reentrant=reentrant)

    for options in {}, {"seed": 1, "key": 2}:
        plain = gradient(lambda function, x: function(x), **options)
        assert torch.equal(gradient(checkpointed, **options), plain)
    for seed in 1, np.random.default_rng(1), torch.Generator():
        with pytest.raises(RuntimeError, match="activation checkpointing"):
            gradient(checkpointed, seed)
