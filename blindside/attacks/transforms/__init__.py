"""Input transforms: the copies of a batch that an iterative attack averages its gradient over."""

from blindside.attacks.transforms.base import BatchedTransform, Chain, Transform
from blindside.attacks.transforms.blocks import BlockOperations, BlockScaling, MaskCell
from blindside.attacks.transforms.geometry import NearestResizePad, ResizePad, Rotate, Shift, Zoom
from blindside.attacks.transforms.intensity import Admix, Dropout, FlipOrJitter, Scale, Spectrum
from blindside.attacks.transforms.shuffle import BlockShuffle

__all__ = [
    "Admix",
    "BatchedTransform",
    "BlockOperations",
    "BlockScaling",
    "BlockShuffle",
    "Chain",
    "Dropout",
    "FlipOrJitter",
    "MaskCell",
    "NearestResizePad",
    "ResizePad",
    "Rotate",
    "Scale",
    "Shift",
    "Spectrum",
    "Transform",
    "Zoom",
]
