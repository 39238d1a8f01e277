"""Top-down pose: crops each COCO person for training, and maps predictions back to the photo.

The "model" finds the peaks of heat maps that are drawn from the true joints, so what comes back
should lie on those joints. The picture has training crops above the photo. Left joints are red.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from augpad import BoxCrop, Compose, Loader, RandomHorizontalFlip, open_image

HEIGHT, WIDTH, STRIDE = 256, 192, 4

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("annotations", type=Path, help="a person_keypoints JSON file")
parser.add_argument("images", type=Path, help="the folder of its photos")
parser.add_argument("--out", default="overlays.png")
args = parser.parse_args()

coco = json.loads(args.annotations.read_bytes())
names = coco["categories"][0]["keypoints"]
pairs = [(i, names.index(n.replace("left", "right"))) for i, n in enumerate(names) if "left" in n]
files = {photo["id"]: args.images / photo["file_name"] for photo in coco["images"]}
people = [
    {
        "image": files[person["image_id"]],  # of which a Loader decodes only the person's part
        "box": np.float32([person["bbox"]]),
        "joints": np.float32(person["keypoints"]).reshape(-1, 3),
    }
    for person in coco["annotations"]
    if person["num_keypoints"] and not person["iscrowd"]
]

roles = {"box": "xywh", "joints": "coco_keypoints"}
jitter = BoxCrop((HEIGHT, WIDTH), scale=(0.7, 1.4), degrees=40, shift=0.1)
train = Compose([jitter, RandomHorizontalFlip(swap_keypoints=pairs)], inputs=roles)
test = BoxCrop((HEIGHT, WIDTH), inputs=roles)


def model(joints: np.ndarray) -> np.ndarray:
    """Stands in for a network, and gives a heat map for each joint."""
    ys, xs = (np.indices((HEIGHT // STRIDE, WIDTH // STRIDE)) + 0.5) * STRIDE - 0.5
    return np.exp(-np.stack([(xs - x) ** 2 + (ys - y) ** 2 for x, y, _ in joints]) / 128)


def draw(picture: Image.Image, joints: np.ndarray) -> Image.Image:
    pen = ImageDraw.Draw(picture)
    for name, (x, y, is_seen) in zip(names, joints, strict=True):
        if is_seen:
            pen.ellipse((x - 3, y - 3, x + 3, y + 3), "red" if "left" in name else "cyan")
    return picture


sheet = Image.new("RGB", (4 * WIDTH, HEIGHT + 640))
batch = next(iter(Loader(people, batch_size=4, transform=train, seed=0)))
for column, (crop, joints) in enumerate(zip(batch["image"], batch["joints"], strict=True)):
    sheet.paste(draw(Image.fromarray(crop), joints), (column * WIDTH, 0))

path, misses = people[-1]["image"], []
photo = Image.fromarray(np.array(open_image(path)))
for person in [each for each in people if each["image"] == path]:
    sample = person | {"image": open_image(path)}
    plan = test.sample(**sample)
    maps = model(plan.apply(**sample)["joints"])
    rows, columns = np.unravel_index(maps.reshape(len(maps), -1).argmax(1), maps.shape[1:])
    peaks = (np.column_stack([columns, rows]) + 0.5) * STRIDE - 0.5
    found, is_seen = plan.invert(keypoints=peaks)["keypoints"], person["joints"][:, 2] > 0
    misses += list(np.linalg.norm(found - person["joints"][:, :2], axis=1)[is_seen])
    draw(photo, np.column_stack([found, is_seen]))
sheet.paste(photo, (0, HEIGHT))
sheet.save(args.out)
print(f"{len(misses)} joints came back, the worst by {max(misses):.2f} pixels")
