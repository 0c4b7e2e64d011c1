# MF-CLIP, stage 1: margin fine-tuning of CLIP RN50 on the images that will be attacked.
model:
  class_path: blindside.lightning_modules.MarginFineTuning
  init_args:
    surrogate: clip:RN50
    margin: 0.15
    scale: 16
    optimizer:
      class_path: torch.optim.SGD
      init_args: {lr: 0.01, momentum: 0.9, weight_decay: 5.0e-4}
    cosine_cycles: 2
data:
  train_split: test
  batch_size: 128
trainer:
  max_epochs: 300
