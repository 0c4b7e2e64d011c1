"""From a test's plan and scores to the rows of its results."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from blindside.datamodules import Selection, StageData
from blindside.defenses import Defense
from blindside.evaluation import checks, measures
from blindside.evaluation.attackers import OWN_TARGETS, Attacker, Lineup
from blindside.evaluation.image_files import ImageFiles
from blindside.evaluation.scores import EXAMPLE, LABEL, PIXELS, PREDICTION, TARGET, Key, Scores
from blindside.evaluation.settings import settings_of
from blindside.models import Classifier, normalization
from blindside.runs.gallery import Examples
from blindside.runs.results import OWN_TARGET_NAME, WORST_CASE, WORST_NOISE, Row

# These say which weights, images and settings a row is of. A run must keep them from launch to launch.
INPUT_COLUMNS = ("victim_hash", "victim_code", "surrogate_hash", "generator_hash", "split_fingerprint")
# Format 1 began without comparing these.
NEWER_INPUT_COLUMNS = ("images_hash", "attack_settings", "victim_settings", "normalization")


@dataclass(frozen=True)
class PlannedRow:
    """A row's columns as far as they are known before scoring, and where its scores will be."""

    columns: Row
    attacker: Attacker
    victim: Classifier
    key: Key


def plan_rows(
    lineup: Lineup,
    victim_settings: Mapping[str, str],
    budgets: Sequence[int],
    defenses: Mapping[str | None, Defense | None],
) -> Iterator[PlannedRow]:
    """A row for each attacker, victim, budget in levels, defence, target and step, in that order."""
    defense_settings = {name: settings_of(one, "defense") for name, one in defenses.items() if one}
    for number, attacker in enumerate(lineup.attackers):
        settings = product(attacker.victims, budgets, defenses, attacker.targets, attacker.steps)
        for victim, eps, defense, target, step in settings:
            columns = _attack_columns(attacker) | Row(
                victim=victim.spec,
                victim_hash=victim.hash,
                victim_code=victim.code or None,
                victim_settings=victim_settings[victim.spec],
                normalization=normalization.describe(victim),
                white_box=attacker.knows(victim),
                defense=defense,
                defense_settings=defense_settings.get(defense),
                eps=eps,
                step=step,
            )
            if target == OWN_TARGETS:
                columns |= Row(target=None, target_name=OWN_TARGET_NAME)
            else:
                columns |= Row(target=target, target_name=None if target is None else lineup.classes[target])
            key = Key(
                PREDICTION, number, eps, None if attacker.is_noise else target, victim.spec, defense, step
            )
            yield PlannedRow(columns, attacker, victim, key)


def inputs_of(planned: Sequence[PlannedRow], files: Selection) -> list[dict[str, object]]:
    """Each planned row's input columns."""
    images = Row(split_fingerprint=files.fingerprint, images_hash=files.content_hash)
    names = (*INPUT_COLUMNS, *NEWER_INPUT_COLUMNS)
    return [{name: (row.columns | images).get(name) for name in names} for row in planned]


def same_inputs(saved: Sequence[Mapping[str, object]], now: Sequence[Mapping[str, object]]) -> bool:
    """Whether two launches agree row by row, so that even two victims which traded files are noticed."""
    saved = [row for row in saved if row.get("attack") not in (WORST_CASE, WORST_NOISE)]
    newer = [name for name in NEWER_INPUT_COLUMNS if name in saved[0]] if saved[0]["images_hash"] else []
    names = [*INPUT_COLUMNS, *newer]
    return [[row[name] for name in names] for row in saved] == [[row[name] for name in names] for row in now]


def same_progress(progress: Mapping[str, Any], now: Sequence[Mapping[str, object]]) -> bool:
    """The same for a stopped test's scores. In format 1 those had only the set of their digests."""
    if "rows" in progress:
        return same_inputs(_as_planned_now(progress["rows"], now), now)
    digests = {part for row in now for name in INPUT_COLUMNS for part in str(row[name] or "").split(" + ")}
    return digests <= {"", *progress["inputs"]}


def _as_planned_now(saved: Sequence[Mapping[str, object]], now: Sequence[Mapping[str, object]]) -> list[Any]:
    """Earlier audits had a row for each further draw of noise, and gave only a class for their PGD."""
    rows = [dict(row) for row in saved if '"attack": "MoreNoise"' not in str(row.get("attack_settings"))]
    for row, planned in zip(rows, now, strict=False):
        if row.get("attack_settings") == '{"attack": "WhiteBox"}':
            row["attack_settings"] = planned["attack_settings"]
    return rows


def tabulate(
    planned: Sequence[PlannedRow], scores: Scores, data: StageData, shared: Row
) -> tuple[list[Row], dict[int, Examples]]:
    """The scored rows, and the examples under the number of the first row that scored them."""
    positions = scores[Key(PREDICTION, victim=planned[0].victim.spec)].positions
    files = data.selection
    if files is not None and len(positions) < len(files):
        files = files.part(positions, f"{files.name}/limit={len(positions)}")
    shared = shared | (_loader_columns(scores, data) if files is None else _file_columns(files))
    shared |= Row(image_size=data.image_size, batch_size=data.batch_size, class_names=data.classes)

    rows, gallery = [], {}
    overlaps: dict[tuple[int | None, str], Row] = {}
    waiting_examples = {key: entry for key, entry in scores.items() if key.quantity == EXAMPLE}
    for number, row in enumerate(planned):
        key, crafting = row.key, row.key._replace(victim=None, defense=None)
        pair = key.attacker, row.victim.spec
        if files is not None and pair not in overlaps:
            overlaps[pair] = checks.describe_overlaps(files, row.attacker.fitted_images, row.victim)
        measured = {name: scores[crafting._replace(quantity=name)].values for name in measures.MEASURES}
        outcome = measures.summarise(measured) | Row(
            clean_predictions=scores[Key(PREDICTION, victim=key.victim, defense=key.defense)].values,
            adversarial_predictions=scores[key].values,
        )
        if row.columns["target_name"] == OWN_TARGET_NAME and row.columns["target"] is None:
            outcome["image_targets"] = scores[Key(TARGET)].values
        if isinstance(row.attacker.attack, ImageFiles):  # what they cost the other tool is unknown
            del outcome["seconds"], outcome["surrogate_passes"], outcome["peak_memory_mb"]
        rows.append(shared | row.columns | overlaps.get(pair, Row()) | outcome)
        if pairs := waiting_examples.pop(crafting._replace(quantity=EXAMPLE), None):
            among_scored = positions.searchsorted(pairs.positions)
            gallery[number] = Examples(among_scored, pairs.values[:, 0], pairs.values[:, 1])
    return rows, gallery


def _attack_columns(attacker: Attacker) -> Row:
    used = [] if attacker.is_noise else attacker.known
    takes_labels = attacker.generator or attacker.attack.uses_labels
    return Row(
        attack=attacker.attack.name,
        attack_settings=attacker.settings,
        method=attacker.method,
        labels=attacker.labels if takes_labels else None,
        surrogate=" + ".join(model.spec for model in used) or None,
        surrogate_hash=" + ".join(model.hash for model in used) or None,
        generator=attacker.generator.spec if attacker.generator else None,
        generator_hash=attacker.generator.hash if attacker.generator else None,
    )


def _file_columns(files: Selection) -> Row:
    return Row(
        split=files.name,
        split_fingerprint=files.fingerprint,
        images_hash=files.content_hash,
        framing=files.frame.style + ("" if files.frame.aspect == 1 else " {}x{}".format(*files.frame.shape)),
        image_names=files.keys,
        true_labels=files.labels if files.classes else None,
    )


def _loader_columns(scores: Scores, data: StageData) -> Row:
    """The user's own loader has no files, so its images are known by their pixels and positions."""
    labels, pixels = scores[Key(LABEL)], scores[Key(PIXELS)]
    digest = hashlib.sha256(labels.values.tobytes() + pixels.values.tobytes()).hexdigest()
    return Row(
        split=data.name,
        split_fingerprint=digest[:12],
        images_hash=digest[:16],
        image_names=list(map(str, labels.positions)),
        true_labels=labels.values if data.labelled else None,
    )
