"""Times each colour step, filter and policy alone, beside its peers, on one thread.

Each call gets one uint8 RGB image in HWC; torchvision gets it in CHW, and kornia as float32 NCHW.
"""

import argparse
from collections.abc import Callable, Iterator

import albumentations as A
import cv2
import kornia.augmentation as K
import numpy as np
import torch
from images import photo
from timing import Contenders, Table, duration, each, race, threads
from torchvision.transforms import v2

import augpad

NAMES = "augpad", "OpenCV", "albumentations", "torchvision v2", "kornia"
IMAGES = 8

# What an OpenCV user would write, with its tables made ahead.

_LEVELS = np.arange(256, dtype=np.uint8)
_SOLARIZED = np.where(_LEVELS < 128, _LEVELS, ~_LEVELS)
_TURNED = np.dstack([(_LEVELS.astype(int) + 9) % 180, _LEVELS, _LEVELS]).astype(np.uint8)
_SHARPEN = (np.pad([[26.0]], 1) - np.pad([[5.0]], 1, constant_values=1)) / 13


def _grey_rgb(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _jitter(image: np.ndarray) -> np.ndarray:
    image = cv2.convertScaleAbs(image, alpha=1.2)
    mean = cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0]
    image = cv2.convertScaleAbs(image, alpha=0.8, beta=0.2 * mean)
    image = cv2.addWeighted(image, 1.2, _grey_rgb(image), -0.2, 0)
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), _TURNED), cv2.COLOR_HSV2RGB)


def _by_channel(function: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda image: cv2.merge([function(plane) for plane in cv2.split(image)])


def _steps() -> list[tuple]:
    """The name and arguments that augpad and torchvision share, then the other peers' twins."""
    stretch = _by_channel(lambda plane: cv2.normalize(plane, None, 0, 255, cv2.NORM_MINMAX))
    jitter, sigmas = (0.4, 0.4, 0.4, 0.1), (0.1, 2.0)
    blurs = [
        (
            "GaussianBlur",
            (n,),
            A.GaussianBlur((n, n), sigmas, p=1),
            K.RandomGaussianBlur(n, sigmas, p=1),
            lambda x, n=n: cv2.GaussianBlur(x, (n, n), np.random.uniform(*sigmas)),
        )
        for n in (3, 23)
    ]
    return [
        ("ColorJitter", jitter, A.ColorJitter(*jitter, p=1), K.ColorJitter(*jitter), _jitter),
        ("Grayscale", (1,), A.ToGray(1, p=1), None, lambda x: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)),
        ("RandomGrayscale", (1,), A.ToGray(p=1), K.RandomGrayscale(p=1), _grey_rgb),
        (
            "RandomSolarize",
            (128, 1),
            A.Solarize(p=1),
            K.RandomSolarize(p=1),
            lambda x: cv2.LUT(x, _SOLARIZED),
        ),
        (
            "RandomPosterize",
            (4, 1),
            A.Posterize(4, p=1),
            K.RandomPosterize(4, p=1),
            lambda x: cv2.bitwise_and(x, (240,) * 4),
        ),
        (
            "RandomAutocontrast",
            (1,),
            A.AutoContrast(method="pil", p=1),
            K.RandomAutoContrast(p=1),
            stretch,
        ),
        (
            "RandomEqualize",
            (1,),
            A.Equalize(p=1),
            K.RandomEqualize(p=1),
            _by_channel(cv2.equalizeHist),
        ),
        ("RandomInvert", (1,), A.InvertImg(p=1), K.RandomInvert(p=1), cv2.bitwise_not),
        (
            "RandomAdjustSharpness",
            (2, 1),
            A.Sharpen(p=1),
            K.RandomSharpness(p=1),
            lambda x: cv2.filter2D(x, -1, _SHARPEN),
        ),
        *blurs,
        ("TrivialAugmentWide", (), None, K.auto.TrivialAugment(), None),
        ("RandAugment", (2, 9), None, K.auto.RandAugment(2, 9), None),
        ("AutoAugment", (), None, K.auto.AutoAugment(), None),
    ]


def cells() -> Iterator[tuple[str, int, Contenders]]:
    for side in 32, 224:
        images = [photo(side, side, index) for index in range(IMAGES)]
        tensors = [torch.from_numpy(image).permute(2, 0, 1).contiguous() for image in images]
        floats = [tensor[None] / 255 for tensor in tensors]
        for name, arguments, by_keyword, on_floats, by_hand in _steps():
            contenders = {
                "augpad": each(getattr(augpad, name)(*arguments), images),
                "torchvision v2": each(getattr(v2, name)(*arguments), tensors),
            }
            if by_keyword:
                contenders["albumentations"] = each(
                    lambda x, step=by_keyword: step(image=x)["image"], images
                )
            if by_hand:
                contenders["OpenCV"] = each(by_hand, images)
            if on_floats:
                contenders["kornia"] = each(on_floats, floats)
            for contender in contenders.values():
                assert tuple(contender().shape).count(side) == 2
            yield f"`{name}({', '.join(map(str, arguments))})`", side, contenders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    table = Table("Step", "Side", *NAMES, "Lead over the next")
    for step, side, contenders in cells():
        with threads(1):
            times = race(contenders, args.rounds, 0.005)
        shown = [duration(times[name] / IMAGES) if name in times else "" for name in NAMES]
        ours = times.pop("augpad")
        lead = min(times.values()) / ours
        table.add(step, side, *shown, f"{lead:.2f}x" if lead >= 1 else f"**{lead:.2f}x**")


if __name__ == "__main__":
    main()
