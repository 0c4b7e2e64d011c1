# GAP (Poursaeed et al., CVPR 2018), at the budget of CGNC's comparison. One generator per target:
# `standard` is the first of the eight. Give --model.targets CLASS, or null for the untargeted attack.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.GAP
    surrogate: torchvision:resnet152.IMAGENET1K_V1
    targets: standard
    objective:
      class_path: blindside.objectives.generative.LogCrossEntropy
    optimizer:
      class_path: torch.optim.Adam
      init_args: {lr: 2.0e-4, betas: [0.5, 0.999]}
data:
  batch_size: 30
  augment: false
  framing: cgnc
trainer:
  max_epochs: 10
