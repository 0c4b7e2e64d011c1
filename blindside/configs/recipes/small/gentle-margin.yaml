# Margin fine-tuning that keeps CLIP's features and BatchNorm statistics. Its input gradients are
# clean enough for a targeted generator to learn from in a short run.
model:
  class_path: blindside.lightning_modules.MarginFineTuning
  init_args:
    surrogate: clip:RN50
    head: class-means
    freeze_batch_norm: true
    optimizer:
      class_path: torch.optim.AdamW
      init_args: {lr: 2.0e-5}
    cosine_cycles: 1
data:
  train_split: test
  image_size: 96
  batch_size: 32
  min_crop_area: 0.35
  val_limit: 256
trainer:
  max_epochs: 3
