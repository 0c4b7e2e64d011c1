# The demo's surrogate: recipes/small/gentle-margin on a ViT. At 32 px, RN50's features hardly tell digits apart.
model:
  class_path: blindside.lightning_modules.MarginFineTuning
  init_args:
    surrogate: clip:ViT-B-32
    head: class-means
    optimizer:
      class_path: torch.optim.AdamW
      init_args: {lr: 2.0e-5, fused: true}
    cosine_cycles: 1
data:
  train_split: test
  batch_size: 32
trainer:
  max_epochs: 4
  enable_checkpointing: false  # a checkpoint would take 1 GB, to save about a minute
