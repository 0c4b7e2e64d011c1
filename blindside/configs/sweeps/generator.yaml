# A Weights & Biases sweep over the training of MF-CLIP's generator. Save it with `blindside configs sweeps/generator > sweep.yaml`.
# It reads your data and surrogate from inputs.yaml. Each trial runs in a folder of its own below runs/sweep.
program: blindside
method: bayes
metric: {name: val/accuracy_drop, goal: maximize}  # on the surrogate
parameters:
  model.optimizer.lr: {distribution: log_uniform_values, min: 0.0001, max: 0.01}
  model.network.width: {values: [16, 32]}
command:
  - ${env}
  - ${program}
  - fit
  - --config=recipes/small/mfclip-generator
  - --config=trainer/wandb
  - --config=inputs.yaml
  - --trainer.logger.offline=false
  - --run_dir=runs/sweep
  - ${args}
