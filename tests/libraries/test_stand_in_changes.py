"""Stand-ins as modules, and what users change in them: attributes, methods, hooks and kernels."""

import copy
import pickle

import numpy as np
import pytest
import stand_in_cases as cases
import torch
import torchvision.transforms
from torchvision import tv_tensors
from versions import needs_todays_torchvision, needs_torch

import augpad
from augpad import transforms as v1
from augpad.transforms import v2
from augpad.transforms.v2 import functional

pytestmark = [needs_todays_torchvision, pytest.mark.filterwarnings("ignore:The transform `ToT")]

IMAGES = cases.images(40, 48)
PICTURE, BYTES, FLOATS = IMAGES["RGB"], IMAGES["uint8"], IMAGES["float32"]
both_versions = pytest.mark.parametrize("T", [v1, v2], ids=["v1", "v2"])


@both_versions
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_steps_are_modules_that_can_be_scripted(T):
    model = torch.nn.Sequential(
        T.CenterCrop(9), T.RandomApply(torch.nn.ModuleList([T.RandomInvert(1.0)]), 1.0)
    )
    expected = model.eval()(FLOATS)
    torch.testing.assert_close(expected, 1 - FLOATS[:, 16:25, 20:29])
    torch.testing.assert_close(torch.jit.script(model)(FLOATS), expected)
    assert torch.jit.script(T.functional.resize)(FLOATS, [20, 9]).shape == (3, 20, 9)
    assert (
        torchvision.transforms.functional.resize(FLOATS, 9, T.InterpolationMode.NEAREST).shape[1]
        == 9
    )


@needs_torch(2, 10)
@both_versions
def test_steps_compile_into_one_graph(T):
    steps = T.Compose([T.RandomCrop(9), T.RandomHorizontalFlip()])
    compiled = torch.compile(lambda x: steps(x), fullgraph=True, backend="aot_eager")
    crops = compiled(FLOATS.expand(4, -1, -1, -1))
    assert crops.shape == (4, 3, 9, 9) and (crops == crops[0]).all()
    steps.transforms.append(T.CenterCrop(5))
    assert torch.compile(lambda x: steps(x), backend="eager")(FLOATS).shape == (3, 5, 5)


@both_versions
def test_changes_are_seen(T):
    inner = T.Compose([T.Normalize([0.0], [1.0])])
    steps, calls = T.Compose([T.Resize(20), inner]), []
    assert steps(FLOATS).shape == (3, 20, 24)
    steps.transforms[0].size = [10]
    assert steps(FLOATS).shape == (3, 10, 12)
    inner.transforms.append(T.CenterCrop(4))
    before = steps(FLOATS)
    inner.transforms[0].mean[0] = -1.0
    torch.testing.assert_close(steps(FLOATS), before + 1)
    inner.transforms[1].register_forward_hook(lambda step, inputs, result: calls.append(result))
    assert steps(FLOATS) is calls[0] and calls[0].shape == (3, 4, 4)


def test_a_change_that_a_loader_would_miss_is_an_error():
    steps = v2.Compose([v2.Resize(8)])
    augpad.Loader([PICTURE], batch_size=1, transform=steps, shuffle=False)
    for change in (
        lambda: steps.transforms.append(abs),
        lambda: setattr(steps.transforms[0], "size", [4]),
    ):
        with pytest.raises(AttributeError, match="would not see the change"):
            change()
    copy.deepcopy(steps).transforms.append(abs)


class InCorner(v1.RandomCrop):
    @staticmethod
    def get_params(img, output_size):
        return 0, 0, *output_size


class InOtherCorner(v2.RandomCrop):
    def make_params(self, flat_inputs):
        return super().make_params(flat_inputs) | {"top": 0, "left": 0}


class Twice(v1.RandomCrop):
    def forward(self, img):
        return super().forward(super().forward(img[:, :4, :4]))


class ByKernel(v2.Transform):
    def transform(self, inpt, params):
        return self._call_kernel(v2.functional.resize, inpt[:, :4, :4], [4, 4])


class OfPairs(v1.Compose):
    def __init__(self, transforms):
        self.transforms = transforms

    def __call__(self, image, target=None):
        return super().__call__(image)[:, :4, :4]


@pytest.mark.parametrize(
    "step", [InCorner(4), InOtherCorner(4), Twice(4), ByKernel(), OfPairs([v1.Pad(0)])], ids=type
)
def test_a_subclasss_methods_are_used(step):
    for container in v1.Compose, v2.Compose, augpad.Compose:
        for transform in step, container([step]), pickle.loads(pickle.dumps(container([step]))):
            assert torch.equal(transform(BYTES), BYTES[:, :4, :4])


def test_changed_policies_are_used():
    only_invert = {"Invert": (lambda *_: None, False)}

    class First(v1.RandAugment):
        def _augmentation_space(self, bins, size):
            return {"Invert": (torch.tensor(0.0), False)}

    class Second(v2.TrivialAugmentWide):
        _AUGMENTATION_SPACE = only_invert

    replaced, edited, on_object = v1.AutoAugment(), v2.AutoAugment(), v2.RandAugment(1)
    steps = First(1), Second(), replaced, edited, on_object
    pipelines = [v2.Compose([step]) for step in steps]
    for pipeline in pipelines:
        pipeline(BYTES)
    replaced.policies = edited._policies[:] = [(("Invert", 1.0, None), ("Invert", 0.0, None))]
    on_object._AUGMENTATION_SPACE = only_invert
    for step in *steps, *pipelines, *[augpad.Compose([step]) for step in steps]:
        assert all(torch.equal(step(BYTES), 255 - BYTES) for _ in range(5))


@both_versions
def test_an_argument_may_be_a_property_or_change_in_place(T):
    class Scheduled(T.CenterCrop):
        size = property(lambda self: (len(epochs),) * 2, lambda self, size: None)

    epochs, crop = [0], Scheduled(9)
    epochs += 1, 2
    assert T.Compose([crop])(BYTES).shape == (3, 3, 3)
    normalize = T.Normalize(torch.full((3,), 0.5), [1.0] * 3)
    normalize(FLOATS)
    for channel in range(3):
        normalize.mean[channel] = 0.0 if T is v1 else torch.tensor(0.0)
    assert torch.equal(normalize(FLOATS), FLOATS)


def test_an_empty_subclass_takes_augpads_arguments():
    class Crop(v2.RandomCrop):
        pass

    assert torch.equal(Crop(9, seed=1)(BYTES), v2.RandomCrop(9, seed=1)(BYTES))


@both_versions
@pytest.mark.parametrize("container", ["Compose", "augpad"])
def test_a_hook_is_called_once(T, container):
    calls, step = [], T.RandomCrop(9)
    step.register_forward_hook(lambda *_: calls.append(1))
    (augpad if container == "augpad" else T).Compose([step])(BYTES)
    assert calls == [1]


@both_versions
def test_steps_work_in_torchvisions_containers(T):
    steps = [T.RandomHorizontalFlip(1), T.RandomInvert(1)]
    for inner in T.RandomOrder(steps), torchvision.transforms.RandomApply(steps, 1):
        outer = T.Compose([inner, T.CenterCrop((40, 48))])
        assert torch.equal(outer(BYTES), 255 - BYTES.flip(-1))
        assert torch.equal(outer(BYTES, key=0), 255 - BYTES.flip(-1))


def test_a_kernel_that_is_registered_for_a_class_is_used():
    class Row(tv_tensors.TVTensor):
        pass

    functional.register_kernel(functional.resize, Row)(lambda row, *_, **__: row + 1)
    step = v2.Compose([v2.Resize((9, 9)), v2.RandomInvert(0)])
    assert [step(BYTES, row)[1].item() for row in (torch.ones(1), Row(torch.ones(1)))] == [1, 2]


def test_to_tensor_follows_the_default_dtype():
    step = v1.Compose([v1.ToTensor()])
    assert step(PICTURE).dtype == torch.float32
    torch.set_default_dtype(torch.float64)
    try:
        assert step(PICTURE).dtype == v1.functional.to_tensor(cases.PHOTO).dtype == torch.float64
        assert step(np.full((2, 2), 900, np.uint16)).tolist() == [[[900, 900]] * 2]
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_method_that_would_not_be_used_is_refused():
    with pytest.raises(TypeError, match="Define make_params"):
        type("Mine", (v2.RandomCrop,), {"get_params": staticmethod(InCorner.get_params)})
