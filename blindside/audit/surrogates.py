"""The public models that an audit's attacker starts from."""

import time
from dataclasses import dataclass, replace
from typing import Any

import torch
import yaml

from blindside.callbacks.run_card import write_run_card
from blindside.errors import InputError
from blindside.models import Classifier, load_classifier
from blindside.models.clip import Clip, load_clip
from blindside.models.features import default_layer
from blindside.models.margin import MarginNetwork
from blindside.models.provenance import Parent, Provenance, hash_weights
from blindside.models.weights import save_classifier
from blindside.models.zoo import new_classifier
from blindside.runs.folder import RunDir


@dataclass(frozen=True)
class Surrogates:
    """Pretrained victims fall to the first and the last, and victims trained from scratch to the second.

    Attributes:
        clip: The CLIP model that is tuned on the images.
        scratch: The architecture that is trained on the images from scratch.
        imagenet: A pretrained classifier whose features are attacked, as it is and tuned on the images.
    """

    clip: str = "clip:RN50"
    scratch: str = "torchvision:resnet18"
    imagenet: str = "timm:resnet18.tv_in1k"


# They stand in for a default that is the victim itself.
FALLBACKS = Surrogates(clip="clip:ViT-B-32", imagenet="timm:resnet50.tv_in1k")


def fetch(wanted: Surrogates, victim: Classifier, size: int) -> tuple[Surrogates, Clip]:
    """Download and check all three, so that none fails an hour later, and none is the victim."""
    new_classifier(wanted.scratch, victim.classes, size)
    imagenet = load_classifier(wanted.imagenet)
    default_layer(imagenet, 2)
    new_classifier(wanted.imagenet, victim.classes, size)  # not every SPEC that loads can be tuned
    clip = load_clip(wanted.clip, size)
    # CLIP's position embedding is resized with its input, and its hash changes with it.
    same = {"imagenet": imagenet.hash == victim.hash, "clip": wanted.clip == victim.spec}
    for role in filter(same.get, same):
        if getattr(wanted, role) != getattr(Surrogates, role):
            raise InputError(f"the {role} surrogate is the victim itself: choose another with --{role}")
        return fetch(replace(wanted, **{role: getattr(FALLBACKS, role)}), victim, size)
    return wanted, clip


def save_zero_shot(run: RunDir, spec: str, classes: tuple[str, ...], size: int) -> None:
    """As a weight file, so that the class names are encoded once for all stages."""
    start, clip = time.monotonic(), load_clip(spec, size)
    classifier = clip.zero_shot(classes, spec)
    assert isinstance(classifier.network, MarginNetwork)
    provenance = Provenance(image_size=size, parents={"initial weights": Parent(spec, clip.hash)})
    made: dict[str, Any] = {"weights_hash": hash_weights(classifier.state_dict()), "parents": [clip.hash]}
    write_run_card(run, torch.device("cpu"), time.monotonic() - start, **made)
    run.config.write_text(yaml.safe_dump({"model": {"init_args": {"surrogate": spec}}}))
    save_classifier(run.weights, classifier, clip.architecture(classifier.network.head), provenance)
