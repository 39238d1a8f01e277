"""What an `ImageFolder` makes of deep files, transparency and odd EXIF blocks."""

import io
import itertools
import pickle
import struct
import sys

import cv2
import numpy as np
import pytest
from oracle import assert_same
from PIL import Image, ImageOps
from tiff_writer import tiff

from augpad import ImageFolder, Loader, ToTensor

pytestmark = pytest.mark.filterwarnings("error")

DEEP = np.random.default_rng(0).integers(65536, size=(6, 8, 4)).astype(np.uint16)
GREY, COLOUR = DEEP[..., 0], DEEP[..., :3]
ALPHA = np.random.default_rng(1).integers(256, size=(6, 8)).astype(np.uint8)


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        file, format, **options
    )
    return file.getvalue()


def by_opencv(pixels, ending=".png"):
    swapped = pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    return cv2.imencode(ending, swapped)[1].tobytes()


def as_rgb(pixels):
    return np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels[..., :3]


@pytest.fixture
def folder_of(tmp_path):
    """Makes an `ImageFolder` of files with these contents."""
    roots = (tmp_path / str(number) for number in itertools.count())

    def make(*contents, **options):
        root = next(roots)
        (root / "a").mkdir(parents=True)
        for number, content in enumerate(contents):
            (root / "a" / f"{number}.png").write_bytes(content)
        return ImageFolder(root, **options)

    return make


@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("pixels", [GREY, COLOUR, DEEP], ids=["grey", "RGB", "RGBA"])
def test_16_bit_files_keep_their_values(bits, pixels, folder_of):
    pixels = pixels >> (16 - bits)
    contents = [by_opencv(pixels), tiff(pixels), tiff(pixels, order=">", deflate=True)]
    contents += [by_opencv(pixels, ".pnm")] if pixels.shape[-1] != 4 else []
    for content in contents:
        assert_same(folder_of(content)[0][0], as_rgb(pixels))


def test_the_first_file_decides_the_depth(folder_of):
    contents = by_opencv(GREY), saved(ALPHA), by_opencv(COLOUR)
    deep = np.stack([as_rgb(GREY), as_rgb(ALPHA) * np.uint16(257), COLOUR])
    assert_same(np.stack([x for x, _ in folder_of(*contents, cache=True)]), deep)
    assert_same(np.stack([x for x, _ in folder_of(*contents[1:])]), (deep[1:] >> 8).astype("u1"))
    assert_same(
        np.stack([x for x, _ in folder_of(*contents, mode="RGB")]), (deep >> 8).astype("u1")
    )
    folder = folder_of(b"", *contents)
    del folder.samples[:2]
    options = {"batch_size": 2, "shuffle": False, "transform": ToTensor()}
    ((x, _),) = Loader(pickle.loads(pickle.dumps(folder)), **options)
    np.testing.assert_allclose(x.permute(0, 2, 3, 1), deep[1:] / 65535, atol=1e-6)


def test_pngsuites_deep_files_match_opencv(real_data, tmp_path):
    (tmp_path / "a").mkdir()
    for path in real_data.glob("pngsuite/*16.png"):
        (tmp_path / "a" / path.name).symlink_to(path)
    folder = ImageFolder(tmp_path)
    assert len(folder) > 20
    for (path, _), (pixels, _) in zip(folder.samples, folder, strict=True):
        assert_same(pixels, cv2.imread(path, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)[..., ::-1])


def test_opencv_is_needed_only_for_deep_colour(folder_of, monkeypatch):
    grey, colour = by_opencv(GREY), by_opencv(COLOUR)
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert folder_of(grey, saved(ALPHA)).verify() == folder_of(saved(ALPHA), colour).verify() == []
    with pytest.raises(ImportError, match=r'OpenCV.*mode="RGB"'):
        folder_of(colour).verify()


@pytest.mark.parametrize("content", [by_opencv(GREY), by_opencv(COLOUR)], ids=["grey", "RGB"])
def test_a_cut_deep_file_is_named(content, folder_of):
    with pytest.raises(OSError, match=r"1\.png"):
        folder_of(content, content[: len(content) * 2 // 3])[1]


@pytest.mark.parametrize("channels", [1, 3])
def test_max_size_shrinks_deep_files(channels, folder_of):
    smooth = cv2.resize(DEEP[:3, :4, :channels] >> 4, (803, 601), interpolation=cv2.INTER_CUBIC)
    pixels = folder_of(by_opencv(smooth), max_size=64)[0][0]
    expected = as_rgb(cv2.resize(smooth, (64, 48), interpolation=cv2.INTER_AREA))
    assert pixels.dtype == np.uint16 and cv2.absdiff(pixels, expected).mean() < 16


@pytest.mark.parametrize("deflate", [False, True])
def test_white_is_white_at_any_depth_and_either_way_round(deflate, folder_of):
    ramp = np.array([[0, 1, 2, 3]])
    contents = [
        tiff(ramp * 1365, bits=12, deflate=deflate),
        tiff(65535 - ramp * 21845, photometric=0, deflate=deflate),
        b"P5 4 1 4095 " + (ramp * 1365).astype(">u2").tobytes(),
        b"P6 4 1 1023 " + as_rgb(ramp * 341).astype(">u2").tobytes(),
    ]
    for content in contents:
        assert_same(folder_of(content)[0][0], as_rgb(ramp * 21845).astype("u2"))
        assert folder_of(content, mode="L")[0][0].ravel().tolist() == [0, 85, 170, 255]
    assert folder_of(contents[0], mode="F")[0][0].ravel().tolist() == [0, 1365, 2730, 4095]
    assert folder_of(contents[1], mode="F")[0][0].ravel().tolist() == [0, 21845, 43690, 65535]


def test_a_tiff_of_separate_planes_is_right_or_refused(folder_of):
    high = (COLOUR >> 8).astype(np.uint8)
    assert_same(folder_of(tiff(high, bits=8, planar=True))[0][0], high)
    assert_same(folder_of(tiff(COLOUR, planar=True, deflate=True), mode="RGB")[0][0], high)
    for deflate, mode in (False, None), (False, "RGB"), (True, None):
        with pytest.raises(OSError, match="separate planes"):
            folder_of(tiff(COLOUR, planar=True, deflate=deflate), mode=mode)[0]


def test_deep_colour_of_four_inks_is_scaled_up(folder_of):
    cyan = tiff(np.full((2, 2, 4), [65535, 0, 0, 0]), photometric=5)
    assert folder_of(tiff(GREY), cyan)[1][0][0, 0].tolist() == [0, 65535, 65535]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_at_every_depth(orientation, folder_of):
    exif = Image.Exif()
    exif[0x0112] = orientation
    places = saved(np.arange(48, dtype=np.uint8).reshape(6, 8), exif=exif)
    order = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(places))))
    block = places[places.index(b"eXIf") - 4 : places.index(b"IDAT") - 4]
    for pixels in ALPHA, GREY, COLOUR:
        expected, png = as_rgb(pixels).reshape(48, 3)[order], by_opencv(pixels)
        as_tiff = tiff(pixels, bits=8 * pixels.itemsize, turn=orientation)
        for content in png[:33] + block + png[33:], as_tiff:
            assert_same(folder_of(content)[0][0], expected)


@pytest.mark.parametrize("text", [b"\0", b"7\0", b"72\0", b"dpi\0"])
def test_a_turned_jpeg_whose_resolution_is_text(text, folder_of):
    entries = [(0x0112, 3, 1, b"\6"), (0x011A, 2, len(text), text), (0x0128, 3, 1, b"\2")]
    block = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries))
    block += b"".join(struct.pack("<HHI4s", *entry) for entry in entries) + bytes(4)
    upright = folder_of(saved(ALPHA, "JPEG", exif=block))[0][0]
    assert_same(upright, np.rot90(folder_of(saved(ALPHA, "JPEG"))[0][0], -1))


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP"])
@pytest.mark.parametrize("junk", [b"no TIFF header", b"II*\0", b"MM\0*\xff\xff\xff\xff"])
def test_a_junk_exif_block_is_ignored(format, junk, folder_of):
    (spoilt, _), (plain, _) = folder_of(
        saved(ALPHA, format, exif=b"Exif\0\0" + junk), saved(ALPHA, format)
    )
    assert_same(spoilt, plain)


@pytest.mark.parametrize(
    ("colour", "background"), [("black", "white"), ("red", "white"), ("white", "black")]
)
def test_a_glyph_is_laid_on_a_background_that_shows_it(colour, background, folder_of):
    glyph = Image.new("RGBA", (8, 6), colour)
    glyph.putalpha(Image.fromarray(ALPHA))
    expected = np.asarray(Image.alpha_composite(Image.new("RGBA", (8, 6), background), glyph))
    indexed = Image.frombytes("P", (8, 6), ALPHA.tobytes())
    indexed.putpalette(glyph.getpixel((0, 0))[:3] * 256)
    contents = [saved(glyph), saved(indexed, transparency=bytes(range(256)))]
    contents += [saved(glyph.convert("LA"))] if colour != "red" else []
    for content in contents:
        assert_same(folder_of(content)[0][0], expected[..., :3])
        assert_same(folder_of(content, mode="RGB")[0][0], np.asarray(glyph)[..., :3])
    lossy = folder_of(saved(glyph, "WEBP"))[0][0]
    deep = folder_of(by_opencv(np.asarray(glyph) * np.uint16(257)))[0][0]
    np.testing.assert_allclose(lossy, expected[..., :3], atol=4)
    np.testing.assert_allclose(deep / 257, expected[..., :3], atol=0.5)


def test_other_pictures_just_lose_their_alpha(folder_of):
    flat = np.full((6, 8, 3), 30, np.uint8)
    for colours, alpha in ((COLOUR >> 8).astype("u1"), ALPHA), (flat, 0 * ALPHA):
        assert_same(folder_of(saved(np.dstack([colours, alpha])))[0][0], colours)


def test_an_animation_gives_its_first_frame(folder_of):
    content = saved(ALPHA, "GIF", save_all=True, append_images=[Image.fromarray(~ALPHA)])
    assert_same(folder_of(content)[0][0], as_rgb(ALPHA))


def test_an_avif_file_is_read_or_names_the_pillow_that_can(folder_of):
    if ".avif" in Image.registered_extensions():
        pixels = folder_of(saved(np.full((8, 8, 3), 90, np.uint8), "AVIF"))[0][0]
        np.testing.assert_allclose(pixels, np.full((8, 8, 3), 90), atol=2)
    else:
        with pytest.raises(OSError, match=r"Pillow 11\.3"):
            folder_of(b"\0\0\0\x20ftypavif" + bytes(99))[0]
