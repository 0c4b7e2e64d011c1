# Log to Weights & Biases as well as to CSV. Nothing leaves the machine until you run `wandb sync`,
# or add --trainer.logger.offline false.
trainer:
  logger:
    class_path: lightning.pytorch.loggers.WandbLogger
    init_args: {project: blindside, offline: true}
