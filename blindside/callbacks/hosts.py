"""What the ranks tell each other at every step, sent between their hosts so that no device is waited for."""

from typing import Any

import torch
from lightning import Trainer


class Hosts:
    """A gloo group of all ranks. Every rank must make it at the same point."""

    def __init__(self, trainer: Trainer) -> None:
        self.group: Any = torch.distributed.new_group(backend="gloo")
        # Under `max_time`, the timer and the schedule broadcast the first rank's clock at every step.
        trainer.strategy.broadcast = self.broadcast  # type: ignore[method-assign]

    def broadcast(self, obj: Any, src: int = 0) -> Any:
        objects = [obj]
        torch.distributed.broadcast_object_list(objects, src, self.group)
        return objects[0]

    def largest(self, *numbers: int) -> list[int]:
        """Each number's maximum over the ranks."""
        votes = torch.tensor(numbers)
        torch.distributed.all_reduce(votes, torch.distributed.ReduceOp.MAX, self.group)
        return votes.tolist()
