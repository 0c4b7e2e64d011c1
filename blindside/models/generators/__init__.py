"""Networks that turn an image into a perturbation."""

from blindside.models.generators.base import Generator, Targets
from blindside.models.generators.cgnc import CGNC
from blindside.models.generators.unet import UNet

__all__ = ["CGNC", "Generator", "Targets", "UNet"]
