# A Weights & Biases sweep over DIM's settings. Save it with `blindside configs sweeps/attack > sweep.yaml`.
# It reads your data, surrogate and victims from inputs.yaml. Each trial runs in a folder of its own below runs/sweep.
program: blindside
method: bayes
metric: {name: test/accuracy_drop, goal: maximize}
parameters:
  model.attack.step_size: {min: 0.1, max: 1.0}
  model.attack.transform.ratio: {min: 1.05, max: 1.5}
  model.attack.transform.probability: {values: [0.5, 0.7, 1.0]}
command:
  - ${env}
  - ${program}
  - test
  - --config=attacks/dim
  - --config=trainer/wandb
  - --config=inputs.yaml
  - --trainer.logger.offline=false
  - --data.test_split=val  # tune on other images than those that you report on
  - --run_dir=runs/sweep
  - ${args}
