"""The parts of a training stage: views of a batch, the schedule, checks, and what a checkpoint records."""
