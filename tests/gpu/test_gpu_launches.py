"""What a call asks of a GPU, counted on the simulated one."""

import threading

import pytest
import torch
from gpu_recipes import recipes
from host_build import Compiler
from simulated_cuda import simulated_cuda

import augpad as A

RECIPES = recipes(A, A.ToTensor())
LAUNCHES = dict(zip(RECIPES, [1, 1, 1, 1, 5, 8, 2], strict=True))
IMAGES = torch.randint(256, (4, 3, 12, 16), dtype=torch.uint8)


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_takes_few_launches_one_upload_and_no_wait(name):
    side, samples, steps = RECIPES[name]
    samples = samples if side == 32 else 3  # the counts do not depend on it, and the host is slow
    images = torch.randint(256, (samples, 3, side, side), dtype=torch.uint8)
    transform = A.Compose(steps)
    with simulated_cuda() as gpu:
        moved = images.to("meta")
        transform(moved[:2])
        gpu.forget()
        result = transform(moved, key=5)
        assert gpu.launches == ["kernel"] * LAUNCHES[name]
        assert len(gpu.uploads) == 1 and not gpu.waits
        assert sum(gpu.allocated) <= 2 * result.nbytes
        assert torch.equal(result.cpu(), transform(images, key=5))


def test_one_compilation_serves_all_sizes_and_numbers(tmp_path):
    with simulated_cuda(compiler := Compiler(), tmp_path):
        for size in range(9, 13):
            steps = [
                A.PadCrop(size - 6, fill=size),
                A.Resize((size, 7)),
                A.Normalize(size / 20, 0.5),
            ]
            images = IMAGES[: size - 8, :, :size]
            result = A.Compose(steps)(images.to("meta"), key=1)
            assert torch.equal(result.cpu(), A.Compose(steps)(images, key=1))
    assert len(compiler.texts) == 1


def test_a_kernel_runs_on_the_current_stream_of_any_thread():
    with simulated_cuda() as gpu:
        side, results = torch.cuda.Stream(), []

        def work():
            with torch.cuda.stream(side):
                results.append(A.Pad(2, fill=3)(IMAGES.to("meta")).cpu())

        (thread := threading.Thread(target=work)).start()
        thread.join()
        assert set(gpu.kernel_streams) == {side} and not gpu.driver.contexts
        assert torch.equal(results[0], A.Pad(2, fill=3)(IMAGES))
        A.Pad(2, fill=3)(IMAGES.to("meta"))  # which must not use the other stream's constants
        assert gpu.kernel_streams[-1] is torch.cuda.current_stream()


def test_a_fixed_step_needs_no_upload_so_a_graph_can_capture_it(tmp_path):
    steps = A.Compose([A.Resize(8), A.Pad(1, fill=7), A.Normalize(0.5, 0.25)])
    with simulated_cuda(compiler := Compiler(), tmp_path) as gpu:
        moved = IMAGES.to("meta")
        expected = steps(moved).cpu()
        gpu.forget()
        gpu.is_capturing = True
        result = steps(moved)
        assert gpu.launches == ["kernel"] and not gpu.uploads and not gpu.waits
        A.CenterCrop(4)(moved)  # which has had no warm-up, and so no trial
        assert len(compiler.texts) == 1 and not gpu.waits
        assert torch.equal(result.cpu(), expected)


def test_what_the_kernels_cannot_serve_runs_portably(monkeypatch):
    step, floats = A.RandomRotation(30, "bilinear"), IMAGES / 255
    with simulated_cuda() as gpu:
        step(floats.to("meta").requires_grad_())
        step(floats.to("meta"), key=torch.arange(4).to("meta"))
        with monkeypatch.context() as patch:
            patch.setattr(torch.version, "cuda", None)  # as with AMD's GPUs
            step(floats.to("meta"))
        monkeypatch.setenv("AUGPAD_CUDA", "0")
        step(floats.to("meta"))
        assert gpu.launches and "kernel" not in gpu.launches
