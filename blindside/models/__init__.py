"""Networks and their files. Plain PyTorch: nothing here needs a Trainer."""

from blindside.core.spec import ModelSpec
from blindside.models.classifier import Classifier, Preprocessing
from blindside.models.generators import Generator
from blindside.models.specs import ModelSource, load_classifier
from blindside.models.weights import load_generator

__all__ = [
    "Classifier",
    "Generator",
    "ModelSource",
    "ModelSpec",
    "Preprocessing",
    "load_classifier",
    "load_generator",
]
