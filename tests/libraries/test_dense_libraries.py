"""Foreground crops, sanitising, flow, mask casts and fixed crops, with other libraries."""

import json
from xml.etree import ElementTree

import albumentations as A
import cv2
import numpy as np
import pytest
import torch
from albumentations.pytorch import ToTensorV2
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2
from versions import needs_keypoints, needs_todays_torchvision

import augpad
import augpad.nn
from augpad import Compose, ForegroundCrop, SanitizeBoundingBoxes, ToTensor

PAIR = ("image", "mask")


# ForegroundCrop ----------------------------------------------------------------------------------


@pytest.mark.parametrize("by_class", [False, True])
def test_every_kind_of_mask_gives_the_same_crop(by_class, executor):
    mask = np.zeros((70, 90), "u1")
    mask[5:9, 60:80], mask[50, 3], mask[30:40] = 1, 2, 255
    places = np.arange(mask.size).reshape(mask.shape)
    steps = [augpad.Resize(100), ForegroundCrop(9, ignore=255, by_class=by_class)]
    crop, tensor = Compose(steps, inputs=PAIR), torch.tensor(mask)
    others = [Image.fromarray(mask).convert("P"), tv_tensors.Mask(tensor[None]), tensor.long()]
    others += [tensor.bfloat16(), tensor.to(torch.uint16), tensor.half().requires_grad_()]
    for key in range(3):
        for other in others:
            assert np.array_equal(crop(places, other, key=key)[0], crop(places, mask, key=key)[0])


def test_a_foreground_crop_of_jax_arrays_and_after_to_tensor():
    import jax
    import jax.numpy as jnp

    mask = np.zeros((20, 30), "u1")
    mask[17, 4] = 3
    assert ForegroundCrop(1, by_class=True)(mask=jnp.asarray(mask))["mask"].tolist() == [[3]]
    with pytest.raises(RuntimeError, match="reads the values of an input"):
        jax.jit(lambda mask: ForegroundCrop(1)(mask=mask, key=0))(mask)
    late = Compose([ToTensor(mask_dtype=torch.int64), ForegroundCrop(1)], inputs=PAIR)
    for _ in range(2):
        assert late(mask, mask)[1].tolist() == [[3]]


def test_a_foreground_crop_leaves_a_compiled_graph_and_refuses_a_trace():
    crop, masks = ForegroundCrop(1, inputs=PAIR), torch.eye(25).reshape(25, 5, 5)
    mix = augpad.MixUp(layout="NHW")  # after whose graph break torch skips the loop over stages
    torch.compile(lambda x: mix(x + 1, torch.eye(25))[0], backend="eager")(masks)
    compiled = torch.compile(lambda x, mask: crop(x + 1, mask)[0] * 2, backend="eager")
    assert [compiled(mask, mask).item() for mask in masks[::6]] == [4] * 5
    with pytest.raises(RuntimeError, match="reads the values of an input"):
        torch.vmap(crop, randomness="same")(masks, masks)


# SanitizeBoundingBoxes ---------------------------------------------------------------------------


@needs_todays_torchvision
@pytest.mark.parametrize("form", ["XYXY", "XYWH", "CXCYWH"])
@pytest.mark.parametrize("dtype", [torch.int64, torch.float32])
@pytest.mark.parametrize("thresholds", [(), (8,), (4, 120)])
def test_it_is_torchvisions_clamping_and_sanitising(form, dtype, thresholds):
    numbers = torch.randint(-1, 12, (300, 4), generator=torch.Generator().manual_seed(0)) * 4
    target = {
        "boxes": tv_tensors.BoundingBoxes(numbers.to(dtype), format=form, canvas_size=(36, 40)),
        "labels": torch.arange(300),
        "masks": tv_tensors.Mask(torch.arange(300).reshape(-1, 1, 1).expand(-1, 36, 40)),
        "classes": tv_tensors.Mask(torch.ones(1, 36, 40)),
    }
    image = torch.zeros(3, 36, 40)
    ours = SanitizeBoundingBoxes(*thresholds)(image, target)[1]
    theirs = v2.SanitizeBoundingBoxes(*thresholds)(v2.ClampBoundingBoxes()(image, target))[1]
    assert 0 < len(ours["labels"]) < 300 and vars(ours["boxes"]) == vars(theirs["boxes"])
    for name in target:
        assert type(ours[name]) is type(theirs[name]) and torch.equal(ours[name], theirs[name])


@pytest.mark.parametrize(
    "steps",
    [
        [v2.CenterCrop((10, 6)), v2.ColorJitter(0.5), v2.Resize((20, 30))],
        [A.Crop(2, 0, 8, 10), A.HorizontalFlip(p=1), A.Resize(5, 5)],
        [ToTensor(), augpad.RandomApply([v2.CenterCrop((10, 6))], p=1)],
        [v2.Compose([v2.ColorJitter(0.5), v2.CenterCrop((10, 6)), v2.RandomZoomOut()])],
        [A.Compose([A.CenterCrop(10, 6), A.OneOf([A.Blur(3), A.ToGray()]), ToTensorV2()])],
        [augpad.CenterCrop((10, 6)), A.Compose([A.LongestMaxSize(20), A.PadIfNeeded(20, 20)])],
        [v2.Pad((-4, 0, 0, 0)), v2.Compose([v2.ScaleJitter((20, 20), (1, 2)), v2.Pad(3)])],
        [v2.RandomApply([augpad.CenterCrop((10, 6)), augpad.ColorJitter(0.5)], p=1)],
        [augpad.transforms.ToImage(), v2.CenterCrop((10, 6)), v2.ToDtype(torch.float32)],
        [torch.nn.Sequential(augpad.nn.Augment(augpad.CenterCrop((10, 6))), v2.Resize(30))],
        [A.Compose([A.D4()], A.BboxParams("pascal_voc")), augpad.CenterCrop((10, 6))],
    ],
)
def test_visibility_counts_the_crops_of_other_libraries(steps):
    call = {"image": np.zeros((10, 10, 3), "u1"), "bboxes": np.array([[0.0, 0, 10, 10]])}
    for least, count in (0.6, 1), (0.61, 0):
        result = Compose([*steps, SanitizeBoundingBoxes(min_visibility=least)])(**call)
        assert len(result["bboxes"]) == count


@pytest.mark.parametrize(
    "step",
    [
        v2.RandomAffine(0, scale=(2, 2)),
        v2.RandomPerspective(p=0),
        v2.RandomResizedCrop(8),
        v2.Compose([v2.CenterCrop(8), v2.Resize(20)]),
        v2.Compose([v2.Pad(-1), v2.Resize(20)]),
        v2.RandomApply([augpad.RandomRotation(20)], p=0),
        v2.SanitizeBoundingBoxes(),
        A.Rotate(p=0),
        A.OneOf([A.HorizontalFlip(), A.ElasticTransform()], p=0),
        A.Compose([A.HorizontalFlip()], A.BboxParams("pascal_voc")),
    ],
    ids=lambda step: type(step).__name__,
)
@pytest.mark.parametrize("boxes", [[[4.0, 4, 5, 5]], []])
def test_visibility_is_refused_after_a_step_whose_share_is_unknown(step, boxes):
    transform = Compose([augpad.Pad(-1), step, SanitizeBoundingBoxes(min_visibility=0.3)])
    with pytest.raises(ValueError, match=f"cannot know how much.* after {type(step).__name__} "):
        transform(image=np.zeros((12, 12, 3), "u1"), bboxes=np.reshape(boxes, (-1, 4)))


@pytest.mark.parametrize("step", [v2.Resize(20), A.Resize(20, 20), v2.RandomHorizontalFlip(1)])
def test_a_part_outside_the_image_counts_whoever_clips_it(step):
    call = {"image": np.zeros((10, 10, 3), "u1"), "bboxes": np.array([[-4.0, 0, 6, 10]])}
    for least, count in (0.6, 1), (0.61, 0):
        result = Compose([step, SanitizeBoundingBoxes(min_visibility=least)])(**call)
        assert len(result["bboxes"]) == count


@needs_keypoints
def test_boxes_that_are_never_clamped_stay_whole_and_are_judged_by_what_shows():
    numbers = [[0, 0, 10, 10], [0, 0, 4, 4]]
    options = {"format": "XYXY", "canvas_size": (10, 10), "clamping_mode": None}
    call = torch.zeros(3, 10, 10), tv_tensors.BoundingBoxes(numbers, **options)
    steps = [augpad.Pad((-4, 0, 0, 0)), augpad.Lambda(torch.clone), augpad.Pad(0)]
    for least, left in (0, [[-4, 0, 6, 10]]), (0.6, [[-4, 0, 6, 10]]), (0.61, []):
        transform = Compose([*steps, SanitizeBoundingBoxes(min_visibility=least)])
        assert transform(*call)[1].tolist() == left


def test_the_yolo_box_on_an_edge_is_clipped_and_kept():
    transform = Compose([ToTensor(), SanitizeBoundingBoxes()], inputs={"bboxes": "yolo"})
    result = transform(image=np.zeros((60, 80, 3), "u1"), bboxes=[[0.75, 0.5, 0.500001, 0.2]])
    ((x, y, width, height),) = np.asarray(result["bboxes"]).tolist()
    assert x + width / 2 == pytest.approx(1, abs=1e-7) and (y, height) == pytest.approx((0.5, 0.2))


def real_boxes(folder):
    """Each photo's width and height, with its boxes' corners."""
    for file in sorted(folder.glob("voc/Annotations/*.xml")):
        tree, names = ElementTree.parse(file), ("xmin", "ymin", "xmax", "ymax")
        boxes = [[float(box.findtext(n)) for n in names] for box in tree.iter("bndbox")]
        yield [int(tree.findtext(f"size/{side}")) for side in ("width", "height")], np.array(boxes)
    coco = json.loads((folder / "coco" / "person_keypoints.json").read_bytes())
    for photo in coco["images"]:
        boxes = np.array([a["bbox"] for a in coco["annotations"] if a["image_id"] == photo["id"]])
        boxes[:, 2:] += boxes[:, :2]
        yield [photo["width"], photo["height"]], boxes


@pytest.mark.parametrize("role", ["bboxes", "xywh", "cxcywh", "yolo"])
@pytest.mark.parametrize(
    ("dtype", "error"),
    [("float64", 1e-9), ("float32", 1e-6), ("float16", 1e-3), ("bfloat16", 8e-3)],
)
@pytest.mark.parametrize("decimals", [3, 6])
def test_real_boxes_at_each_edge_stay_in_any_format(role, dtype, error, decimals, real_data):
    from torchvision.ops import box_convert

    form = {"bboxes": "xyxy", "yolo": "cxcywh"}.get(role, role)
    transform = Compose([ToTensor(), SanitizeBoundingBoxes(min_visibility=1)], inputs={"b": role})
    for size, own in real_boxes(real_data / "annotated"):
        own = own / (size * 2)
        corners = np.vstack([own, own - np.tile(own[:, :2], 2), own + np.tile(1 - own[:, 2:], 2)])
        in_file = box_convert(torch.tensor(corners), "xyxy", "cxcywh").round(decimals=decimals)
        scale = torch.tensor([1] * 4 if role == "yolo" else size * 2)
        boxes = (box_convert(in_file, "cxcywh", form) * scale).to(getattr(torch, dtype))
        result = transform(image=np.zeros((*size[::-1], 3), "u1"), b=boxes)["b"]
        assert result.shape == boxes.shape and result.dtype == boxes.dtype
        found = box_convert(result.double() / scale, form, "xyxy")
        assert -error <= found.min() and found.max() <= 1 + error
        np.testing.assert_allclose(found, corners, atol=10**-decimals + error)


def test_clipping_keeps_the_library_and_the_gradients():
    import jax.numpy as jnp

    image, numbers = np.zeros((10, 10, 3), "u1"), [[-1.0, 2, 5, 14]]
    result = SanitizeBoundingBoxes()(image=image, bboxes=jnp.asarray(numbers))["bboxes"]
    assert isinstance(result, jnp.ndarray) and result.tolist() == [[0, 2, 5, 10]]
    boxes = torch.tensor(numbers, requires_grad=True)
    SanitizeBoundingBoxes()(image=image, bboxes=boxes)["bboxes"].sum().backward()
    assert boxes.grad.tolist() == [[0, 1, 1, 0]]


def test_a_named_map_of_classes_stays_beside_one_box():
    mask = tv_tensors.Mask(torch.ones(1, 8, 8))
    target = {"boxes": torch.zeros(1, 4), "masks": mask, "semantic_mask": mask, "mask": mask}
    result = SanitizeBoundingBoxes()(torch.zeros(3, 8, 8), target)[1]
    assert [len(result[name]) for name in target] == [0, 0, 1, 1]


def test_masks_in_a_store_are_read():
    import zarr

    masks = zarr.array(np.arange(2 * 4 * 4).reshape(2, 4, 4) == 30)
    result = SanitizeBoundingBoxes()(masks=masks, bboxes=[[0, 0, 0, 0], [2, 3, 3, 4]])
    assert np.array_equal(result["masks"], masks[1:])
    assert ForegroundCrop(1)(masks=masks)["masks"].tolist() == [[[False]], [[True]]]


def test_sanitising_keeps_gradients_and_a_loader_gives_tensors():
    boxes = torch.tensor([[0.0, 0, 2, 2], [3, 3, 7, 7]], requires_grad=True)
    steps = [augpad.CenterCrop(4), SanitizeBoundingBoxes(min_visibility=0.5)]
    Compose(steps)(image=torch.zeros(3, 8, 8), bboxes=boxes)["bboxes"].sum().backward()
    assert boxes.grad.tolist() == [[0, 0, 0, 0], [1, 1, 0, 0]]
    items = [(Image.new("RGB", (8, 8)), boxes.detach().numpy(), np.array([4, 5]))] * 2
    transform = Compose([*steps, ToTensor()], inputs=("image", "bboxes", None))
    ((images, moved, labels),) = augpad.Loader(
        items, batch_size=2, shuffle=False, transform=transform
    )
    assert images.shape == (2, 3, 4, 4) and [each.tolist() for each in labels] == [[5], [5]]
    assert [each.tolist() for each in moved] == [[[1, 1, 4, 4]]] * 2


# Flow --------------------------------------------------------------------------------------------


def frames_and_flow():
    """Each frame shows its scene's coordinates, so that a match can be measured in pixels."""
    second = np.stack([*np.mgrid[:48, :64][::-1], np.full((48, 64), 64)], -1).astype("f4") / 64
    flow = np.stack([4 + second[..., 1], second[..., 0] - 3], -1)
    return second + np.pad(flow, [(0, 0), (0, 0), (0, 1)]) / 64, second, flow


@needs_keypoints
@pytest.mark.parametrize(
    "step",
    [
        v2.RandomHorizontalFlip(1),
        v2.Resize((96, 100)),
        v2.RandomResizedCrop((50, 70), (0.4, 1)),
        v2.RandomAffine((20, 160), None, (1, 1.4), 15, v2.InterpolationMode.BILINEAR),
        v2.RandomRotation((20, 160), v2.InterpolationMode.BILINEAR, expand=True),
        v2.Compose([v2.RandomVerticalFlip(1), v2.RandomApply([v2.Pad(5, (0.5, 0.2, 0))], p=1)]),
        A.Transpose(p=1),
        A.Compose([A.D4(), A.Resize(90, 70), A.Affine(rotate=(20, 70), scale=1.2, p=1)]),
        A.Rotate((30, 150), p=1),
        A.RandomResizedCrop((80, 50), (0.4, 1)),
        augpad.RandomRotation((20, 160), "bilinear"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_the_flow_warps_one_frame_into_the_other(step):
    transform = Compose([step], inputs=("image", "image", "flow"))
    for key in range(3):
        first, second, flow = transform(*frames_and_flow(), key=key)
        ys, xs = np.indices(first.shape[:2], "f4")
        warped = cv2.remap(second, xs + flow[..., 0], ys + flow[..., 1], cv2.INTER_LINEAR)
        is_seen = (first[..., 2] > 0.999) & (warped[..., 2] > 0.999)
        assert flow.dtype == np.float32 and is_seen.mean() > 0.3
        assert np.quantile(abs(warped - first)[is_seen], 0.95) * 64 < 0.1


@needs_keypoints
def test_foreign_steps_give_flow_no_fill_and_no_new_values(batch):
    flows = np.tile(np.float32([5, 3]), (12, 32, 32, 1))
    steps = [
        v2.Pad(1, 200),
        v2.ColorJitter(0.5),
        v2.ToDtype({tv_tensors.Mask: torch.int64, "others": None}),
    ]
    steps += [A.Compose([A.Pad(1, fill=9, fill_mask=255), A.InvertImg(p=1)]), v2.ToImage()]
    flipped = Compose([*steps, v2.RandomHorizontalFlip(1)], inputs=("image", "flow"))(batch, flows)
    expected = np.pad(flows * np.float32([-1, 1]), [(0, 0), (2, 2), (2, 2), (0, 0)])
    assert type(flipped[1]) is torch.Tensor and np.array_equal(
        flipped[1].permute(0, 2, 3, 1), expected
    )
    steps = [ToTensorV2(), augpad.RandomVerticalFlip(1)]
    _, flow = Compose(steps, inputs=("image", "flow"))(batch[0], flows[0])
    assert flow.unique().tolist() == [-3, 5]


@pytest.mark.parametrize(
    "step",
    [
        v2.RandomPerspective(p=0),
        v2.RandAugment(),
        v2.Pad(2, padding_mode="reflect"),
        A.OneOf([A.HorizontalFlip(), A.ElasticTransform()]),
        A.Rotate(border_mode=cv2.BORDER_REFLECT_101),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_foreign_step_that_would_spoil_flow_is_refused(step):
    with pytest.raises(TypeError, match="cannot move the flow"):
        Compose([step], inputs=("image", "image", "flow"))(*frames_and_flow())


def test_flow_becomes_a_tensor_and_has_gradients(image):
    flow = np.tile(np.float32([5, 3]), (32, 32, 1))
    steps = [augpad.Resize((32, 64)), augpad.RandomHorizontalFlip(1)]
    roles = ("image", "flow")
    _, tensor = Compose([*steps, ToTensor(mask_dtype=torch.int64)], inputs=roles)(image, flow)
    assert tensor.shape == (2, 32, 64) and tensor[:, 0, 0].tolist() == [-10, 3]
    transform = Compose([*steps, augpad.Pad(3, padding_mode="reflect")], inputs="flow")
    leaf = torch.tensor(flow).permute(2, 0, 1).requires_grad_()
    torch.testing.assert_close(transform(leaf), transform(leaf.detach()))
    Compose(steps, inputs="flow")(leaf).sum().backward()
    assert leaf.grad[:, 9, 9].tolist() == [-4, 2]


# ToTensor(mask_dtype=...) ------------------------------------------------------------------------


@pytest.mark.parametrize("have", ["?", "u1", ">i2", "i8", "f4"])
@pytest.mark.parametrize("want", ["int64", "uint8", "bool", "float32", "float64", "bfloat16"])
def test_masks_are_cast_as_torch_casts_them(have, want, image, executor):
    mask, want = image[..., 0].astype(have), getattr(torch, want)
    steps = [augpad.Resize(40), augpad.RandomCrop(44, 3, mask_fill=1)]
    call = {"image": image, "mask": mask, "masks": np.stack([mask] * 2), "key": 0}
    plain = Compose([*steps, ToTensor()])(**call)
    cast = Compose([*steps, ToTensor(mask_dtype=want)])(**call)
    assert torch.equal(cast["image"], plain["image"])
    for name in "mask", "masks":
        assert cast[name].dtype == want and torch.equal(cast[name], plain[name].to(want))


def test_a_palette_mask_keeps_its_classes_and_a_wrong_dtype_is_refused(image):
    mask = Image.fromarray(image[..., 0]).convert("P")
    _, cast = ToTensor(mask_dtype=torch.int64, inputs=PAIR)(image, mask)
    assert cast.dtype == torch.int64 and np.array_equal(cast, image[..., 0])
    with pytest.raises(TypeError, match=r"mask_dtype must be a real torch\.dtype"):
        ToTensor(mask_dtype=np.int64)


# FiveCrop and TenCrop ----------------------------------------------------------------------------


@pytest.mark.parametrize("size", [5, [6], (4, 7), (11, 14), (8, 3)])
@pytest.mark.parametrize(
    ("name", "more"), [("FiveCrop", ()), ("TenCrop", ()), ("TenCrop", (True,))]
)
def test_the_crops_are_torchvisions(size, name, more, executor):
    batch = torch.arange(2 * 3 * 11 * 14).reshape(2, 3, 11, 14)
    ours, theirs = (getattr(library, name)(size, *more) for library in (augpad, v2))
    for given in batch, Image.fromarray(batch[0, 0].byte().numpy()):
        assert type(ours(given)) is tuple
        for view, expected in zip(ours(given), theirs(given), strict=True):
            assert type(view) is type(expected) and np.array_equal(view, expected)


def test_targets_and_later_steps_follow_each_crop(batch):
    crops = augpad.TenCrop(8, swap_keypoints=[(0, 1)])
    result = crops(image=batch[0], mask=batch[0, ..., 0], keypoints=[[1, 2], [30, 3]], label=4)
    assert result["label"] == 4 and result["keypoints"][5] == [[1, 3], [30, 2]]
    assert np.array_equal(np.stack(result["image"])[..., 0], result["mask"])
    transform = Compose([augpad.Resize(16), augpad.FiveCrop(8), ToTensor()])
    loader = augpad.Loader(batch, range(12), batch_size=12, shuffle=False, transform=transform)
    ((views, labels),) = loader
    assert torch.stack(views).shape == (5, 12, 3, 8, 8) and labels.shape == (12,)
    with pytest.raises(
        ValueError, match=r"FiveCrop\(size=40\) cannot take 40x40 crops from a 32x32"
    ):
        augpad.FiveCrop(40)(batch)
