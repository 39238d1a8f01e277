"""nnU-Net's augmentation (Isensee et al., 2021) on NIfTI scans that each have their own spacing.

The folder has `imagesTr` and `labelsTr`, as in the Medical Segmentation Decathlon. Without one, it
makes a few scans of a ball. It draws the first scan's patches, and then loads an epoch.
"""

import argparse
import tempfile
from pathlib import Path

import nibabel
import numpy as np

import augpad


def recipe(patch: int) -> augpad.Compose:
    return augpad.Compose(
        [
            augpad.RandomAffine3D(30, spacing="spacing", p=0.2),
            augpad.RandomAffine3D(scale=(0.7, 1.4), p=0.2),
            # The scan is warped only where this crop falls.
            augpad.ForegroundCrop(patch, p=1 / 3, by_class=True),
            augpad.GaussianNoise(sigma=(0, 0.1), clip=False, p=0.1),
            augpad.GaussianBlur(sigma=(0.5, 1), axes="DHW", p=0.2),
            augpad.RandomIntensity((0.75, 1.25), per_channel=True, p=0.15),
            # nnU-Net's contrast scales about the mean, which is near 0 in a standardised scan.
            augpad.RandomIntensity((0.75, 1.25), per_channel=True, p=0.15),
            augpad.Downscale((0.5, 1), interpolation=("nearest", "bilinear"), p=0.25),
            augpad.RandomGamma((0.7, 1.5), per_channel=True, own_range=True, p=0.3),
            augpad.RandomFlip("DHW"),
        ],
        layout="CDHW",
    )


def read_case(path: Path) -> dict[str, object]:
    """nibabel gives the spacing in the order of the axes, which then serve as D, H and W."""
    scan, labels = nibabel.load(path), nibabel.load(path.parents[1] / "labelsTr" / path.name)
    voxels = scan.get_fdata(dtype=np.float32)
    channels = np.moveaxis(voxels.reshape(*voxels.shape[:3], -1), -1, 0)
    return {
        "image": augpad.Standardize(layout="CDHW")(channels),
        "mask": np.ascontiguousarray(labels.dataobj, np.uint8),
        "spacing": scan.header.get_zooms()[:3],
    }


def write_balls(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for number, spacing in enumerate([(3, 1, 1), (1, 1, 2.5), (1.5, 1.5, 1.5), (2, 0.8, 0.8)]):
        places = np.meshgrid(*[np.arange(-40, 40, step) for step in spacing], indexing="ij")
        ball = (np.linalg.norm(places, axis=0) < 14).astype(np.uint8)
        scan = rng.normal(400.0 * ball - 100, 40).astype(np.int16)
        for name, voxels in ("imagesTr", scan), ("labelsTr", ball):
            (folder / name).mkdir(exist_ok=True)
            nibabel.save(
                nibabel.Nifti1Image(voxels, np.diag([*spacing, 1])),
                folder / name / f"ball_{number}.nii.gz",
            )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, nargs="?")
parser.add_argument("--patch", type=int, default=48)
parser.add_argument("--out", default="patches.png")
args = parser.parse_args()

with tempfile.TemporaryDirectory() as made:
    if args.folder is None:
        write_balls(Path(made))
    paths = sorted((args.folder or Path(made)).glob("imagesTr/[!.]*.nii*"))
    cases = list(map(read_case, paths))
if not cases:
    raise SystemExit(f"Found no NIfTI files in {args.folder / 'imagesTr'}.")

augpad.preview(recipe(args.patch), **cases[0]).save(args.out)
for batch in augpad.Loader(cases, batch_size=2, transform=recipe(args.patch), seed=0):
    images, masks = batch["image"], batch["mask"]
    print(f"{images.dtype} {images.shape}, masks {masks.shape} with classes {np.unique(masks)}")
