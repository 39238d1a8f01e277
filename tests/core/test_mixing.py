"""MixUp and CutMix."""

import math
import pickle

import fuzz
import fuzz_mixing
import numpy as np
import pytest

import augpad
from augpad import (
    Compose,
    CutMix,
    Loader,
    MixUp,
    Normalize,
    PadCrop,
    RandomApply,
    RandomChoice,
    RandomHorizontalFlip,
    Views,
)
from augpad.arrays import _native
from augpad.batch._batch import Batch

DTYPES = ["?", "u1", "i1", "u2", ">i2", "i4", "u8", "f2", "f4", ">f8", "c8"]
LABELS = np.arange(12)
both = pytest.mark.parametrize("step", [MixUp, CutMix])


def either(**options):
    return RandomChoice([MixUp(num_classes=12), CutMix(num_classes=12)], **options)


def flat(count, size=8):
    """Image i is all i."""
    return np.arange(count, dtype="f4").reshape(-1, 1, 1, 1) * np.ones((size, size, 3), "f4")


@both
def test_a_column_of_floats_is_blended_as_the_images_are(step):
    images, targets = step(seed=0)(flat(12), LABELS[:, None].astype(float))
    assert images.mean((1, 2, 3)) == pytest.approx(targets[:, 0], abs=1e-3)


def test_cutmix_of_zeros_and_ones_has_its_labels_weight_as_mean(executor):
    labels = np.arange(200) % 2
    images, soft = CutMix(num_classes=2, seed=0)(flat(200, 7) % 2, labels)
    assert set(np.unique(images)) == {0, 1} and len(set(soft[:, 1])) > 10
    assert images.mean((1, 2, 3)) == pytest.approx(soft[:, 1], abs=1e-6)


@both
@pytest.mark.parametrize("count", [3, 1, 0])
def test_bytes_in_batches_of_any_size(executor, step, count, batch):
    images, soft = step(num_classes=5)(batch[:count], list(range(count)))
    assert (images.shape, images.dtype) == (batch[:count].shape, np.uint8)
    assert (soft.shape, soft.dtype) == ((count, 5), np.float32) and (soft.sum(1) == 1).all()
    assert count != 1 or np.array_equal(images, batch[:1])


def test_mixup_blends_with_the_sample_before(executor, batch):
    images, soft = MixUp(num_classes=12, seed=0)(batch, LABELS)
    own = soft.diagonal()
    assert np.array_equal(soft[LABELS, LABELS - 1], 1 - own) and len(set(own)) == 12
    exact = np.einsum("ij,jhwc->ihwc", soft.astype(float), batch)
    assert np.abs(images - exact).max() <= 0.5001


def test_cutmix_takes_one_box_of_the_sample_before(executor, batch):
    images, soft = CutMix(num_classes=12, alpha=4)(batch, LABELS, key=0)
    where, _ = CutMix(num_classes=12, alpha=4)(flat(12, 32), LABELS, key=0)
    inside = (where != flat(12, 32))[..., 0]
    assert np.array_equal(inside, inside.any(2)[:, :, None] & inside.any(1)[:, None])
    assert np.array_equal(images, np.where(inside[..., None], batch[LABELS - 1], batch))
    assert np.array_equal(soft[LABELS, LABELS - 1], inside.mean((1, 2)))


@pytest.mark.parametrize("alpha", [0.05, 0.2, 1, 2.5, 32])
def test_weights_follow_the_beta_distribution(alpha):
    count = 40_000
    _, soft = MixUp(alpha=alpha, num_classes=2, seed=0)(flat(count, 1), np.arange(count) % 2)
    own = soft[np.arange(count), np.arange(count) % 2]
    reference = np.random.default_rng(0).beta(alpha, alpha, 10 * count)
    for x in 1e-4, *np.linspace(0.02, 0.98, 25), 1 - 1e-4:
        assert (own < x).mean() == pytest.approx((reference < x).mean(), abs=0.01)
    assert own.std() == pytest.approx(math.sqrt(1 / (8 * alpha + 4)), rel=0.015)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", ["NHWC", "NCHW", "NTWCH", "HNWC"])
def test_any_dtype_and_layout_in_either_executor(dtype, layout, batch, monkeypatch):
    images = batch[:, None, :9, :14].astype(dtype) if dtype != "?" else batch[:, None, :9, :14] > 99

    def arranged(array):
        return np.einsum(f"NTHWC->{layout}", array) if "T" in layout else arranged_frame(array)

    def arranged_frame(array):
        return np.einsum(f"NHWC->{layout}", array[:, 0])

    expected, soft = either(layout="NTHWC")(images.copy(), LABELS, key=1)
    assert expected.dtype.name == images.dtype.name and (expected != images).any()
    for kernels in _native.kernels, None:
        monkeypatch.setattr(_native, "kernels", kernels)
        for source in arranged(images), np.asfortranarray(arranged(images)):
            result, labels = either(layout=layout)(source, LABELS, key=1)
            assert np.array_equal(result, arranged(expected)) and np.array_equal(labels, soft)


def test_a_choice_is_made_per_sample_and_partners_are_unmixed(executor):
    steps = RandomChoice([MixUp(num_classes=600), CutMix(num_classes=600, alpha=50)], [1, 2])
    source = flat(600, 16)
    images, soft = RandomApply([steps], 0.75, seed=0)(source, np.arange(600))
    assert images.mean((1, 2, 3)) == pytest.approx(soft @ np.arange(600), abs=0.01)
    values = np.array([len(np.unique(image)) for image in images])
    kept = (images == source).all((1, 2, 3))
    shares = kept.mean(), (~kept & (values == 1)).mean(), (values == 2).mean()
    assert shares == pytest.approx((0.25, 0.25, 0.5), abs=0.06) and values.max() == 2


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("repeats", [1, 5])
def test_mixing_in_place_and_in_tiles(threads, repeats, monkeypatch):
    images = np.random.default_rng(0).random((12, 101, 131, 3), "f4")
    kept, transform = images.copy(), Compose([RandomHorizontalFlip(0), either()])

    def run():
        return transform._pipeline.run(Batch((images, LABELS), repeats=repeats), 0).call

    monkeypatch.setattr(augpad.ops._mix, "get_num_threads", lambda: threads)
    result, soft = run()
    assert transform._pipeline.entries[1].may_overwrite and np.array_equal(images, kept)
    assert np.array_equal(soft.diagonal() + soft[LABELS, LABELS - repeats], np.ones(12))
    monkeypatch.setattr(_native, "kernels", None)
    assert np.array_equal(run()[0], result)


@both
def test_the_input_is_never_changed(step, batch):
    kept = batch.copy()
    for steps in [], [Compose([]), lambda _, labels: (batch, labels)]:
        images, _ = Compose([*steps, step(num_classes=12)])(batch, LABELS)
        assert np.array_equal(batch, kept) and not np.shares_memory(images, batch)


def test_a_key_fixes_each_samples_weight(executor, batch):
    transform = pickle.loads(pickle.dumps(either(seed=0)))
    whole = transform(batch, LABELS, key=(0, LABELS))
    part = transform(batch[4:9], LABELS[4:9], key=(0, LABELS[4:9]))
    assert all(np.array_equal(a[5:9], b[1:]) for a, b in zip(whole, part, strict=True))


def test_where_the_labels_may_be(batch):
    def run(*inputs, options={}, **named):  # noqa: B006
        return MixUp(num_classes=12, **options)(*inputs, key=0, **named)

    images, soft = run(batch, LABELS)
    getter = {"labels_getter": lambda sample: sample["meta"]["y"]}
    for found in (
        run((batch, LABELS))[1],
        run([batch, LABELS.tolist(), "name"])[1],
        run(batch, np.eye(12, dtype=int))[1],
        run(batch, {"labels": LABELS.astype("u1")})[1]["labels"],
        run(image=batch, label=LABELS)["label"],
        run({"image": batch, "labels": np.eye(12)})["labels"],
        run(batch, LABELS, options={"inputs": ("image",)})[1],
        run(batch, batch, LABELS, options={"inputs": ("image", "image", None)})[2],
        run({"image": batch, "meta": {"y": np.eye(12)}}, options=getter)["meta"]["y"],
    ):
        assert found.dtype == np.float32 and np.array_equal(found, soft)
    assert np.array_equal(run(image=batch, label=LABELS)["image"], images)


def test_later_steps_leave_the_soft_labels_alone(batch):
    mixed = Compose([MixUp(num_classes=12)])(batch, LABELS, key=0)
    steps = [MixUp(num_classes=12), RandomHorizontalFlip(1), Normalize(0, 1, scale=1)]
    images, soft = Compose(steps)(batch, LABELS, key=0)
    assert np.array_equal(images, mixed[0][:, :, ::-1]) and np.array_equal(soft, mixed[1])


def test_mixing_twice_and_after_views():
    steps = [Views([Compose([]), PadCrop(2, padding_mode="edge")]), either(), CutMix()]
    views, soft = Compose(steps, seed=0)(flat(12, 16), LABELS)
    assert np.array_equal(*views) and (soft > 0).sum(1).max() == 3
    views, soft = Compose(steps[:2], seed=0)(flat(12, 16), LABELS)
    assert views[1].mean((1, 2, 3)) == pytest.approx(soft @ LABELS, abs=1e-4)


def test_a_larger_image_gets_a_larger_box(executor):
    step = CutMix(num_classes=12, inputs=("image", "image", None))
    small, large, _ = step(flat(12, 8), flat(12, 16), LABELS)
    assert np.array_equal(large, small.repeat(2, 1).repeat(2, 2))


@both
@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda t, x: t(x, LABELS + 1), "label 12 for sample 11"),
        (lambda t, x: t(x, LABELS - 1), "label -1 for sample 0"),
        (lambda t, x: t(x, LABELS[:5]), r"shape \(5,\) for a batch of 12"),
        (lambda t, x: t(x, LABELS / 2), "must be integers"),
        (lambda t, x: t(x, np.eye(12)[:, :5]), "expected 12 probabilities"),
        (lambda t, x: t(x, LABELS[:, None]), r"pass labels\[:, 0\]"),
        (lambda t, x: type(t)()(x, LABELS[:, None]), r"pass labels\[:, 0\]"),
        (lambda t, x: t(x, ["cat"] * 12), "must be integers"),
        (lambda t, x: t(x), "found no labels"),
        (lambda t, x: t(x[0], 3), r"stacked batch, but got an image of shape \(32, 32, 3\)"),
        (lambda t, x: Compose([t], layout="NHWC")(list(x), LABELS), "but got a list"),
        (lambda t, x: t(image=x, bboxes=np.ones((12, 1, 4)), label=LABELS), "1 boxes, but only"),
        (lambda t, x: t(image=x, depth=x), "in the depth|found no labels"),
        (lambda t, x: t.sample(x, LABELS), "Cannot make a plan"),
        (lambda t, x: type(t)()(x, LABELS), "needs num_classes"),
        (lambda t, x: type(t)(alpha=0), "alpha=0"),
        (lambda t, x: type(t)(labels_getter=lambda _: LABELS + 0)(x, LABELS), "no copy"),
        (lambda t, x: RandomApply([t, t]), "each of its branches"),
        (lambda t, x: RandomChoice([t, PadCrop(1)]), "each of its branches"),
        (lambda t, x: RandomChoice([t, MixUp(num_classes=3)]), "the same num_classes"),
        (lambda t, x: Views([t, t]), "after the Views"),
    ],
)
def test_mistakes(step, call, error, batch):
    with pytest.raises((TypeError, ValueError), match=error):
        call(step(num_classes=12), batch)


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("as_items", [False, True])
def test_a_loader_hands_over_the_labels(repeats, as_items):
    data = [list(zip(flat(12), LABELS.tolist(), strict=True))] if as_items else [flat(12), LABELS]
    transform = Compose([PadCrop(1, padding_mode="edge"), either(), Normalize(0, 1)])
    loader = Loader(*data, batch_size=6, transform=transform, seed=0, repeats=repeats)
    batches = list(loader)
    for images, soft in batches:
        assert images.mean((1, 2, 3)) == pytest.approx(soft @ LABELS, abs=1e-4)
    assert np.mean([(soft > 0).sum(1) for _, soft in batches]) > 1.75  # no partner is a repeat


@pytest.mark.parametrize("check", fuzz_mixing.CHECKS)
def test_random_cases(check):
    fuzz.run(check, range(40))
