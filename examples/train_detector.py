"""Trains a small torchvision detector on a COCO file, with one of torchvision's five presets.

It is scored on the photos that it has trained on, so on a few of them it must overfit. That shows
the boxes, the labels and the way back to the file's ids to be right. The presets that crop or zoom
need more `--epochs` for that, such as 2500.
"""

import argparse
import contextlib
import io
from pathlib import Path

import torch
from detection_recipes import PRESETS, preset
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import nn
from torchvision.models.detection import FCOS
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.fcos import FCOSHead

from augpad import CocoFolder, ConvertBoxes, Loader, ToTensor


def small_detector(classes: int, side: int, width: int = 64) -> FCOS:
    """One level of features, at stride 8. It resizes the images to `side` itself."""
    layers = []
    for before, after, stride in (3, 32, 2), (32, 32, 2), (32, width, 2), (width, width, 1):
        layers += nn.Conv2d(before, after, 3, stride, 1), nn.GroupNorm(8, after), nn.ReLU()
    backbone = nn.Sequential(*layers)
    backbone.out_channels = width
    anchors, head = AnchorGenerator(((8,),), ((1.0,),)), FCOSHead(width, 1, classes, 3)
    return FCOS(backbone, classes, side, side, anchor_generator=anchors, head=head)


def train(model: FCOS, loader: Loader, epochs: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, epochs * len(loader))
    for epoch in range(1, epochs + 1):
        for batch in loader:
            targets = [
                {"boxes": boxes, "labels": labels}
                for boxes, labels in zip(batch["bboxes"], batch["labels"], strict=True)
            ]
            for target, crowds in zip(targets, batch.get("iscrowd", ()), strict=False):
                target.update({name: rows[crowds == 0] for name, rows in target.items()})
            loss = sum(model(list(batch["image"]), targets).values())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        if epoch % 100 == 0 or epoch == epochs:
            print(f"epoch {epoch}: loss {loss.item():.3f}")


@torch.no_grad()
def predictions(model: FCOS, data: CocoFolder) -> list[dict[str, object]]:
    """In the form of COCO's results."""
    found, as_coco = [], ConvertBoxes("xywh")
    for item in map(ToTensor(), data):
        (objects,) = model.eval()([item["image"]])
        _, objects = as_coco(item["image"], objects)
        columns = [objects[name].tolist() for name in ("boxes", "labels", "scores")]
        found += [
            {
                "image_id": item["image_id"],
                "category_id": data.category_ids[y],
                "bbox": x,
                "score": p,
            }
            for x, y, p in zip(*columns, strict=True)
        ]
    return found


def average_precision(annotations: Path, found: list[dict[str, object]]) -> float:
    """At an overlap of a half."""
    if not found:
        return 0
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(annotations)
        for each in truth.anns.values():  # pycocotools needs these two, which a file may lack
            each.setdefault("iscrowd", 0)
            each.setdefault("area", each["bbox"][2] * each["bbox"][3])
        scores = COCOeval(truth, truth.loadRes(found), "bbox")
        scores.evaluate()
        scores.accumulate()
        scores.summarize()
    return scores.stats[1]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, help="a COCO JSON file")
    parser.add_argument("images", type=Path, help="the folder of its photos")
    parser.add_argument("--preset", choices=PRESETS, default="hflip")
    parser.add_argument("--epochs", type=int, default=400)
    parser.add_argument("--side", type=int, default=192, help="the longer side inside the model")
    args = parser.parse_args(arguments)

    torch.manual_seed(0)
    data = CocoFolder(args.images, args.annotations, background=True)
    model = small_detector(len(data.classes), args.side)
    recipe = preset(args.preset, data.swap_keypoints)
    train(model, Loader(data, batch_size=8, transform=recipe), args.epochs)
    print(f"AP50 {average_precision(args.annotations, predictions(model, data)):.2f}")


if __name__ == "__main__":
    main()
