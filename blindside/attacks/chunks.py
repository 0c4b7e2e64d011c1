"""How many images go through the surrogate in one pass."""

import math

import torch
from torch import Tensor

from blindside.models import Classifier

CPU_CHUNK, LARGEST_CHUNK = 32, 512
# Of a card's memory, for each pixel of a pass in half precision; float32 gets twice as much. A ResNet-152
# keeps about 30% of this for its backward pass, and an EfficientNet-B7 about 90%.
BYTES_PER_PIXEL = 6000


def default_chunk(surrogate: Classifier, images: Tensor) -> int:
    """By the card's total memory. What is free changes from run to run, and results would change with it."""
    if images.device.type != "cuda":
        return CPU_CHUNK
    memory = torch.cuda.get_device_properties(images.device).total_memory
    return chunk_within(memory if torch.is_autocast_enabled("cuda") else memory // 2, surrogate, images)


def chunk_within(memory: int, surrogate: Classifier, images: Tensor) -> int:
    """The images like these that fit in `memory` bytes. Every member holds its activations at once."""
    own = math.prod(images.shape[2:])
    pixels = sum(max(own, math.prod(member.preprocessing.size or ())) for member in surrogate.members)
    return max(1, min(memory // (BYTES_PER_PIXEL * pixels), LARGEST_CHUNK))
