# Under `srun`, one process for each task: the numbers of devices and nodes are SLURM's.
trainer:
  strategy: ddp
  devices: auto
checkpoint_minutes: 10
