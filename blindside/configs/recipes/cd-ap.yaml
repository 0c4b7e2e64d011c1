# CD-AP (Naseer et al., NeurIPS 2019), with CGNC's budget and number of epochs. One generator per target:
# `standard` is the first of the eight. Give --model.targets CLASS, or null for the untargeted attack.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.ResNet
    surrogate: torchvision:resnet152.IMAGENET1K_V1
    targets: standard
    objective:
      class_path: blindside.objectives.generative.Relativistic
    optimizer:
      class_path: torch.optim.Adam
      init_args: {lr: 2.0e-4, betas: [0.5, 0.999]}
data:
  batch_size: 15
  augment: false
  framing: cgnc
trainer:
  max_epochs: 10
