"""Which of the user's images an audit uses, and under which class names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from blindside.core.classes import name_key
from blindside.datamodules import ImageDataModule, Selection, splitting
from blindside.datamodules.catalog import UNLABELLED, Samples
from blindside.errors import InputError
from blindside.models import Classifier
from blindside.models.image_size import USUAL_SIZE

FEWEST = 4  # two to fit and two to score
MOST_FITTED, FITTED_A_CLASS = 2000, 5  # the attacker gets the more of these, at most


def labelled_images(data: ImageDataModule, listed: Sequence[str]) -> tuple[Samples, list[str]]:
    """All of them but a train split, which is taken to be the victim's; and a note if that matters."""
    catalog = data.catalog
    if not catalog.classes and name_key(catalog.folder.name) in map(name_key, listed):
        # A lone folder of images reads as unlabelled, but this one has the name of a class.
        lone = [(key, 0) for key in catalog.samples(*catalog.splits).keys]
        data.catalog = catalog = replace(catalog, classes=(catalog.folder.name,), splits={"all": lone})
    for splits in ([name for name in catalog.splits if name != "train"], list(catalog.splits)):
        samples = catalog.samples(*splits)
        if len(samples := samples[samples.labels != UNLABELLED]):
            break
    else:
        raise InputError(
            f"the images in {data.root} have no labels ({catalog.layout}): put them in a folder for each "
            "class, or list them in a labels.csv"
        )
    if "train" in splits:
        return samples, ["The data has only a train split. A victim that learnt from it looks better on it."]
    if "train" in catalog.splits:
        return samples, ["The data's train split was left out, as the victim's."]
    return samples, []


def unseen_once(pool: Selection, victims: Sequence[Classifier]) -> tuple[Samples, list[str]]:
    """One copy of each file, so that none is both fitted and scored; and none that a victim learnt from."""
    first = np.zeros(len(pool), dtype=bool)
    first[np.unique(pool.image_ids, return_index=True)[1]] = True
    seen = np.isin(pool.image_ids, np.concatenate([victim.provenance.images for victim in victims]))
    left_out = {}
    if conflicts := pool.conflicts():  # nothing tells which of their labels is right
        doubtful = np.concatenate(conflicts)
        first[doubtful] = False
        reason = f"copies with different labels, such as {pool.name_copies(conflicts[0])}"
        left_out[reason] = len(doubtful)
        print(f"Leaving out {len(doubtful):,} {reason}.", flush=True)
    left_out |= {
        "copies of other images": (~first).sum() - sum(left_out.values()),
        "the victim's training images": (first & seen).sum(),
    }
    notes = [f"Left out as {reason}: {count:,}." for reason, count in left_out.items() if count]
    if (kept := (first & ~seen).sum()) < FEWEST:
        raise InputError(f"an audit needs {FEWEST} or more images, and has {kept}. {' '.join(notes)}".strip())
    return pool.samples[first & ~seen], notes


def natural_size(pool: Selection) -> int:
    """The size to feed a victim that states none: that of small images, else ImageNet's."""
    sample = splitting.shuffled(pool.samples, 0)[:9].tolist()
    return min(USUAL_SIZE, int(np.median([min(pool.picture(index).size) for index in sample])))


def divide(data: ImageDataModule, samples: Samples, classes: int, seed: int) -> dict[str, Samples]:
    """Up to half for the attacker to fit, and the rest to be attacked. Every file is checked."""
    if faults := data.selection("all", samples).faults():
        more = f" (and {len(faults) - 1:,} more)" if len(faults) > 1 else ""
        raise InputError(faults[0] + more)
    half, _ = splitting.halves(data.catalog, samples, seed)
    train = splitting.balanced_subset(half, max(MOST_FITTED, FITTED_A_CLASS * classes), seed)
    if len(train) < 2:
        raise InputError("the images come from too few sources, such as videos, to be split in two")
    taken = set(map(data.catalog.group, train.identities))
    rest = samples[np.array([data.catalog.group(name) not in taken for name in samples.identities])]
    return {"train": train, "test": rest}
