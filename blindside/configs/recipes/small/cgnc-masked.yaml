# recipes/cgnc-masked, to follow recipes/small/cgnc.
model:
  class_path: blindside.lightning_modules.MaskedFineTuning
  init_args:
    optimizer:
      class_path: torch.optim.Adam
      init_args: {lr: 2.0e-4, betas: [0.5, 0.999]}
data:
  train_split: test
  image_size: 96
  batch_size: 16
  min_crop_area: 0.35
  val_limit: 128
trainer:
  max_epochs: 2
