"""The surrogates that a generator has been trained against."""

from collections.abc import Mapping, Sequence

from blindside.core.spec import ModelSpec
from blindside.errors import InputError
from blindside.models import Classifier, load_classifier
from blindside.models.provenance import Parent, Provenance

EARLIER = "surrogate (earlier"


def with_surrogate(
    parents: Mapping[str, Parent], before: Provenance, members: Sequence[Classifier]
) -> dict[str, Parent]:
    """`parents` for a training against `members`. A model that the generator met `before` is no black box."""
    roles = {role: parent for role, parent in parents.items() if not role.startswith("surrogate")}
    for number, member in enumerate(members, 1):
        roles["surrogate" if number == 1 else f"surrogate {number}"] = member.as_parent
    now = {member.hash for member in members}
    for number, parent in enumerate([one for one in before.surrogates if one.hash not in now], 1):
        roles[f"{EARLIER} {number})"] = parent
    return roles


def load_recorded_surrogate(provenance: Provenance, classes: Sequence[str]) -> Classifier:
    """The model of a generator's last training. A file may name data to load, but never a class to import."""
    recorded = [
        parent
        for role, parent in provenance.parents.items()
        if role.startswith("surrogate") and not role.startswith(EARLIER)
    ]
    if not recorded:
        raise InputError("a generator needs a model to train against: add `model.surrogate` SPEC")
    for spec in (ModelSpec(parent.spec) for parent in recorded):
        if not spec.runs_no_code:
            raise InputError(
                "this generator's surrogate cannot be loaded from its card: add `model.surrogate` SPEC"
            )
        if spec.file and not spec.file.is_file():
            raise InputError(
                f"the generator's surrogate is no longer at {spec.file}: add `model.surrogate` FILE"
            )
    surrogate = load_classifier([parent.spec for parent in recorded], classes, fold=True)
    for parent, member in zip(recorded, surrogate.members, strict=True):
        if parent.hash != member.hash:
            raise InputError(
                f"{parent.spec} is no longer the model that the generator was trained against: "
                "name the surrogate with `model.surrogate`"
            )
    return surrogate
