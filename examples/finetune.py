"""Fine-tunes a pretrained timm model with timm's recipe, on a folder with a subfolder per class.

It saves a checkpoint as it goes. Run the same command again to go on, even in mid-epoch.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import timm
import torch
from tqdm import tqdm

import augpad
from augpad.timm import Mixup, create_transform


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the training photos")
    parser.add_argument("--validation", type=Path, help="by default a tenth of each class")
    parser.add_argument("--model", default="resnet18.a1_in1k", help="a name that timm knows")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    parser.add_argument("--policy", default="rand-m7-mstd0.5-inc1", help="timm's auto_augment")
    parser.add_argument(
        "--mix", type=float, default=0.5, help="the share of batches that are mixed"
    )
    parser.add_argument("--checkpoint", type=Path, default=Path("out/finetune.pt"))
    parser.add_argument("--save-every", type=int, default=100, help="in batches")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    return parser.parse_args()


def make_loaders(
    args: argparse.Namespace, folder: augpad.ImageFolder, config: dict
) -> tuple[augpad.Loader, augpad.Loader]:
    """The loaders for training and for validation, with the sizes and means of the model."""
    augment = create_transform(**config, is_training=True, auto_augment=args.policy, re_prob=0.25)
    mix = Mixup(mixup_alpha=0.2, cutmix_alpha=1.0, prob=args.mix, num_classes=len(folder.classes))

    other, kept, held_out = folder, None, None
    if args.validation:
        other = augpad.ImageFolder(args.validation, classes=folder.classes)
    else:
        labels = np.array(folder.targets)  # sorted, so each class is one run
        is_held_out = (np.arange(len(labels)) - np.searchsorted(labels, labels)) % 10 == 1
        if not is_held_out.any():
            raise SystemExit("No class has a second photo to validate on. Pass --validation.")
        kept, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)

    options = {"batch_size": args.batch_size, "device": args.device, "seed": 0}
    steps = augpad.Compose([augment, mix])
    training = augpad.Loader(folder, transform=steps, indices=kept, **options)
    validation = augpad.Loader(
        other, transform=create_transform(**config), indices=held_out, shuffle=False, **options
    )
    return training, validation


@torch.no_grad()
def accuracy(model: torch.nn.Module, loader: augpad.Loader) -> float:
    model.eval()
    batches = tqdm(loader, "validating", leave=False, disable=None)
    return sum((model(x).argmax(1) == y).sum().item() for x, y in batches) / len(loader.sampler)


def save(parts: dict, path: Path) -> None:
    """Write beside the checkpoint and then rename, so that a kill cannot leave half of one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save({name: part.state_dict() for name, part in parts.items()}, f"{path}.new")
    os.replace(f"{path}.new", path)


def main() -> None:
    args = parse()
    torch.manual_seed(0)
    folder = augpad.ImageFolder(args.folder)
    model = timm.create_model(args.model, pretrained=True, num_classes=len(folder.classes))
    model.to(args.device)
    training, validation = make_loaders(args, folder, timm.data.resolve_model_data_config(model))
    optimizer = torch.optim.AdamW(model.parameters(), args.learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(training))

    parts = {"model": model, "optimizer": optimizer, "schedule": schedule, "loader": training}
    if args.checkpoint.exists():
        for name, state in torch.load(args.checkpoint, args.device).items():
            parts[name].load_state_dict(state)
        print(f"Going on from {args.checkpoint}, after {schedule.last_epoch} batches.")

    while (state := training.state_dict())["epoch"] < args.epochs:
        model.train()
        label = f"epoch {state['epoch'] + 1}"
        for x, y in tqdm(training, label, leave=False, initial=state["batch"], disable=None):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
            schedule.step()
            if schedule.last_epoch % args.save_every == 0:
                save(parts, args.checkpoint)
        print(f"{label}: validation accuracy {accuracy(model, validation):.1%}", flush=True)
        save(parts, args.checkpoint)


if __name__ == "__main__":
    main()
