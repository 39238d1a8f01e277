"""Random JPEG files, and Pillow's pixels for them. As a script, it writes seeds for the fuzzer."""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps

SAMPLINGS = "grey", "4:4:4", "4:2:2", "4:2:0"


def picture(rng, height, width):
    """Noise, two-level noise, smooth or flat. They give very different codes."""
    kind = rng.integers(4)
    if kind < 2:
        noise = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
        return noise if kind else (noise > 127).astype(np.uint8) * 255
    coarse = rng.integers(256, size=(1, 1, 3) if kind == 2 else (4, 5, 3), dtype=np.uint8)
    return np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))


def exif_with(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian, exif[0x0112], exif[0x010F] = endian, orientation, "a camera's maker"
    return exif.tobytes()


def encoded(pixels, sampling="4:2:0", **options):
    image, file = Image.fromarray(pixels), io.BytesIO()
    # Pillow's guess at the size of an optimised file is too small for noise.
    before, ImageFile.MAXBLOCK = ImageFile.MAXBLOCK, 8 * pixels.size + 65536
    if sampling == "grey":
        image.convert("L").save(file, "JPEG", **options)
    else:
        image.save(file, "JPEG", subsampling=sampling, **options)
    ImageFile.MAXBLOCK = before
    return file.getvalue()


def random_file(rng, most_side):
    options = {"quality": int(rng.integers(1, 101)), "optimize": bool(rng.integers(2))}
    restarts = [{}, {"restart_marker_blocks": int(rng.integers(1, 12))}, {"restart_marker_rows": 1}]
    options |= restarts[rng.integers(3)]
    if rng.integers(2):
        options["exif"] = exif_with(int(rng.integers(1, 9)), "<>"[rng.integers(2)])
    pixels = picture(rng, *rng.integers(1, most_side + 1, 2).tolist())
    return encoded(pixels, SAMPLINGS[rng.integers(4)], **options)


def by_pillow(content, mode="RGB"):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert(mode))


def random_window(rng, shape):
    return tuple([slice(*sorted(rng.integers(length + 1, size=2))) for length in shape[:2]])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(400):
        content = random_file(np.random.default_rng(seed), 40 if seed % 8 else 200)
        (folder / f"seed{seed}.jpg").write_bytes(content)
