"""The attacker's training: four surrogates and two generators, each a `blindside fit` in its own folder."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blindside import configs
from blindside.audit.budget import Clock
from blindside.audit.journal import Journal
from blindside.audit.planning import SPLIT_FILE
from blindside.audit.progress import Progress
from blindside.audit.surrogates import save_zero_shot
from blindside.core.reading import read_json
from blindside.runner.jobs import run_job
from blindside.runs.folder import RunDir
from blindside.runs.job import Job

START_UP = 4  # seconds that a stage takes to load and to save


@dataclass(frozen=True)
class Stage:
    title: str
    recipe: str
    batch_size: int
    epochs: int  # more would only overfit, however much time there is


STAGES = {
    "clip": Stage("Tuning CLIP", "gentle-margin", 16, epochs=8),
    "scratch": Stage("Training a network from scratch", "scratch-surrogate", 32, epochs=60),
    "pretrained": Stage("Tuning an ImageNet network", "pretrained-surrogate", 32, epochs=5),
    "untargeted": Stage("Training the untargeted generator", "blindside-untargeted", 8, epochs=30),
    "robust": Stage("Tuning an ImageNet network adversarially", "robust-surrogate", 32, epochs=5),
    "targeted": Stage("Training the targeted generator", "blindside-targeted", 8, epochs=60),
}


def train(journal: Journal, clock: Clock, out: Path, wandb: str | None) -> dict[str, str]:
    """The weight file of each stage that there was time for. Finished stages are not repeated."""
    plan, files = journal.plan, dict[str, str]()
    for name, stage in STAGES.items():
        run = RunDir(out / name)
        if name == "clip" and plan.zero_shot and not run.weights.is_file():
            classes = tuple(read_json(out / SPLIT_FILE)["classes"])
            save_zero_shot(run, plan.surrogates.clip, classes, plan.surrogate_size)
        if not run.weights.is_file() and (seconds := _allot(name, journal, clock, out)):
            stack = [f"recipes/small/{stage.recipe}"]
            settings = _options(name, journal, files) | _limits(stage, plan.fitted_images, seconds)
            settings["data.split_file"] = out / SPLIT_FILE
            if wandb:
                stack.append("trainer/wandb")
                settings["trainer.logger.offline"] = wandb == "offline"
            job = Job("fit", tuple(map(configs.locate, stack)), settings, stage=name)
            run_job(job, out, Progress(stage.title, seconds))
        if run.weights.is_file():
            run.checkpoint.unlink(missing_ok=True)
            files[name] = str(run.weights)
    return files


def _allot(name: str, journal: Journal, clock: Clock, out: Path) -> int:
    """A stage's seconds are fixed when it first begins, as they are part of its configuration."""
    if name not in journal.allotted:
        plan, seconds = journal.plan, clock.share(name) - START_UP
        if name == "clip":  # its head starts from a pass over the images
            seconds -= plan.fitted_images * (plan.pace.decode + plan.pace.clip)
        skipped = not _worthwhile(name, journal, clock)
        journal.allotted[name], journal.spent = 0 if skipped else max(round(seconds), 2), clock.spent
        if skipped and name in ("untargeted", "targeted"):
            journal.notes.append(f"There was no time to train the {name} generator.")
        journal.save(out)
    return journal.allotted[name]


def _worthwhile(name: str, journal: Journal, clock: Clock) -> bool:
    def has_time(generator: str) -> bool:
        seconds = clock.share(generator, beginning=name) - START_UP
        return journal.plan.pace.trains_generator(seconds, STAGES[generator].batch_size)

    match name:
        case "pretrained":  # nothing else uses it
            return has_time("untargeted")
        case "untargeted":
            return journal.allotted["pretrained"] > 0 and has_time(name)
        case "robust":
            return journal.plan.guide == name
        case "targeted":
            return has_time(name)
    return True


def _options(name: str, journal: Journal, files: dict[str, str]) -> dict[str, Any]:
    plan, settings = journal.plan, journal.settings
    options = {
        "seed_everything": settings["seed"],
        "data.dataset": settings["dataset"],
        "data.root": settings["data"],
        **{f"data.{option}": value for option, value in journal.table_options.items()},
        "data.train_split": "train",
        "data.image_size": plan.surrogate_size,
        "trainer.enable_progress_bar": False,
        "checkpoint_minutes": 1,
    }
    if name == "clip":
        return options | {"model.surrogate": plan.surrogates.clip}
    if name in ("pretrained", "robust"):
        return options | {"model.architecture": plan.surrogates.imagenet}
    if name == "scratch":
        # Another seed, or it would start from the same weights as a victim from `fit` with the defaults.
        seed = (settings["seed"] + 1) % 2**32
        return options | {"model.architecture": plan.surrogates.scratch, "seed_everything": seed}
    options |= {
        "data.image_size": min(plan.image_size, plan.surrogate_size),
        "model.eps": settings["eps"],
    }
    if name == "untargeted":
        return options | {"model.surrogate": [files["pretrained"], files["scratch"]]}
    return options | {
        "model.surrogate": files[plan.guide],
        "model.targets": [f"index:{target}" for target in plan.targets],
        "model.network.embedding_dim": len(plan.targets),
    }


def _limits(stage: Stage, images: int, seconds: int) -> dict[str, Any]:
    """The learning rate's cosine follows the steps or the time, whichever runs out first."""
    return {
        "data.batch_size": stage.batch_size,
        "trainer.max_epochs": -1,
        "trainer.max_steps": stage.epochs * math.ceil(images / stage.batch_size),
        "trainer.max_time": {"seconds": seconds},
    }
