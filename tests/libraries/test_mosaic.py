"""`Mosaic`, against pasting whole images on a larger canvas with NumPy."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors

import augpad
from augpad import Compose, Loader, Mosaic, SanitizeBoundingBoxes

HEIGHT, WIDTH, MARGIN = 20, 26, 40


def make_samples(sizes, seed=0):
    """Each pixel tells its sample, and each object's label tells that too. Some have no objects."""
    rng, samples = np.random.default_rng(seed), []
    for number, (height, width) in enumerate(sizes):
        image = rng.integers(0, 100, (height, width, 3), np.uint8)
        image[..., 0] = number
        count = number % 3
        starts = rng.integers(0, (width - 2, height - 2), (count, 2))
        boxes = np.hstack([starts, rng.integers(starts + 2, (width + 1, height + 1))]).astype(float)
        masks = np.zeros((count, height, width), np.uint8)
        for mask, (left, top, right, bottom) in zip(masks, boxes.astype(int), strict=True):
            mask[top:bottom, left:right] = 1
        sample = {"image": image, "mask": image[..., 1] + 1, "masks": masks, "bboxes": boxes}
        samples.append(sample | {"labels": 10 * number + np.arange(count), "name": f"{number}.jpg"})
    return samples


RAGGED = make_samples([(9, 30), (25, 8), (14, 14), (30, 31), (5, 6), (12, 17)])
ALIKE = make_samples([(12, 15)] * 5)


def columns(samples):
    return {name: [sample[name] for sample in samples] for name in samples[0]}


def centre_of(image, own):
    rows, columns = np.nonzero(image[..., 0] == own)
    return rows.max() + 1, columns.max() + 1


def expected(samples, number, centre):
    big = HEIGHT + 2 * MARGIN, WIDTH + 2 * MARGIN
    image, mask = np.full((*big, 3), 114, np.uint8), np.zeros(big, np.uint8)
    masks, boxes, labels = [], [], []
    for place in range(4):
        sample = samples[(number - place) % len(samples)]
        height, width = sample["mask"].shape
        top, left = centre[0] - height * (place < 2), centre[1] - width * (place % 2 == 0)
        region = np.s_[MARGIN + top : MARGIN + top + height, MARGIN + left : MARGIN + left + width]
        image[region], mask[region] = sample["image"], sample["mask"]
        masks.append(np.zeros((len(sample["masks"]), *big), np.uint8))
        masks[-1][:, *region] = sample["masks"]
        boxes.append(sample["bboxes"] + (left, top) * 2)
        labels.append(sample["labels"])
    canvas, whole = np.s_[MARGIN:-MARGIN, MARGIN:-MARGIN], np.concatenate(boxes)
    return {
        "image": image[canvas],
        "mask": mask[canvas],
        "masks": np.concatenate(masks)[:, *canvas],
        "bboxes": whole.clip(0, (WIDTH, HEIGHT) * 2),
        "labels": np.concatenate(labels),
        "name": samples[number]["name"],
    }, whole


def each_with_expected(samples, result):
    for number in range(len(samples)):
        own = {name: column[number] for name, column in result.items()}
        yield own, *expected(samples, number, centre_of(own["image"], number))


def mosaic(*later, **options):
    return Compose([Mosaic((HEIGHT, WIDTH), **options), *later], layout="NHWC")


@pytest.mark.parametrize("key", range(5))
def test_samples_of_any_size_meet_at_the_centre(key, executor):
    for own, wanted, _ in each_with_expected(RAGGED, mosaic()(**columns(RAGGED), key=key)):
        np.testing.assert_equal(own, wanted)


@pytest.mark.parametrize("sequence", [list, tuple])
def test_a_stacked_batch_stays_stacked(sequence):
    inputs = {name: sequence(column) for name, column in columns(ALIKE).items()}
    result = mosaic()(
        **inputs | {name: np.stack(inputs[name]) for name in ("image", "mask")}, key=1
    )
    assert (result["image"].shape, result["mask"].shape) == ((5, 20, 26, 3), (5, 20, 26))
    for own, wanted, _ in each_with_expected(ALIKE, result):
        np.testing.assert_equal(own, wanted)


def test_the_centre_is_uniform_in_the_middle_half():
    images = np.zeros((4, 2, 2, 3), np.uint8) + np.arange(4, dtype=np.uint8).reshape(4, 1, 1, 1)
    step = mosaic()
    rows, columns = np.transpose([centre_of(step(images, key=k)[0], 0) for k in range(400)])
    assert (set(rows), set(columns)) == (set(range(5, 16)), set(range(6, 21)))
    assert np.bincount(rows)[5:].min() > 15


@pytest.mark.parametrize("least", [0.3, 0.9])
def test_visibility_counts_what_the_canvas_cuts_off(least):
    step, dropped = mosaic(SanitizeBoundingBoxes(min_visibility=least)), 0
    for key in range(4):
        for own, wanted, whole in each_with_expected(RAGGED, step(**columns(RAGGED), key=key)):
            areas = [(x[:, 2:] - x[:, :2]).prod(1) for x in (wanted["bboxes"], whole)]
            stays = areas[0] / areas[1] >= least
            dropped += (~stays & (areas[0] > 0)).sum()
            for name in "bboxes", "labels", "masks":
                np.testing.assert_equal(own[name], wanted[name][stays])
    assert dropped


def test_other_forms_of_targets_give_the_same():
    given = columns(RAGGED)
    wanted = mosaic()(**given, key=2)
    sizes = [np.array(image.shape[1::-1] * 2) for image in given["image"]]
    yolo = [
        np.hstack([x[:, :2] + x[:, 2:], 2 * (x[:, 2:] - x[:, :2])]) / 2 for x in given["bboxes"]
    ]
    step = Compose([Mosaic((HEIGHT, WIDTH))], layout="NHWC", inputs={"bbox": "yolo"})
    objects = [
        [{"bbox": box.tolist(), "category": int(label)} for box, label in zip(*pair, strict=True)]
        for pair in zip(map(np.divide, yolo, sizes), given["labels"], strict=True)
    ]
    pictures, objects = step(list(map(Image.fromarray, given["image"])), objects, key=2)
    np.testing.assert_equal(list(map(np.asarray, pictures)), wanted["image"])
    for own, boxes, labels in zip(objects, wanted["bboxes"], wanted["labels"], strict=True):
        assert [each["category"] for each in own] == labels.tolist()
        x, y, w, h = (np.array([each["bbox"] for each in own]) * ((WIDTH, HEIGHT) * 2)).T
        np.testing.assert_allclose(
            np.c_[x - w / 2, y - h / 2, x + w / 2, y + h / 2], boxes, atol=1e-9
        )

    images = [tv_tensors.Image(image.transpose(2, 0, 1)) for image in given["image"]]
    targets = [
        {
            "boxes": tv_tensors.BoundingBoxes(
                s["bboxes"], format="XYXY", canvas_size=s["mask"].shape
            ),
            "masks": tv_tensors.Mask(s["masks"]),
            "labels": torch.tensor(s["labels"]),
            "image_id": number,
        }
        for number, s in enumerate(RAGGED)
    ]
    images, targets = Mosaic((HEIGHT, WIDTH), layout="NCHW")(images, targets, key=2)
    for number, (image, target) in enumerate(zip(images, targets, strict=True)):
        assert type(image) is tv_tensors.Image and target["boxes"].canvas_size == (HEIGHT, WIDTH)
        assert target["image_id"] == number
        np.testing.assert_equal(image.permute(1, 2, 0).numpy(), wanted["image"][number])
        for name, own in ("boxes", "bboxes"), ("masks", "masks"), ("labels", "labels"):
            np.testing.assert_equal(target[name].numpy(), wanted[own][number])


@pytest.mark.parametrize(("dtype", "grey"), [("uint16", 114 * 257), ("float32", 114 / 255)])
def test_the_default_fill_is_a_share_of_white(dtype, grey):
    result = Mosaic(16)(np.zeros((4, 2, 2, 3), dtype), key=0)
    assert np.unique(result).tolist() == pytest.approx([0, grey])


@pytest.mark.parametrize("step", [Mosaic(20, p=0.5), augpad.RandomApply([Mosaic(20)])])
def test_a_sample_that_is_left_out_keeps_its_size(step):
    inputs = columns(ALIKE) | {"image": np.stack(columns(ALIKE)["image"])}
    result = step(image=inputs["image"], bboxes=inputs["bboxes"], labels=inputs["labels"], key=2)
    left_out = [n for n, image in enumerate(result["image"]) if image.shape == (12, 15, 3)]
    assert 0 < len(left_out) < 5
    for name in result:
        np.testing.assert_equal(
            [result[name][n] for n in left_out], [inputs[name][n] for n in left_out]
        )
    cropped = Compose([step, augpad.RandomCrop(10)])(inputs["image"], key=3)
    assert cropped.shape == (5, 10, 10, 3)


def test_a_loader_uses_samples_again_in_a_short_last_batch():
    samples = [{name: x[name] for name in ("image", "bboxes", "labels")} for x in RAGGED[:5]]
    loader = Loader(samples, batch_size=4, transform=Mosaic((HEIGHT, WIDTH)), shuffle=False)
    full, short = loader
    for own, wanted, _ in each_with_expected(RAGGED[:4], full):
        np.testing.assert_equal(own, {name: wanted[name] for name in own})
    assert short["image"].shape == (1, 20, 26, 3) and short["labels"][0].tolist() == [40] * 4
    with pytest.raises(ValueError, match="batch_size of 4 or more"):
        Loader(samples, batch_size=3, transform=Mosaic(20))


def test_what_it_would_spoil_is_refused():
    given, step = columns(ALIKE), mosaic()
    images, boxes, labels = given["image"], given["bboxes"], given["labels"]
    formats = ["XYXY"] * 4 + ["XYWH"]

    def in_format(table, name):
        return tv_tensors.BoundingBoxes(table, format=name, canvas_size=(12, 15))

    for error, complaint, call in [
        (TypeError, "got only one", lambda: Mosaic(20)(images[0])),
        (TypeError, "got only one", lambda: step(images[:1])),
        (TypeError, "use CutMix or MixUp", lambda: step(np.stack(images), np.arange(5))),
        (ValueError, "must agree", lambda: step([*images, images[0].astype("u2")])),
        (ValueError, "must agree", lambda: step([*images, images[0][..., :1]])),
        (
            ValueError,
            "row in 'labels'",
            lambda: step(image=images, bboxes=boxes, labels=labels[::-1]),
        ),
        (ValueError, "fields=", lambda: step(image=images, bboxes=boxes, category_ids=labels)),
        (
            ValueError,
            "only a NoneType",
            lambda: step(image=images, bboxes=boxes, labels=[*labels[:4], None]),
        ),
        (
            ValueError,
            "only a int",
            lambda: step(image=images, bboxes=boxes, labels=[*labels[:4], 1]),
        ),
        (
            ValueError,
            "type and format",
            lambda: step(image=images, bboxes=[*boxes[:4], boxes[4].tolist()]),
        ),
        (
            ValueError,
            "XYWH",
            lambda: step(image=images, bboxes=list(map(in_format, boxes, formats))),
        ),
        (TypeError, "use CutMix", lambda: step(image=images, labels=np.eye(5, 3))),
        (
            ValueError,
            "the same labels_getter",
            lambda: augpad.RandomChoice([Mosaic(9), Mosaic(9, fields="w")]),
        ),
        (ValueError, "height and the width", lambda: Mosaic((4, 4, 4))),
    ]:
        with pytest.raises(error, match=complaint):
            call()
    named = mosaic(fields=["category_ids"])(image=images, bboxes=boxes, category_ids=labels, key=0)
    assert named["category_ids"][4].tolist() == [40, 20, 21, 10]


def test_a_batch_without_objects_may_have_none_or_empty_lists():
    images = columns(ALIKE)["image"]
    for empty in [], None:
        result = mosaic()(image=images, bboxes=[empty] * 5, labels=[empty] * 5, key=0)
        assert result["bboxes"] == result["labels"] == [empty] * 5


@pytest.mark.parametrize("step", [Mosaic(16), augpad.RandomHorizontalFlip()])
def test_the_first_sample_may_have_a_bare_empty_array(step):
    image, rows = np.zeros((8, 8, 3), np.uint8), [([], []), *[([[2.0, 2, 6, 6]], [1])] * 3]
    items = [{"image": image, "bboxes": np.array(x), "labels": np.array(y)} for x, y in rows]
    (batch,) = Loader(items, batch_size=4, transform=step, shuffle=False)
    direct = Compose([step], layout="NHWC")(**columns(items))
    for result in batch, direct:
        assert [len(boxes) for boxes in result["bboxes"]] == list(map(len, result["labels"]))
        assert len(result["bboxes"][1]) == (3 if isinstance(step, Mosaic) else 1)


def test_a_loader_may_have_pil_images_of_one_size_and_then_of_several():
    items = [Image.new("RGB", (8, height)) for height in (8, 8, 8, 8, 8, 9, 10, 11)]
    loader = Loader(items, batch_size=4, transform=Mosaic(16), shuffle=False)
    assert [images.shape for _ in range(2) for (images,) in loader] == [(4, 16, 16, 3)] * 4


def test_stacked_tv_tensors_keep_their_roles():
    pair = (
        tv_tensors.Image(torch.zeros(3, 4, 4, dtype=torch.uint8)),
        tv_tensors.Mask(torch.ones(4, 4, dtype=torch.uint8)),
    )
    step = Mosaic(16, mask_fill=255)
    ((images, masks),) = Loader([pair] * 4, batch_size=4, transform=step, shuffle=False)
    assert images.unique().tolist() == [0, 114] and torch.equal(masks == 255, images[:, 0] == 114)


def test_one_label_for_the_image_is_refused_beside_boxes_too():
    call = {
        "image": np.zeros((4, 8, 8, 3), "u1"),
        "bboxes": [[[2, 2, 6, 6]]] * 4,
        "labels": [0, 1, 2, 3],
    }
    with pytest.raises(ValueError, match="labels_getter=None"):
        Mosaic(16)(**call)
    assert Mosaic(16, labels_getter=None)(**call)["labels"] == [0, 1, 2, 3]


@pytest.mark.parametrize("named", range(2))
def test_the_fields_of_one_step_hold_for_the_others(named):
    given, names = columns(RAGGED), [None, None]
    names[named] = ["w"]
    steps = [
        Mosaic(20, fields=names[0]),
        augpad.CenterCrop(9),
        SanitizeBoundingBoxes(fields=names[1]),
    ]
    for key in range(3):
        result = Compose(steps, layout="NHWC")(**given, w=given["labels"], key=key)
        np.testing.assert_equal(result["w"], result["labels"])


def test_the_default_fill_is_opaque():
    (picture, *_) = Mosaic(16, layout="NHWC")([Image.new("RGBA", (2, 2))] * 4, key=0)
    assert picture.getpixel((0, 0)) == (114, 114, 114, 255)
