# CGNC: one text-conditioned generator for eight targets. For the paper's other surrogate, add
# --model.surrogate torchvision:inception_v3.IMAGENET1K_V1 --data.image_size 299.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.CGNC
    surrogate: torchvision:resnet152.IMAGENET1K_V1
    targets: standard
    views: [plain, rotated, augmented]
    optimizer:
      class_path: torch.optim.Adam
      init_args: {lr: 2.0e-4, betas: [0.5, 0.999]}
data:
  batch_size: 20
  augment: false
  framing: cgnc
trainer:
  max_epochs: 10
