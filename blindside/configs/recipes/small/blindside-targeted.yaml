# recipes/blindside-targeted at the scale where its settings were chosen: minutes on a CPU.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.TextureTint
      init_args: {tint: 2, embedding_dim: 64}
    targets: standard
    objective:
      class_path: blindside.objectives.Softened
      init_args:
        objective:
          class_path: blindside.objectives.Balanced
          init_args:
            objective: {class_path: blindside.objectives.Logit}
    optimizer:
      class_path: blindside.optimizers.OrthogonalAdam
      init_args: {lr: 1.0e-2}
    cosine_cycles: 1
data:
  train_split: test
  image_size: 96
  batch_size: 8
  min_crop_area: 0.5
  val_limit: 128
trainer:
  max_epochs: -1
  max_steps: 6000
