"""A kernel that is wrong, or cannot be had, is never used."""

import sys

import pytest
import torch
from host_build import Compiler, Status
from simulated_cuda import simulated_cuda

import augpad as A

IMAGES = torch.randint(256, (16, 3, 20, 24), dtype=torch.uint8)


def spoiling(header, old, new):
    def edit(files):
        assert files[header.encode()].count(old.encode()) == 1
        return files | {header.encode(): files[header.encode()].replace(old.encode(), new.encode())}

    return Compiler(edit)


@pytest.mark.parametrize(
    ("step", "header", "old", "new"),
    [
        (A.Pad(2, padding_mode="reflect"), "pixels/boundary.h", "2 * extent - 2", "2 * extent - 1"),
        (A.Resize(9), "cuda/resample.h", "+ (1 << (kDropped - 1))", ""),
        (A.RandomEqualize(), "cuda/colour.h", "below + step / 2", "below + step"),
        (A.GaussianBlur(5), "cuda/blur.h", "});\n        __syncthreads();", "});"),
        (A.Standardize(), "cuda/curve.h", "(squares) / count", "(squares) / (count - 1)"),
    ],
    ids=["border", "rounding", "histogram", "barrier", "deviation"],
)
def test_wrong_values_are_caught_even_if_the_first_input_is_black(step, header, old, new, tmp_path):
    with simulated_cuda(spoiling(header, old, new), tmp_path) as gpu:
        with pytest.warns(A.AugpadWarning, match="wrong values"):
            step(torch.zeros_like(IMAGES).to("meta"))
        gpu.forget()
        result = step(IMAGES.to("meta"), key=1)  # with no second warning
        assert "kernel" not in gpu.launches
        torch.testing.assert_close(result.cpu(), step(IMAGES, key=1))


def test_each_way_to_launch_has_a_trial_of_its_own(tmp_path):
    compiler = spoiling("cuda/route.h", "if (number + 1 < given_.stop_pass) __syncthreads();", "")
    steps = A.Compose([A.RandomInvert(1), A.RandomRotation(40)])
    with simulated_cuda(compiler, tmp_path):
        steps(IMAGES[:1].repeat(1, 1, 4, 4).to("meta"))  # with a launch for each pass
        with pytest.warns(A.AugpadWarning, match="wrong values"):
            result = steps(IMAGES.to("meta"), key=1)
        assert torch.equal(result.cpu(), steps(IMAGES, key=1))


def test_so_has_picking_the_samples(tmp_path):
    with simulated_cuda(spoiling("cuda/route.h", "picks[sample_]", "picks[0]"), tmp_path):
        loader = A.Loader(IMAGES, batch_size=16, transform=A.Pad(1), shuffle=False, device="meta")
        A.Pad(1)(IMAGES.to("meta"))
        with pytest.warns(A.AugpadWarning, match="wrong values"):
            ((result,),) = loader
        assert torch.equal(result.cpu(), A.Pad(1)(IMAGES))


def test_a_gradient_that_is_wrong_only_at_the_border_is_caught(tmp_path):
    with simulated_cuda(spoiling("cuda/adjoint.h", "half < 2", "half < 1"), tmp_path):
        with pytest.warns(A.AugpadWarning, match="wrong values"):
            result = A.pad_backward(torch.ones(9000).to("meta"), 1, "reflect")
        assert result[:3].tolist() == [1, 2, 1]


def test_the_trial_of_a_large_call_is_small(tmp_path):
    compiler = spoiling("pixels/boundary.h", "2 * extent - 2", "2 * extent - 1")
    with simulated_cuda(compiler, tmp_path) as gpu:
        large = torch.zeros(2100, 2101, dtype=torch.uint8).to("meta")
        gpu.forget()
        with pytest.warns(A.AugpadWarning, match="wrong values"):
            A.pad(large, 30, "reflect")
        assert max(tensor.numel() for tensor in gpu.uploads) < 1000


def test_a_kernel_that_does_not_compile(tmp_path):
    with simulated_cuda(spoiling("cuda/gather.h", "at[axis] *= kGroup;", "nonsense;"), tmp_path):
        with pytest.warns(A.AugpadWarning, match="(?s)could not be built.*nonsense"):
            assert A.pad(torch.ones(1).to("meta"), 1).tolist() == [0, 1, 0]
        assert not [*tmp_path.rglob("augpad/*")]


def test_a_kernel_that_the_driver_refuses(tmp_path):
    with simulated_cuda(Compiler(), tmp_path) as gpu:

        def cuLaunchKernel(*arguments):
            return (Status.INVALID_VALUE,)

        gpu.driver.cuLaunchKernel = cuLaunchKernel
        with pytest.warns(A.AugpadWarning, match="cuLaunchKernel failed with INVALID_VALUE"):
            assert A.pad(torch.ones(1).to("meta"), 1).tolist() == [0, 1, 0]


def test_without_nvidias_bindings_it_says_what_to_install(tmp_path, monkeypatch):
    with simulated_cuda(Compiler(), tmp_path):
        monkeypatch.delitem(sys.modules, "augpad.cuda._driver")
        monkeypatch.setitem(sys.modules, "cuda.bindings", None)
        with pytest.warns(A.AugpadWarning, match=r'pip install "cuda-bindings==\d+\.\*"'):
            assert A.pad(torch.ones(1).to("meta"), 1).tolist() == [0, 1, 0]


def test_a_trial_leaves_torchs_generator_alone(tmp_path):
    with simulated_cuda(Compiler(), tmp_path):
        before = torch.get_rng_state()
        A.Pad(1)(IMAGES.to("meta"))
        assert torch.equal(torch.get_rng_state(), before)
