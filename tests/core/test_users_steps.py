"""`Lambda`, subclasses of `Transform`, and plain callables."""

import copy
import pickle

import numpy as np
import pytest
from oracle import assert_same

import augpad
from augpad import AugmentedDataset, Compose, Lambda, Loader, Pad


class Roll(augpad.Transform):
    """Its `__init__` does not call the base's."""

    def __init__(self, most):
        self.most = most

    def make_params(self, size, rng):
        return {"shift": int(rng.integers(1, self.most)), "width": size[1]}

    def transform(self, value, role, params):
        if role == "keypoints":
            return [[(x + params["shift"]) % params["width"], y] for x, y in value]
        return np.roll(value, params["shift"], axis=1)


def add_noise(image, rng):
    return image + rng.random(image.shape)


def distinct(images):
    return len({np.asarray(image).tobytes() for image in images})


def test_a_subclass_moves_every_input_by_one_draw(image):
    mask = np.zeros((32, 32), np.uint8)
    mask[5, 7] = 1
    for step in Roll(20), Compose([Pad(0), Roll(20)]):
        result = step(image=image, mask=mask, keypoints=[[7, 5]], label=3)
        ((x, y),) = result["keypoints"]
        assert (x > 7, result["mask"][y, x], result["label"]) == (True, 1, 3)
        assert_same(result["image"], np.roll(image, x - 7, axis=1))


@pytest.mark.parametrize(
    ("layout", "shape", "size", "each"),
    [
        (None, (5, 6, 3), (5, 6), (5, 6, 3)),
        ("NCHW", (2, 7, 5, 6), (5, 6), (7, 5, 6)),
        ("HWNC", (5, 6, 2, 3), (5, 6), (5, 6, 3)),
        ("NTHW", (2, 9, 5, 6), (5, 6), (9, 5, 6)),
        ("DHW", (4, 5, 6), (4, 5, 6), (4, 5, 6)),
    ],
)
def test_a_subclass_gets_one_sample_and_its_spatial_size(layout, shape, size, each):
    seen = []

    class Spy(augpad.Transform):
        def make_params(self, size, rng):
            return size

        def transform(self, value, role, params):
            seen.append((params, value.shape, role))
            return -value

    array = np.random.default_rng(0).random(shape)
    assert_same(Compose([Spy()], layout=layout)(array), -array)
    assert seen == [(size, each, "image")] * (2 if "N" in (layout or "") else 1)


@pytest.mark.parametrize("step", [Roll(1000), Lambda(add_noise)])
def test_draws_follow_the_key_whatever_the_batch(step, batch):
    compose, indices = Compose([step], seed=3), np.arange(100, 112)
    together = compose(batch, key=(1, indices))
    for n in 0, 11:
        assert_same(together[n], compose(batch[n], key=(1, 100 + n)))
        assert_same(compose(batch, key=4)[n], compose(batch[n], key=(4, n)))
    assert_same(
        np.stack(Compose([step], seed=3, layout="NHWC")(list(batch), key=(1, indices))), together
    )
    assert not np.array_equal(together, compose(batch, key=(2, indices)))
    assert not np.array_equal(together, Compose([step], seed=4)(batch, key=(1, indices)))
    (loaded,) = next(iter(Loader(batch, batch_size=5, transform=step, shuffle=False, seed=3)))
    dataset = AugmentedDataset(list(batch), step, seed=3)
    dataset.set_epoch(0)
    assert_same(loaded[4], dataset[4])


def test_each_sample_call_and_place_has_a_draw_of_its_own():
    zeros = np.zeros((6, 8, 8, 3))
    for seed in None, 0:
        step = Lambda(add_noise, seed=seed)
        assert distinct([*step(zeros), *step(zeros)]) == 12
    assert_same(Lambda(add_noise, seed=0)(zeros), Lambda(add_noise, seed=0)(zeros))
    assert Compose([Lambda(add_noise), Lambda(np.negative), Lambda(add_noise)])(zeros, key=0).all()


def test_lambda_takes_each_image_alone_with_one_draw(image):
    zeros, mask = np.zeros((8, 8, 3)), np.ones((8, 8))
    first, second, same, label = Lambda(add_noise, inputs=("image", "image", "mask", None))(
        zeros, zeros, mask, 3
    )
    assert first.all() and label == 3
    assert_same(first, second)
    assert_same(same, mask)
    assert_same(Lambda(lambda x: x - x.min())(np.stack([image, image // 2 + 9]))[1], image // 2)


def test_the_layout_is_followed_past_a_lambda(batch):
    to_planes = Lambda(lambda x: x.transpose(2, 0, 1))
    assert Compose([to_planes, Pad(1)], layout="NHWC")(batch).shape == (12, 3, 34, 34)
    assert Compose([Lambda(lambda x: x.mean(2)), Pad(1)])(batch).shape == (12, 34, 34)
    assert Compose([Lambda(np.copy), Pad(1)], layout="NHW")(batch[..., 0]).shape == (12, 34, 34)


def test_users_steps_pickle_and_print(image):
    compose = Compose([Roll(9), Lambda(add_noise, seed=1)], seed=2)
    for twin in pickle.loads(pickle.dumps(compose)), copy.deepcopy(compose):
        assert_same(twin(image, key=1), compose(image, key=1))
    assert "Roll(" in repr(compose) and "Lambda(" in repr(compose)


def test_mistakes_in_users_steps_are_named(batch):
    with pytest.raises(TypeError, match="callable"):
        Lambda(3)
    with pytest.raises(TypeError, match="returned None for the image"):
        Lambda(lambda x: None)(batch)
    with pytest.raises(ValueError, match="list of images"):
        Lambda(lambda x, rng: x[: rng.integers(1, 30)], seed=0)(batch)
    with pytest.raises(TypeError, match="no image"):
        Lambda(np.copy)("a.png")
    with pytest.raises(ValueError, match="values for 2 samples"):
        Roll(5)(batch, key=(0, np.arange(2)))


def test_an_error_arrives_as_itself_with_the_step_and_sample(batch):
    problem = OSError("mine")

    def fails_on_seven(image):
        if np.array_equal(image, batch[7]):
            raise problem
        return image

    steps = Compose([Pad(0), Lambda(fails_on_seven)])
    with pytest.raises(OSError) as caught:
        list(Loader(batch, batch_size=5, transform=steps, shuffle=False))
    (note,) = caught.value.__notes__
    assert caught.value is problem
    assert all(part in note for part in ("step 1", "fails_on_seven", "sample 2", "(0, 7)"))
    with pytest.raises(ZeroDivisionError) as caught:
        Compose([Pad(0), Pad(0), lambda x: 1 // 0])(batch)
    assert "step 2" in caught.value.__notes__[0]


def test_a_callable_that_expects_another_form_is_told_what_it_got(image):
    with pytest.raises(TypeError) as caught:
        Compose([lambda image: image])(image=image, label=3)
    assert "called with ['image', 'label']" in caught.value.__notes__[0]


def test_a_callable_gets_the_key_only_if_it_asks_for_it(image):
    seen = []

    def required(x, key):
        seen.append(key)
        return x

    def optional(x, *, key=None):
        return required(x, key)

    compose = Compose([lambda s, key="image": s[key], required, optional])
    compose({"image": image}, key=(1, 2))
    compose({"image": image})
    assert seen == [(1, 2), (1, 2), None, None]
    # As released, an input of that name is passed by position.
    assert Compose([lambda x, key: (x, key + 1)])(image, 1)[1] == 2


def test_no_library_is_imported_for_a_users_step(python):
    code = """
    import sys, numpy as np, augpad
    augpad.Compose([np.copy, augpad.Lambda(np.copy)], seed=0)(np.zeros((2, 8, 8, 3)))
    assert not {"torch", "torchvision", "albumentations", "PIL"} & set(sys.modules)
    """
    python(code=code)
