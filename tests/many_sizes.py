"""A trial: a million different sizes must leave memory flat. Needs Linux or macOS."""

import resource
import sys

import numpy as np

import augpad

ALLOWED_GROWTH = 4e6  # bytes, so four for each size


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def main(side):
    pixels, boxes = np.ones((side + 8, side + 8, 3), np.uint8), np.array([[1.0, 2, 5, 6]])
    steps = [augpad.RandomCrop(8, 4), augpad.RandomHorizontalFlip(), augpad.Normalize(0.5, 0.25)]
    transform, listed = augpad.Compose(steps), augpad.Compose(steps, layout="NHWC")
    calls = [
        transform,
        lambda image: transform(image=image, mask=image[..., 0], bboxes=boxes, key=3),
        lambda image: listed([image, image[1:]]),
        lambda image: transform.sample(image).apply(image),
        lambda image: augpad.crop(image, (len(image) - 9, 2), 8),
        lambda image: augpad.pad(image[:2, :2], (len(image) % 31, image.shape[1] % 37), axes=0),
    ]
    peaks = []
    for row in range(side):
        for column in range(side):
            image = pixels[: 8 + row, : 8 + column]
            transform(image)
            calls[(row + column) % len(calls)](image)
        if (row + 1) % (side // 10) == 0:
            peaks.append(peak_bytes())
            print(f"{(row + 1) * side:,} sizes: {peaks[-1] / 1e6:.1f} MB", flush=True)
    if peaks[-1] - peaks[0] > ALLOWED_GROWTH:
        sys.exit(f"Memory grew by {(peaks[-1] - peaks[0]) / 1e6:.1f} MB after the first tenth.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
