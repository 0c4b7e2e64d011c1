# recipes/ttp scaled down for a CPU: a narrow network, and the optimiser of recipes/small/cgnc.
model:
  class_path: blindside.lightning_modules.TargetMatching
  init_args:
    network:
      class_path: blindside.models.generators.ResNet
      init_args: {width: 24, depth: 3, dropout: 0, smooth: true}
    surrogate: {spec: "timm:resnet50.a1_in1k", size: 96}
    targets: standard
    views: [plain, rotated]
    optimizer:
      class_path: blindside.optimizers.OrthogonalAdam
      init_args: {lr: 3.0e-3}
    cosine_cycles: 1
data:
  train_split: test
  image_size: 96
  batch_size: 16
  min_crop_area: 0.35
  val_limit: 128
trainer:
  max_epochs: 4
