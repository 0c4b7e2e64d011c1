# The demo's victims: from scratch, on the train split.
model:
  class_path: blindside.lightning_modules.VictimTraining
  init_args:
    architecture: torchvision:resnet18
    optimizer:
      class_path: torch.optim.SGD
      init_args: {lr: 0.01, momentum: 0.9, weight_decay: 5.0e-4}
    cosine_cycles: 1
data:
  batch_size: 32
trainer:
  max_epochs: 7
