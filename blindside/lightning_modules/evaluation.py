"""The one module behind `test`. It crafts each batch once, and scores it on every victim and defence."""

from fractions import Fraction
from typing import Any

import pandas as pd
import torch
from lightning import LightningModule
from torch import nn

from blindside.attacks import Attack
from blindside.attacks.labels import Labels
from blindside.core.budget import DEFAULT_EPS, levels, parse_eps
from blindside.core.seeds import settle_seed
from blindside.core.settings import as_list
from blindside.datamodules import StageData
from blindside.datamodules.stage_data import stage_data
from blindside.defenses import Defense
from blindside.errors import InputError
from blindside.evaluation import checks, checkup, rows, scores
from blindside.evaluation.attackers import Lineup, load_surrogate
from blindside.evaluation.image_files import ImageFiles
from blindside.evaluation.ledger import Ledger
from blindside.evaluation.scalars import scalars
from blindside.evaluation.scorer import SavedImages, Scorer
from blindside.evaluation.settings import victim_settings
from blindside.evaluation.setups import AttackSetup, gather_setups
from blindside.evaluation.victims import load_victims
from blindside.evaluation.worst_case import further_draws, worst_cases
from blindside.models import ModelSource
from blindside.models.generators.targets import TargetChoice
from blindside.models.image_size import natural_aspect, natural_size
from blindside.models.normalization import Normalization
from blindside.runs.folder import RunDir
from blindside.runs.gallery import Examples
from blindside.runs.results import COLUMNS, Row, make_table


class Evaluation(LightningModule):
    """Scores attacks on victims, beside the noise control. It works on copies of the models that it is given.

    Attributes:
        table: After a test, its results with the predictions behind them.
        gallery: A few adversarial images, by the number of the first row that scored them.
    """

    table: pd.DataFrame
    gallery: dict[int, Examples]

    def __init__(
        self,
        victims: ModelSource | list[ModelSource] | None = None,
        attack: Attack | None = None,
        generator: str | None = None,
        surrogate: ModelSource | list[ModelSource] | None = None,
        eps: str | float | list[str | float] = DEFAULT_EPS,
        targets: TargetChoice | None = None,
        labels: Labels = "dataset",
        defenses: list[Defense] | None = None,
        normalization: Normalization = "own",
        min_clean_accuracy: float | None = None,
        allow_overlap: bool = False,
        method: str | None = None,
        attacks: list[str | Attack | AttackSetup] | str | None = None,
        seed: int | None = None,
        score_at: list[int] | int | None = None,
        save_images: SavedImages | None = None,
        worst_case: bool = False,
    ) -> None:
        """Say what to score.

        Args:
            victims: The model SPECs to score.
            attack: One attack, by class path.
            generator: The weight file of a trained generator, to score as an attack.
            surrogate: The model SPEC that attacks craft on, or a list for an ensemble.
            eps: The budget, such as 16/255, or a list of them.
            targets: Classes to aim at in turn, by name or index; `standard`; or `per-image`. By default an
                attack is untargeted, and a targeted generator takes all of its own.
            labels: What an untargeted attack on a surrogate pushes away from.
            defenses: Input defences, by class path. Undefended rows are always there too.
            normalization: Each victim's own mean and std, or ImageNet's for all, as CGNC published.
            min_clean_accuracy: Stop if a victim's is below this percentage; by default, if near chance.
                With 0, a victim that looks wrongly fed is scored too.
            allow_overlap: Score a victim on images that it was trained on.
            method: The attack's name in reports. Runs that share it and differ in seed are repeats.
            attacks: Several attacks: packaged names such as `mim`, YAML files or generators' weight files.
            seed: Decides the attacks' random draws; by default `seed_everything` does.
            score_at: The steps at which an iterative attack is scored, along one run that ends at the last.
            save_images: Write every adversarial image, or those that fooled a victim, as PNGs. They go under
                `images` in the Trainer's `default_root_dir`, which the command line sets to the run's folder.
            worst_case: Add rows for each image's worst outcome over the black-box attacks, and over as many
                tries of noise.
        """
        super().__init__()
        self.budgets = list(dict.fromkeys(map(parse_eps, as_list(eps))))
        self.defenses: dict[str | None, Defense | None] = {None: None}
        for defense in defenses or []:
            if self.defenses.setdefault(defense.name, defense) is not defense:
                raise InputError("two defences have the same name")
        if victims is None or not as_list(victims) or not self.budgets:
            raise InputError("nothing to score: give `model.victims` '[SPEC, ...]' and at least one eps")
        self.setups = gather_setups(attack, attacks, generator, targets, labels, method)
        self.normalization: Normalization = normalization
        self.min_clean_accuracy, self.allow_overlap = min_clean_accuracy, allow_overlap
        self.seed, self.save_images, self.worst_case = settle_seed(seed), save_images, worst_case
        self.score_at = [] if score_at is None else as_list(score_at)
        if min(self.score_at, default=1) < 1 or save_images not in (None, "all", "fooled"):
            raise InputError("`model.score_at` counts steps from 1, and `model.save_images` is all or fooled")
        # In a list or a tuple, the caller's modules are no submodules, so the Trainer never touches them.
        self._victim_sources = as_list(victims)
        self._surrogate_source = (surrogate,)
        self._earlier_launch: tuple[dict[str, Any], Ledger] | None = None

    @property
    def results(self) -> pd.DataFrame:
        """After a test, a row for each attack, victim, defence, budget and target, as in `results.csv`."""
        if not hasattr(self, "table"):
            raise InputError(
                "this process has run no test: under ddp_spawn and ddp_fork, use the logged rates"
            )
        return self.table[COLUMNS]

    @property
    def attack_names(self) -> list[str]:
        """For each row, a name that tells its attack from the others of this test."""
        names = [row.attacker.name for row in self.planned]
        return names + list(self.table["attack"][len(names) :]) if self.worst_case else names

    @property
    def examples(self) -> Examples | None:
        """A few images under the first attack."""
        return next(iter(self.gallery.values()), None)

    @property
    def image_size(self) -> int:
        """The size for a datamodule that was given none."""
        if self._image_files:
            return min(self._image_files.size)
        generators = [one.attack for one in self.setups if not isinstance(one.attack, Attack)]
        surrogates = [*self._surrogate_source, *(one.surrogate for one in self.setups)]
        return natural_size(generators, *surrogates, self._victim_sources)

    @property
    def aspect(self) -> Fraction:
        """The width over the height of a datamodule's images, so that no victim has to stretch them."""
        return (
            Fraction(*self._image_files.size) if self._image_files else natural_aspect(self._victim_sources)
        )

    @property
    def _image_files(self) -> ImageFiles | None:
        return next((one.attack for one in self.setups if isinstance(one.attack, ImageFiles)), None)

    def setup(self, stage: str) -> None:
        if stage != "test":
            raise InputError(f"an Evaluation is run by trainer.test, and cannot {stage}")
        run = RunDir(self.trainer.default_root_dir)
        # A run's own folder holds the images of its earlier launches, which a relaunch may write again.
        is_own = run.config.exists() or run.journal.exists()
        if self.save_images and not is_own and any(run.images.glob("*/eps-*")):
            raise InputError(f"{run.images} holds the images of an earlier test: run in another folder")
        self.seed = self.trainer.strategy.broadcast(self.seed)
        self.get_ready(stage_data(self.trainer, stage))

    @torch.inference_mode(False)
    def get_ready(self, data: StageData) -> None:
        """Load and check every model, and plan the rows, before anything is crafted."""
        self.data = data
        (source,) = self._surrogate_source
        surrogate = None if source is None else load_surrogate(source, data)
        self.victims = load_victims(self._victim_sources, self.normalization, data)
        settings = {victim.spec: victim_settings(victim) for victim in self.victims}
        lineup = Lineup(self.setups, surrogate, self.victims, data, self.score_at, self.worst_case)
        self.scorer = Scorer(lineup, self.budgets, self.defenses, self.seed, self.save_images)
        if lineup.classes:
            for victim in self.victims:
                victim.align(lineup.classes, data.image_size)
        if data.selection is not None and not self.allow_overlap:
            checks.require_unseen(lineup.attackers, data.selection)
        self.planned = list(rows.plan_rows(lineup, settings, list(map(levels, self.budgets)), self.defenses))
        surrogates = [attacker.surrogate for attacker in lineup.attackers if attacker.surrogate]
        self.models = nn.ModuleList([*self.victims, *surrogates])  # so that Lightning moves them
        if self._earlier_launch is not None:
            (progress, ledger), self._earlier_launch = self._earlier_launch, None
            if (
                not rows.same_progress(progress, self.inputs)
                or progress.get("aspect", 1) != self._scored_aspect
            ):
                raise InputError(
                    "the weights or images changed since this run began: start a new run, in another folder"
                )
            self.scorer.ledger = ledger

    @property
    def inputs(self) -> list[dict[str, object]]:
        """Which weights, images and settings each row will be of."""
        assert self.data.selection is not None
        return rows.inputs_of(self.planned, self.data.selection)

    @property
    def _scored_aspect(self) -> float:
        return self.data.shape[1] / self.data.shape[0]

    def progress(self) -> dict[str, Any]:
        """All that has been scored so far, for `resume`. Every rank must call it."""
        return {"rows": self.inputs, "aspect": self._scored_aspect, "scores": scores.pack(self.scorer.ledger)}

    def resume(self, progress: dict[str, Any]) -> int:
        """Start the next test from these scores, and return how many of the first images they cover."""
        ledger = scores.unpack(progress)
        self._earlier_launch = progress, ledger
        return max(len(entry.positions) for entry in ledger.gather().values())

    def on_test_start(self) -> None:
        if not self.data.follow(self.trainer.test_dataloaders):
            raise InputError(
                "on several devices a DataLoader needs a DistributedSampler, so that each image counts once"
            )
        saved, files = RunDir(self.trainer.default_root_dir).images.resolve(), self.data.selection
        if self.save_images and files is not None and saved.is_relative_to(files.folder.resolve()):
            raise InputError(f"the saved images would join the dataset, in {saved}: run in another folder")
        if self.trainer.is_global_zero:
            print(f"\nScoring {self.data}", flush=True)
        if not self.scorer.ledger.is_empty():
            return
        checks.warn_of_shrinking(self.victims, self.data.image_size)
        if files is not None and not self._image_files:  # otherwise the user chose the images' shape
            checks.require_proportions(self.victims, self.data.shape)
        count = checkup.REPEATED if self.min_clean_accuracy == 0 else checkup.SAMPLED
        sample = checkup.CleanSample.gather(self.data.sample(count))
        for victim in self.victims:
            checkup.check_victim(victim, sample, self.min_clean_accuracy, pool=files)

    def test_step(self, batch: Any, batch_idx: int) -> None:
        self.scorer.score(self.data.read(batch, batch_idx), RunDir(self.trainer.default_root_dir).images)

    def on_test_epoch_end(self) -> None:
        shared = Row(seed=self.seed, precision=str(self.trainer.precision))
        found = self.scorer.ledger.gather()
        scored, self.gallery = rows.tabulate(self.planned, found, self.data, shared)
        draws = further_draws(found, len(self.scorer.lineup.attackers))
        self.table = make_table([*scored, *(worst_cases(scored, draws) if self.worst_case else ())])
        planned = slice(len(scored))  # a mean over the attacks must not count their worst case
        self.log_dict(scalars(self.table[planned], self.attack_names[planned]), sync_dist=True)
