"""Programs to run under torchvision's import and under augpad's, and how to compare their results.

Each argument list is a function of the library's module, so that constants are its own.
"""

import numpy as np
import PIL.Image
import torch
from matplotlib.cbook import get_sample_data
from torch.utils._pytree import tree_flatten
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode as Mode

PHOTO = PIL.Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).convert("RGB")
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def images(height, width):
    """Single images, by name."""
    picture = PHOTO.resize((width, height))
    bytes_ = torch.from_numpy(np.array(picture)).permute(2, 0, 1).contiguous()
    floats = bytes_ / 255
    clip = torch.stack([bytes_, bytes_.flip(-1)])
    return {
        **{mode: picture.convert(mode) for mode in ("RGB", "L", "RGBA", "1", "I", "F")},
        "P": picture.quantize(16),
        "uint8": bytes_,
        "float32": floats,
        "float64": floats.double(),
        "float16": floats.half(),
        "int16": bytes_.short() * 128,
        "int64": bytes_.long(),
        "bool": bytes_ > 128,
        "channels last": bytes_.permute(1, 2, 0).contiguous().permute(2, 0, 1),
        "with a gradient": floats.clone().requires_grad_(),
        "one channel": bytes_[:1],
        "six channels": torch.cat([floats, floats]),
        "rank 2": floats[0],
        "rank 4": clip,
        "rank 4 floats": clip / 255,
        "rank 5": torch.stack([clip] * 3) / 255,
        "rank 6": clip[None, None],
        "no samples": clip[:0],
        "Image": tv_tensors.Image(bytes_),
        "Video": tv_tensors.Video(clip / 255),
        "text": "a.jpg",
    }


def samples(height, width):
    """What only v2 takes. Each is the inputs of one call."""
    own, size = images(height, width), (height, width)
    classes = (own["uint8"][0] // 52).long()
    corners = torch.tensor([[2.5, 3, 20, 18], [10, 8, width - 2, height - 4]])

    def boxes(rows=corners, format="XYXY", **named):
        return tv_tensors.BoundingBoxes(rows, format=format, canvas_size=size, **named)

    target = {
        "boxes": boxes(),
        "masks": tv_tensors.Mask(torch.stack([classes == 1, classes == 2]).byte()),
        "labels": torch.tensor([3, 7]),
        "id": 12,
        "K": torch.eye(3),
    }
    points = tv_tensors.KeyPoints(corners.reshape(2, 2, 2), canvas_size=size)
    outside = corners + torch.tensor([-9, -9, 9, 9])
    return {
        "a mask alone": (tv_tensors.Mask(classes),),
        "boxes alone": (boxes(),),
        "a label": (own["RGB"], 3),
        "a mask": (own["Image"], tv_tensors.Mask(classes)),
        "a picture and a mask": ([own["RGB"], tv_tensors.Mask(classes[None].byte())],),
        "two pictures": ({"image": own["RGB"], "mask": own["L"]},),
        "two sizes": (own["Image"], tv_tensors.Mask(classes.repeat(2, 2))),
        "objects": (own["Image"], target),
        "objects and floats": ({"x": own["float32"], "y": [target]},),
        "xywh": (own["Image"], boxes(corners / 2, "XYWH")),
        "boxes past the edges": (own["Image"], boxes(outside)),
        "unclamped boxes": (own["Image"], boxes(outside, clamping_mode=None)),
        "integer boxes": (own["Image"], boxes(corners.long())),
        "rotated boxes": (own["Image"], boxes(torch.tensor([[9.0, 9, 8, 5, 30]]), "XYWHR")),
        "points": (own["Image"], points),
        "an image and a video": (own["Image"], own["Video"]),
        "a batch with labels": (own["rank 4 floats"], torch.tensor([0, 2])),
    }


def call(*positional, **named):
    return positional, named


FILTERS = [Mode.NEAREST, Mode.NEAREST_EXACT, Mode.BICUBIC, Mode.BOX, Mode.HAMMING, Mode.LANCZOS]
_CHANCES = [call(1), call(0), call(), call(p=2)]
_FILLS = [255, 0.5, (10, 20, 30), (1, 2), None, "red", {tv_tensors.Mask: 9, "others": 1}]
_BY_CLASS = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int32, "others": None}

# For each class, arguments that are right and wrong.
CLASS_CALLS = {
    "AugMix": [call(), call(10, 1, 1), call(11)],
    "AutoAugment": [call(), call(interpolation=Mode.BILINEAR, fill=1)],
    "CenterCrop": [call(20), call(20.0), call((70, 21)), call([9]), call((1, 2, 3)), call(None)],
    "ClampBoundingBoxes": [call()],
    "ClampKeyPoints": [call()],
    "ColorJitter": [
        call((0.7, 0.7)),
        call(contrast=(1.4, 1.4)),
        call(saturation=(2, 2)),
        call(hue=(0.2, 0.2)),
        call(0.4, 0.4, 0.4, 0.1),
        call(),
        call(-1),
        call(hue=0.6),
        call([1]),
    ],
    "ConvertBoundingBoxFormat": [call("CXCYWH")],
    "ConvertImageDtype": [call(torch.float32), call(torch.uint8), call(torch.int16)],
    "CutMix": [call(num_classes=3), call(alpha=0.3, num_classes=3), call(), call(1.0)],
    "ElasticTransform": [call(20.0, 3.0), call(0.0), call("a")],
    "FiveCrop": [call(9), call(999)],
    "GaussianBlur": [call(5, 1.2), call((3, 7), (0.5, 2)), call(4), call(3, 0)],
    "GaussianNoise": [call(), call(0.1, 0.0), call(clip=False), call(sigma=-1)],
    "Grayscale": [call(), call(3), call(2)],
    "Identity": [call()],
    "JPEG": [call(40), call((10, 90)), call(0)],
    "Lambda": [call(lambda x: [x, x])],
    "LinearTransformation": [call(torch.eye(4), torch.zeros(4))],
    "MixUp": [call(num_classes=3), call(alpha=0.3, num_classes=3), call()],
    "Normalize": [
        call(MEAN, STD),
        call([0.5], [0.25]),
        call(MEAN, STD, True),
        call(torch.tensor(MEAN), torch.tensor(STD)),
        call([0.5], [0.0]),
    ],
    "PILToTensor": [call()],
    "Pad": [
        *[call(2, fill) for fill in _FILLS],
        *[
            call((1, 2, 3, 4), padding_mode=mode)
            for mode in ("edge", "reflect", "symmetric", "mirror")
        ],
        call([-2, 3]),
        call((1, 2, 3)),
    ],
    "RGB": [call()],
    "RandAugment": [call(), call(1, 25, interpolation=Mode.BILINEAR), call(magnitude=40)],
    "RandomAdjustSharpness": [call(2, 1), call(0.3), call(-1, 1)],
    "RandomAffine": [
        call((20, 20), scale=(0.8, 0.8), shear=(5, 5, 9, 9)),
        call((9, 9), interpolation=Mode.BILINEAR, fill=1, center=[4, 9]),
        call(30, (0.1, 0.2), (0.5, 2), 10),
        call(-3),
        call(0, (2, 2)),
    ],
    "RandomAutocontrast": _CHANCES,
    "RandomChannelPermutation": [call()],
    "RandomCrop": [
        call(20),
        call((20, 30), 4),
        call(50, (1, 2, 3, 4), True, 1),
        call(20, [3, 9], padding_mode="reflect"),
        call(999),
        call((1, 2, 3)),
    ],
    "RandomEqualize": _CHANCES,
    "RandomErasing": [
        call(1),
        call(value="random"),
        call(1, value=(1, 0, 1)),
        call(1, inplace=True),
        call(value="x"),
        call(scale=(0, 2)),
    ],
    "RandomGrayscale": _CHANCES,
    "RandomHorizontalFlip": _CHANCES,
    "RandomInvert": _CHANCES,
    "RandomIoUCrop": [call(), call(sampler_options=[0.1])],
    "RandomPerspective": [call(), call(0.3, 1, Mode.NEAREST, 1), call(0, 1), call(fill="x")],
    "RandomPhotometricDistort": [call(), call(p=1)],
    "RandomPosterize": [call(3, 1), call(2), call(9, 1)],
    "RandomResize": [call(20, 21), call(16, 60), call(20, 20)],
    "RandomResizedCrop": [
        call(24),
        call((16, 30), (0.5, 1), (1, 2), Mode.BICUBIC),
        call(24, (1, 1), (3, 3)),
        call(24, (1, 1), (3, 3), Mode.NEAREST_EXACT),
        call(24, 0.5),
    ],
    "RandomRotation": [
        *[call((33, 33), mode) for mode in (Mode.NEAREST, Mode.BILINEAR, Mode.BICUBIC, Mode.BOX)],
        call((33, 33), Mode.BILINEAR, True, fill=(1, 0, 1)),
        call((60, 60), expand=True, center=[3, 4]),
        call((90, 90), expand=True),
        call(45),
        call(-1),
        call([1]),
    ],
    "RandomShortestSize": [call(31), call([20, 33, 50], 60)],
    "RandomSolarize": [call(128, 1), call(1), call(300, 1)],
    "RandomVerticalFlip": _CHANCES,
    "RandomZoomOut": [call(), call(1, (2, 3), 1), call(side_range=(0.5, 2))],
    "Resize": [
        call(27),
        call((60, 31)),
        call([20], max_size=22),
        call(None, max_size=30),
        call(27, antialias=None),
        call(27, Mode.BICUBIC, antialias=False),
        *[call((27, 64), mode) for mode in FILTERS],
        call(20, 0),
        call((1, 2, 3)),
        call((9, 9), max_size=20),
        call("a"),
    ],
    "SanitizeBoundingBoxes": [call(), call(18, labels_getter=None), call(0)],
    "SanitizeKeyPoints": [call()],
    "ScaleJitter": [call((30, 60), (1, 1)), call((40, 40))],
    "SetClampingMode": [call("hard")],
    "TenCrop": [call(9), call(9, True)],
    "ToDtype": [
        call(torch.float32, True),
        call(torch.float64),
        call(torch.uint8, True),
        call(_BY_CLASS, True),
        call("float"),
    ],
    "ToImage": [call()],
    "ToPILImage": [call()],
    "ToPureTensor": [call()],
    "ToTensor": [call()],
    "Transform": [call()],
    "TrivialAugmentWide": [call(), call(5, Mode.BILINEAR, 1)],
    "UniformTemporalSubsample": [call(1)],
}


def container_calls(T):
    fixed = [T.Resize(30), T.RandomHorizontalFlip(1), T.CenterCrop(20)]
    either = [T.RandomVerticalFlip(1), T.RandomInvert(1), T.Pad(2)]
    to_floats = [T.PILToTensor(), T.ConvertImageDtype(torch.float32), T.Normalize([0.5], [0.2])]
    return {
        "Compose": [
            *(call(fixed), call(fixed + to_floats), call([]), call(fixed[0])),
            call([T.Grayscale(3), T.Compose(fixed), T.Lambda(lambda x: x), T.Pad(1)]),
        ],
        "RandomApply": [call(fixed, 1), call(either, 0.3), call(torch.nn.ModuleList(either))],
        "RandomChoice": [call(either), call(either, [1, 0, 5]), call(either[0])],
        "RandomOrder": [call(either)],
    }


_CORNERS = [[0, 0], [90, 0], [90, 70], [0, 70]], [[9, 4], [80, 7], [85, 66], [3, 60]]
_SHIFTS = torch.linspace(-0.05, 0.05, 230 * 200 * 2).reshape(1, 230, 200, 2)
_FACTORS = [call(0.6), call(1.7), call(-1)]

# For each function, its arguments after the image. A kernel such as `resize_image` has the same.
FUNCTION_CALLS = {
    "adjust_brightness": [*_FACTORS, call(brightness_factor=1.1)],
    "adjust_contrast": _FACTORS,
    "adjust_gamma": [call(0.6), call(2, gain=1.5), call(-1)],
    "adjust_hue": [call(0.2), call(-0.5), call(0.7)],
    "adjust_saturation": _FACTORS,
    "adjust_sharpness": _FACTORS,
    "affine": [
        call(12.0, [3, -5.5], 0.8, [4, 9], Mode.BILINEAR),
        call(-7, (1, 2), 1.2, 5, fill=[1], center=[9, 4]),
        call(0, [1, 1], 0, 0),
    ],
    "center_crop": [call([20, 200])],
    "convert_bounding_box_format": [call(new_format="XYWH")],
    "convert_image_dtype": [call(torch.float32), call(torch.uint8)],
    "crop": [call(3, -4, 20, 30)],
    "elastic": [call(_SHIFTS)],
    "elastic_transform": [call(_SHIFTS)],
    "erase": [call(1, 2, 30, 40, torch.tensor(1))],
    "five_crop": [call([20, 20])],
    "gaussian_blur": [call([5, 5]), call([3, 9], [1.5]), call([3, 9]), call(4)],
    "gaussian_noise": [call(0.1, 0.0)],
    "jpeg": [call(40), call(0)],
    "normalize": [call(MEAN, STD)],
    "pad": [
        call([2], 1),
        call([1, 2, 3, 4], padding_mode="reflect"),
        call([5, -3], padding_mode="edge"),
        call([1, 2, 3]),
    ],
    "permute_channels": [call([2, 0, 1])],
    "perspective": [
        call(*_CORNERS),
        call(*_CORNERS, Mode.NEAREST, [1]),
        call(*_CORNERS, fill=[1]),
        call(_CORNERS[0], [[30, 40], [60, 40], [90, 70], [0, 70]]),  # with the horizon in view
    ],
    "posterize": [call(3), call(9)],
    "resize": [
        call([64]),
        call([200, 90], antialias=False),
        *[call([60, 105], mode) for mode in FILTERS],
        call([1, 2, 3]),
    ],
    "resized_crop": [
        call(9, 4, 100, 90, [48, 48]),
        call(-9, 4, 100, 200, [64], Mode.BICUBIC),
        call(9, 4, 100, 90, [48, 48], Mode.NEAREST),
    ],
    "rgb_to_grayscale": [call(), call(3), call(2)],
    "rotate": [
        call(33),
        call(-100.5, Mode.BILINEAR, True),
        call(20, Mode.BICUBIC, center=[9, 9], fill=[1]),
        call(90, expand=True),
        call("a"),
    ],
    "solarize": [call(128), call(0.4), call(300)],
    "ten_crop": [call([20, 20])],
    "to_dtype": [call(torch.float32, True), call(torch.uint8, True)],
    "uniform_temporal_subsample": [call(1)],
    **{
        name: [call()]
        for name in [
            "autocontrast",
            "clamp_bounding_boxes",
            "clamp_keypoints",
            "equalize",
            "get_dimensions",
            "get_image_num_channels",
            "get_image_size",
            "get_num_channels",
            "get_num_frames",
            "get_size",
            "grayscale_to_rgb",
            "hflip",
            "horizontal_flip",
            "invert",
            "is_pure_tensor",
            "pil_to_tensor",
            "sanitize_bounding_boxes",
            "sanitize_keypoints",
            "to_grayscale",
            "to_image",
            "to_pil_image",
            "to_tensor",
            "vertical_flip",
            "vflip",
        ]
    },
}


def outcome(program):
    """Its result, or the class of its exception."""
    try:
        return program()
    except Exception as error:
        return type(error)


def form_of(result):
    """All about a result but its numbers."""
    leaves, structure = tree_flatten(result)
    names = "mode", "shape", "dtype", "format", "canvas_size", "clamping_mode", "requires_grad"
    return structure, [
        (type(x), x.mode, x.size, x.getpalette())
        if isinstance(x, PIL.Image.Image)
        else (type(x), *[getattr(x, name, None) for name in names[1:]])
        if isinstance(x, torch.Tensor)
        else x
        for x in leaves
    ]


def levels_of(result):
    """Each image in levels of 8 bits, and each target in its own units, with its kind."""
    for leaf in tree_flatten(result)[0]:
        if isinstance(leaf, PIL.Image.Image):
            yield "image", np.asarray(leaf, np.float64)
        elif isinstance(leaf, torch.Tensor):
            kind = (
                type(leaf).__name__
                if type(leaf) not in (torch.Tensor, tv_tensors.Image, tv_tensors.Video)
                else "image"
            )
            factor = 255 if leaf.is_floating_point() and kind == "image" else 1
            yield kind, leaf.detach().double().numpy() * factor
