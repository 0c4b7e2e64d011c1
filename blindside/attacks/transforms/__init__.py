"""Input transforms: the copies of a batch that an iterative attack averages its gradient over."""

from blindside.attacks.transforms.base import Chain, Transform
from blindside.attacks.transforms.blocks import BlockOperations, BlockShuffle, MaskCell
from blindside.attacks.transforms.geometry import ResizePad, Rotate, Shift, Zoom
from blindside.attacks.transforms.intensity import Admix, Dropout, Scale, Spectrum

__all__ = [
    "Admix",
    "BlockOperations",
    "BlockShuffle",
    "Chain",
    "Dropout",
    "MaskCell",
    "ResizePad",
    "Rotate",
    "Scale",
    "Shift",
    "Spectrum",
    "Transform",
    "Zoom",
]
