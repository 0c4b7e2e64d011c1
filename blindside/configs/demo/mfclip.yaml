# The demo's untargeted generator: recipes/small/mfclip-generator, narrower and at a higher rate.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.UNet
      init_args: {width: 8, depth: 1, gain: 0.03}
    objective:
      class_path: blindside.objectives.CrossEntropy
      init_args: {margin: true}
    optimizer:
      class_path: blindside.optimizers.OrthogonalAdam
      init_args: {lr: 1.0e-2}
    cosine_cycles: 1
data:
  train_split: test
  batch_size: 16
trainer:
  max_epochs: 6
