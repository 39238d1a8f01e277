"""What the archive holds, as expressions that version 0.1.0 ran. Only `make` reads this module."""

# A name, the expression, and the kind of input from `uses.CALLS`. Each `{}` takes a seed.
STEPS = [
    ("AutoAugment", "AutoAugment({})", "targets"),
    ("AutoAugment cifar10", "AutoAugment('cifar10', 'bilinear', 128, {})", "images"),
    ("AutoAugment svhn", "AutoAugment(transforms.AutoAugmentPolicy.SVHN, {})", "tensors"),
    ("CenterCrop", "CenterCrop((9, 18), fill=7, mask_fill=255)", "targets"),
    ("ColorJitter", "ColorJitter(0.4, 0.3, (0.5, 1.2), 0.1, {})", "targets"),
    ("Compose", "Compose([PadCrop(2), RandomHorizontalFlip(), Cutout(3)], {})", "targets"),
    ("Compose empty", "Compose([])", "targets"),
    (
        "Compose nested",
        "Compose([Compose([RandomResizedCrop(8), RandomInvert()], seed=9), RandomRotation(30), "
        "ToTensor(), Normalize(0.45, 0.23)], inputs=dict(id=None), {})",
        "targets",
    ),
    (
        "Compose volumes",
        "Compose([RandomCrop((4, 5, 6)), RandomFlip('DHW')], layout='NCDHW', {})",
        "volumes",
    ),
    ("ConvertImageDtype", "transforms.ConvertImageDtype(torch.float32)", "tensors"),
    ("CutMix", "CutMix(alpha=0.8, num_classes=5, {})", "labels"),
    ("Cutout", "Cutout(5, fill=1, p=0.8, {})", "targets"),
    ("FiveCrop", "FiveCrop((6, 8))", "targets"),
    ("ForegroundCrop", "ForegroundCrop(6, p=0.9, {})", "targets"),
    ("ForegroundCrop by class", "ForegroundCrop(5, ignore=2, by_class=True, {})", "targets"),
    ("GaussianBlur", "GaussianBlur((3, 5), (0.3, 1.5), {})", "targets"),
    ("Grayscale", "Grayscale(3)", "targets"),
    ("Lambda", "Lambda(halve)", "tensors"),
    ("Lambda with rng", "Compose([Lambda(shift_values, {})])", "labels"),
    ("MixUp", "MixUp(alpha=0.8, num_classes=5, {})", "labels"),
    ("Normalize", "Normalize((0.49, 0.48, 0.45), (0.25, 0.24, 0.26))", "targets"),
    ("Normalize with scale", "Normalize(127.5, 127.5, scale=1)", "tensors"),
    ("PILToTensor", "transforms.PILToTensor()", "images"),
    ("Pad", "Pad((1, 2, 3, 0), padding_mode='reflect')", "targets"),
    ("Pad with colour", "Pad(2, fill=(114, 0, 255))", "images"),
    ("PadCrop", "PadCrop(dict(H=2, W=3), padding_mode='symmetric', {})", "targets"),
    ("PadTo", "PadTo(multiple=10, mask_fill=255)", "targets"),
    ("PadTo anywhere", "PadTo((20, 21), anchor='random', {})", "targets"),
    ("RandAugment", "RandAugment(3, 12, {})", "targets"),
    ("RandomAdjustSharpness", "RandomAdjustSharpness(2, {})", "targets"),
    ("RandomAffine", "RandomAffine(30, (0.1, 0.2), (0.8, 1.2), 10, 'bilinear', {})", "targets"),
    ("RandomApply", "RandomApply([PadCrop(2), RandomInvert()], 0.7, {})", "targets"),
    ("RandomApply with Lambda", "RandomApply([PadCrop(2), Lambda(halve)], {})", "tensors"),
    ("RandomAutocontrast", "RandomAutocontrast({})", "targets"),
    ("RandomChoice", "RandomChoice([Cutout(4), RandomRotation(20)], [1, 2], {})", "targets"),
    ("RandomCrop", "RandomCrop((14, 8), 1, True, {})", "targets"),
    ("RandomCrop with wide padding", "RandomCrop(32, padding=16, {})", "targets"),
    ("RandomEqualize", "Compose([Resize(40), RandomEqualize({})])", "images"),
    ("RandomErasing", "RandomErasing(0.8, {})", "targets"),
    ("RandomErasing with noise", "RandomErasing(0.9, value='random', {})", "targets"),
    ("RandomFlip", "RandomFlip('HW', {})", "targets"),
    ("RandomGrayscale", "RandomGrayscale(0.5, {})", "targets"),
    ("RandomHorizontalFlip", "RandomHorizontalFlip(swap_keypoints=[(0, 1)], {})", "targets"),
    ("RandomInvert", "RandomInvert({})", "targets"),
    ("RandomPosterize", "RandomPosterize(3, {})", "targets"),
    ("RandomResize", "Compose([RandomResize(8, 20, {}), CenterCrop(12)])", "targets"),
    (
        "RandomResizedCrop",
        "RandomResizedCrop(8, interpolation=transforms.InterpolationMode.BICUBIC, {})",
        "targets",
    ),
    ("RandomRotate90", "Compose([CenterCrop(10), RandomRotate90({})])", "targets"),
    ("RandomRotation", "RandomRotation(90, padding_mode='edge', {})", "targets"),
    ("RandomSolarize", "RandomSolarize(128, {})", "images"),
    ("RandomTranspose", "Compose([CenterCrop(10), RandomTranspose({})])", "targets"),
    ("RandomVerticalFlip", "RandomVerticalFlip({})", "targets"),
    ("Resize", "Resize(9, max_size=11)", "targets"),
    ("Resize nearest", "Resize((7, 20), 'nearest')", "images"),
    ("SanitizeBoundingBoxes", "SanitizeBoundingBoxes(5, 20, fields=['area'])", "instances"),
    (
        "SanitizeBoundingBoxes by visibility",
        "Compose([RandomCrop(9), SanitizeBoundingBoxes(min_visibility=0.4, fields='area')], {})",
        "instances",
    ),
    ("ScaleJitter", "Compose([ScaleJitter((12, 12), (0.5, 2), {}), CenterCrop(12)])", "targets"),
    ("TenCrop", "TenCrop(6, vertical_flip=True)", "images"),
    ("ToDtype", "transforms.ToDtype(torch.float32, scale=True)", "tensors"),
    ("ToImage", "transforms.ToImage()", "images"),
    ("ToTensor", "ToTensor(mask_dtype=torch.int64)", "targets"),
    (
        "ToTensor channels last",
        "ToTensor(dtype=torch.float64, memory_format=torch.channels_last)",
        "labels",
    ),
    ("Transform subclass", "Compose([RandomRoll({})])", "labels"),
    ("PadCrop subclass", "CifarCrop(5)", "targets"),
    ("TrivialAugmentWide", "TrivialAugmentWide({})", "targets"),
    ("Views", "Views([RandomCrop(8), RandomHorizontalFlip()], {})", "targets"),
]
GENERATORS = {
    "NumPy generator": "PadCrop(3, seed=np.random.Generator(np.random.PCG64(4)))",
    "torch generator": "PadCrop(3, seed=torch.Generator().manual_seed(4))",
}

# Each gives a plan for one sample, and one for a batch.
PLANS = {
    "pads": "Compose([PadCrop(3), RandomFlip('HW'), PadTo(multiple=5, anchor='random')])",
    "crops": "Compose([RandomCrop(10, 1), CenterCrop(9), Pad(1), RandomVerticalFlip()], seed=1)",
    "resizes": "Compose([Resize(20), RandomResizedCrop(8), RandomHorizontalFlip()])",
    "drawn sizes": "Compose([RandomResize(9, 20), ScaleJitter((12, 12), (1, 2)), RandomCrop(8)])",
    "turns": "Compose([CenterCrop(10), RandomRotate90(), RandomTranspose()])",
    "warps": "Compose([RandomAffine(30, (0.1, 0.1), (0.8, 1.2), 5), RandomRotation(40)])",
    "foreground": "ForegroundCrop(6, by_class=True)",
    "colours": "Compose([ColorJitter(0.4, 0.4, 0.4, 0.1), RandomGrayscale(0.5), RandomInvert(), "
    "RandomSolarize(128), RandomPosterize(4), RandomAutocontrast(), RandomEqualize()])",
    "filters": "Compose([GaussianBlur(3), RandomAdjustSharpness(2), Grayscale(3)])",
    "erasing": "Compose([Cutout(4), RandomErasing(0.9, value='random')])",
    "choices": "RandomChoice([RandomApply([PadCrop(2), RandomInvert()]), RandomRotation(20)])",
    "policies": "Compose([AutoAugment(), RandAugment(), TrivialAugmentWide()])",
    "tensors": "Compose([PadCrop(2), ToTensor(), Normalize(0.45, 0.23)])",
}
LIST_PLAN = "Compose([RandomCrop(10), RandomHorizontalFlip()], layout='NHWC').sample(PHOTOS[:3])"

MODULES = {
    "Pad": "nn.Pad(((1, 2), (0, 3)), 'reflect', axes=(-2, -1))",
    "Pad with fill": "nn.Pad(1, axes=(2, 3), fill=7)",
    "Pad with keywords": "nn.Pad(2, 'maximum', axes=(2, 3), stat_length=3)",
    "Augment": "after_forward(nn.Augment(Compose([PadCrop(2), RandomInvert()], seed=3)))",
    "Sequential": "torch.nn.Sequential(nn.Augment(RandomCrop(8, seed=1)), nn.Pad(1, axes=(2, 3)))",
}

_CIFAR = "transform=Compose([PadCrop(2), RandomHorizontalFlip()]), seed=3"
_CROP = "transform=RandomResizedCrop(8), seed=3"
LOADERS = {
    "arrays": f"Loader(IMAGES, LABELS, batch_size=3, {_CIFAR})",
    "arrays in order": f"Loader(IMAGES, LABELS, batch_size=3, shuffle=False, {_CIFAR})",
    "tensors": f"Loader(as_tensor(IMAGES), torch.arange(10), batch_size=3, {_CIFAR})",
    "no transform": "Loader(IMAGES, LABELS, batch_size=3, shuffle=True, seed=8)",
    "fixed steps": "Loader(IMAGES, batch_size=3, shuffle=False, transform=CenterCrop(8), seed=0)",
    "drop_last": f"Loader(IMAGES, LABELS, batch_size=3, drop_last=True, prefetch=2, {_CIFAR})",
    "indices": f"Loader(IMAGES, LABELS, batch_size=2, indices=[8, 1, 4, 5, 9], {_CIFAR})",
    "weights": f"Loader(IMAGES, LABELS, batch_size=3, weights=LABELS + 1, {_CIFAR})",
    "repeats": f"Loader(IMAGES, LABELS, batch_size=3, repeats=2, {_CIFAR})",
    "indices, weights and repeats": "Loader(IMAGES, LABELS, batch_size=2, indices=range(2, 9), "
    f"weights=LABELS % 3, repeats=3, {_CIFAR})",
    "rank 1 of 3": f"Loader(IMAGES, LABELS, batch_size=1, rank=1, world_size=3, {_CIFAR})",
    "uneven ranks": "Loader(IMAGES, LABELS, batch_size=1, rank=2, world_size=3, even=False, "
    f"{_CIFAR})",
    "alternating flips": "Loader(IMAGES, LABELS, batch_size=3, seed=1, "
    "transform=RandomHorizontalFlip(alternate=True))",
    "to tensors": "Loader(IMAGES, LABELS, batch_size=3, seed=1, device='cpu', "
    "transform=Compose([PadCrop(2), ToTensor(), Normalize(0.45, 0.23)]))",
    "targets": "Loader(IMAGES, MASKS, BOXES, LABELS, batch_size=3, seed=1, "
    "transform=RandomCrop(9, inputs=('image', 'mask', 'bboxes')))",
    "mixing": "Loader(IMAGES, LABELS, batch_size=4, seed=1, "
    "transform=Compose([PadCrop(2), CutMix(num_classes=10)]))",
    "views": "Loader(IMAGES, batch_size=3, seed=1, transform=Views([RandomCrop(8)] * 2))",
    "Lambda": "Loader(IMAGES, batch_size=3, seed=1, transform=Lambda(shift_values))",
    "list of one shape": f"Loader(list(IMAGES), LABELS, batch_size=3, {_CIFAR})",
    "list of photos": f"Loader(PHOTOS, LABELS, batch_size=3, {_CROP})",
    "tuples": f"Loader(list(zip(PHOTOS, range(10))), batch_size=3, {_CROP})",
    "dicts": f"Loader([targets(n) | dict(label=n) for n in range(10)], batch_size=3, {_CROP})",
    "folder": f"Loader(ImageFolder('photos'), batch_size=3, {_CROP})",
}
UNSEEDED_LOADER = "Loader(IMAGES, LABELS, batch_size=3, transform=PadCrop(2))"

DATA_SETS = {
    "folder": ("ImageFolder('photos')", "folder"),
    "folder with options": (
        "ImageFolder('photos', classes=['cat', 'dog', 'bee', 'ant'], mode='L', exif=False, "
        "max_size=64, cache=True)",
        "folder",
    ),
    "augmented": ("AugmentedDataset(list(zip(PHOTOS, range(10))), PadCrop(2))", "items_by_epoch"),
    "augmented at an epoch": (
        "at_epoch(AugmentedDataset([targets(n) for n in range(4)], RandomCrop(8), seed=6), 2)",
        "items_by_epoch",
    ),
    "augmented folder": (
        "at_epoch(AugmentedDataset(ImageFolder('photos'), RandomResizedCrop(8), seed=0), 1)",
        "items_by_epoch",
    ),
}

# Version 0.1.0 ran these and gave wrong results. They must open, whatever a call then does.
MISTAKES = {
    "padding that is a width": "RandomCrop(256, 256)",
    "scale that is a flag": "Normalize(0.45, 0.23, scale=True)",
    "scaled twice": "Compose([ToTensor(), Normalize(127.5, 127.5, scale=1)])",
    "never scaled": "Compose([transforms.ToDtype(torch.float32), Normalize(0.45, 0.23)])",
    "deviation in levels": "Normalize(0, 255)",
    "colour after Normalize": "Compose([Normalize(0.45, 0.23), RandomInvert(1)])",
    "Pad fill in levels": "Compose([ToTensor(), Pad(2, fill=114)])",
    "RandAugment fill in levels": "Compose([ToTensor(), RandAugment(fill=128)])",
    "RandomErasing value in levels": "Compose([ToTensor(), RandomErasing(value=128)])",
    "threshold as a fraction": "RandomSolarize(0.5, p=1)",
    "fill for others": "Pad(2, fill=dict(others=255))",
    "visibility of nothing": "SanitizeBoundingBoxes(min_visibility=0.5)",
    "visibility after a user's step": "Compose([RandomRoll(), "
    "SanitizeBoundingBoxes(min_visibility=0.5)])",
    "Augment around Normalize": "nn.Augment(Compose([PadCrop(4), Normalize(0.45, 0.23)]))",
    "Loader with a plain callable": "Loader(IMAGES, LABELS, batch_size=3, seed=0, "
    "transform=Compose([PadCrop(2), halve]))",
    "Loader of items with a plain callable": "Loader(PHOTOS, batch_size=3, seed=0, "
    "transform=Compose([RandomCrop(8), halve]))",
    "Loader with undeclared points": "Loader(IMAGES, POINTS, batch_size=3, seed=0, "
    "transform=RandomHorizontalFlip())",
    "Loader with an undeclared mask": "Loader(list(zip(IMAGES, MASKS)), batch_size=3, seed=0, "
    "transform=RandomResizedCrop(8))",
    "Loader without shuffle": "Loader(IMAGES, LABELS, batch_size=3, seed=0, "
    "transform=CenterCrop(8))",
    "Loader that mixes repeats": "Loader(IMAGES, LABELS, batch_size=2, repeats=2, seed=0, "
    "transform=MixUp(num_classes=10))",
    "Loader with a fill in levels": "Loader(IMAGES, batch_size=3, seed=0, "
    "transform=Compose([ToTensor(), PadCrop(2, fill=114)]))",
    "data set with a fill in levels": "AugmentedDataset(PHOTOS, "
    "Compose([ToTensor(), Pad(2, fill=114)]))",
}
MISTAKEN_PLANS = {
    "plan with a fill in levels": "Compose([ToTensor(), PadCrop(2, fill=114)]).sample(IMAGES[0])",
    "plan with padding that is a width": "RandomCrop(32, 32).sample(IMAGES[0])",
}
