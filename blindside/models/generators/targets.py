"""Choosing a generator's targets and encoding them."""

from collections.abc import Sequence

import torch
from torch.nn import functional as F

from blindside.core.classes import STANDARD_TARGETS, find_class, imagenet_classes, prompt
from blindside.errors import InputError
from blindside.models.clip import load_clip
from blindside.models.generators.base import Generator, Targets

TEXT_ENCODER = "clip:ViT-B-16"
# One class or a list of them, each by name or index; or the word `standard`.
TargetChoice = list[int | str] | int | str


def choose_targets(classes: Sequence[str], choice: TargetChoice) -> tuple[int, ...]:
    """Class indices for names or indices.

    `standard` means CGNC's eight on ImageNet, and eight evenly spaced classes on any other list.
    """
    if choice == "standard":
        count = min(len(STANDARD_TARGETS), len(classes))
        spaced = tuple(number * len(classes) // count for number in range(count))
        return STANDARD_TARGETS if tuple(classes) == imagenet_classes() else spaced
    indices = tuple(find_class(classes, one) for one in (choice if isinstance(choice, list) else [choice]))
    if not indices or len(set(indices)) < len(indices):
        raise InputError(f"the targets must be one or more different classes, not {choice}")
    return indices


def aim(
    generator: Generator, classes: Sequence[str], choice: TargetChoice, text_encoder: str = TEXT_ENCODER
) -> None:
    """Give a new generator its targets, encoding only their prompts.

    One that is not conditional has a single target, so it takes the first of the `standard` ones.
    """
    indices = choose_targets(classes, choice)
    prompts: tuple[str, ...] = ()
    embeddings = None
    if generator.condition == "text":
        prompts = tuple(prompt(classes, index) for index in indices)
        embeddings = load_clip(text_encoder).encode(prompts)
        if embeddings.shape[1] != generator.embedding_dim:
            raise InputError(f"{text_encoder} needs a generator with embedding_dim: {embeddings.shape[1]}")
    elif generator.condition == "one-hot":
        if len(indices) > generator.embedding_dim:
            raise InputError(f"{len(indices)} one-hot targets need an embedding_dim at least as large")
        # Over all the classes where they fit, as in C-GSP; otherwise over the targets.
        hot = indices if len(classes) <= generator.embedding_dim else range(len(indices))
        embeddings = F.one_hot(torch.tensor(hot), generator.embedding_dim).float()
    elif choice == "standard":
        indices = indices[:1]
    elif len(indices) > 1:
        raise InputError(f"{generator.architecture()} is not conditional: give it one target, or none")
    generator.aim(Targets(tuple(classes), indices, prompts), embeddings)
