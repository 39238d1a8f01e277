"""A training pipeline in NumPy and OpenCV alone: python examples/numpy_opencv.py IMAGE..."""

import sys

import cv2
import numpy as np

from augpad import Compose, Cutout, Loader, Normalize, PadCrop, PadTo, RandomHorizontalFlip

# Any callable is a step, so OpenCV does what augpad does not.
prepare = Compose([PadTo(square=True), lambda image: cv2.resize(image, (64, 64))], layout="HWC")
augment = Compose(
    [PadCrop(8, padding_mode="reflect"), RandomHorizontalFlip(), Normalize(0.5, 0.25), Cutout(16)]
)


def read(path: str) -> np.ndarray:
    image = cv2.imread(path)
    if image is None:
        raise SystemExit(f"OpenCV cannot read {path}.")
    return prepare(image)


if len(sys.argv) < 2:
    raise SystemExit(__doc__)
paths = sys.argv[1:]
loader = Loader(np.stack([read(path) for path in paths]), paths, batch_size=8, transform=augment)
for images, names in loader:
    print(f"{images.dtype} {images.shape}, mean {images.mean():.2f}, first {names[0]}")
