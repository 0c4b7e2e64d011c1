# TTP (Naseer et al., ICCV 2021). One generator per target, chosen with --model.targets CLASS. The
# training split must hold images of that class.
model:
  class_path: blindside.lightning_modules.TargetMatching
  init_args:
    network:
      class_path: blindside.models.generators.ResNet
      init_args: {smooth: true}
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
  max_epochs: 20
