# recipes/mfclip-generator scaled down for a CPU: a narrower U-Net and far fewer steps. In a run this
# short, AdamW clips the whole output to one flat tint; the optimiser and gain avoid that.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.UNet
      init_args: {width: 16, depth: 2, gain: 0.01}
    objective:
      class_path: blindside.objectives.CrossEntropy
      init_args: {margin: true}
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
