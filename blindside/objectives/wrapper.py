"""What the objectives that wrap another share."""

from blindside.models import Classifier
from blindside.objectives.base import Objective
from blindside.objectives.logits import CrossEntropy


class Wrapper(Objective):
    """Changes how another objective is computed, and needs whatever that one needs."""

    def __init__(self, objective: Objective | None = None) -> None:
        self.objective = objective or CrossEntropy()
        self.uses_labels = self.objective.uses_labels

    def check(self, model: Classifier, targeted: bool) -> None:
        self.objective.check(model, targeted)
