# MF-CLIP, stage 2: an untargeted U-Net. Give it stage 1's file as --model.surrogate.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.UNet
    objective:
      class_path: blindside.objectives.CrossEntropy
      init_args: {margin: true}
    optimizer:
      class_path: torch.optim.AdamW
      init_args: {lr: 1.0e-4, weight_decay: 0.01}
    cosine_cycles: 2
data:
  train_split: test
  batch_size: 64
trainer:
  max_epochs: 90
