"""Imports, exits and files in a program that uses torch and Pillow."""

import numpy as np
import pytest
from oracle import assert_same
from PIL import Image, ImageOps

import augpad


def test_calls_while_libraries_are_imported_and_while_python_exits(python):
    code = """
        import threading, time
        import numpy as np, augpad

        image, calls = np.zeros((32, 32, 3), np.uint8), []

        def use_arrays():
            while True:
                steps = [augpad.PadCrop(4), augpad.Lambda(np.copy), augpad.Cutout(4, seed=0)]
                loader = augpad.Loader([(image, 0)] * 2, batch_size=2, prefetch=1,
                                       transform=augpad.Compose(steps))
                calls.append(len(list(loader)) + augpad.pad(image, 1).sum())
                time.sleep(0.02)

        def for_ever(transform, value):
            while True:
                transform(value)

        user = threading.Thread(target=use_arrays, daemon=True)
        user.start()
        import PIL.Image, torch, torchvision.transforms.v2
        print(user.is_alive(), len(calls) > 10, set(map(int, calls)))

        to_tensor = augpad.Compose([augpad.PadCrop(4), augpad.ToTensor()])
        for value in image, torch.zeros(64, 3, 64, 64), PIL.Image.fromarray(image):
            to_tensor(value)
            threading.Thread(target=for_ever, args=(to_tensor, value), daemon=True).start()
        time.sleep(0.1)
    """
    assert python(code=code) == "True True {1}\n"


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_an_unloaded_tiff_is_loaded_before_its_size_is_read(orientation, image, tmp_path, executor):
    path, stored = tmp_path / "turned.tiff", Image.fromarray(image[:20])
    stored.save(path, tiffinfo={0x0112: orientation})
    stored.getexif()[0x0112] = orientation
    upright = np.asarray(ImageOps.exif_transpose(stored))

    def opened():
        """As Pillow 10 opens it: with the stored size, which loading changes."""
        file = Image.open(path)
        load, size, file._size = file.load, file.size, stored.size

        def load_and_turn():
            file._size = size
            del file.load
            return load()

        file.load = load_and_turn
        return file

    crop = augpad.RandomCrop(12)
    expected = crop(upright, key=(0, 0))
    per_sample = augpad.Compose([augpad.Lambda(lambda image: image), crop])
    for _ in range(2):  # the second call of a form runs in C++
        assert_same(np.asarray(crop(opened(), key=(0, 0))), expected)
        assert_same(np.asarray(crop.sample(opened(), key=(0, 0)).apply(opened())), expected)
        assert_same(np.asarray(per_sample(opened(), key=1)), per_sample(upright, key=1))
        files = [opened(), opened()]
        loader = augpad.Loader(files, batch_size=2, transform=augpad.Pad(0), shuffle=False)
        assert_same(next(iter(loader))[0], np.stack([upright] * 2))


def test_beside_a_torch_that_is_too_old_arrays_work_and_tensors_say_why(python):
    code = """
        import numpy as np, torch, augpad
        torch.__version__ = torch.torch_version.TorchVersion("2.2.2")
        vars(torch.compiler).pop("is_dynamo_compiling", None)

        steps = [augpad.PadCrop(4), augpad.Lambda(np.copy), augpad.RandomResizedCrop(8)]
        steps.append(augpad.Normalize(0, 1))
        images = np.ones((4, 9, 9, 3), np.uint8)
        for transform in augpad.Compose(steps), augpad.Compose(steps, seed=0):
            assert transform(images[0]).shape == (8, 8, 3)
            assert next(iter(augpad.Loader(images, batch_size=2, transform=transform)))[0].ndim == 4
        for function in augpad.PadCrop(1), lambda x: augpad.pad(x, 1):
            try:
                function(torch.ones(3, 8, 8))
            except RuntimeError as error:
                print(error)
    """
    assert python(code=code).count("Tensors need torch 2.3 or later, but this is 2.2.2") == 2
