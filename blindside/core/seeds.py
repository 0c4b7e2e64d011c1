"""Random streams that depend on the run's seed and a position in the run, never on what ran before."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from blindside.errors import InputError

SEEDS = 2**32


def settle_seed(seed: int | None) -> int:
    """`seed`, or for None the one that torch was last given, as by Lightning's `seed_everything`."""
    if seed is None:
        return torch.initial_seed() % SEEDS
    if not 0 <= seed < SEEDS:
        raise InputError(f"the seed must be from 0 to 2^32 - 1, not {seed}")
    return seed


def seed_for(seed: int, *position: int) -> int:
    """A seed of its own for each position in a run, such as an epoch and a batch."""
    return int(np.random.SeedSequence([seed, *position]).generate_state(1)[0])


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Draw from `seed` inside the block, and leave the caller's stream where it was."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        if device.type == "cuda":  # `manual_seed` would reach every other GPU too, and takes a millisecond
            torch.default_generator.manual_seed(seed)
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        else:
            torch.manual_seed(seed)
        yield


@contextmanager
def same_draws(seed: int, device: torch.device) -> Iterator[None]:
    """`seeded`, for anyone's code: that may also draw from NumPy's or Python's generator."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    np.random.seed(seed)
    random.seed(seed)
    try:
        with seeded(seed, device):
            yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
