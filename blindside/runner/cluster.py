"""Fitting the Trainer to the way that SLURM started it."""

import os
from typing import Any

from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment

from blindside.errors import InputError


def slurm_plugins(trainer: Any) -> list[Any]:
    """The cluster environment for the `trainer` settings, which `devices: auto` lets SLURM fill in."""
    if "SLURM_NTASKS" not in os.environ or "TORCHELASTIC_RUN_ID" in os.environ:
        return []
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    if tasks == 1 or "SLURM_PTY_PORT" in os.environ:  # under `srun --pty`, only one task has the terminal
        # Lightning would wait for tasks that nobody starts; in this environment it starts them itself.
        return [LightningEnvironment()]
    nodes = int(os.environ["SLURM_STEP_NUM_NODES"])
    if tasks % nodes:
        raise InputError(f"{tasks} tasks do not divide among {nodes} nodes: use --ntasks-per-node")
    if trainer.devices not in ("auto", tasks // nodes, str(tasks // nodes)):
        raise InputError(
            f"srun started {tasks // nodes} tasks on each node, and trainer.devices is {trainer.devices}: "
            "add -c trainer/slurm"
        )
    trainer.devices, trainer.num_nodes = tasks // nodes, nodes
    os.environ["SLURM_NTASKS_PER_NODE"] = str(trainer.devices)  # Lightning insists on it
    return [SLURMEnvironment(auto_requeue=False)]  # its own requeueing saves from inside the signal handler
