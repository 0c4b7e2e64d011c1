"""Random streams that depend on the run's seed and a position in the run, never on what ran before."""

import os

import numpy as np


def run_seed() -> int:
    """What `seed_everything` was given."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


def seed_for(*position: int) -> int:
    return int(np.random.SeedSequence([run_seed(), *position]).generate_state(1)[0])
