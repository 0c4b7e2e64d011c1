"""One LightningModule per training stage, and the one behind `test`."""

from blindside.evaluation.setups import AttackSetup
from blindside.lightning_modules.evaluation import Evaluation
from blindside.lightning_modules.frozen import HeadFitting
from blindside.lightning_modules.generator import GeneratorTraining
from blindside.lightning_modules.margin import MarginFineTuning
from blindside.lightning_modules.masked import MaskedFineTuning
from blindside.lightning_modules.supervised import SupervisedTraining
from blindside.lightning_modules.training import Training
from blindside.lightning_modules.ttp import TargetMatching
from blindside.lightning_modules.victim import VictimTraining

__all__ = [
    "AttackSetup",
    "Evaluation",
    "GeneratorTraining",
    "HeadFitting",
    "MarginFineTuning",
    "MaskedFineTuning",
    "SupervisedTraining",
    "TargetMatching",
    "Training",
    "VictimTraining",
]
