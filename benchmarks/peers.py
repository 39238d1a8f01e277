"""Pad, crop and flip as users of other libraries write them."""

import importlib.util
import os
import random
import tempfile

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2
import kornia.augmentation as K
import numpy as np
import torch
from albumentations.pytorch import ToTensorV2
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2

MEAN, STD = (0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616)
BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "edge": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT_101,
    "symmetric": cv2.BORDER_REFLECT,
    "wrap": cv2.BORDER_WRAP,
}
TORCH_MODES = {
    "constant": "constant",
    "edge": "replicate",
    "reflect": "reflect",
    "wrap": "circular",
}


def opencv(image, pad, border=cv2.BORDER_CONSTANT):
    top, left = random.randrange(2 * pad + 1), random.randrange(2 * pad + 1)
    padded = cv2.copyMakeBorder(image, pad, pad, pad, pad, border)
    window = padded[top : top + image.shape[0], left : left + image.shape[1]]
    return cv2.flip(window, 1) if random.random() < 0.5 else window.copy()


def numpy(image, pad, mode="constant", channels_first=False):
    top, left = random.randrange(2 * pad + 1), random.randrange(2 * pad + 1)
    step = -1 if random.random() < 0.5 else 1
    if channels_first:
        padded = np.pad(image, ((0, 0), (pad, pad), (pad, pad)), mode)
        return padded[:, top : top + image.shape[1], left : left + image.shape[2]][
            ..., ::step
        ].copy()
    padded = np.pad(image, ((pad, pad), (pad, pad), (0, 0)), mode)
    return padded[top : top + image.shape[0], left : left + image.shape[1]][:, ::step].copy()


def numpy_batch(images, pad, mode):
    count, height, width, _ = images.shape
    padded = np.pad(images, ((0, 0), (pad, pad), (pad, pad), (0, 0)), mode)
    windows = np.moveaxis(sliding_window_view(padded, (height, width), (1, 2)), 3, -1)
    crops = windows[np.arange(count), *np.random.randint(2 * pad + 1, size=(2, count))]
    flipped = np.random.random(count) < 0.5
    crops[flipped] = crops[flipped, :, ::-1]
    return crops


_SHIFT, _SCALE = np.float32(MEAN)[:, None, None] * 255, 1 / np.float32(STD)[:, None, None] / 255


def to_tensor(image):
    planes = image.transpose(2, 0, 1).astype(np.float32, order="C")
    planes -= _SHIFT
    planes *= _SCALE
    return torch.from_numpy(planes)


def albumentations(size, pad, mode="constant", normalize=False, **targets):
    steps = [A.Pad(pad, border_mode=BORDERS[mode]), A.RandomCrop(size, size), A.HorizontalFlip()]
    return A.Compose(steps + [A.Normalize(MEAN, STD), ToTensorV2()] * normalize, **targets)


def torchvision(version, size, pad, mode="constant", normalize=False):
    steps = [version.RandomCrop(size, pad, padding_mode=mode), version.RandomHorizontalFlip()]
    convert = [v1.ToTensor()] if version is v1 else [v2.ToImage(), v2.ToDtype(torch.float32, True)]
    return version.Compose(steps + [*convert, version.Normalize(MEAN, STD)] * normalize)


def kornia(size, pad, normalize=False):
    steps = [K.RandomCrop((size, size), pad), K.RandomHorizontalFlip()]
    return torch.nn.Sequential(*steps, *[K.Normalize(MEAN, STD)] * normalize)


class Pictures:
    def __init__(self, images, labels, transform=None):
        self.images, self.labels, self.transform = images, labels, transform

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        image = self.images[index]
        return self.transform(Image.fromarray(image)) if self.transform else image, self.labels[
            index
        ]


def loaders(images, labels, batch_size):
    """For each installed loader, a function that iterates one shuffled epoch of the recipe."""
    dataset = Pictures(images, labels, torchvision(v1, 32, 4, normalize=True))
    found = {"torchvision": torch.utils.data.DataLoader(dataset, batch_size, True).__iter__}
    if importlib.util.find_spec("ffcv"):
        found["FFCV"] = _ffcv(images, labels, batch_size)
    if importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali"):
        found["DALI"] = _dali(images, labels, batch_size)
    return found


def _ffcv(images, labels, batch_size):
    from ffcv import DatasetWriter, Loader, fields, transforms
    from ffcv.fields import decoders
    from ffcv.loader import OrderOption

    file = tempfile.NamedTemporaryFile(suffix=".beton")  # noqa: SIM115 (lives as long as `epoch`)
    columns = {"image": fields.RGBImageField(), "label": fields.IntField()}
    writer = DatasetWriter(file.name, columns, num_workers=1)
    writer.from_indexed_dataset(Pictures(np.ascontiguousarray(images), labels))
    steps = [
        decoders.SimpleRGBImageDecoder(),
        transforms.RandomTranslate(4),
        transforms.RandomHorizontalFlip(),
    ]
    steps += [transforms.NormalizeImage(255 * np.array(MEAN), 255 * np.array(STD), np.float32)]
    steps += [transforms.ToTensor(), transforms.ToTorchImage()]
    pipelines = {"image": steps, "label": [decoders.IntDecoder(), transforms.ToTensor()]}
    loader = Loader(
        file.name, batch_size, 1, order=OrderOption.RANDOM, pipelines=pipelines, drop_last=False
    )

    def epoch(file=file):
        return iter(loader)

    return epoch


def _dali(images, labels, batch_size):
    from nvidia import dali

    packed, fn = np.ascontiguousarray(images), dali.fn

    @dali.pipeline_def(batch_size=batch_size, num_threads=1, device_id=None)
    def pipeline():
        batch = fn.external_source(name="images", layout="HWC")
        start = fn.random.uniform(values=list(range(-4, 5)), shape=[2], dtype=dali.types.INT32)
        window = fn.slice(
            batch, start=start, shape=[32, 32], axes=[0, 1], out_of_bounds_policy="pad"
        )
        scaled = {"mean": [255 * m for m in MEAN], "std": [255 * s for s in STD]}
        return fn.crop_mirror_normalize(window, mirror=fn.random.coin_flip(), **scaled)

    built = pipeline(prefetch_queue_depth=1)

    def epoch():
        order = np.random.permutation(len(packed))
        for at in range(0, len(order), batch_size):
            picked = order[at : at + batch_size]
            yield built.run(images=packed[picked])[0].as_array(), labels[picked]

    return epoch
