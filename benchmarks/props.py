"""What the benchmarks work on: random weights and generated images, so that nothing is downloaded."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from lightning import Callback
from PIL import Image
from torch import Tensor, nn

from benchmarks.race import DEVICE, Turn
from blindside.models.classifier import IMAGENET_STATISTICS
from blindside.runner import lightning_cli


def write_images(folder: Path, count: int, size: int = 256, classes: int = 2) -> Path:
    random = np.random.default_rng(0)
    for number in range(count):
        path = folder / f"class {number % classes}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray(random.integers(256, size=(16, 16, 3), dtype=np.uint8))
        coarse.resize((size, size), Image.Resampling.BICUBIC).save(path)
    return folder


def random_images(count: int, size: int = 224) -> Tensor:
    return torch.randint(256, (count, 3, size, size), device=DEVICE) / 255


def settled(network: nn.Module) -> nn.Module:
    """With BatchNorm statistics that suit its random weights. Without them, a deep network overflows."""
    torch.optim.swa_utils.update_bn([torch.randn(2, 3, 224, 224)], network)
    return network.eval()


def save_random(name: str, folder: Path, **options: Any) -> str:
    """The SPEC of a torchvision architecture with random weights."""
    torch.save(settled(torchvision.models.get_model(name, **options)).state_dict(), folder / f"{name}.pt")
    return f"torchvision:{name}@{folder / f'{name}.pt'}"


def plain_classifier(spec: str) -> nn.Module:
    """The same model, as torchvision gives it: its weights take gradients unless the caller says not."""
    name, _, file = spec.removeprefix("torchvision:").partition("@")
    state = torch.load(file)
    network = torchvision.models.get_model(name, num_classes=len(list(state.values())[-1]))
    network.load_state_dict(state)
    return nn.Sequential(torchvision.transforms.Normalize(*IMAGENET_STATISTICS), network).to(DEVICE).eval()


class Turns(Callback):
    def __init__(self, turn: Turn) -> None:
        self.turn = turn

    def on_train_batch_start(self, *_: Any) -> None:
        self.turn()


def fit(recipe: str, folder: Path, name: str, options: dict[str, object], turn: Turn) -> None:
    """`blindside fit` on `folder / "images"`, a step to a turn, the loading of the next batch included."""
    options = {
        "data.root": folder / "images",
        "data.train_split": "all",
        "data.val_limit": 0,
        "trainer.accelerator": DEVICE,
        "trainer.enable_progress_bar": False,
        "trainer.enable_checkpointing": False,
        "run_dir": folder / name,
    } | options
    arguments = [f"--{key}={value}" for key, value in options.items()]
    lightning_cli.run(["fit", "-c", f"recipes/{recipe}", "-c", "data/folder", *arguments], Turns(turn))
