# recipes/bia-rn with the images, steps and optimiser of recipes/small/mfclip-generator, to compare the two.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.ResNet
      init_args: {width: 16, depth: 3, dropout: 0}
    surrogate: {spec: "timm:resnet50.a1_in1k", size: 96}
    objective:
      class_path: blindside.objectives.generative.BIA
      init_args: {random_normalization: true}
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
