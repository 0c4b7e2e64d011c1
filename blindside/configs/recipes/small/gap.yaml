# recipes/gap scaled down for a CPU: a narrow network, and the optimiser of recipes/small/cgnc.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.GAP
      init_args: {width: 24, depth: 3}
    surrogate: {spec: "timm:resnet50.a1_in1k", size: 96}
    targets: standard
    objective:
      class_path: blindside.objectives.generative.LogCrossEntropy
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
