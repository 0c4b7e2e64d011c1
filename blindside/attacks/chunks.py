"""How many images go through the surrogate in one pass."""

import math

import torch
from torch import Tensor

from blindside.models import Classifier

CPU_CHUNK, LARGEST_CHUNK = 32, 512
# Of a card's memory, for each pixel in a pass. A ResNet-152 in float32 keeps about 60% of this for its
# backward pass, which leaves the rest to the weights, the victims and the transforms.
BYTES_PER_PIXEL = 6000


def default_chunk(surrogate: Classifier, images: Tensor) -> int:
    """By the card's total memory. What is free changes from run to run, and results would change with it."""
    if images.device.type != "cuda":
        return CPU_CHUNK
    return chunk_within(torch.cuda.get_device_properties(images.device).total_memory, surrogate, images)


def chunk_within(memory: int, surrogate: Classifier, images: Tensor) -> int:
    """The images like these that fit in `memory` bytes. Every member holds its activations at once."""
    own = math.prod(images.shape[2:])
    pixels = sum(max(own, math.prod(member.preprocessing.size or ())) for member in surrogate.members)
    return max(1, min(memory // (BYTES_PER_PIXEL * pixels), LARGEST_CHUNK))
