"""The gallery: a picture of each step, which `augpad.preview` draws while the site is built."""

import inspect
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import augpad

# Each step under its heading, as the code that makes it. The API reference has the same order.
STEPS = {
    "Pads, crops and flips": [
        'PadCrop(48, padding_mode="reflect")',
        "Pad(24, fill=(255, 128, 0))",
        'PadTo(square=True, padding_mode="edge")',
        "RandomZoomOut(side_range=(1, 1.6), p=1)",
        "RandomCrop((110, 170))",
        "CenterCrop(140)",
        "RandomHorizontalFlip(p=1)",
        "RandomVerticalFlip(p=1)",
        'RandomFlip("HW")',
    ],
    "Resizing": [
        "Resize((24, 32))",
        "RandomResizedCrop((170, 256))",
        "RandomResize(60, 170)",
        "RandomShortestSize([80, 120, 170])",
        "ScaleJitter((170, 256), (0.4, 1.0))",
    ],
    "Turns and warps": [
        "RandomRotate90()",
        "RandomTranspose(p=1)",
        'RandomRotation(30, interpolation="bilinear")',
        "RandomAffine(15, scale=(0.6, 1.1), shear=15)",
        "RandomPerspective(p=1)",
        "ElasticTransform(200, 7)",
        "GridDistortion(4, 0.4)",
        "RandomAffine3D(40, scale=(0.8, 1.2))",
    ],
    "Masks and boxes": [
        "ForegroundCrop(90)",
        "BoxCrop((170, 256), margin=2, degrees=30)",
        "RandomIoUCrop()",
        "SanitizeBoundingBoxes(min_size=36)",
        'ConvertBoxes("yolo")',
        "Rasterize()",
    ],
    "Colour": [
        "ColorJitter(0.4, 0.4, 0.4, 0.1)",
        "RandomGrayscale(p=1)",
        "Grayscale()",
        "RandomPhotometricDistort(p=1)",
        "RandomChannelPermutation()",
        "RandomInvert(p=1)",
        "RandomSolarize(128, p=1)",
        "RandomPosterize(2, p=1)",
        "RandomAutocontrast(p=1)",
        "RandomEqualize(p=1)",
        "RandomAdjustSharpness(6, p=1)",
    ],
    "Intensity, noise and filters": [
        "RandomIntensity((0.6, 1.4), 0.15)",
        "RandomGamma((0.4, 2.5))",
        "CLAHE((1, 6))",
        "GaussianNoise(sigma=(0.03, 0.2))",
        "GaussianBlur(15, sigma=3)",
        "MotionBlur((9, 21))",
        "MedianBlur(9)",
        "JPEG((3, 15))",
        "Downscale((0.1, 0.3))",
    ],
    "Policies": ["TrivialAugmentWide()", "RandAugment(2, 15)", "AutoAugment()", "AugMix(8)"],
    "Erasing and mixing": [
        "Cutout(64)",
        "CoarseDropout()",
        "ChannelDropout()",
        'RandomErasing(p=1, value="random")',
        "MixUp(alpha=4, num_classes=2)",
        "CutMix(num_classes=2)",
        "Mosaic((260, 390))",
        "CopyPaste(p=1)",
    ],
    "Combining steps": [
        "Compose([RandomResizedCrop((170, 256)), ColorJitter(hue=0.2)])",
        "RandomApply([RandomInvert(1), Cutout(64)])",
        "RandomChoice([Cutout(64), GaussianBlur(15, 3), RandomInvert(1)])",
        "Views([RandomCrop(160), RandomCrop(80), RandomCrop(80)])",
        "FiveCrop(130)",
        "TenCrop(130)",
    ],
    "Converting": [
        "ToTensor()",
        "Normalize(0.45, 0.22)",
        "Standardize()",
    ],
    "Your own": ["Lambda(lambda image: image[..., ::-1])"],
}
_WITH_TARGETS = ("Pads, crops and flips", "Resizing", "Turns and warps", "Masks and boxes")
_PHOTOS = Path(__file__).parents[1] / "images"
_SIZE = 256, 170
_NOSE = [(134, 129), (166, 132), (148, 152)]
_EYE = [(74, 54), (88, 46), (106, 48), (118, 64), (121, 86), (98, 84), (80, 72)]


def name_of(code):
    return code.partition("(")[0]


def page_and_pictures():
    """The gallery's Markdown, and its pictures as JPEG data by path."""
    lines, pictures = [], {}
    for heading, codes in STEPS.items():
        lines += [f"## {heading}", '<div class="gallery" markdown>']
        for code in codes:
            name = name_of(code)
            step = eval(code, {name: getattr(augpad, name) for name in augpad.__all__})
            inputs, path = _inputs(name, heading in _WITH_TARGETS), f"gallery/{name}.jpg"
            pictures[path] = _as_jpeg(_sheet(step, inputs))
            summary = inspect.getdoc(step).partition("\n\n")[0]
            lines += ["<div markdown>", f"### [{name}][augpad.{name}]"]
            lines += [f"![{name} on a photo of a cat]({path})", f"`{code}`", summary]
            if heading == "Converting":
                result = step(**inputs)["image"]
                kind = f"{result.dtype} of shape {tuple(result.shape)}"
                lines.append(
                    f"Here it gives {kind}, from {result.min():.3g} to {result.max():.3g}."
                )
            lines.append("</div>")
        lines.append("</div>")
    return "\n\n".join(lines), pictures


def _photo(name):
    return np.array(Image.open(_PHOTOS / f"{name}.jpg").resize(_SIZE))


def _inputs(name, with_targets):
    cat = _photo("cat")
    if name in ("MixUp", "CutMix"):
        return {"image": np.stack([cat, _photo("coffee")]), "labels": [0, 1]}
    if name == "Mosaic":
        coffee, eyes = _photo("coffee"), _inputs("", with_targets=True)["bboxes"]
        return {"image": np.stack([cat, coffee, coffee, cat]), "bboxes": [eyes, [], [], eyes]}
    if name == "CopyPaste":
        return {
            "image": np.stack([_photo("coffee"), cat]),
            "polygons": [[], [_EYE]],
            "bboxes": [[], [[74, 46, 121, 86]]],
        }
    if name == "Rasterize":
        return {"image": cat, "polygons": [_EYE, _NOSE]}
    if name == "RandomAffine3D":  # a block whose every slice is the cat's eye
        return {"image": np.stack([cat[24:104, 58:138]] * 48)}
    if not with_targets:
        return {"image": cat}
    nose = Image.new("L", _SIZE)
    ImageDraw.Draw(nose).polygon(_NOSE, fill=1)
    return {
        "image": cat,
        "mask": np.array(nose),
        "bboxes": np.array([[74, 46, 121, 86], [165, 60, 196, 95]]),  # the eyes
        "keypoints": np.array([[98, 62], [178, 74]]),  # their pupils
    }


def _sheet(step, inputs):
    """Of a few sheets, the first on which the most draws differ. Equal draws are shown once."""
    if isinstance(step, augpad.RandomAffine3D):
        return augpad.preview(augpad.Compose([step], layout="DHWC"), **inputs, n=2)

    def distinct_draws(key):
        return len({_pixels(step(**inputs, key=(key, index))["image"]) for index in range(3)})

    key = max(range(12), key=distinct_draws)
    is_one_draw = distinct_draws(key) == 1 or isinstance(step, augpad.Views)
    return augpad.preview(step, **inputs, n=1 if is_one_draw else 3, key=key)


def _pixels(image):
    return b"".join(np.asarray(each).tobytes() for each in image)


def _as_jpeg(picture):
    data = io.BytesIO()
    picture.save(data, "JPEG", quality=90)
    return data.getvalue()
