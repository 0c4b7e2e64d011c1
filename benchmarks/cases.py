"""The cases of `python -m benchmarks`. They are listed in the order in which they run."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks.suite import Case
from benchmarks.table import cell


@dataclass(frozen=True)
class Scale:
    """How much work the commands get.

    Attributes:
        photos: The folder of images to train and test on.
        side: Of the images, in pixels.
        fits: The batch size and the number of steps, by recipe.
        tests: The batch size and the number of batches, by attack.
        generated: The folder of images for `generate`, and how many it holds.
        audited: The number of images that `audit` attacks.
        working: The seconds that a command takes on an H100, beyond its start-up.
    """

    name: str
    photos: str
    side: int
    fits: Mapping[str, tuple[int, int]]
    tests: Mapping[str, tuple[int, int]]
    generated: tuple[str, int]
    audited: int
    working: float


SMALL = Scale(
    "small",
    "100-photos",
    side=64,
    fits=dict.fromkeys(("cgnc", "victim", "mfclip-margin", "mfclip-generator"), (2, 4)),
    tests={"generator": (2, 4), "mim": (2, 4), "bsr": (1, 2), "blindside": (2, 2)},
    generated=("2-photos", 2),
    audited=4,
    working=1,
)
LARGE_ON_CPU = Scale(
    "large",
    "200-photos",
    side=224,
    fits={"cgnc": (2, 4), "victim": (32, 10), "mfclip-margin": (8, 6), "mfclip-generator": (8, 6)},
    tests={"generator": (4, 6), "mim": (4, 4), "bsr": (1, 2), "blindside": (2, 2)},
    generated=("20-photos", 20),
    audited=8,
    working=7,
)
LARGE_ON_GPU = Scale(  # the batches of `fit` are the recipes' own
    "large",
    "4000-photos",
    side=224,
    fits={"cgnc": (20, 24), "victim": (128, 120), "mfclip-margin": (128, 60), "mfclip-generator": (64, 50)},
    tests={"generator": (64, 32), "mim": (64, 16), "bsr": (16, 4), "blindside": (32, 6)},
    generated=("200-photos", 200),
    audited=100,
    working=7,
)

START_UP = 12  # seconds on an H100's host, of which most are imports
TIMED = "--trainer.callbacks benchmarks.stopwatch.Stopwatch --run_dir run"
RN50, VIT = "clip:RN50-quickgelu@../clip-rn50.pt", "clip:ViT-B-32-quickgelu@../clip-vit.pt"
RESNET18, RESNET50, DENSENET = (
    f"torchvision:{name}@../{name}.pt" for name in ("resnet18", "resnet50", "densenet121")
)
# The architectures that an audit downloads by default.
PUBLIC = [f"timm:{name}@../timm-{name}.pt" for name in ("resnet18", "convnext_tiny", "vit_tiny_patch16_224")]


def all_cases(on_gpu: bool) -> list[Case]:
    """The most telling come first, since the last are left out when time runs short."""
    large, small = (
        [*_fits(scale), *_tests(scale), _generate(scale), _audit(scale)]
        for scale in (LARGE_ON_GPU if on_gpu else LARGE_ON_CPU, SMALL)
    )
    torchattack, release, *plain = _comparisons()
    return [*_quick_commands(), torchattack, release, *large, *small, *_loading(), *plain]


def chosen(cases: Sequence[Case], names: Sequence[str]) -> list[Case]:
    """The cases that have all the words of one of the names: `fit-small` picks `fit-cgnc-small`."""
    wanted = [set(name.split("-")) for name in names]
    return [case for case in cases if any(words <= set(case.name.split("-")) for words in wanted)]


def _quick_commands() -> Iterator[Case]:
    yield Case("help-small", "the commands", "blindside --help", 1)
    yield Case("help-large", "the options of `fit`", "blindside fit --help", START_UP)
    dry_run = "blindside grid {} --data . --out out --dry-run"
    yield Case("grid-small", "4 jobs", dry_run.format("cgnc-table12"), 2)
    yield Case("grid-large", "84 jobs", dry_run.format("mfclip-table1"), 2)
    yield Case("report-small", "3 runs of 100 images", "blindside report ../few-runs --out out", 4)
    yield Case("report-large", "72 runs of 1,000 images", "blindside report ../many-runs --out out", 10)


def _fits(scale: Scale) -> Iterator[Case]:
    resnet152 = {"spec": "torchvision:resnet152@../resnet152.pt", "classes": "imagenet", "size": scale.side}
    models = {
        "cgnc": f"--model.surrogate {_quoted(resnet152)} --model.text_encoder {VIT}",
        "victim": "",
        "mfclip-margin": f"--model.surrogate {RN50}",
        "mfclip-generator": f"--model.surrogate {RN50}",
    }
    for recipe, (batch, steps) in scale.fits.items():
        parts = [
            f"blindside fit -c recipes/{recipe}",
            models[recipe],
            _data(scale, batch),
            f"--data.train_split all --data.val_limit 0 --trainer.max_steps {steps} {TIMED}",
        ]
        size = f"{steps} steps of {batch} at {scale.side} px"
        yield Case(
            f"fit-{recipe}-{scale.name}", size, " ".join(filter(None, parts)), START_UP + scale.working
        )


def _tests(scale: Scale) -> Iterator[Case]:
    surrogate = {"spec": RESNET50, "size": scale.side}
    victims = [{"spec": spec, "size": scale.side} for spec in (RESNET18, DENSENET)]
    for attack, (batch, batches) in scale.tests.items():
        source = (
            "generator ../cgnc.safetensors" if attack == "generator" else f"surrogate {_quoted(surrogate)}"
        )
        command = (
            f"blindside test -c attacks/{attack} --model.{source} --model.victims {_quoted(victims)} "
            f"--model.min_clean_accuracy 0 {_data(scale, batch)} "
            f"--data.test_split all --data.test_limit {batch * batches} {TIMED}"
        )
        size = f"{batches} batches of {batch} at {scale.side} px"
        yield Case(f"test-{attack}-{scale.name}", size, command, START_UP + scale.working)


def _generate(scale: Scale) -> Case:
    folder, count = scale.generated
    command = f"blindside generate --generator ../cgnc.safetensors --images ../{folder} --out out"
    return Case(f"generate-{scale.name}", f"{count} images of 500 × 375", command, 8 + scale.working, count)


def _audit(scale: Scale) -> Case:
    """Its surrogates take the same time for any number of images, so it has no rate."""
    photos, surrogates, seconds = "200-photos", " ".join(PUBLIC), 55
    if scale is SMALL:
        photos, surrogates, seconds = scale.photos, f"{PUBLIC[0]} --scratch timm:test_resnet", 25
    command = (
        f"blindside audit --victim {DENSENET} --size {scale.side} --min-clean-accuracy 0 --data ../{photos} "
        f"--images {scale.audited} --eps 16/255 --clip {VIT} --imagenet {surrogates} --out out"
    )
    return Case(f"audit-{scale.name}", f"{scale.audited} images at {scale.side} px", command, seconds)


def _loading() -> Iterator[Case]:
    rates, launches = partial(_lines_with, "CPU-second"), partial(_lines_with, "first step after")
    yield Case("loader", "512 images an epoch", "python -m benchmarks.loader", 20, read_note=rates)
    # The large split is too large to be held in memory, as ImageNet's is.
    for scale, images, seconds in (("small", 2000, 30), ("large", 128_000, 70)):
        command = f"python -m benchmarks.indexing --images {images}"
        yield Case(f"relaunch-{scale}", f"{images:,} images", command, seconds, read_note=launches)


def _comparisons() -> Iterator[Case]:
    for name, size, module, seconds in (
        ("torchattack", "MIM and BSR", "attacks", 45),
        ("release", "CGNC's step", "train_step", 130),
        ("plain-inference", "CGNC and the U-Net", "generation", 70),
        ("plain-training", "MF-CLIP's two steps", "mfclip", 100),
    ):
        command = f"python -m benchmarks.{module} --json"
        yield Case(f"versus-{name}", size, command, seconds, read_note=_json_figures)


def _data(scale: Scale, batch: int) -> str:
    folder = f"-c data/folder --data.root ../{scale.photos}"
    return f"{folder} --data.image_size {scale.side} --data.batch_size {batch}"


def _quoted(value: object) -> str:
    return shlex.quote(json.dumps(value))


def _lines_with(words: str, output: str) -> str:
    return "; ".join(" ".join(line.split()) for line in output.splitlines() if words in line)


def _json_figures(output: str) -> str:
    """The numbers in the last line of JSON."""
    *_, line = (line for line in output.splitlines() if line.startswith("{"))
    return ", ".join(_named_numbers(json.loads(line)))


def _named_numbers(figures: Mapping[str, Any]) -> Iterator[str]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield f"{name}: ({', '.join(_named_numbers(value))})"
        elif isinstance(value, int | float):
            yield f"{name} {cell(value)}"
