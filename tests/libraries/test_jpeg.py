"""The window decoder against Pillow. It needs no other library, so it runs under the sanitizers."""

import contextlib
import io
import itertools
import re
import struct

import numpy as np
import pytest
from jpeg_files import (
    SAMPLINGS,
    by_pillow,
    encoded,
    exif_with,
    picture,
    random_file,
    random_window,
)
from oracle import assert_same
from PIL import Image, ImageFile

from augpad import RandomResizedCrop, _kernels, open_image
from augpad.arrays import _native

END = b"\xff\xd9"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check_windows(content, rng, count=3):
    """The first window is read without an index, and the others with it."""
    assert _kernels.describe_jpeg(content), "Pillow would be compared with itself"
    image, expected = open_image(content), by_pillow(content)
    assert image.shape == expected.shape
    for window in [*[random_window(rng, expected.shape) for _ in range(count)], np.s_[:, :]]:
        assert_same(image[window], expected[window])


def read_with(index, content, window):
    return _kernels.jpeg_reader(content, "a.jpg", 1, 3, index).read(window)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_every_small_size(sampling, rng):
    for size in itertools.product([*range(1, 11), 15, 16, 17, 18, 33], repeat=2):
        check_windows(encoded(rng.integers(256, size=(*size, 3), dtype="u1"), sampling), rng, 1)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_every_quality(sampling, rng):
    for quality in range(1, 101):
        content = encoded(picture(rng, 35, 41), sampling, quality=quality, optimize=quality % 2)
        check_windows(content, rng, 1)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_every_edge_of_a_window(sampling, rng):
    content = encoded(rng.integers(256, size=(35, 37, 3), dtype="u1"), sampling, quality=90)
    image, expected = open_image(content), by_pillow(content)
    for span in itertools.starmap(slice, itertools.combinations(range(38), 2)):
        assert np.array_equal(image[span], expected[span])
        assert np.array_equal(image[:, span], expected[:, span])


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_turn(orientation, sampling, rng):
    pixels = rng.integers(256, size=(43, 70, 3), dtype="u1")
    content = encoded(pixels, sampling, exif=exif_with(orientation, "<>"[orientation % 2]))
    assert _kernels.describe_jpeg(content)[3] == orientation
    check_windows(content, rng)
    assert_same(open_image(content, mode="L")[3:, 5:, 0], by_pillow(content, "L")[3:, 5:])
    assert_same(open_image(content, exif=False)[...], by_pillow(encoded(pixels, sampling)))


@pytest.mark.parametrize("seed", range(6))
def test_random_files(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        check_windows(random_file(rng, 400 if seed == 0 else 90), rng)


def test_a_stored_index_has_marks_inside_its_rows_and_between_restarts(rng):
    pixels = rng.integers(256, size=(40, 900, 3), dtype="u1")
    for sampling, restarts in itertools.product(SAMPLINGS, (0, 1, 7, 200)):
        content = encoded(pixels, sampling, quality=95, restart_marker_blocks=restarts)
        index, expected = _kernels.jpeg_index(content, "a.jpg"), by_pillow(content)
        assert struct.unpack_from("<H", index)[0] < 20
        for rows, columns in [random_window(rng, pixels.shape) for _ in range(5)]:
            window = tuple(map(int, (rows.start, rows.stop, columns.start, columns.stop)))
            assert_same(read_with(index, content, window), expected[rows, columns])


def test_the_real_photos(real_data, rng):
    paths = [*real_data.glob("imagenet/*/*.JPEG"), *real_data.glob("annotated/**/*.jpg")]
    paths += [path for path in real_data.glob("photos/*.jpg") if "cmyk" not in path.name]
    contents = [content for path in paths if _kernels.describe_jpeg(content := path.read_bytes())]
    assert len(contents) > 260
    for content in contents:
        check_windows(content, rng, 2)


def test_other_jpegs_are_pillows(rng):
    pixels, cmyk = picture(rng, 30, 40), io.BytesIO()
    Image.fromarray(pixels).convert("CMYK").save(cmyk, "JPEG")
    plain = encoded(pixels, "4:4:4")
    others = [
        encoded(pixels, progressive=True),
        encoded(pixels, qtables=[[300] * 64] * 2),
        cmyk.getvalue(),
        # Without JFIF's segment, Adobe's says that the components are R, G and B.
        plain[:2] + b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0" + plain[20:],
    ]
    for content in others:
        assert _kernels.describe_jpeg(content) is None
        assert_same(open_image(content)[2:9, 3:], by_pillow(content)[2:9, 3:])


def test_an_orientation_that_is_spelled_oddly_is_pillows(rng):
    plain, xmp = encoded(picture(rng, 20, 30)), b"http://ns.adobe.com/xap/1.0/\0"
    spellings = [
        b'<x tiff:Orientation="%d"/>',
        b"<tiff:Orientation>%d</tiff:Orientation>",
        b"<tiff:Orientation/><tiff:Orientation>%d",
    ]
    as_long = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 4, 1, 8, 0)
    for segment in as_long, *[xmp + text % turn for text in spellings for turn in range(10)]:
        content = (
            plain[:2] + b"\xff\xe1" + struct.pack(">H", len(segment) + 2) + segment + plain[2:]
        )
        check_windows(content, rng)
        is_left_to_pillow = _kernels.describe_jpeg(content)[3] == 0
        assert is_left_to_pillow == bool(segment is as_long or re.search(rb'[">][2-8]', segment))


@pytest.mark.parametrize("restarts", [0, 3])
def test_what_follows_the_last_pixel_does_not_matter(restarts, rng):
    content = encoded(picture(rng, 50, 60), restart_marker_blocks=restarts)
    for ending in b"", b"\xff", END + b"\0trailer\xff\xd8", b"\0\0\xff\xff" + END, END + content:
        assert_same(open_image(content[:-2] + ending)[...], by_pillow(content))


@pytest.mark.parametrize("restarts", [0, 3])
@pytest.mark.parametrize("ending", [b"", END])
def test_half_a_file_is_an_error_for_every_window(ending, restarts, rng, tmp_path, monkeypatch):
    content = encoded(
        rng.integers(256, size=(80, 90, 3), dtype="u1"), restart_marker_blocks=restarts
    )
    (path := tmp_path / "half.jpg").write_bytes(content[: len(content) // 2] + ending)
    uses = [
        lambda x: x[:1, :1],
        lambda x: x[:0],
        np.asarray,
        *[RandomResizedCrop(8, (0.01, 0.02))] * 3,
    ]
    for options, use in itertools.product([{}, {"mode": "HSV"}, {"max_size": 20}], uses):
        with pytest.raises(OSError, match=r"half\.jpg.*ends before"):
            use(open_image(path, **options))
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert_same(open_image(path)[...], by_pillow(path.read_bytes()))


@pytest.mark.parametrize("restarts", [0, 3])
@pytest.mark.parametrize("kind", ["RGB", "CMYK", "16-bit tables", "two pictures", "stray bytes"])
def test_a_sequential_file_needs_its_pixels_and_not_its_end_marker(
    kind, restarts, executor, rng, monkeypatch
):
    image, file = Image.fromarray(rng.integers(256, size=(80, 90, 3), dtype="u1")), io.BytesIO()
    options = {
        "16-bit tables": {"qtables": [[300] + [9] * 63] * 2},
        "two pictures": {"format": "MPO", "save_all": True, "append_images": [image]},
    }.get(kind, {})
    image = image.convert("CMYK") if kind == "CMYK" else image
    image.save(file, **{"format": "JPEG", "restart_marker_blocks": restarts} | options)
    content = file.getvalue()
    if kind == "stray bytes":
        content = content.replace(b"\xff\xdb", b"\0\x07\xff\0\xff\xff\xdb", 1)
    end = content.index(END, content.index(b"\xff\xda"))
    for whole in content, content[:end], content[:end] + b"\xff\xff" + END + b"trailer":
        assert_same(open_image(whole)[...], by_pillow(content))
    for cut in end // 2, end - 200:
        with pytest.raises(OSError, match=r"ends before|truncated"):
            open_image(content[:cut] + END)[:1, :1]
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert_same(open_image(half := content[: end // 2] + END)[...], by_pillow(half))


def test_hiding_the_end_marker_changes_no_pixel(rng, monkeypatch):
    monkeypatch.setattr(_native, "kernels", None)
    for content in [random_file(rng, 60) for _ in range(300)]:
        assert_same(open_image(content)[...], by_pillow(content))


def test_a_missing_restart_is_an_error(rng):
    pytest.importorskip("PIL", "10.2")  # to write restarts
    content = encoded(picture(rng, 64, 64), restart_marker_rows=1)
    start, stop = content.rindex(b"\xff\xd0"), content.rindex(b"\xff\xd1")
    with pytest.raises(OSError, match="ends before"):
        open_image(content[:start] + content[stop:])[:1]


def test_a_damaged_file_raises_for_all_windows_or_for_none(rng):
    outcomes = set()
    for _ in range(60):
        sound = random_file(rng, 50)
        for _ in range(12):
            content = bytearray(sound)
            for place in rng.integers(2, len(content), rng.integers(1, 4)):
                content[place] = rng.choice([rng.integers(256), 0, 255, content[place] ^ 1])
            header = _kernels.describe_jpeg(content := bytes(content))
            if header is None or header[0] * header[1] > 2**18:
                continue
            results = []
            for window in (0, header[0], 0, header[1]), (0, 1, 0, 1):
                with contextlib.suppress(OSError):
                    results.append(read_with(None, content, window)[0, 0].tolist())
            assert len(results) != 1 and results[:1] == results[1:]
            outcomes.add(len(results))
    assert outcomes == {0, 2}


def test_an_index_serves_only_its_own_bytes(rng):
    pixels = rng.integers(256, size=(24, 24, 3), dtype="u1")
    content, window = encoded(pixels), (0, 24, 0, 24)
    index = _kernels.jpeg_index(content, "a.jpg")
    flipped = [index[:n] + bytes([index[n] ^ 1]) + index[n + 1 :] for n in range(len(index))]
    for other in [*flipped, index[:-1], index + b"\0", b"\0"]:
        with pytest.raises(OSError, match=r"a\.jpg.*checksum"):
            read_with(other, content, window)
    with pytest.raises(OSError, match="checksum"):
        read_with(index, content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], window)
    slot = _kernels.IndexSlot()
    for own in content, encoded(pixels[::-1]), content:
        assert_same(read_with(slot, own, window), by_pillow(own))


def test_a_forged_index_stays_in_bounds(rng):
    xxhash, outcomes = pytest.importorskip("xxhash"), set()
    for _ in range(150):
        content = random_file(rng, 70)
        height, width, _, _ = _kernels.describe_jpeg(content)
        index = _kernels.jpeg_index(content, "a.jpg")

        def signed(marks, content=content):
            seed = xxhash.xxh64_intdigest(content)
            return bytes(marks) + struct.pack("<Q", xxhash.xxh64_intdigest(marks, seed))

        marks = bytearray(index[:-8])
        assert signed(marks) == index
        marks[rng.integers(2, len(marks))] = rng.integers(256)
        try:
            outcomes.add(read_with(signed(marks), content, (0, height, 0, width)).ndim)
        except OSError as error:
            outcomes.add("checksum" in str(error))
    assert outcomes == {3, False}


def test_kept_indices_stay_within_their_limit(rng):
    content = encoded(picture(rng, 200, 16))
    slots, before = [_kernels.IndexSlot() for _ in range(20)], _kernels.IndexSlot.total_bytes()
    limit = _kernels.IndexSlot.set_limit(before + 1000)
    try:
        for slot in slots * 2:
            assert_same(read_with(slot, content, (90, 99, 0, 16)), by_pillow(content)[90:99])
        assert 500 < _kernels.IndexSlot.total_bytes() - before <= 1000
    finally:
        _kernels.IndexSlot.set_limit(limit)
    del slot, slots
    assert _kernels.IndexSlot.total_bytes() <= before


def test_a_window_outside_the_picture_is_refused(rng):
    content = encoded(picture(rng, 8, 9))
    for window in (-1, 1, 0, 1), (0, 9, 0, 1), (0, 1, 0, 10), (2, 1, 0, 1):
        with pytest.raises(ValueError, match="outside"):
            read_with(None, content, window)
