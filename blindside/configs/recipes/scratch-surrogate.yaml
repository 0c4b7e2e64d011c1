# The second surrogate of recipes/blindside-untargeted. It learns what victims trained from scratch learn.
seed_everything: 1  # or it would start from the very weights that recipes/victim starts from
model:
  class_path: blindside.lightning_modules.VictimTraining
  init_args:
    architecture: torchvision:resnet18
    optimizer:
      class_path: torch.optim.SGD
      init_args: {lr: 0.02, momentum: 0.9, weight_decay: 5.0e-4}
    cosine_cycles: 1
data:
  train_split: test
  batch_size: 64
trainer:
  max_epochs: 100
