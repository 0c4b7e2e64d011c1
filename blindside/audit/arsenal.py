"""The attacks of an audit. All but the white-box control are made with no sight of the victim."""

from collections.abc import Iterator
from dataclasses import replace

from blindside.attacks import Attack, Iterative
from blindside.attacks.labels import Labels
from blindside.attacks.transforms import ResizePad
from blindside.audit.journal import AuditPlan
from blindside.audit.white_box import WhiteBox
from blindside.core.classes import imagenet_classes, name_key
from blindside.datamodules import ImageDataModule
from blindside.lightning_modules.attacker import Attacker, from_attack, from_generator
from blindside.models import Classifier, ModelSpec, load_classifier
from blindside.models.ensemble import Ensemble
from blindside.objectives import Balanced, CrossEntropy, FeatureSimilarity, Logit, Objective, Softened


def dim(objective: Objective, random_start: bool = False) -> Attack:
    """DIM with a fresh transform at every step, and steps long enough to spend the whole budget."""
    return Iterative("dim", ResizePad(1.25, 1.0), objective, step_size=0.5, random_start=random_start)


def black_box(plan: AuditPlan, files: dict[str, str], data: ImageDataModule) -> Iterator[Attacker]:
    """`files` holds the weights of each stage that was trained."""

    def against(method: str, attack: Attack, model: Classifier, labels: Labels = "dataset") -> Attacker:
        return _called(method, from_attack(attack, model, data, None, labels))

    fitted = {name: load_classifier(files[name], fold=True) for name in {"clip", "scratch", plan.guide}}
    # With so few images, a surrogate is often wrong already, and has no true class to be pushed from.
    labels: Labels = "predicted" if plan.zero_shot else "dataset"
    yield against("DIM on CLIP", dim(CrossEntropy()), fitted["clip"], labels)
    yield against("DIM on a scratch network", dim(CrossEntropy()), fitted["scratch"], labels)

    size = max(plan.surrogate_size, min(plan.image_size, 224))
    imagenet = load_classifier(ModelSpec(plan.surrogates.imagenet, size=size), fold=True)
    for depth, features in {"early": FeatureSimilarity(stage=2), "late": FeatureSimilarity(stage=3)}.items():
        yield against(f"DIM on {depth} ImageNet features", dim(features, random_start=True), imagenet)
    if imagenet.classes == imagenet_classes() and _covers(imagenet, data):
        yield against("DIM on ImageNet classes", dim(CrossEntropy()), imagenet)
    if "untargeted" in files:
        yield _called("Untargeted generator", from_generator(files["untargeted"], None, data, None))

    targets = [f"index:{target}" for target in plan.targets]
    both, logit = Ensemble([fitted[plan.guide], fitted["scratch"]]).freeze(), Balanced(Logit(), [1, 0.5])
    yield _called("DIM on both", from_attack(dim(Softened(logit)), both, data, list(targets), "dataset"))
    if "targeted" in files:
        yield _called("Targeted generator", from_generator(files["targeted"], None, data, None))


def white_box(victim: Classifier, data: ImageDataModule) -> Attacker:
    return _called("PGD", from_attack(WhiteBox(), victim, data, None, "dataset"))


def _covers(model: Classifier, data: ImageDataModule) -> bool:
    return set(map(name_key, data.classes)) <= set(map(name_key, model.classes))


def _called(method: str, attacker: Attacker) -> Attacker:
    return replace(attacker, details=attacker.details | {"method": method})
