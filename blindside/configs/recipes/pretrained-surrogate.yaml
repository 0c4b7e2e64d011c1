# The first surrogate of recipes/blindside-untargeted: an ImageNet model, tuned briefly to keep its features.
model:
  class_path: blindside.lightning_modules.VictimTraining
  init_args:
    architecture: timm:resnet18.tv_in1k
    optimizer:
      class_path: torch.optim.SGD
      init_args: {lr: 0.01, momentum: 0.9, weight_decay: 5.0e-4}
    cosine_cycles: 1
data:
  train_split: test
  batch_size: 64
trainer:
  max_epochs: 10
