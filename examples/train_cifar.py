"""Train a small residual network on CIFAR-10 or CIFAR-100.

    python examples/train_cifar.py --data FOLDER
    python examples/train_cifar.py --data FOLDER --strong --mix MixUp CutMix --epochs 100
    torchrun --nproc-per-node 2 examples/train_cifar.py --data FOLDER

Results and hardware are in docs/cifar.md.
"""

import argparse
import functools
import os
import time
from pathlib import Path

import cifar
import torch
from PIL import Image
from torch import distributed, nn
from torch.utils.data import DataLoader, Dataset, DistributedSampler, default_collate
from torchvision.transforms import v2
from tqdm import tqdm

import augpad

PIPELINES = ("loader", "dataloader", "torchvision", "none")


def layer(inputs: int, outputs: int, pool: bool = False) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    pooling = nn.MaxPool2d(2) if pool else nn.Identity()
    return nn.Sequential(convolution, pooling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(layer(width, width), layer(width, width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.branch(x)


def network(classes: int, width: int) -> nn.Module:
    return nn.Sequential(
        layer(3, width, pool=True),
        layer(width, 2 * width, pool=True),
        Residual(2 * width),
        layer(2 * width, 4 * width, pool=True),
        Residual(4 * width),
        nn.AvgPool2d(4),
        nn.Flatten(),
        nn.Linear(4 * width, classes),
    )


class Pictures(Dataset):
    """(PIL image, label) items, as torchvision's CIFAR data sets give them."""

    def __init__(self, images, labels, transform) -> None:
        self.images, self.labels, self.transform = images, labels, transform

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int):
        return self.transform(Image.fromarray(self.images[index])), self.labels[index]


def augpad_steps(args) -> list:
    steps = [augpad.ToTensor(), augpad.Normalize(cifar.MEAN, cifar.STD)]
    if args.pipeline == "none":
        return steps
    if args.strong:
        steps = [augpad.TrivialAugmentWide(), *steps, augpad.RandomErasing(0.25)]
    return [augpad.PadCrop(4), augpad.RandomHorizontalFlip(), *steps]


def torchvision_steps(args) -> list:
    to_float = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    steps = [*to_float, v2.Normalize(cifar.MEAN, cifar.STD)]
    if args.strong:
        steps = [v2.TrivialAugmentWide(), *steps, v2.RandomErasing(0.25)]
    return [v2.RandomCrop(32, padding=4), v2.RandomHorizontalFlip(), *steps]


def collate_and_mix(mix, items):
    return mix(*default_collate(items))


def training_batches(args, images, labels, device, rank: int, world_size: int):
    library = v2 if args.pipeline == "torchvision" else augpad
    steps = torchvision_steps(args) if library is v2 else augpad_steps(args)
    mixes = [getattr(library, name)(num_classes=args.classes) for name in args.mix]
    mix = library.RandomChoice(mixes) if mixes else None
    if args.pipeline in ("loader", "none"):
        transform = augpad.Compose([*steps, mix] if mix else steps)
        options = {"transform": transform, "shuffle": True, "seed": args.seed, "device": device}
        return augpad.Loader(images, labels, batch_size=args.batch_size, **options)
    dataset = Pictures(images, labels, library.Compose(steps))
    sampler = DistributedSampler(dataset, world_size, rank, seed=args.seed)
    collate = mix and functools.partial(collate_and_mix, mix)
    options = {"sampler": sampler, "num_workers": args.workers, "collate_fn": collate}
    return DataLoader(dataset, args.batch_size, **options)


@torch.no_grad()
def accuracy(model: nn.Module, images, labels, device) -> float:
    transform = augpad.Compose([augpad.ToTensor(), augpad.Normalize(cifar.MEAN, cifar.STD)])
    options = {"transform": transform, "device": device, "rank": 0, "world_size": 1}
    batches = augpad.Loader(images, labels, batch_size=250, shuffle=False, **options)
    model.eval()
    return sum(int((model(x).argmax(1) == y).sum()) for x, y in batches) / len(labels)


def train(args, device, rank: int = 0, world_size: int = 1) -> list[float]:
    """Return the test accuracy after each epoch that was evaluated."""
    images, labels = (part[: args.subset] for part in cifar.read(args.data, True, args.classes))
    test_set = [part[: args.test_subset] for part in cifar.read(args.data, False, args.classes)]
    batches = training_batches(args, images, labels, device, rank, world_size)

    torch.manual_seed(args.seed)
    model = network(args.classes, args.width).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9, weight_decay=5e-4, nesterov=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.2, args.epochs * len(batches))
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule}
    run = [args.pipeline, args.classes, args.width, args.seed, args.epochs, len(batches)]
    run += ["strong"] * args.strong + args.mix
    first_epoch = 0
    if args.checkpoint and args.checkpoint.exists():
        saved = torch.load(args.checkpoint, map_location=device)
        if saved["run"] != run:
            raise SystemExit(f"{args.checkpoint} is of the run {saved['run']}, but this is {run}.")
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        first_epoch = saved["epochs"]
        print(f"resuming after epoch {first_epoch}")
    trained = nn.parallel.DistributedDataParallel(model) if world_size > 1 else model

    curve, waiting, started = [], 0.0, time.perf_counter()
    for epoch in range(first_epoch, min(args.epochs, args.stop_after or args.epochs)):
        batches.sampler.set_epoch(epoch)
        torch.manual_seed(hash((args.seed, epoch, rank)))  # for the DataLoader's pipelines
        model.train()
        asked = time.perf_counter()
        for x, y in tqdm(batches, f"epoch {epoch + 1}", leave=False, disable=rank > 0 or None):
            waiting += time.perf_counter() - asked
            loss = nn.functional.cross_entropy(
                trained(x.to(device)), y.to(device), label_smoothing=0.1
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            asked = time.perf_counter()
        if rank == 0 and args.checkpoint:
            saved = {name: part.state_dict() for name, part in parts.items()}
            unfinished = args.checkpoint.with_name(args.checkpoint.name + ".part")
            torch.save(saved | {"run": run, "epochs": epoch + 1}, unfinished)
            unfinished.replace(args.checkpoint)
        if rank == 0 and ((epoch + 1) % args.test_every == 0 or epoch + 1 == args.epochs):
            curve.append(accuracy(model, *test_set, device))
            print(
                f"epoch {epoch + 1}: loss {loss.item():.4f}, test accuracy {curve[-1]:.2%}, "
                f"{time.perf_counter() - started:.0f} s, {waiting:.2f} s of it waiting for data"
            )
    return curve


def parse(argv: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a CIFAR folder; by default it is downloaded")
    parser.add_argument("--classes", type=int, choices=(10, 100), default=10)
    parser.add_argument("--pipeline", choices=PIPELINES, default="loader")
    parser.add_argument(
        "--strong", action="store_true", help="add TrivialAugmentWide and RandomErasing"
    )
    parser.add_argument(
        "--mix", nargs="+", choices=("MixUp", "CutMix"), default=[], help="one, or a choice of both"
    )
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--width", type=int, default=32, help="channels of the first layer")
    parser.add_argument("--subset", type=int, help="train on only this many images")
    parser.add_argument("--test-subset", type=int, help="test on only this many images")
    parser.add_argument("--test-every", type=int, default=1, metavar="EPOCHS")
    parser.add_argument("--workers", type=int, default=0, help="of the DataLoader")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--checkpoint", type=Path, help="written each epoch; resumed if it exists")
    parser.add_argument("--stop-after", type=int, metavar="EPOCHS", help="stop early, to resume")
    args = parser.parse_args(argv)
    if args.pipeline == "none" and (args.strong or args.mix):
        parser.error("--pipeline none does not augment, so it takes neither --strong nor --mix")
    return args


def main() -> None:
    args = parse()
    device = torch.device(args.device)
    if "RANK" not in os.environ:
        args.data = args.data or cifar.download(Path("out/cifar"), args.classes)
        train(args, device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    if args.data is None and os.environ["LOCAL_RANK"] == "0":
        cifar.download(Path("out/cifar"), args.classes)
    distributed.barrier()
    args.data = args.data or Path("out/cifar")
    train(args, device, distributed.get_rank(), distributed.get_world_size())
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
