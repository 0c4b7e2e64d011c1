"""What an attack minimises. Generators and iterative attacks share these."""

from blindside.objectives.balanced import Balanced
from blindside.objectives.base import Goal, Loss, Objective
from blindside.objectives.features import FeatureDecay, FeatureSimilarity
from blindside.objectives.logits import CrossEntropy, Logit
from blindside.objectives.rescaled import Rescaled
from blindside.objectives.softened import Softened

__all__ = [
    "Balanced",
    "CrossEntropy",
    "FeatureDecay",
    "FeatureSimilarity",
    "Goal",
    "Logit",
    "Loss",
    "Objective",
    "Rescaled",
    "Softened",
]
