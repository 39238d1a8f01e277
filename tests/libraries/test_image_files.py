import cv2
import numpy as np
import oracle
import pytest
from oracle import assert_same
from PIL import Image

import augpad

TRANSFORM = augpad.Compose(
    [augpad.PadCrop(4, padding_mode="reflect"), augpad.RandomHorizontalFlip()]
)


def check(result, original):
    pixels = np.atleast_3d(original)
    expected = oracle.recipe(pixels, (2,), mode="reflect").astype(pixels.dtype)
    assert_same(np.atleast_3d(result), expected)


def check_picture(picture):
    result = TRANSFORM(picture, key=2)
    check(result, picture)
    assert (result.mode, result.info) == (picture.mode, picture.info)
    assert result.getpalette(None) == picture.getpalette(None)
    if picture.mode in ("1", "P", "PA"):
        check(result.convert("RGBA"), picture.convert("RGBA"))


@pytest.fixture
def files(real_data):
    paths = [
        *real_data.glob("pngsuite/*.png"),
        *real_data.glob("photos/*.jpg"),
        *real_data.glob("photos/*.tif*"),
    ]
    assert len(paths) > 170
    return paths


def test_every_file_opened_by_pillow(files):
    for path in files:
        with Image.open(path) as picture:
            check_picture(picture)


@pytest.mark.parametrize("flags", [cv2.IMREAD_UNCHANGED, cv2.IMREAD_COLOR])
def test_every_file_opened_by_opencv(flags, files):
    arrays = [array for path in files if (array := cv2.imread(path, flags)) is not None]
    assert len(arrays) > 170
    for array in arrays:
        check(TRANSFORM(array, key=2), array)


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_mode(mode):
    picture = Image.frombytes(mode, (11, 6), bytes(range(66)) * 4)
    check_picture(picture)
    flip = augpad.RandomHorizontalFlip(1)
    for _ in range(3):
        assert flip(picture).tobytes() == picture.transpose(Image.FLIP_LEFT_RIGHT).tobytes()


def test_a_palette_image_takes_an_index_as_its_fill():
    picture = Image.frombytes("P", (2, 1), bytes([1, 2]))
    picture.putpalette(bytes(range(256)) * 3)
    result = augpad.Pad((1, 0, 0, 0), fill=255)(picture)
    assert np.asarray(result).tolist() == [[255, 1, 2]]
    assert result.mode == "P" and result.getpalette() == picture.getpalette()


def test_white_in_a_bilevel_image():
    assert augpad.Pad(1, fill=255)(Image.new("1", (1, 1))).histogram()[255] == 8


def test_a_palette_image_beside_another_must_be_declared():
    pair = Image.new("RGB", (8, 8)), Image.new("P", (8, 8), 3)
    with pytest.raises(ValueError, match="no role"):
        augpad.Pad(1, fill=9)(*pair)
    steps = [augpad.Pad(1, mask_fill=255), augpad.ToTensor()]
    mask = augpad.Compose(steps, inputs=("image", "mask"))(*pair)[1]
    assert_same(mask.numpy(), np.pad(np.asarray(pair[1]), 1, constant_values=255))


def test_normalize_gives_an_array(image):
    transform = augpad.Normalize(0.5, 0.5)
    for _ in range(3):
        assert_same(transform(Image.fromarray(image)), transform(image))
