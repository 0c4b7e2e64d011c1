# CGNC's masked fine-tuning for one target. Give it --model.generator FILE and --model.target CLASS.
model:
  class_path: blindside.lightning_modules.MaskedFineTuning
  init_args:
    mask_ratio: 0.2
    views: [plain, rotated, augmented]
    optimizer:
      class_path: torch.optim.Adam
      init_args: {lr: 2.0e-4, betas: [0.5, 0.999]}
data:
  batch_size: 20
  augment: false
  framing: cgnc
trainer:
  max_epochs: 5
