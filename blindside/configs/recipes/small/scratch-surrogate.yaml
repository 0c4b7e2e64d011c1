# recipes/scratch-surrogate scaled down for a CPU.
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
  image_size: 96
  batch_size: 32
  min_crop_area: 0.35
  val_limit: 256
trainer:
  max_epochs: 20
