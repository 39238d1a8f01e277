"""Runs every snippet of the manual, and every notebook."""

import re
import shutil
import subprocess
from pathlib import Path

import job_data
import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ON_RANKS = "many-gpus", "recipes"  # libraries/test_recipes.py runs these
LOCAL_CIFAR = """
from torchvision import datasets
from worker_data import UncheckedCifar
def few_images(root, download, **options):
    data = UncheckedCifar({folder!r}, **options)
    data.data, data.targets = data.data[:2000], data.targets[:2000]
    return data
datasets.CIFAR10 = few_images
"""
LOOPBACK_UP = """
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
"""


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if snippets(p) and p.stem not in ON_RANKS], ids=lambda p: p.name
)
def test_snippets_run(page, python, request, tmp_path):
    code = "\n".join(snippets(page))
    if "CIFAR10(" in code:
        code = LOCAL_CIFAR.format(folder=str(request.getfixturevalue("cifar_folder"))) + code
    job_data.write_all(tmp_path)
    if "drop_last=True" in code:  # or the few photos would make no batch
        code = code.replace("batch_size=32", "batch_size=8")
    python(code=code, PYTHONPATH=str(ROOT / "tests"))


def test_the_recipe_for_ray(python):
    pytest.importorskip("ray", reason="needs ray, which `make recipes` installs")
    # Ray asks cloud metadata addresses where it is even with statistics off, so cut the network.
    launcher = "unshare", "--map-root-user", "--net"
    if not shutil.which("unshare") or subprocess.run([*launcher, "true"]).returncode:
        pytest.skip("needs a private network namespace")
    code = LOOPBACK_UP + snippets(ROOT / "docs" / "recipes.md")[-1]
    python(code=code, launcher=launcher, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("name", ["tour", "targets", "cifar"])
def test_notebooks_run(name, request, monkeypatch):
    if name == "cifar":
        monkeypatch.setenv("CIFAR_FOLDER", str(request.getfixturevalue("cifar_folder")))
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    for cell in notebook.cells:  # the whole training would take two minutes
        cell.source = re.sub(r"(subset) \d{4}", r"\1 256", cell.source)
    nbclient.execute(notebook, cwd=ROOT / "notebooks", timeout=900)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
