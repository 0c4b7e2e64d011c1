"""Networks that were trained to be surrogates, read from their authors' files: `mta@FILE` and `ags@FILE`."""

import re
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

from torch import nn

from blindside.core.classes import imagenet_classes
from blindside.models.checkpoints import load_strictly, read_state_dict
from blindside.models.classifier import IMAGENET_STATISTICS, Classifier, Preprocessing
from blindside.models.zoo import Architecture


class Encoder(nn.Sequential):
    """A network whose outputs are an embedding, not classes. Only its features can be attacked."""


def load_mta(path: Path) -> Classifier:
    """Qin et al. (AAAI 2023): an ImageNet ResNet-18 in torchvision's layout."""
    state, network = read_state_dict(path), Architecture("torchvision", "resnet18").build()
    load_strictly(network, state, f"{path} as MTA's ResNet-18")
    return Classifier(network, Preprocessing((224, 224), *IMAGENET_STATISTICS), imagenet_classes())


def load_ags(path: Path) -> Classifier:
    """Wang et al. (AAAI 2024): a ResNet-50 `f` on un-normalised pixels, under a projector `g`."""
    state = read_state_dict(path)
    *trunk, _ = Architecture("torchvision", "resnet50").build().named_children()
    projector = nn.Sequential(
        nn.Linear(2048, 512, bias=False), nn.BatchNorm1d(512), nn.ReLU(), nn.Linear(512, 128)
    )
    network = Encoder(OrderedDict([*trunk, ("flatten", nn.Flatten()), ("g", projector)]))
    # The file numbers the trunk's layers. Under torchvision's names, `layer2` means what it does elsewhere.
    names = {f"f.{number}.": f"{name}." for number, (name, _) in enumerate(trunk)}
    named = {re.sub(r"^f\.\d\.", lambda old: names.get(old[0], old[0]), key): state[key] for key in state}
    load_strictly(network, named, f"{path} as AGS's ResNet-50")
    return Classifier(network, Preprocessing((224, 224)))


SURROGATES: dict[str, Callable[[Path], Classifier]] = {"mta": load_mta, "ags": load_ags}
