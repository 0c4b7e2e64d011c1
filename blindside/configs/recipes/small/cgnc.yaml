# recipes/cgnc scaled down for a CPU: a narrow network without dropout, one view and a higher rate.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.CGNC
      init_args: {width: 16, depth: 3, attention_blocks: 1, dropout: 0}
    targets: standard
    optimizer:
      class_path: torch.optim.Adam
      init_args: {lr: 1.0e-3, betas: [0.5, 0.999]}
    cosine_cycles: 1
data:
  train_split: test
  image_size: 96
  batch_size: 16
  min_crop_area: 0.35
  val_limit: 128
trainer:
  max_epochs: 14
