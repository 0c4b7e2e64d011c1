# C-GSP (Yang et al., ECCV 2022): CGNC's network with one-hot targets and no attention, on one view.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.CGNC
      init_args: {attention_blocks: 0, condition: one-hot, embedding_dim: 1000}
    surrogate: torchvision:resnet152.IMAGENET1K_V1
    targets: standard
    optimizer:
      class_path: torch.optim.Adam
      init_args: {lr: 2.0e-4, betas: [0.5, 0.999]}
data:
  batch_size: 64
  augment: false
  framing: cgnc
trainer:
  max_epochs: 10
