"""Every real image at hand goes through the native kernels, and must match the oracle."""

import numpy as np
import oracle
import pytest
from oracle import MEAN, MODES, STD, assert_same
from PIL import Image
from worker_data import UncheckedCifar

import augpad
from augpad import Compose, Normalize, PadCrop, RandomHorizontalFlip, ToTensor


def crop_and_flip(mode, *more, **options):
    assert augpad.backend_info()["native"]
    steps = [PadCrop(4, padding_mode=mode), RandomHorizontalFlip(), *more]
    return Compose(steps, seed=2, **options)


def test_cifar_10_singly_in_batches_and_in_lists(cifar_folder):
    """Each fifth of the training set has one of the padding modes."""
    images = UncheckedCifar(cifar_folder).data
    assert len(images) == 50_000
    for mode, indices in zip(MODES, np.arange(50_000).reshape(5, -1), strict=True):
        single, batched = crop_and_flip(mode), crop_and_flip(mode, layout="NHWC")
        planar = images[indices[0] : indices[-1] + 1]
        expected = np.stack([oracle.recipe(images[i], (7, i), 2, mode) for i in indices])
        for batch in planar, np.ascontiguousarray(planar):
            singles = [single(image, key=(7, i)) for image, i in zip(batch, indices, strict=True)]
            assert_same(np.stack(singles), expected)
            assert_same(batched(batch, key=(7, indices)), expected)
            assert_same(np.stack(batched(list(batch), key=(7, indices))), expected)


@pytest.fixture(scope="module")
def pictures(real_data):
    paths = sorted((real_data / "imagenet").glob("*/*.JPEG"))
    assert len(paths) == 252
    return [Image.open(path).convert("RGB") for path in paths]


@pytest.mark.parametrize("kind", [np.asarray, Image.Image.copy], ids=["arrays", "PIL"])
def test_imagenet_photos_singly_and_in_lists(pictures, kind):
    for start in range(0, 252, 21):
        mode, photos = MODES[start % 5], [kind(picture) for picture in pictures[start : start + 21]]
        single = crop_and_flip(mode)
        listed = crop_and_flip(mode, layout="NHWC")(photos, key=start)
        recipe = crop_and_flip(mode, ToTensor(), Normalize(MEAN, STD), layout="NHWC")
        tensors = recipe(photos, key=start)
        for i, photo in enumerate(photos):
            expected = oracle.recipe(np.asarray(photo), (start, i), 2, mode)
            for result in single(photo, key=(start, i)), listed[i]:
                assert type(result) is type(photo)
                assert_same(np.asarray(result), expected)
            assert np.abs(tensors[i].numpy() - oracle.normalised(expected)).max() < 1e-6
