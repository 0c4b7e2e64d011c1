# Masked fine-tuning, to follow demo/cgnc.
model:
  class_path: blindside.lightning_modules.MaskedFineTuning
  init_args:
    target: two
    optimizer:
      class_path: blindside.optimizers.OrthogonalAdam
      init_args: {lr: 2.0e-3}
    cosine_cycles: 1
data:
  train_split: test
  batch_size: 16
trainer:
  max_epochs: 2
