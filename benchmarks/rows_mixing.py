"""An epoch with MixUp or CutMix. And erasing and mixing alone, beside their peers."""

import functools
from collections.abc import Iterator

import albumentations as A
import kornia.augmentation as K
import numpy as np
import torch
from images import cifar, cifar_batch, photo
from peers import v2
from rows import recipe
from timing import Row

import augpad

STEPS = {"MixUp": K.RandomMixUpV2, "CutMix": K.RandomCutMixV2}


def epochs() -> Iterator[Row]:
    images, labels = cifar()

    def epoch(*steps, after=None):
        transform = augpad.Compose([recipe(), *steps])
        loader = augpad.Loader(images, labels, batch_size=512, transform=transform)

        def run() -> torch.Tensor:
            for batch in loader:
                _, soft = after(*batch) if after else batch
            return soft

        return run

    def is_mixed(soft: torch.Tensor) -> bool:
        return soft.shape[1] == 10 and abs(soft.sum(1) - 1).max() < 1e-6

    for name in STEPS:
        theirs = epoch(after=getattr(v2, name)(num_classes=10))
        yield Row(
            "22",
            f"CIFAR-10 in a `Loader`, basic recipe and `{name}`",
            epoch(getattr(augpad, name)(num_classes=10)),
            {"no mixing": epoch(), "torchvision's step on each batch": theirs},
            within={"no mixing": 2},
            check=is_mixed,
            items=len(images),
        )


def alone(batch: np.ndarray) -> Iterator[Row]:
    """Mixing takes a float32 batch. Erasing takes one image, as two of the peers do."""
    count, side = batch.shape[:2]
    floats = torch.from_numpy(batch).permute(0, 3, 1, 2).contiguous() / 255
    labels = torch.arange(count) % 10

    def row(work, ours, peers, source, items=1) -> Row:
        def is_changed(result) -> bool:
            if not isinstance(result, torch.Tensor):
                result = result["image"].transpose(2, 0, 1) if type(result) is dict else result[0]
            result = torch.as_tensor(result).reshape(source.shape)
            return not result.equal(source) and bool(result.isfinite().all())

        return Row("26", work, ours, peers, dict.fromkeys(peers, 1), check=is_changed, items=items)

    for name, kornias in STEPS.items():
        ours, theirs = (getattr(library, name)(num_classes=10) for library in (augpad, v2))
        peers = {"torchvision v2": theirs, "kornia": kornias(p=1, data_keys=["input", "class"])}
        yield row(
            f"`{name}` alone, {count} of {side}x{side}",
            functools.partial(ours, floats, labels),
            {peer: functools.partial(step, floats, labels) for peer, step in peers.items()},
            floats,
            count,
        )
    tensor, array = floats[0], floats[0].permute(1, 2, 0).contiguous().numpy()
    for value in 0, "random":
        peers = {
            "torchvision v2": functools.partial(v2.RandomErasing(1, value=value), tensor),
            "albumentations": functools.partial(A.Erasing(fill=value, p=1), image=array),
        }
        if value == 0:
            peers["kornia"] = functools.partial(K.RandomErasing(p=1), tensor)
        ours = functools.partial(augpad.RandomErasing(1, value=value), tensor)
        yield row(f"`RandomErasing(1, value={value!r})` alone, {side}x{side}", ours, peers, tensor)


def steps() -> Iterator[Row]:
    yield from alone(cifar_batch(128))
    yield from alone(np.stack([photo(224, 224, i) for i in range(32)]))


GROUPS = {"22": epochs, "26": steps}
