# recipes/robust-surrogate scaled down for a CPU.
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
  image_size: 96
  batch_size: 32
  min_crop_area: 0.35
  val_limit: 256
trainer:
  max_epochs: 5
