"""Checks augpad on this machine's GPU, and prints a short report. `make gpu` runs it."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import torch

ROOT = Path(__file__).parents[1]
PYTEST = sys.executable, "-m", "pytest"
# Few enough for compute-sanitizer. They have every pass, and each way to launch.
_CHOSEN = "plain or layout or volumes or blocks or mixing or gradient_sums or test_arrays"
SANITIZED = "tests/gpu", "-k", f"real and ({_CHOSEN})"


def run(logs: Path, name: str, *command: object, shown: str, **environment: str) -> bool:
    """Prints the verdict, and the log's lines that match `shown`."""
    print(f"{name}: ", end="", flush=True)
    path = logs / f"{name.replace(' ', '-')}.log"
    with path.open("wb") as log:
        options = {"cwd": ROOT, "env": os.environ | environment, "stderr": subprocess.STDOUT}
        failed = subprocess.run(
            list(map(str, command)), stdout=log, check=False, **options
        ).returncode
    print(f"FAILED, see {path}" if failed else "passed")
    for line in re.findall(f"(?m)^.*(?:{shown}).*$", path.read_text("utf-8", "replace"))[-12:]:
        print(f"  {line}")
    return not failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a CIFAR-10 folder; by default it is downloaded")
    parser.add_argument("--logs", type=Path, default=ROOT / "out" / "gpu")
    parser.add_argument("--rehearse", action="store_true", help="only try this script, on the CPU")
    args = parser.parse_args()
    if not (args.rehearse or torch.cuda.is_available()):
        raise SystemExit("torch finds no CUDA device, so nothing was checked.")
    logs, device = args.logs.resolve(), "cpu" if args.rehearse else "cuda"
    logs.mkdir(parents=True, exist_ok=True)
    card = "No GPU (a rehearsal)" if args.rehearse else torch.cuda.get_device_name()
    print(f"{card}, torch {torch.__version__}, CUDA {torch.version.cuda}")

    tests = ["tests/gpu", "tests/libraries/test_devices.py", "-k", "not simulated"]
    timing = [sys.executable, "benchmarks/gpu.py", f"--device={device}"]
    # A kernel that fails its trial only warns, and the example would then train without it.
    training = [sys.executable, "-W", "error:On cuda", "examples/train_cifar.py", "--strong"]
    training += [f"--device={device}", *([f"--data={args.data.resolve()}"] if args.data else [])]
    if args.rehearse:
        tests, timing = ["tests/gpu/test_gpu_pad.py", "-k", "empty"], [*timing, "--images=4"]
        training += "--epochs=1", "--subset=64", "--test-subset=64", "--width=4"

    results = [run(logs, "tests", *PYTEST, *tests, shown=r"\d+ (?:passed|failed)|^FAILED")]
    for tool in "memcheck", "racecheck":
        if args.rehearse or not (sanitizer := shutil.which("compute-sanitizer")):
            print(f"{tool}: not run. It needs a GPU, and the CUDA toolkit's compute-sanitizer.")
            continue
        options: tuple[str, ...] = f"--tool={tool}", "--error-exitcode=1", "--kernel-name=kns=route"
        options += ("--report-api-errors=no",)  # NVIDIA's bindings probe for functions
        # Inside one of torch's cached blocks, a stray access would go unseen.
        uncached = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
        results.append(
            run(logs, tool, sanitizer, *options, *PYTEST, *SANITIZED, shown="SUMMARY", **uncached)
        )
    results.append(run(logs, "times", *timing, shown=r"^\| (?:Work|Recipe)"))
    results.append(run(logs, "training", *training, shown="accuracy"))
    raise SystemExit(not all(results))


if __name__ == "__main__":
    main()
