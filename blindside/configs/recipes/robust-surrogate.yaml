# The surrogate of recipes/blindside-targeted: an ImageNet model, tuned to resist a change of one level.
# What fools a slightly robust model transfers better.
model:
  class_path: blindside.lightning_modules.VictimTraining
  init_args:
    architecture: timm:resnet18.tv_in1k
    pgd_steps: 1
    eps: 1/255
    optimizer:
      class_path: torch.optim.SGD
      init_args: {lr: 0.01, momentum: 0.9, weight_decay: 5.0e-4}
    cosine_cycles: 1
data:
  train_split: test
  batch_size: 64
trainer:
  max_epochs: 10
