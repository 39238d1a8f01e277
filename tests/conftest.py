import os
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from loader_cases import STEPS

from augpad import *  # noqa: F403 (imports every name, for tests that evaluate in `vars(augpad)`)
from augpad import Compose, Loader
from augpad.arrays import _native
from augpad.run import _programs

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
ROOT = Path(__file__).parents[1]


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no worker is left alone with one at the end."""
    longest = "test_docs.py", "test_examples.py", "test_recipes.py"
    items.sort(key=lambda item: item.path.name not in longest)


@pytest.fixture(autouse=True)
def no_shared_programs():
    """Steps share their programs, so a test's first calls would depend on the tests before it."""
    _programs._SHARED.clear()


@pytest.fixture(params=["native", "portable"])
def executor(request, monkeypatch):
    """Runs a test twice, the second time as if the kernels had not been built."""
    if request.param == "portable":
        monkeypatch.setattr(_native, "kernels", None)
    return request.param


@pytest.fixture(params=["simulated", "real"])
def gpu(request):
    """A GPU with augpad's kernels: its `name` for torch, and a list of their `launches`."""
    from simulated_cuda import any_gpu

    with any_gpu(request.param) as found:
        yield found


@pytest.fixture
def image():
    return np.random.default_rng(0).integers(1, 256, (32, 32, 3), np.uint8)


@pytest.fixture
def batch():
    return np.random.default_rng(1).integers(1, 256, (12, 32, 32, 3), np.uint8)


@pytest.fixture
def make_loader(batch):
    """Makes a `Loader` of `batch`, with each sample's index as its label."""

    def make(**options):
        options = {"batch_size": 2, "transform": Compose(STEPS), "seed": 3} | options
        return Loader(batch, np.arange(12), **options)

    return make


@pytest.fixture(scope="session")
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real images are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def cifar_folder(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cifar")
    subprocess.run([sys.executable, real_data / "unpack_cifar10.py", folder], check=True)
    return folder


@pytest.fixture
def python(tmp_path):
    """Runs code, or a command line, in a new interpreter, and returns what it printed."""

    def run(*arguments, code=None, launcher=(), fails=False, **environment):
        if code is not None:
            (tmp_path / "script.py").write_text(textwrap.dedent(code))
            arguments = ("script.py", *arguments)
        result = subprocess.run(
            [*launcher, sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert (result.returncode != 0) == fails, result.stdout
        return result.stdout

    return run


@pytest.fixture
def torchrun(python):
    """Runs a script as two processes, or more, that meet on loopback."""

    def run(*arguments, ranks=2, **options):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        launch = f"--nproc-per-node={ranks}", "--master-addr=127.0.0.1", f"--master-port={port}"
        interface = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
        return python("-m", "torch.distributed.run", *launch, *arguments, **interface, **options)

    return run
