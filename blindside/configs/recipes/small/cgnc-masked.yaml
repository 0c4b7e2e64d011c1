# recipes/cgnc-masked, to follow recipes/small/cgnc.
model:
  class_path: blindside.lightning_modules.MaskedFineTuning
  init_args:
    optimizer:
      class_path: blindside.optimizers.OrthogonalAdam
      init_args: {lr: 2.0e-3}
    cosine_cycles: 1
data:
  train_split: test
  image_size: 96
  batch_size: 16
  min_crop_area: 0.35
  val_limit: 128
trainer:
  max_epochs: 2
