"""The attacker's networks: public ones under a head for the user's classes, and one trained from scratch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch
import yaml

from blindside import configs
from blindside.audit.plan import Plan
from blindside.audit.progress import Progress
from blindside.core.files import replacing
from blindside.core.settings import as_list, read_yaml
from blindside.core.spec import ModelSpec
from blindside.datamodules import ImageDataModule
from blindside.errors import InputError
from blindside.evaluation.checkup import SAMPLED, near_chance
from blindside.lightning_modules.frozen import with_new_head
from blindside.models import Classifier, load_classifier
from blindside.models.zoo import new_classifier
from blindside.runner.jobs import run_job
from blindside.runs.folder import RunDir
from blindside.runs.job import Job

SCRATCH = "scratch"  # the folder of the one stage that trains
PUBLIC_SIDES = (64, 512)  # the public networks work at the victim's size, within these
SCRATCH_SIDE, SCRATCH_BATCH, SCRATCH_EPOCHS = 96, 32, 30
TRAINING_STEPS = (100, 600)  # in fewer, BatchNorm's statistics would not settle
HEAD_IMAGES, HEAD_IMAGES_A_CLASS = 500, 5  # a head takes the more of these


@dataclass(frozen=True)
class Surrogates:
    """Pretrained victims fall to the public networks, and victims trained from scratch to one of that kind.

    Attributes:
        clip: The CLIP model among the public networks.
        scratch: The architecture that is trained from scratch on the attacker's images.
        imagenet: The other public networks: one or several pretrained timm or torchvision SPECs.
    """

    clip: str = "clip:ViT-B-32"
    scratch: str = "torchvision:resnet18"
    imagenet: str | Sequence[str] = (
        "timm:resnet18.tv_in1k",
        "timm:convnext_tiny.fb_in1k",
        "timm:vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    )

    @property
    def public(self) -> list[str]:
        return list(dict.fromkeys([*as_list(self.imagenet), self.clip]))


def fetch(
    wanted: Surrogates, victims: Sequence[Classifier], classes: tuple[str, ...], image_size: int
) -> tuple[dict[str, Classifier], list[str]]:
    """Download and build every network now, so that none fails later.

    Returns:
        The networks, by the folder of their stage; and a note on each default that is left out as a victim.
    """
    if ModelSpec(wanted.clip).library != "clip":
        raise InputError(f"{wanted.clip} is not a CLIP model: write it like {Surrogates.clip}")
    networks, notes = {}, []
    for number, spec in enumerate(wanted.public, 1):
        network, _ = with_new_head(spec, classes, _side("public", image_size))
        # A position embedding is resized with the input, and the hash changes with it.
        origin = network.provenance.parents["initial weights"]
        if not any(origin.hash == victim.hash or spec == victim.spec for victim in victims):
            networks[f"public-{number}-{ModelSpec(spec).name}"] = network
        elif spec in Surrogates().public:
            notes.append(f"{spec} is a victim, so the attacker does without it.")
        else:
            raise InputError(f"the surrogate {spec} is the victim itself: choose another")
    if not networks:
        raise InputError("every public network is a victim: name another with --imagenet")
    networks[SCRATCH], _ = new_classifier(wanted.scratch, classes, _side(SCRATCH, image_size))
    return networks, notes


def head_images(fitted: int, classes: int) -> int:
    """How many of the attacker's `fitted` images a head takes."""
    return min(fitted, max(HEAD_IMAGES, HEAD_IMAGES_A_CLASS * classes))


def scratch_steps(fitted: int) -> int:
    fewest, most = TRAINING_STEPS
    return min(max(SCRATCH_EPOCHS * math.ceil(fitted / SCRATCH_BATCH), fewest), most)


def weight_file(run: RunDir, stage: str) -> str:
    return str(RunDir(run.path / stage).weights)


def fit_surrogates(plan: Plan, data: ImageDataModule, run: RunDir, wandb: str | None) -> None:
    """Fit those that have no weights yet. The scratch network leaves the plan if it learnt nothing."""
    for stage, spec in plan.stages.items():
        folder = RunDir(run.path / stage)
        if not folder.weights.is_file():
            _follow_move(folder, data)
            job = _job(stage, spec, data, plan.settings["seed"], wandb)
            if stage == SCRATCH:
                run_job(job, run.path, Progress("Training a network from scratch"))
            else:
                print(f"\nFitting a head on {spec}", flush=True)
                run_job(job, run.path)
        folder.checkpoint.unlink(missing_ok=True)
    scratch = weight_file(run, SCRATCH)
    if SCRATCH in plan.stages and (accuracy := _accuracy(scratch, data)) <= near_chance(len(data.classes)):
        note = f"The attacker's own network stayed near chance ({accuracy:.1f}%), and was dropped."
        plan.notes.append(f"{note} A victim that was trained from scratch may be weaker than it looks here.")
        del plan.stages[SCRATCH]
        plan.save(run)


def _side(stage: str, image_size: int) -> int:
    smallest, largest = PUBLIC_SIDES
    return min(max(image_size, smallest), SCRATCH_SIDE if stage == SCRATCH else largest)


def _job(stage: str, spec: str, data: ImageDataModule, seed: int, wandb: str | None) -> Job:
    fitted = len(data.training)
    settings: dict[str, Any] = {
        "data.dataset": data.dataset,
        "data.root": str(data.root),
        "data.split_file": data.split_file,
        **{f"data.{option}": value for option, value in vars(data.table_options).items() if value},
        "data.train_split": "train",
        "data.image_size": _side(stage, data.image_size),
        # Another seed, or it would start from the same weights as a victim from `fit` with the defaults.
        "seed_everything": (seed + 1) % 2**32,
        "trainer.enable_progress_bar": False,
        "checkpoint_minutes": 1,
    }
    if stage == SCRATCH:
        stack = ["recipes/small/scratch-surrogate"]
        settings |= {"model.architecture": spec, "data.batch_size": SCRATCH_BATCH}
        settings |= {"trainer.max_epochs": -1, "trainer.max_steps": scratch_steps(fitted)}
    else:
        stack = ["recipes/frozen-surrogate"]
        fraction = head_images(fitted, len(data.classes)) / fitted
        settings |= {"model.surrogate": spec, "data.fraction": fraction}
    if wandb:
        stack.append("trainer/wandb")
        settings["trainer.logger.offline"] = wandb == "offline"
    return Job("fit", tuple(map(configs.locate, stack)), settings, stage=stage)


def _follow_move(folder: RunDir, data: ImageDataModule) -> None:
    """A stopped stage's config names the audit's folder and the data's, and either may have moved since."""
    if folder.config.is_file():
        config = read_yaml(folder.config)
        config["data"] |= {"root": str(data.root), "split_file": data.split_file}
        with replacing(folder.config) as scratch:
            scratch.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")


@torch.no_grad()
def _accuracy(weights: str, data: ImageDataModule) -> float:
    """The mean over the classes, in percent, on images that it did not learn from."""
    network, sample = load_classifier(weights), data.select("test", limit=SAMPLED)
    answers = torch.cat([network(batch.images).argmax(1) for batch in data.in_order(sample)]).numpy()
    return 100 * fmean((answers[sample.labels == label] == label).mean() for label in set(sample.labels))
