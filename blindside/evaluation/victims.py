"""Loading the models that a test scores."""

from collections.abc import Sequence

from blindside.core.classes import numbered_apart
from blindside.core.spec import ModelSpec
from blindside.datamodules import StageData
from blindside.errors import InputError
from blindside.models import Classifier, ModelSource, load_classifier
from blindside.models.normalization import Normalization, impose
from blindside.models.probe import probe


def load_victims(
    sources: Sequence[ModelSource], normalization: Normalization, data: StageData
) -> list[Classifier]:
    """Each victim, frozen, tried once, and under a name of its own."""
    if normalization != "own" and any(
        isinstance(one, ModelSpec) and (one.mean or one.std) for one in sources
    ):
        raise InputError(f"normalization: {normalization} would override a victim's mean and std: drop one")
    victims = [load_classifier(source, data.classes) for source in sources]
    # Two objects of one class, or one SPEC with two normalisations, would have the same name.
    for victim, name in zip(victims, numbered_apart([one.spec for one in victims]), strict=True):
        victim.spec = name
        impose(normalization, victim)
        probe(victim, data.shape)
    return victims
