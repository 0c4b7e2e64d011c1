# BIA (Zhang et al., ICLR 2022) with random normalisation. Untargeted, and needs no labels.
# It trains at 10/255; `test` clips its output at the budget that you give there.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.ResNet
    surrogate: torchvision:resnet152.IMAGENET1K_V1
    eps: 10/255
    objective:
      class_path: blindside.objectives.generative.BIA
      init_args: {random_normalization: true}
    optimizer:
      class_path: torch.optim.Adam
      init_args: {lr: 2.0e-4, betas: [0.5, 0.999]}
data:
  batch_size: 16
  augment: false
  framing: cgnc
trainer:
  max_epochs: 1
