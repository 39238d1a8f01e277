"""Calls that should cost about as much as the plainest one."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
import peers
import torch
from images import RNG, cifar_batch, photo
from peers import MEAN, STD, v2
from PIL import Image
from rows import geometry, is_window, recipe
from timing import Row, each

import augpad

TURNS = range(16)


def call_forms() -> Iterator[Row]:
    image = cifar_batch(1)[0]
    dataset = augpad.AugmentedDataset([(image, 3)] * len(TURNS), recipe())
    dataset.set_epoch(0)
    plain, keyed, named, labelled, alternating = (recipe() for _ in range(5))
    sizes = [image[:30, :28].copy(), image]
    interrupted = augpad.Compose(
        [geometry(4), lambda x: x, augpad.ToTensor(), augpad.Normalize(MEAN, STD)]
    )
    for number, work, call, factor in [
        ("11", "with `key=`", lambda i: keyed(image, key=(0, i)), 2),
        ("11", "with `image=`", lambda i: named(image=image), 2),
        ("11", "on `(image, label)`", lambda i: labelled(image, i), 2),
        ("11", "in `AugmentedDataset`", lambda i: dataset[i], 2),
        ("11", "on two sizes in turn", lambda i: alternating(sizes[i & 1]), 2),
        ("12", "with `lambda x: x` in the middle", lambda i: interrupted(image), 2.5),
    ]:
        yield Row(
            number,
            f"Basic recipe {work}",
            each(call, TURNS),
            {"the plain call": each(lambda i: plain(image), TURNS)},
            within={"the plain call": factor},
            check=is_window(image, 4),
            items=len(TURNS),
        )


def new_sizes() -> Iterator[Row]:
    for least in 28, 200, 500:
        # All are views of one buffer, so that it is their sizes that differ and not their cache.
        source, pad = photo(least + 30, least + 30).ravel(), least // 8
        shapes = itertools.product(range(least, least + 30), range(least, least + 30), [3])
        images = [source[: np.prod(shape)].reshape(shape) for shape in shapes]
        yield Row(
            "13",
            f"Crop and flip, every image a new size, from {least}x{least}x3",
            each(geometry(pad), images),
            {"OpenCV": each(lambda image, pad=pad: peers.opencv(image, pad), images)},
            {"OpenCV": 1},
            check=is_window(images[-1], pad),
            items=len(images),
        )


def lists_and_dtypes() -> Iterator[Row]:
    batch = cifar_batch(512)

    def row(work: str, ours, floor_name: str, floor, factor: float, image=batch[0]) -> Row:
        within, check = {floor_name: factor}, is_window(image, 4)
        return Row("14", work, ours, {floor_name: floor}, within=within, check=check)

    as_list = partial(geometry(4, layout="NHWC"), [image.copy() for image in batch])
    yield row(
        "Crop and flip of a list of 512 images",
        as_list,
        "one array",
        partial(geometry(4), batch),
        5,
    )

    boxes = np.sort(RNG.uniform(0, 32, (512, 7, 4))).astype("f4")
    ragged = [table[: 1 + index % 7].copy() for index, table in enumerate(boxes)]
    yield row(
        "Crop and flip of 512 images with a list of 1 to 7 boxes each",
        partial(geometry(4), image=batch, bboxes=ragged),
        "one array of 4 boxes each",
        partial(geometry(4), image=batch, bboxes=boxes[:, :4].copy()),
        5,
    )
    for dtype in "float16", "float64", "int32":
        # Only unsigned integers are scaled, so `scale` makes the results comparable.
        steps = [geometry(4), augpad.ToTensor(), augpad.Normalize(MEAN, STD, scale=1 / 255)]
        ours = partial(augpad.Compose(steps), batch.astype(dtype))
        yield row(
            f"Basic recipe on 512 images of {dtype}", ours, "uint8", partial(recipe(), batch), 4
        )


def pil_crops() -> Iterator[Row]:
    for width, height in (500, 375), (4000, 3000):
        picture = Image.fromarray(photo(height, width))
        yield Row(
            "15",
            f"`RandomCrop(224)` of a {width}x{height} PIL photo",
            partial(augpad.RandomCrop(224), picture),
            {"torchvision v2": partial(v2.RandomCrop(224), picture)},
            {"torchvision v2": 1},
            check=lambda result: (result.mode, result.size) == ("RGB", (224, 224)),
        )


def functions() -> Iterator[Row]:
    # More starts than a cache keyed by them would hold.
    image, starts = photo(375, 500), RNG.integers(0, (152, 277), (5000, 2)).tolist()

    def sliced(start: list[int]) -> np.ndarray:
        return image[start[0] : start[0] + 224, start[1] : start[1] + 224].copy()

    yield Row(
        "16",
        "`crop` of 224x224x3 at random starts",
        each(lambda start: augpad.crop(image, start, (224, 224)), starts),
        {"a slice's copy": each(sliced, starts)},
        within={"a slice's copy": 3},
        check=partial(np.array_equal, sliced(starts[-1])),
        items=len(starts),
    )

    small, out = cifar_batch(1)[0], np.empty((40, 40, 3), np.uint8)
    tensor = torch.from_numpy(small)
    for work, ours in [
        ("`pad` of 32x32x3 with `out=`", lambda: augpad.pad(small, 4, axes=(0, 1), out=out)),
        ("`pad` of a 32x32x3 tensor", lambda: augpad.pad(tensor, 4, axes=(0, 1))),
    ]:
        floor = {"the plain call": lambda: augpad.pad(small, 4, axes=(0, 1))}
        check = partial(np.array_equal, np.pad(small, ((4, 4), (4, 4), (0, 0))))
        yield Row("16", work, ours, floor, within={"the plain call": 3}, check=check)

    arrays = [RNG.integers(1, 50_000, length) for length in RNG.integers(16, 256, 64)]
    tensors = [torch.from_numpy(array) for array in arrays]
    theirs = partial(torch.nn.utils.rnn.pad_sequence, tensors, batch_first=True)
    for kind, sequences in ("arrays", arrays), ("tensors", tensors):
        yield Row(
            "16",
            f"`pad_stack` of 64 {kind} of 16 to 255 tokens",
            partial(augpad.pad_stack, sequences),
            {"`pad_sequence`": theirs},
            within={"`pad_sequence`": 1},
            check=partial(np.array_equal, theirs()),
        )


GROUPS = {
    "11,12": call_forms,
    "13": new_sizes,
    "14": lists_and_dtypes,
    "15": pil_crops,
    "16": functions,
}
