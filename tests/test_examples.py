import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from annotation_files import coco_as_yolo
from PIL import Image

EXAMPLES = Path(__file__).parents[1] / "examples"
TRAIN = EXAMPLES / "train_cifar.py"
TINY = "--subset=256", "--test-subset=100", "--width=4", "--epochs=2", "--device=cpu"


@pytest.fixture
def cifar(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import cifar

    return cifar


@pytest.fixture
def train(cifar, cifar_folder, capsys):
    import train_cifar

    def run(*arguments):
        train_cifar.train(train_cifar.parse([f"--data={cifar_folder}", *TINY, *arguments]), "cpu")
        return re.findall(r"epoch \d+: loss [\d.]+, test accuracy [\d.]+%", capsys.readouterr().out)

    return run


@pytest.mark.parametrize("pipeline", ["loader", "dataloader", "torchvision", "none"])
def test_a_resumed_run_equals_an_unbroken_one(pipeline, train, tmp_path):
    options = f"--pipeline={pipeline}", f"--checkpoint={tmp_path / 'run.pt'}"
    unbroken = train(options[0])
    assert len(unbroken) == 2
    assert train(*options, "--stop-after=1") + train(*options) == unbroken
    with pytest.raises(SystemExit, match="is of the run"):
        train(*options, "--width=8")


def test_training_on_two_processes(torchrun, cifar_folder):
    assert torchrun(TRAIN, "--data", cifar_folder, *TINY).count("test accuracy") == 2


def test_both_layouts_hold_the_same_data(cifar, cifar_folder):
    binary, pickled = (
        cifar.read(folder, False) for folder in sorted(cifar_folder.glob("cifar-10-*"))
    )
    assert all(map(np.array_equal, binary, pickled))


@pytest.mark.parametrize("name", ["test.bin", "test"])
def test_cifar_100_and_a_truncated_file(name, cifar, tmp_path):
    records = np.random.default_rng(0).integers(100, size=(10_000, 3074), dtype="u1")
    content = pickle.dumps({"data": records[:, 2:], "fine_labels": records[:, 1].tolist()})
    content = content if name == "test" else records.tobytes()
    (tmp_path / name).write_bytes(content)
    images, labels = cifar.read(tmp_path, False, 100)
    assert np.array_equal(labels, records[:, 1]) and images[5, 0, 1, 2] == records[5, 2 + 2049]
    (tmp_path / name).write_bytes(content[: 3074 * 9000])
    with pytest.raises(SystemExit, match="truncated"):
        cifar.read(tmp_path, False, 100)


def test_a_failed_download_says_what_to_do(cifar, tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise OSError("no route")

    monkeypatch.setattr("torchvision.datasets.cifar.download_and_extract_archive", offline)
    with pytest.raises(SystemExit, match=r"no route.*--data"):
        cifar.download(tmp_path)


@pytest.mark.parametrize("source", [None, "photos/16bit.MM.cropped.tif", "cifar"])
def test_the_demo(source, python, request, tmp_path):
    arguments = [request.getfixturevalue("real_data") / source] if source else []
    if source == "cifar":
        arguments = [request.getfixturevalue("cifar_folder")]
    assert "x faster" in python(EXAMPLES / "demo.py", *arguments)
    assert (tmp_path / "out" / "demo.png").exists()


def test_the_pipeline_without_torch(python, real_data):
    output = python(
        "-X", "importtime", EXAMPLES / "numpy_opencv.py", *real_data.glob("photos/hopper*.jpg")
    )
    assert "float32 (8, 64, 64, 3)" in output and " torch\n" not in output


@pytest.mark.parametrize(
    ("script", "files", "size"),
    [
        ("voc_segmentation", ["voc/JPEGImages", "voc/SegmentationClass"], (800, 800)),
        ("coco_detection", ["coco/person_keypoints.json", "coco"], (1072, 536)),
        ("coco_keypoints", ["coco/person_keypoints.json", "coco"], (1920, 960)),
        ("pad_predict_undo", ["coco/000000000785.jpg"], (640, 425)),
        ("top_down_pose", ["coco/person_keypoints.json", "coco"], (768, 896)),
        (
            "beside_albumentations",
            ["voc/JPEGImages/2011_000003.jpg", "voc/SegmentationClass/2011_000003.png"],
            (2048, 1024),
        ),
        ("tiled_zarr", ["coco/000000000785.jpg"], (1920, 640)),
    ],
)
def test_the_scripts_for_annotated_photos(script, files, size, python, real_data, tmp_path):
    paths = [real_data / "annotated" / file for file in files]
    python(EXAMPLES / f"{script}.py", *paths, "--out=picture.png")
    assert Image.open(tmp_path / "picture.png").size == size


@pytest.mark.parametrize("preset", ["hflip", "lsj", "multiscale", "ssd", "ssdlite"])
def test_the_detector_trains_with_each_preset(preset, real_data, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    import train_detector

    coco = real_data / "annotated" / "coco"
    epochs = 150 if preset == "hflip" else 3
    options = f"--preset={preset}", f"--epochs={epochs}", "--side=128"
    train_detector.main([str(coco / "person_keypoints.json"), str(coco), *options])
    *_, loss, precision = map(float, re.findall(r"(?:loss|AP50) (\S+)", capsys.readouterr().out))
    assert 0 < loss < 10 and (precision > 0.5 or preset != "hflip")


def test_yolos_recipe_ends_without_the_mosaic(python, real_data, tmp_path):
    data = coco_as_yolo(real_data / "annotated" / "coco", tmp_path / "data", copies=8)
    output = python(EXAMPLES / "yolo_recipe.py", data, "--size=256", "--batch-size=8")
    *with_mosaic, last = map(float, re.findall(r"([\d.]+) objects", output))
    assert min(with_mosaic) > 3 >= last > 2
    assert Image.open(tmp_path / "overlays.png").size == (1088, 816)


def test_a_timm_model_is_fine_tuned_on_a_folder(python, real_data, tmp_path):
    for folder in sorted((real_data / "imagenet").glob("n*"))[::30]:
        shutil.copytree(folder, tmp_path / "photos" / folder.name)
    options = "--validation=photos", "--epochs=12", "--batch-size=4"
    output = python(EXAMPLES / "finetune.py", "photos", *options)
    assert float(re.findall(r"accuracy ([\d.]+)%", output)[-1]) > 70


def test_the_recipe_for_scans(python, tmp_path):
    output = python(EXAMPLES / "nifti_patches.py", "--patch=24")
    assert output.count("float32 (2, 1, 24, 24, 24), masks (2, 24, 24, 24) with classes [0 1]") == 2
    assert (tmp_path / "patches.png").exists()


def test_the_gpu_report_can_be_rehearsed_on_a_cpu(python, cifar_folder, tmp_path):
    script = EXAMPLES.parent / "benchmarks" / "gpu_report.py"
    output = python(script, "--rehearse", f"--data={cifar_folder}", "--logs=logs")
    assert output.count(": passed") == 3 and "Recipe: SimCLR with blur, 4x3x256x256" in output
    assert "`CutMix`, 4x3x256x256" in (tmp_path / "logs" / "times.log").read_text("utf-8")
    assert "no CUDA device" in python(script, fails=True, CUDA_VISIBLE_DEVICES="")
