"""Networks that turn an image into a perturbation."""

from blindside.models.generators.base import Generator, Targets
from blindside.models.generators.cgnc import CGNC
from blindside.models.generators.resnet import GAP, ResNet
from blindside.models.generators.texture_tint import TextureTint
from blindside.models.generators.unet import UNet

__all__ = ["CGNC", "GAP", "Generator", "ResNet", "Targets", "TextureTint", "UNet"]
