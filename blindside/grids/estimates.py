"""A job's work, and a rough figure for its time on an H100."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from blindside.core.settings import as_list
from blindside.grids import workload
from blindside.grids.rates import FROZEN, RATES, TRAINED, Rate, nearest_rate, scaled
from blindside.grids.split_sizes import SPLITS
from blindside.grids.workload import Options, packaged_class
from blindside.runs.job import Job

IN_BLOCKS = ("BlockShuffle", "BlockOperations", "ConstrainedWarps", "LearnedTransforms", "NoisyChains")
CAVEAT = "This is a rough estimate for an H100, scaled by multiply-adds."

# A kind of work in the table of rates, how many times it is done, and the multiply-adds of each time.
Part = tuple[str, float | None, float | None]


@dataclass(frozen=True)
class Estimate:
    """One job, from its start. None stands for a figure that cannot be known.

    Attributes:
        count: The images that it trains on or attacks, with repeats; or an iterative attack's passes.
        unit: `images` or `passes`.
        seconds: Summed over its GPUs.
        rate: The reference for most of that time. None if the time is `trainer.max_time`.
    """

    count: float | None = None
    unit: str = "images"
    seconds: float | None = None
    rate: Rate | None = None

    def __str__(self) -> str:
        count = "unknown" if self.count is None else f"{self.count:,.0f}"
        if self.seconds is None:
            return f"{count:>13} {self.unit}  {'unknown':>7} h    "
        return f"{count:>13} {self.unit}  {_hours(self.seconds):>7} h {_mark(self.rate)}"


def estimate(job: Job, gpus: int = 1) -> Estimate:
    """`gpus` matters only to a job that the clock ends."""
    try:
        options = workload.options_of(job)
        return _fit(options, gpus) if job.command == "fit" else _test(options)
    except (ArithmeticError, KeyError, TypeError, ValueError):  # a bad setting, which a launch will name
        return Estimate()


def summary(estimates: Mapping[Job, Estimate]) -> str:
    """The total of the jobs still to run, after the rates and the datasets' sizes that it rests on."""
    known = [one for one in estimates.values() if one.seconds is not None]
    used = {one.rate for one in known}
    lines = [
        f"{_mark(rate)} {rate.title}: {rate.per_second:,.0f} "
        f"{'passes' if 'attack' in rate.kind else 'images'} a second, measured on an H100 at 224 px"
        for rate in RATES
        if rate in used
    ]
    if None in used:
        lines.append(f"{_mark(None)} As long as trainer.max_time allows")
    lines += dict.fromkeys(_describe_data(workload.options_of(job)) for job in estimates)
    total = _hours(sum(one.seconds or 0 for one in known)) if known else "unknown"
    unknown = len(estimates) - len(known)
    left_out = f", and an unknown time for {unknown} of the jobs" if known and unknown else ""
    lines.append(f"GPU hours still to run: {total}{left_out}. {CAVEAT}")
    return "\n".join(lines)


def _fit(options: Options, gpus: int) -> Estimate:
    count, epochs = _training_length(options)
    kind, step, forward = _training_step(options)
    validated = None if epochs is None else epochs * (workload.images(options, "val") or 0)
    work = _timed(count, "images", [(kind, count, step), ("forward", validated, forward)])
    if (limit := workload.time_limit(options)) is None:
        return work
    if count is None:
        return Estimate(seconds=gpus * limit)
    if work.seconds is None or work.seconds <= gpus * limit:
        return work
    return Estimate(count * gpus * limit / work.seconds, seconds=gpus * limit)


def _training_length(options: Options) -> tuple[float | None, int | None]:
    """The images and the whole epochs of a `fit`, if they are known and something but the clock ends it."""
    batch, epoch = int(options["data.batch_size"]), workload.images(options, "train")
    if (batches := options.get("trainer.limit_train_batches")) is not None:
        if isinstance(batches, int):
            epoch = min(epoch or batches * batch, batches * batch)
        elif epoch:
            epoch = round(epoch * float(batches))
    epochs, steps = (int(options.get(f"trainer.max_{name}") or -1) for name in ("epochs", "steps"))
    lengths = [epochs * epoch] if epochs > 0 and epoch else []
    if steps > 0 and (epoch or epochs < 0):
        lengths.append(steps * batch * int(options.get("trainer.accumulate_grad_batches", 1)))
    if not lengths:
        return None, None
    return min(lengths), min(lengths) // epoch if epoch else 0


def _training_step(options: Options) -> tuple[str, float | None, float | None]:
    """The kind of training, and the multiply-adds of training on an image and of validating on one."""
    network = workload.trained_cost(options)
    if network is None or packaged_class(options["model"]) in (None, "HeadFitting"):
        return "classifier", None, None
    if "model.network" not in options:
        return "classifier", (TRAINED + FROZEN * int(options.get("model.pgd_steps", 0))) * network, network
    if (surrogate := workload.cost(options.get("model.surrogate"))) is None:
        return "generator", None, None
    views = len(options.get("model.views") or ["plain"])
    return "generator", views * (TRAINED * network + FROZEN * surrogate), network + 2 * surrogate


def _test(options: Options) -> Estimate:
    images, budgets = workload.images(options, "test"), len(as_list(options["model.eps"]))
    targets = workload.target_count(options)
    attacked = _product(images, budgets, targets)
    # Under each defence and none, a victim sees the clean image, and at each budget the noise and the attack.
    versions = 1 + budgets * (1 + targets * len(as_list(options.get("model.score_at"))))
    scored = _product(images, versions, 1 + len(options.get("model.defenses") or ()))
    scoring: Part = (
        "forward",
        _product(scored, len(options["model.victims"])),
        _mean(options["model.victims"]),
    )
    if generator := options.get("model.generator"):
        return _timed(attacked, "images", [("forward", attacked, workload.cost(generator)), scoring])
    if packaged_class(options["model.attack"]) in ("Noise", "ImageFiles"):
        return _timed(attacked, "images", [scoring])
    if surrogate := options.get("model.surrogate"):
        members = as_list(surrogate)
        each = workload.attack_passes(options, len(members))
    else:  # a white-box attack takes each victim in turn
        members = options["model.victims"]
        each = _product(workload.attack_passes(options, 1), len(members))
    if (passes := _product(attacked, each)) is None:
        return Estimate(attacked)
    kind = (
        "attack in blocks" if packaged_class(options.get("model.attack.transform")) in IN_BLOCKS else "attack"
    )
    return _timed(passes, "passes", [(kind, passes, _product(FROZEN, _mean(members))), scoring])


def _timed(count: float | None, unit: str, parts: list[Part]) -> Estimate:
    times = []
    for kind, repeats, cost in parts:
        if repeats is None or cost is None:
            return Estimate(count, unit)
        rate = nearest_rate(kind, cost)
        times.append((repeats / scaled(rate, cost), rate))
    return Estimate(count, unit, sum(seconds for seconds, _ in times), max(times)[1])


def _mean(models: list[Any]) -> float | None:
    return _product(workload.cost(models), 1 / len(models))


def _product(*factors: float | None) -> float | None:
    known = [factor for factor in factors if factor is not None]
    return math.prod(known) if len(known) == len(factors) else None


def _describe_data(options: Options) -> str:
    sizes, source = workload.sizes_of(options)
    title = f"Images of {options.get('data.dataset')}"
    if not sizes:
        return f"{title}: {source}"
    if sizes["train"] == sizes["test"] == sizes["all"]:
        return f"{title}: {sizes['all']:,} ({source})"
    return f"{title}: {', '.join(f'{sizes[split]:,} {split}' for split in SPLITS)} ({source})"


def _hours(seconds: float) -> str:
    """To two digits."""
    hours = float(f"{seconds / 3600:.2g}")
    return (
        "<0.01" if hours < 0.01 else f"{hours:,.0f}" if hours >= 10 else f"{hours:.{1 if hours >= 1 else 2}f}"
    )


def _mark(rate: Rate | None) -> str:
    return f"[{chr(ord('a') + RATES.index(rate)) if rate else 't'}]"
