"""What makes two rows the same images, victim, attack or defence. Nothing else is ever pooled.

Each distinct thing gets a name of its own, so the rest of the report groups rows by name.
"""

from collections.abc import Callable, Mapping
from functools import partial

import pandas as pd

from blindside.core.spec import ModelSpec
from blindside.reporting import older_rows
from blindside.reporting.naming import short_name, tell_apart
from blindside.runs.results import NOISE, OWN_TARGET_NAME, parse_settings

Description = tuple[str, dict[str, str]]  # a name, and the traits that may tell it from its namesakes

FRAMED_SPLIT = ["split_fingerprint", "images", "image_size", "framing"]


def name_rows(rows: pd.DataFrame, labels: Mapping[str, str]) -> None:
    """Add `image_set`, `victim_name`, `defense_name` and `attack_name`. `labels` are names for SPECs.

    It also adds `curve`, the name that the steps of one attack share.
    """
    rows["model"] = rows.apply(_victim_model, axis=1)
    splits = rows.groupby(FRAMED_SPLIT, dropna=False)
    rows["pixels"] = pd.concat(older_rows.settle_images(alike) for _, alike in splits)
    rows["image_set"] = _names(rows, [*FRAMED_SPLIT, "pixels"], _describe_images)
    older_rows.settle_settings(rows)
    for _, scored in rows.groupby("image_set"):
        victims = ["model", scored["victim_settings"].map(_unordered)]
        defenses = ["defense", scored["defense_settings"].map(_unordered)]
        rows.loc[scored.index, "victim_name"] = _names(scored, victims, partial(_describe_victim, labels))
        rows.loc[scored.index, "defense_name"] = _names(scored, defenses, _describe_defense)
        rows.loc[scored.index, "curve"] = _attack_names(scored, labels)
    rows["attack_name"] = rows["curve"] + (" at step " + rows["step"].astype("string")).fillna("")


def attack_settings(row: pd.Series) -> dict[str, str]:
    """The attack's own settings, and those of its run that change its strength."""
    of_run = {"labels": row.labels, "protocol": row.protocol, "precision": row.precision}
    of_run["targets"] = OWN_TARGET_NAME if row.image_targets is not None else ""
    settings = parse_settings(row.attack_settings) | of_run
    return {name: value for name, value in sorted(settings.items()) if value}


def _names(rows: pd.DataFrame, keys: list[object], describe: Callable[[pd.Series], Description]) -> pd.Series:
    """A name for each row. Rows share it if they agree in `keys`, which are as `groupby` takes them."""
    numbers = rows.groupby(keys, sort=False, dropna=False).ngroup()
    names = tell_apart([describe(first) for _, first in rows[~numbers.duplicated()].iterrows()])
    return numbers.map(dict(zip(numbers.unique(), names, strict=True)))


def _describe_images(row: pd.Series) -> Description:
    pixels = row.pixels if row.pixels.startswith(older_rows.STAND_IN) else row.pixels[:8]
    traits = {"": f"{row.image_size} px", "framing": row.framing}
    return row.split, traits | {"fingerprint": row.split_fingerprint, "pixels": pixels}


def _victim_model(row: pd.Series) -> str:
    """All that identifies a victim but its settings. A file that holds a whole model may lie anywhere."""
    kind = ModelSpec(row.victim).kind
    # An export is identified by its graph too, which `victim_code` hashes.
    is_whole = kind == "safetensors" or (kind in ("pt2", "onnx", "torchscript") and row.victim_code)
    return repr(["" if is_whole else row.victim, row.victim_hash, row.victim_code, row.normalization])


def _describe_victim(labels: Mapping[str, str], row: pd.Series) -> Description:
    traits = {"weights": row.victim_hash[:8], "normalisation": row.normalization}
    traits |= parse_settings(row.victim_settings) | {"code": row.victim_code, "": row.victim}
    return row.run.audit.names.get(row.victim) or short_name(row.victim, labels), traits


def _describe_defense(row: pd.Series) -> Description:
    return row.defense, parse_settings(row.defense_settings)


def _attack_names(rows: pd.DataFrame, labels: Mapping[str, str]) -> pd.Series:
    """Rows are one attack if they have the same recipe and weights.

    A method may have a generator for each budget, target and seed. Two for one of those are two attacks.
    """
    recipe, weights = rows.apply(_recipe, axis=1), rows["generator_hash"] + " " + rows["surrogate_hash"]
    rivals = weights.groupby([recipe, rows["eps"], rows["aim"], rows["seed"]]).transform("nunique")
    is_repeat = (rows["method"] != "") & (rows["generator_hash"] != "") & (rivals == 1)
    is_pooled = is_repeat.groupby(recipe).transform("all") | (recipe == NOISE)
    goals = rows["goal"].groupby(recipe).transform(lambda own: " and ".join(sorted(set(own))))
    settings = sorted({name for row in rows.itertuples() for name in attack_settings(row)})

    def describe(row: pd.Series) -> Description:
        generator = short_name(row.generator, labels)
        traits = {"on": short_name(row.surrogate, labels), "from": generator, "attack": row.attack}
        traits |= {"": row.goals} | dict.fromkeys(settings, "") | attack_settings(row)
        traits |= {"weights": (row.generator_hash or row.surrogate_hash)[-8:]}
        name = NOISE if row.attack == NOISE else row.method
        return name or f"{row.attack} {generator}".strip(), traits

    return _names(rows.assign(goals=goals), [recipe, weights.mask(is_pooled, "")], describe)


def _recipe(row: pd.Series) -> str:
    """All that identifies an attack but its weights. Noise is one control, whichever run drew it."""
    return NOISE if row.attack == NOISE else repr([row.attack, row.method, attack_settings(row)])


def _unordered(settings: str) -> str:
    return repr(sorted(parse_settings(settings).items()))
