"""Keeping Lightning's advertisements, and its warnings about deliberate choices, off the user's screen."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

CHATTY_LOGGERS = ("pytorch.utilities.rank_zero", "fabric.utilities.seed", "fabric.utilities.distributed")
EXPECTED_WARNINGS = (
    "args parameter is intended",
    "does not have many workers",
    "in eval mode at the start",
    "exists and is not empty",
    "smaller than the logging interval",
    "instantiate_classes",  # Lightning's own call into jsonargparse
    "only one JsonargparseDeprecationWarning",
    "dataloader is not resumable",  # the datamodule resumes it
    "Total length of `list`",  # no validation images
    "`srun` command is available",
    "LeafSpec",  # and into torch
)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    with warnings.catch_warnings(), ExitStack() as levels:
        warnings.filterwarnings("ignore", f"(?s).*({'|'.join(EXPECTED_WARNINGS)})")
        for name in CHATTY_LOGGERS:
            logger = logging.getLogger(f"lightning.{name}")
            levels.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.WARNING)
        yield
