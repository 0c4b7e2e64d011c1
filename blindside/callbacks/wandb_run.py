"""A W&B run that lives in its run folder."""

import os
import uuid
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.utilities import rank_zero_only


def wandb_defaults(run_dir: Path) -> dict[str, Any]:
    """`WandbLogger` arguments under which the same command continues the same W&B run."""
    os.environ.setdefault("WANDB_DATA_DIR", str(run_dir.resolve() / "wandb"))  # tables are staged there
    id_file = run_dir / "wandb" / "id"
    run_id = id_file.read_text() if id_file.is_file() else uuid.uuid4().hex[:12]
    return {"save_dir": str(run_dir), "name": run_dir.resolve().name, "id": run_id}


@rank_zero_only
def remember_run(logger: WandbLogger, run_dir: Path) -> None:
    id_file = run_dir / "wandb" / "id"
    id_file.parent.mkdir(exist_ok=True)
    id_file.write_text(logger.experiment.id)


def finish_run() -> None:
    """Lightning never does, so a second run in this process would log into the first."""
    import wandb

    wandb.finish()
