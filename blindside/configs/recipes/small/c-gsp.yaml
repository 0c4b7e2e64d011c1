# recipes/small/cgnc with one-hot targets and no attention, to compare the two.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.CGNC
      init_args:
        {width: 24, depth: 3, attention_blocks: 0, condition: one-hot, embedding_dim: 1000, dropout: 0, gain: 0.1, smooth: false}
    targets: standard
    optimizer:
      class_path: blindside.optimizers.OrthogonalAdam
      init_args: {lr: 4.0e-3}
    cosine_cycles: 1
data:
  train_split: test
  image_size: 96
  batch_size: 16
  min_crop_area: 0.35
  val_limit: 256
trainer:
  max_epochs: 24
