import copy
import io
import pickle
import struct
import sys
import zlib

import cv2
import numpy as np
import pytest
import torch
from jpeg_files import by_pillow, encoded, exif_with, picture
from oracle import assert_same
from PIL import Image, ImageFile

import augpad
from augpad import ImageFolder, open_image

pytestmark = pytest.mark.filterwarnings("error")

PIXELS = np.random.default_rng(0).integers(256, size=(70, 90, 3), dtype=np.uint8)


def saved(image, format, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        file, format, **options
    )
    return file.getvalue()


@pytest.fixture(params=["JPEG", "PNG"])
def content(request):
    return saved(PIXELS, request.param, exif=exif_with(6))


def test_a_source_may_be_a_path_bytes_or_a_file(content, tmp_path, executor):
    (path := tmp_path / "caf\udce9 é.jpg").write_bytes(content)
    changing = bytearray(content)
    with open(path, "rb") as file:
        sources = [path, str(path), file, content, memoryview(content), io.BytesIO(content)]
        images = [open_image(source) for source in [*sources, changing]]
    path.unlink()
    changing[:] = bytes(len(changing))
    for image in images:
        assert (image.shape, image.dtype, image.ndim, len(image)) == ((90, 70, 3), "u1", 3, 90)
        assert_same(np.asarray(image), by_pillow(content))


@pytest.mark.parametrize(
    ("source", "options", "error", "complaint"),
    [
        (3, {}, TypeError, "expected a path"),
        (io.StringIO("text"), {}, TypeError, "binary file"),
        ("missing.jpg", {}, FileNotFoundError, "missing.jpg"),
        (b"", {}, OSError, "empty"),
        (b"404 not found", {}, OSError, "13 bytes.*unknown"),
        (b"", {"mode": "P"}, ValueError, "mode must be"),
        (b"", {"max_size": 0}, ValueError, "at least 1"),
    ],
)
def test_bad_arguments(source, options, error, complaint):
    with pytest.raises(error, match=complaint):
        open_image(source, **options)


INDICES = [
    *[5, -1, np.int64(3), np.s_[::-1], np.s_[5:60:7, ::-3], np.s_[-20:200, 4], np.s_[3, 4, 1]],
    *[np.s_[9:3], np.s_[:, 5:5], np.s_[..., 0], np.s_[2:9, ..., ::-1], np.s_[None, 3:5], ()],
    *[[4, 2], np.s_[2:9, [1, 5]], np.s_[4, :, [0, 2]], np.eye(90, 70, dtype=bool), True],
]


@pytest.mark.parametrize("options", [{}, {"mode": "CMYK"}, {"max_size": 89}], ids=str)
def test_it_is_indexed_as_an_array_is(options, content):
    image = open_image(content, **options)
    whole = np.asarray(image)
    for index in INDICES:
        if not (isinstance(index, np.ndarray) and "max_size" in options):
            picked = image[index]
            assert_same(np.asarray(picked), np.asarray(whole[index]))
            if picked.ndim:
                picked[...] = 0  # which must not show in the next
    assert_same(np.array(list(image)), whole)
    for index in 90, -91, (0, 70), (0, 0, 0, 0), 1.5:
        with pytest.raises(IndexError):
            image[index]


@pytest.mark.parametrize("sampling", ["grey", "4:2:0"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "CMYK", "YCbCr", "HSV", "F"])
def test_a_jpeg_in_every_mode(mode, sampling):
    content = encoded(PIXELS, sampling)
    expected = np.atleast_3d(by_pillow(content, mode))
    image = open_image(content, mode=mode)
    assert (image.shape, image.dtype) == (expected.shape, expected.dtype)
    assert_same(image[5:30, 9:], expected[5:30, 9:])


def test_a_jpeg_after_a_deep_file_is_scaled_up(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "0.png").write_bytes(saved(np.full((2, 2), 999, "u2"), "PNG"))
    (tmp_path / "a" / "1.jpg").write_bytes(content := encoded(PIXELS))
    assert open_image(tmp_path / "a" / "0.png")[0, 0].tolist() == [999] * 3
    assert_same(ImageFolder(tmp_path)[1][0], by_pillow(content) * np.uint16(257))


def test_every_real_file_has_its_shape_before_it_is_decoded(real_data):
    paths = [*real_data.glob("pngsuite/*.png"), *real_data.glob("photos/*.jpg")]
    for path in [*paths, *real_data.glob("photos/*16bit*")]:
        image = open_image(path)
        assert (image.shape, image.dtype) == (image[...].shape, image[...].dtype)


def test_a_png_is_decoded_late_and_once_for_many_tiles(monkeypatch):
    decodings, real, content = [], Image._getdecoder, saved(PIXELS, "PNG")
    monkeypatch.setattr(Image, "_getdecoder", lambda *x: decodings.append(1) or real(*x))
    image = open_image(content)
    assert image.shape == PIXELS.shape and not decodings
    assert_same(np.concatenate([image[n : n + 10] for n in range(0, 70, 10)]), PIXELS)
    assert len(decodings) == 1


def test_operators_give_arrays_and_other_uses_say_how_to_get_one(content):
    image = open_image(content)
    pixels = image[...]
    for formula in "x == 7", "x != 7", "x / 255", "9 - x", "x[x > 9]", "np.where(x == 7, 0, x)":
        assert_same(*[eval(formula, {"x": x, "np": np}) for x in (image, pixels)])
    assert_same(torch.from_numpy(pixels) == image, pixels == pixels)
    with pytest.raises(TypeError, match=r"np\.asarray"):
        image += 1
    with pytest.raises(AttributeError, match=r"np\.asarray"):
        image.astype(float)


def test_a_palette_file_is_its_colours_as_an_image_and_its_indices_as_a_mask(executor):
    palette = Image.fromarray(classes := PIXELS[..., 0] % 5)
    palette.putpalette(PIXELS.tobytes()[:768])
    photo, file = open_image(encoded(PIXELS)), open_image(saved(palette, "PNG"))
    flip = augpad.RandomHorizontalFlip(1)
    for _ in range(3):  # a call of a known form must not be taken for the one before
        assert_same(flip(image=photo, mask=photo)["mask"], photo[:, ::-1])
        assert_same(flip(image=photo, mask=file)["mask"], classes[:, ::-1])
        assert_same(flip(image=file, label=file)["label"], classes[:, ::-1])
        assert_same(flip(photo, file)[1], classes[:, ::-1])
        assert_same(flip(file), np.asarray(palette.convert("RGB"))[:, ::-1])
    item = augpad.AugmentedDataset([{"image": photo, "mask": file}], augpad.Resize(35))[0]
    assert_same(item["mask"], classes[1::2, 1::2])
    with pytest.raises(ValueError, match="no role"):
        augpad.Resize(35)(photo, file)


@pytest.mark.parametrize(("own", "mode"), [("L", None), ("L", "L"), ("RGB", None)])
def test_max_size_blends_a_file_as_an_image_and_never_as_a_mask(own, mode, executor):
    classes = Image.fromarray(PIXELS[..., 0] % 2 * 7).convert(own)
    photo, file = (
        open_image(saved(PIXELS, "PNG"), max_size=30),
        open_image(saved(classes, "PNG"), mode=mode, max_size=30),
    )
    flip = augpad.RandomHorizontalFlip(1)
    for _ in range(3):
        for name in "mask", "label", "depth":
            assert np.unique(flip(image=photo, **{name: file})[name]).tolist() == [0, 7]
        assert_same(flip(photo, photo)[1], photo[:, ::-1])
        assert len(np.unique(flip(file))) > 2


@pytest.mark.parametrize("white", [1, 20, 254, 255, 256, 10000, 65535])
def test_a_pgm_mask_keeps_its_values_whatever_its_header_calls_white(white):
    values = (np.arange(65536) % (white + 1)).astype("u1" if white < 256 else "u2")
    content = b"P5 256 256 %d " % white + values.astype(values.dtype.newbyteorder(">")).tobytes()
    result = augpad.Pad(0)(image=open_image(content), mask=open_image(content))
    assert_same(result["mask"], values.reshape(256, 256))
    assert result["image"].max() == np.iinfo(values.dtype).max


def test_a_mask_in_the_alpha_alone_is_refused():
    file = open_image(saved(PIXELS[..., :1] * np.uint8([0, 0, 0, 1]), "PNG"))
    with pytest.raises(OSError, match="only its alpha varies"):
        augpad.RandomHorizontalFlip()(image=PIXELS, mask=file)


@pytest.mark.parametrize("size", [(256, 320), (260, 320), (258, 322)])
def test_a_progressive_jpeg_at_a_smaller_scale_keeps_its_edges(size):
    framed = np.pad(np.full(np.subtract(size, 4), 255, np.uint8), 2)
    content = saved(framed, "JPEG", quality=100, progressive=True, exif=exif_with(6))
    small = open_image(content, max_size=20)[..., 0].astype(int)
    assert small.shape == (20, 16) and small[0, 8] < 235
    assert np.abs(small - small[::-1, ::-1]).max() <= 2


def test_it_survives_a_pickle_and_a_copy(content):
    image = open_image(content, mode="L", max_size=40)
    for other in pickle.loads(pickle.dumps(image)), copy.deepcopy(image), copy.copy(image):
        assert_same(other[...], image[...])


STEPS = [
    "RandomResizedCrop(24), RandomHorizontalFlip(), ToTensor(), Normalize(0.5, 0.2)",
    "Resize(40), CenterCrop(30), TrivialAugmentWide()",
    "RandomCrop(30, padding=60)",
    "RandomCrop(30, padding=40, padding_mode='wrap')",
    "RandomRotation(40, 'bilinear'), RandomCrop(20)",
    "ColorJitter(0.3, 0.3), RandomCrop(9), GaussianBlur(3)",
    "RandomChoice([Resize((9, 9)), Lambda(lambda x: x[:9, :9])])",
    "Lambda(lambda x: x + 1), RandomCrop(20)",
    "Views([RandomResizedCrop(8), RandomCrop(30)])",
    "Grayscale()",
]


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("options", [{}, {"max_size": 80}], ids=str)
def test_steps_give_what_they_give_on_the_array(options, steps, content, executor):
    transform = eval(f"Compose([{steps}])", vars(augpad))
    image = open_image(content, **options)
    for key in range(6):
        ours, expected = transform(image, key=key), transform(image[...], key=key)
        for pair in zip(ours, expected, strict=True) if "Views" in steps else [(ours, expected)]:
            assert_same(*map(np.asarray, pair))


def test_a_list_of_photos_with_targets_on_two_threads():
    rng = np.random.default_rng(1)
    images = [open_image(encoded(picture(rng, 300 + n, 400))) for n in range(40)]
    masks = [rng.integers(3, size=image.shape[:2], dtype="u1") for image in images]
    transform = augpad.RandomResizedCrop(32, layout="NHWC")
    expected = transform(image=[x[...] for x in images], mask=masks, key=1)
    for _ in range(2):
        found = transform(image=images, mask=masks, key=1)
        assert_same(np.array(found["image"]), np.array(expected["image"]))
        assert_same(np.array(found["mask"]), np.array(expected["mask"]))


def test_a_thin_photo_is_not_taken_for_chw():
    assert augpad.CenterCrop(2)(open_image(encoded(PIXELS[:3]), mode="RGBA")).shape == (2, 2, 4)


@pytest.mark.parametrize("format", ["JPEG", "progressive", "PNG"])
def test_max_size_treats_all_edges_alike(format, executor):
    framed = np.pad(np.full((255, 255), 255, np.uint8), 1)
    options = {"quality": 100, "progressive": format == "progressive"}
    small = open_image(saved(framed, "PNG" if format == "PNG" else "JPEG", **options), max_size=30)
    edges = [int(small[place][0]) for place in [(0, 15), (-1, 15), (15, 0), (15, -1)]]
    assert max(edges) - min(edges) <= 1 and 215 < edges[0] < 235


def test_max_size_gives_the_size_of_pillows_thumbnail():
    rng = np.random.default_rng(0)
    for width, height, limit, orientation in rng.integers(1, (90, 90, 40, 9), (300, 4)).tolist():
        thumbnail = Image.new("L", (width, height))
        content = saved(thumbnail, "JPEG", exif=exif_with(orientation))
        thumbnail.thumbnail((limit, limit))
        size = open_image(content, max_size=limit).shape[:2]
        assert size == thumbnail.size[:: 1 if orientation > 4 else -1]


def test_max_size_lets_no_clear_pixel_colour_its_neighbours():
    pixels = np.zeros((40, 40, 4), np.uint8)
    pixels[:, ::2], pixels[:, 1::2] = (255, 0, 0, 255), (0, 255, 0, 0)
    red, green, _, alpha = open_image(saved(pixels, "PNG"), mode="RGBA", max_size=10)[5, 5]
    assert red > 250 and green < 3 and 120 < alpha < 135


def test_max_size_is_near_an_area_average():
    smooth = cv2.resize(PIXELS[:4, :5], (803, 601), interpolation=cv2.INTER_CUBIC)
    content = encoded(smooth, quality=95)
    expected = cv2.resize(by_pillow(content), (100, 75), interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(open_image(content, max_size=100)[...], expected).max() <= 3


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_a_huge_header_is_refused_at_once_under_a_cap_on_memory(python, tmp_path):
    jpeg, png = bytearray(encoded(PIXELS)), bytearray(saved(PIXELS, "PNG"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 65000, 65000)
    struct.pack_into(">II", png, 16, 65000, 65000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    (tmp_path / "huge.jpg").write_bytes(jpeg)
    (tmp_path / "huge.png").write_bytes(png)
    code = """
        import resource, psutil, augpad
        from augpad.data import _encoded
        cap = psutil.Process().memory_info().vms + 100 * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for name in "huge.jpg", "huge.png":
            try:
                augpad.open_image(name)
            except OSError as error:
                print(error)
    """
    lines = python(code=code).splitlines()
    assert ["huge." in line and "limit of 178956970 pixels" in line for line in lines] == [True] * 2


def test_pillows_settings_hold(monkeypatch):
    content = encoded(PIXELS)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 4000)
    with pytest.warns(Image.DecompressionBombWarning):
        open_image(content)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert_same(open_image(content)[...], by_pillow(content))
