"""Learn features of CIFAR-10 without its labels, by SimCLR (Chen et al., 2020).

    python examples/simclr.py --data FOLDER

With `--subset 5000` its loss falls from 4.96 to 3.81 in five epochs. Guessing would give 5.54.
"""

import argparse
from pathlib import Path

import cifar
import torch
from torch import nn
from train_cifar import network

import augpad

VIEW = augpad.Compose(
    [
        augpad.RandomResizedCrop(32, scale=(0.2, 1)),
        augpad.RandomHorizontalFlip(),
        augpad.RandomApply([augpad.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
        augpad.RandomGrayscale(0.2),
    ]
)
TWO_VIEWS = augpad.Compose(
    [augpad.Views([VIEW, VIEW]), augpad.ToTensor(), augpad.Normalize(cifar.MEAN, cifar.STD)]
)


def contrastive_loss(features: torch.Tensor, temperature: float = 0.2) -> torch.Tensor:
    """Each view must pick out its twin, which is half a batch away, among all the others."""
    count, features = len(features), nn.functional.normalize(features)
    similarity = (features @ features.T / temperature).fill_diagonal_(-torch.inf)
    twins = torch.arange(count, device=features.device).roll(count // 2)
    return nn.functional.cross_entropy(similarity, twins)


def train(args) -> list[float]:
    """Return the mean loss of each epoch."""
    images = cifar.read(args.data)[0][: args.subset]
    options = {"transform": TWO_VIEWS, "drop_last": True, "seed": args.seed, "device": args.device}
    batches = augpad.Loader(images, batch_size=args.batch_size, **options)

    torch.manual_seed(args.seed)
    model = nn.Sequential(network(256, args.width), nn.ReLU(), nn.Linear(256, 64))
    model.to(args.device, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)

    losses = []
    for epoch in range(args.epochs):
        total = 0.0
        for (views,) in batches:
            loss = contrastive_loss(model(torch.cat(views)))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        losses.append(total / len(batches))
        print(f"epoch {epoch + 1}: loss {losses[-1]:.3f}")
    return losses


def parse(argv: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a CIFAR folder; by default it is downloaded")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--width", type=int, default=32, help="channels of the first layer")
    parser.add_argument("--subset", type=int, help="train on only this many images")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args(argv)
    if args.subset is not None and args.subset < args.batch_size:
        parser.error(f"--subset must hold a whole batch of {args.batch_size}")
    return args


if __name__ == "__main__":
    arguments = parse()
    arguments.data = arguments.data or cifar.download(Path("out/cifar"))
    train(arguments)
