"""What an attack minimises. Generators and iterative attacks share these."""

from blindside.objectives.balanced import Balanced
from blindside.objectives.base import Goal, Loss, Objective
from blindside.objectives.bpa import SmoothBackward
from blindside.objectives.features import FeatureDecay, FeatureSimilarity
from blindside.objectives.in_turn import InTurn
from blindside.objectives.logits import CalibratedEntropy, CrossEntropy, Lead, Logit
from blindside.objectives.mixup import FeatureMixup, TunedMixup
from blindside.objectives.rescaled import Rescaled
from blindside.objectives.softened import Softened

__all__ = [
    "Balanced",
    "CalibratedEntropy",
    "CrossEntropy",
    "FeatureDecay",
    "FeatureMixup",
    "FeatureSimilarity",
    "Goal",
    "InTurn",
    "Lead",
    "Logit",
    "Loss",
    "Objective",
    "Rescaled",
    "SmoothBackward",
    "Softened",
    "TunedMixup",
]
