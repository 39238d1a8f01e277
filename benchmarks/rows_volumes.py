"""A patch of a scan with its mask, beside MONAI and batchgeneratorsv2, which nnU-Net uses."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from images import cifar_floats
from timing import Row, each

import augpad

SHAPE, ANGLE, DRAWS = (128, 128, 128), math.radians(30), range(3)


def monai_steps() -> list[Callable]:
    from monai import transforms

    return [
        transforms.RandAffined(
            ("image", "mask"),
            prob=1,
            rotate_range=(ANGLE,) * 3,
            scale_range=((-0.3, 0.4),) * 3,
            mode=("bilinear", "nearest"),
            padding_mode="zeros",
            spatial_size=SHAPE,
            cache_grid=True,
        ),
        transforms.RandGaussianNoised("image", prob=1, std=0.1),
        transforms.RandGaussianSmoothd("image", (0.5, 1), (0.5, 1), (0.5, 1), prob=1),
        transforms.RandAdjustContrastd("image", prob=1, gamma=(0.7, 1.5)),
        transforms.RandSimulateLowResolutiond("image", prob=1, zoom_range=(0.5, 1)),
    ]


def nnunet_steps() -> list[Callable]:
    from batchgeneratorsv2.transforms.intensity.gamma import GammaTransform
    from batchgeneratorsv2.transforms.intensity.gaussian_noise import GaussianNoiseTransform
    from batchgeneratorsv2.transforms.noise.gaussian_blur import GaussianBlurTransform
    from batchgeneratorsv2.transforms.spatial.low_resolution import SimulateLowResolutionTransform
    from batchgeneratorsv2.transforms.spatial.spatial import SpatialTransform

    return [
        SpatialTransform(
            SHAPE,
            0,
            False,
            p_rotation=1,
            rotation=(-ANGLE, ANGLE),
            p_scaling=1,
            scaling=(0.7, 1.4),
            p_synchronize_scaling_across_axes=1,
            mode_seg="nearest",
        ),
        GaussianNoiseTransform((0, 0.1)),
        GaussianBlurTransform((0.5, 1)),
        GammaTransform((0.7, 1.5), 0, False, 1, 0),
        SimulateLowResolutionTransform((0.5, 1), False, True, None),
    ]


def volumes() -> Iterator[Row]:
    scan = cifar_floats(1, *SHAPE) / 64 - 2
    mask = (scan > 0.5).astype(np.int16)
    steps = [
        augpad.RandomAffine3D(30, (0.7, 1.4)),
        augpad.GaussianNoise(sigma=(0, 0.1), clip=False),
        augpad.GaussianBlur(sigma=(0.5, 1), axes="DHW"),
        augpad.RandomGamma((0.7, 1.5), own_range=True),
        augpad.Downscale((0.5, 1), interpolation=("nearest", "bilinear")),
    ]
    image, labels = torch.from_numpy(scan), torch.from_numpy(mask)
    for work, count in (
        ("3-D turn and scale", 1),
        ("The same, noise, blur, gamma and low resolution", 5),
    ):
        ours = augpad.Compose(steps[:count], layout="CDHW")

        def with_monai(key: int, steps: list[Callable] = monai_steps()[:count]) -> torch.Tensor:  # noqa: B008
            sample = {"image": image, "mask": labels}
            for step in steps:
                sample = step.set_random_state(key)(sample)
            return sample["image"]

        def with_nnunet(key: int, steps: list[Callable] = nnunet_steps()[:count]) -> torch.Tensor:  # noqa: B008
            np.random.seed(key)
            sample = {"image": image, "segmentation": labels}
            for step in steps:
                sample = step(**sample)
            return sample["image"]

        yield Row(
            "S4",
            f"{work}: 128x128x128 float32 with a mask",
            each(lambda key, ours=ours: ours(image=scan, mask=mask, key=key)["image"], DRAWS),
            {"MONAI": each(with_monai, DRAWS), "batchgeneratorsv2": each(with_nnunet, DRAWS)},
            beats={"MONAI": 8, "batchgeneratorsv2": 8},
            check=lambda result: result.shape == scan.shape and result.std() > 0.1,
            items=len(DRAWS),
        )


GROUPS = {"S4": volumes}
