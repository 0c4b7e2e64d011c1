"""The attacks of an audit. All but the white-box control are made with no sight of the victim."""

from collections.abc import Iterator, Sequence

from blindside.attacks import Attack, Iterative, Noise
from blindside.attacks.labels import Labels
from blindside.attacks.transforms import ResizePad
from blindside.audit.journal import AuditPlan
from blindside.audit.white_box import WhiteBox
from blindside.core.classes import imagenet_classes, name_key
from blindside.core.spec import ModelSpec
from blindside.evaluation.setups import AttackSetup
from blindside.models import load_classifier
from blindside.objectives import Balanced, CrossEntropy, FeatureSimilarity, Logit, Objective, Softened


def dim(objective: Objective, random_start: bool = False) -> Attack:
    """DIM with a fresh transform at every step, and steps long enough to spend the whole budget."""
    return Iterative("dim", ResizePad(1.25, 1.0), objective, step_size=0.5, random_start=random_start)


def audit_attacks(plan: AuditPlan, files: dict[str, str], classes: Sequence[str]) -> Iterator[AttackSetup]:
    """`files` holds the weights of each stage that was trained."""
    # With so few images, a surrogate is often wrong already, and has no true class to be pushed from.
    labels: Labels = "predicted" if plan.zero_shot else "dataset"
    yield AttackSetup(dim(CrossEntropy()), files["clip"], labels=labels, method="DIM on CLIP")
    yield AttackSetup(dim(CrossEntropy()), files["scratch"], labels=labels, method="DIM on a scratch network")

    size = max(plan.surrogate_size, min(plan.image_size, 224))
    imagenet = load_classifier(ModelSpec(plan.surrogates.imagenet, size=size), fold=True)
    for depth, features in {"early": FeatureSimilarity(stage=2), "late": FeatureSimilarity(stage=3)}.items():
        yield AttackSetup(
            dim(features, random_start=True), imagenet, method=f"DIM on {depth} ImageNet features"
        )
    knows_classes = set(map(name_key, classes)) <= set(map(name_key, imagenet.classes))
    if imagenet.classes == imagenet_classes() and knows_classes:
        yield AttackSetup(dim(CrossEntropy()), imagenet, method="DIM on ImageNet classes")
    if "untargeted" in files:
        yield AttackSetup(files["untargeted"], method="Untargeted generator")

    yield AttackSetup(
        dim(Softened(Balanced(Logit(), [1, 0.5]))),
        surrogate=[files[plan.guide], files["scratch"]],
        targets=[f"index:{target}" for target in plan.targets],
        method="DIM on both",
    )
    if "targeted" in files:
        yield AttackSetup(files["targeted"], method="Targeted generator")
    yield AttackSetup(Noise())
    if plan.white_box:
        yield AttackSetup(WhiteBox(), method="PGD")
