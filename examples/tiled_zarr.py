"""Runs a network over a scene in a zarr array, into another, and draws a part of both."""

import argparse
from pathlib import Path

import numpy as np
import torch
import zarr
from PIL import Image

import augpad

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", help="is mirrored over and over to make the scene")
parser.add_argument("--side", type=int, default=4096, help="of the scene")
parser.add_argument("--folder", type=Path, default="out", help="for the two arrays")
parser.add_argument("--out", default="tiled.png")
args = parser.parse_args()

photo, side = np.asarray(Image.open(args.photo).convert("RGB")), args.side
options = {"store": args.folder / "scene.zarr", "chunks": (512, 512, 3), "overwrite": True}
scene = zarr.create_array(shape=(side, side, 3), dtype="u1", **options)
for top in range(0, side, 512):
    size = min(512, side - top), side
    scene[top : top + 512] = augpad.crop(photo, (top, 0), size, mode="reflect")

# It finds edges. Like most networks it pads with zeros, so it also sees one around each tile.
network = torch.nn.Conv2d(3, 2, 3, padding=1, bias=False)
sobel = torch.outer(torch.tensor([1.0, 2, 1]), torch.tensor([-1.0, 0, 1]))
network.weight.data[:] = torch.stack([sobel, sobel.T])[:, None] / 3
to_tensor = augpad.ToTensor(layout="NHWC")


def model(tiles: np.ndarray) -> torch.Tensor:
    return torch.hypot(*network(to_tensor(tiles)).unbind(1))  # NHWC to NHW


options |= {"store": args.folder / "edges.zarr", "chunks": (512, 512)}
edges = zarr.create_array(shape=(side, side), dtype="f4", **options)
augpad.predict_tiled(model, scene, 256, out=edges, progress=True)

# Left to right: a part of the scene, its edges, and what tiles without overlap make of it.
view = augpad.CenterCrop(640)
part = view(scene)
maps = view(edges), augpad.predict_tiled(model, part, 256, overlap=0)
greys = [np.dstack([(each.clip(0, 1) * 255).astype("u1")] * 3) for each in maps]
Image.fromarray(np.hstack([part, *greys])).save(args.out)
